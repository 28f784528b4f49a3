"""Times a GEMM on the SYCL header's mma.sync against one on 32 shuffles, on SYCL's default device."""

import argparse
import subprocess
import tempfile
from pathlib import Path

from tilewright import _native


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=512, help="M, N and K: a multiple of 32")
    size = parser.parse_args().size
    if size <= 0 or size % 32:
        parser.error(f"--size must be a positive multiple of 32, not {size}")
    icpx = Path(_native.icpx_path())
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "tilewright_ptx.h").write_text(_native.sycl_header())
        flags = [
            "-fsycl",
            "-O2",
            "-fp-model=precise",
            "-fno-strict-aliasing",
            f"-Wl,-rpath,{icpx.parents[1]}/lib",
        ]
        source = Path(__file__).with_suffix(".cc")
        subprocess.run([icpx, *flags, "-I", folder, source, "-o", folder / "bench"], check=True)
        subprocess.run([folder / "bench", str(size)], check=True)


if __name__ == "__main__":
    main()
