"""Times cold sm_90a compiles by Tilewright and by TileLang, and saves TileLang's binaries. It needs no GPU.

Each compile starts from an empty cache, in a fork of a process that has imported the compiler and PyTorch but
compiled nothing. It runs from the call of the file's function until the kernel is ready.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from cases import CASES, in_fork


def cpu_seconds() -> float:
    """With that of children, such as nvcc."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def compile_case(compiler: str, name: str, examples: Path, saved: Path) -> dict[str, Any]:
    function = CASES[name].load(examples)
    wall, cpu = time.perf_counter(), cpu_seconds()
    # TileLang's autotuner warns when it is given a configuration, so it is left out.
    kernel = getattr(function, "jit_impl", function).compile(**CASES[name].arguments)
    if compiler == "tilewright":
        kernel.binary()
    times = {"wall": time.perf_counter() - wall, "cpu": cpu_seconds() - cpu}
    if compiler == "tilelang":
        from save import save

        save(kernel, saved / name)
    return times


def compile_all(compiler: str, names: list[str], examples: Path, saved: Path) -> None:
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(
            TILEWRIGHT_CACHE_DIR=cache,
            TILEWRIGHT_TARGET="sm_90a",
            TILELANG_CACHE_DIR=cache,
            TILELANG_DEFAULT_TARGET=json.dumps({"kind": "cuda", "arch": "sm_90a"}),
            CUDA_CACHE_DISABLE="1",
        )
        import torch  # noqa: F401

        if compiler == "tilewright":
            import tilewright

            tilewright.compat.install()
        import tilelang

        tilelang.set_log_level("WARNING")
        path = saved / f"{compiler}_times.json"
        times = json.loads(path.read_text()) if path.exists() else {}
        times |= {name: in_fork(compile_case, compiler, name, examples, saved, seconds=600) for name in names}
        path.write_text(json.dumps(times, indent=1))


def report(names: list[str], saved: Path) -> None:
    theirs, ours = (
        json.loads((saved / f"{who}_times.json").read_text()) for who in ("tilelang", "tilewright")
    )
    print("| example | TileLang s | CPU s | Tilewright s | CPU s | ratio | CPU ratio |\n" + "|---" * 7 + "|")
    ratios = []
    for name in names:
        if error := theirs[name].get("error") or ours[name].get("error"):
            print(f"| {name} | {'Tilewright' if 'error' in ours[name] else 'TileLang'}: {error} |")
            continue
        ratios.append([theirs[name][clock] / ours[name][clock] for clock in ("wall", "cpu")])
        figures = [times[name][clock] for times in (theirs, ours) for clock in ("wall", "cpu")] + ratios[-1]
        print(f"| {name} | " + " | ".join(f"{figure:.2f}" for figure in figures) + " |")
    if ratios:
        wall, cpu = map(statistics.geometric_mean, zip(*ratios, strict=True))
        print(f"| geometric mean of {len(ratios)} | | | | | {wall:.2f} | {cpu:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("examples", type=Path, help="the examples folder of a TileLang checkout")
    parser.add_argument("saved", type=Path, help="a folder for TileLang's binaries and both compilers' times")
    parser.add_argument(
        "--tilelang-python", help="a Python with TileLang; without it, its saved times are used"
    )
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--as-tilelang", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not options.tilelang_python and not (options.saved / "tilelang_times.json").exists():
        parser.error(f"{options.saved} has no saved times; give --tilelang-python")
    options.saved.mkdir(parents=True, exist_ok=True)
    if options.as_tilelang:
        return compile_all("tilelang", options.cases, options.examples, options.saved)
    if options.tilelang_python:
        subprocess.run([options.tilelang_python, __file__, "--as-tilelang", *sys.argv[1:]], check=True)
    compile_all("tilewright", options.cases, options.examples, options.saved)
    report(options.cases, options.saved)


if __name__ == "__main__":
    main()
