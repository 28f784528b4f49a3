"""The migrator's CPU time and peak memory on ordinary and extreme sources, up to its size limit."""

import argparse
import subprocess
import tempfile
from pathlib import Path

EXAMPLE = (Path(__file__).parents[1] / "examples/mma_gemm.cu").read_text()
KERNEL = "__global__ void k(int* p) {"

# A head, a part that is repeated, a second such part, and a tail. @ counts the repeats.
SOURCES = {
    "the example, repeated": ("", EXAMPLE, "", ""),
    "nested brackets": (KERNEL, "({[", "]})", ";}"),
    "nested conditionals": ("", "#if A\n{\n#else\n{\n", "}\n#endif\n", ";"),
    "nested launches": ("void f() {", "k<<<1, 2>>>(", ")", ";}"),
    "many macros": ("", '#define M@(x) asm("not.b32 %0, %0;" : "+r"(x))\n', "", ""),
    "a chain of macros": ("", "#define M@(x) M@0(x) M@1(x) asm(#x);\nM@(a.b);\n", "", ""),
    "calls of a stringising macro": ('#define M(x) asm("bar." #x " 0;");\n' + KERNEL, "M(sync)", "", "}"),
    "one asm statement": (KERNEL + "asm(", '"{.reg .b32 t@; mov.b32 t@, 1;}"\n', "", ");}"),
    "shared variables and lambdas": (KERNEL, "__shared__ int s@; f([=] {});\n", "", "}"),
    "unfinished declarations": ("", "__device__ ", "", ";"),
    "line continuations": ("int x", "\\\n", "", ";"),
}


def source(parts: tuple[str, ...], size: int) -> str:
    head, first, second, tail = parts
    count = (size - 200) // len(first.replace("@", "0000000") + second)
    numbered = "".join(first.replace("@", str(i)) for i in range(count)) if "@" in first else first * count
    return head + numbered + second * count + tail


def measure(command: str, path: Path) -> tuple[float, float]:
    # A small parent, since a child's peak memory starts from its parent's.
    timed = [
        "time",
        "-f",
        "%U %S %M",
        command,
        "migrate",
        path,
        "-o",
        path.parent / "out",
        "--force",
        "--diff",
    ]
    result = subprocess.run(timed, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, check=True)
    user, system, kilobytes = map(float, result.stderr.split())
    return user + system, kilobytes / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--command", default="build/tilewright")
    parser.add_argument("--mib", type=float, nargs="+", default=[1, 4, 16])
    options = parser.parse_args()
    print(f"{'':32}" + "".join(f"{mib:>16g} MiB" for mib in options.mib))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "source.cu")
        for name, parts in SOURCES.items():
            print(f"{name:32}", end="")
            for mib in options.mib:
                path.write_text(source(parts, int(mib * 2**20)))
                seconds, megabytes = measure(options.command, path)
                print(f"{seconds:9.2f} s{megabytes:5.0f} MiB", end="", flush=True)
            print()


if __name__ == "__main__":
    main()
