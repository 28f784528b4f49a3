"""Bank conflicts of one mma.sync GEMM, swizzled and not: kernel.profile's count beside Nsight Compute's.

It needs an NVIDIA GPU, PyTorch, and an `ncu` that may read the GPU's counters. It exits with 1 unless the
counts agree.
"""

import argparse
import csv
import subprocess
import sys
from typing import Any

import numpy as np

import tilewright
import tilewright.language as T

SIZE = 512
TILE_M, TILE_N, TILE_K = 128, 128, 64
VARIANTS = {"swizzled": True, "row-major": False}
#: The first two follow from every access's addresses. The third is the hardware's counter for ldmatrix.
METRICS = (
    "memory_l1_wavefronts_shared",
    "memory_l1_wavefronts_shared_ideal",
    "sm__sass_l1tex_data_bank_conflicts_pipe_lsu_mem_shared_op_ldsm.sum",
)


def compile_gemm(swizzled: bool) -> Any:
    @T.prim_func
    def gemm(
        A: T.Tensor((SIZE, SIZE), "float16"), B: T.Tensor((SIZE, SIZE), "float16"), C: T.Tensor((SIZE, SIZE))
    ):
        with T.Kernel(SIZE // TILE_N, SIZE // TILE_M, threads=128) as (bx, by):
            a = T.alloc_shared((TILE_M, TILE_K), "float16")
            b = T.alloc_shared((TILE_N, TILE_K), "float16")
            c = T.alloc_fragment((TILE_M, TILE_N), "float32")
            if not swizzled:
                T.annotate_layout({tile: T.Layout(tile.shape, lambda *at: at) for tile in (a, b)})
            T.clear(c)
            for k in T.serial(SIZE // TILE_K):
                T.copy(A[by * TILE_M, k * TILE_K], a)
                T.copy(B[bx * TILE_N, k * TILE_K], b)
                T.gemm(a, b, c, transpose_B=True)
            T.copy(c, C[by * TILE_M, bx * TILE_N])

    return tilewright.compile(gemm, out_idx=[-1], target="sm_80")


def launch_each() -> None:
    import torch

    a, b = (torch.randn(SIZE, SIZE).half().cuda() for _ in range(2))
    for swizzled in VARIANTS.values():
        compile_gemm(swizzled)(a, b)
    torch.cuda.synchronize()


def measure() -> list[dict[str, str]]:
    """Nsight Compute's metrics, for each variant."""
    options = ["--csv", "--page=raw", "--print-units=base", "--kernel-name=gemm_kernel"]
    command = ["ncu", *options, "--metrics=" + ",".join(METRICS), sys.executable, __file__, "--launch"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise SystemExit(f"ncu failed:\n{result.stdout}{result.stderr}")
    rows = csv.DictReader(line for line in result.stdout.splitlines() if line.startswith('"'))
    return [row for row in rows if row["ID"]]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--launch", action="store_true", help="only run the kernels, as ncu does")
    if parser.parse_args().launch:
        launch_each()
        return 0
    print("| tiles | ours, all | Nsight, excess wavefronts | ours, reads | Nsight, ldmatrix conflicts |")
    print("|---" * 5 + "|")
    agree = True
    operand = np.zeros((SIZE, SIZE), np.float16)
    for (name, swizzled), row in zip(VARIANTS.items(), measure(), strict=True):
        profile = compile_gemm(swizzled).profile(operand, operand)
        ours, reads = profile["bank_conflict_cycles"], profile["read_conflict_cycles"]
        passes, ideal, counted = (int(float(row[metric].replace(",", ""))) for metric in METRICS)
        print(f"| {name} | {ours} | {passes - ideal} | {reads} | {counted} |")
        agree = agree and (ours, reads) == (passes - ideal, counted)
    return 0 if agree else 1


if __name__ == "__main__":
    sys.exit(main())
