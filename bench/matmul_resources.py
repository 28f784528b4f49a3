"""Conflicts and spills of the kernel that ops.matmul picks at 4096 cubed, for every type. It needs no GPU.

A is row-major. AMD's counts come from the code object and NVIDIA's from the simulator, for one block on
the first 512 bytes of K. It exits with 1 if any kernel spills or reads with conflicts.
"""

import argparse
import itertools
import sys

import ml_dtypes  # noqa: F401
import numpy as np

from tilewright import amdgcn, ops

SIZE = 4096
TARGETS = ["gfx942", "gfx950", "sm_80", "sm_90a"]
FP8 = ["float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float8_e5m2fnuz"]
TYPES = ["float16", "bfloat16", "int8", *FP8, "tfloat32", "float32", "float64"]


def measure(target: str, dtype: str, order: str) -> tuple[int, int, bool]:
    """The conflict cycles of reads and of writes, and whether it spills."""
    a = np.zeros((SIZE, SIZE), dtype.removeprefix("t"))
    b = a if order == "row-major" else a.T
    is_amd = target.startswith("gfx")
    executor = "isa" if is_amd else "sim"
    kernel = ops.matmul_kernel(a, b, tf32=dtype == "tfloat32", target=target, executor=executor)
    depth = 512 // a.itemsize
    profile = kernel.profile(a[:256, :depth], b[:depth, :256], blocks=1)
    binary = kernel.binary()
    spills = any("spill" in remark for remark in kernel.remarks())
    if is_amd:
        [info] = amdgcn.load(binary).kernels.values()
        spills = info.vgpr_spills + info.sgpr_spills + info.scratch_bytes > 0
    reads = profile["read_conflict_cycles"]
    return reads, profile["bank_conflict_cycles"] - reads, spills


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--targets", nargs="+", default=TARGETS)
    parser.add_argument("--types", nargs="+", default=TYPES)
    arguments = parser.parse_args()
    print("| target | type | B | read conflict cycles | write conflict cycles | spills |")
    print("|---" * 6 + "|")
    clean = True
    for case in itertools.product(arguments.targets, arguments.types, ("row-major", "column-major")):
        reads, writes, spills = measure(*case)
        print(f"| {' | '.join(case)} | {reads} | {writes} | {'yes' if spills else 'no'} |", flush=True)
        clean = clean and reads == 0 and not spills
    return 0 if clean else 1


if __name__ == "__main__":
    sys.exit(main())
