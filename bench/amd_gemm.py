"""Our GEMM beside Triton's on gfx942, at one tile, by what their machine code does. It needs no GPU.

A is [M, K] and B is [N, K]. Both code objects run in the executor. The main loop's counts are the
difference between one block's run with all of K and with half of it, which leaves out prologue and epilogue.
"""

import argparse
import time
from collections import Counter
from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np

import tilewright
import tilewright.language as T
from tilewright import amdgcn, ops
from triton_gemm import compile_gemm

TARGET = "gfx942"
SIZE = 4096
WAVES = 4
#: The inputs' type, the product's, and the tile that ops.matmul picks.
CASES = [("bfloat16", "float32", (128, 256, 64)), ("int8", "int32", (128, 256, 128))]

Tile = tuple[int, int, int]
Profile = dict[str, Any]
#: Gives the code object for the operands, its dynamic LDS bytes, and the profile of its first block.
Contender = Callable[[np.ndarray, np.ndarray], tuple[bytes, int, Profile]]


def tile_program(dtype: str, accum: str, tile: Tile, depth: int) -> Any:
    block_m, block_n, block_k = tile

    @T.prim_func
    def gemm(
        A: T.Tensor((SIZE, depth), dtype), B: T.Tensor((SIZE, depth), dtype), C: T.Tensor((SIZE, SIZE), accum)
    ):
        with T.Kernel(SIZE // block_n, SIZE // block_m, threads=64 * WAVES) as (bx, by):
            a = T.alloc_shared((block_m, block_k), dtype)
            b = T.alloc_shared((block_n, block_k), dtype)
            c = T.alloc_fragment((block_m, block_n), accum)
            T.clear(c)
            for k in T.Pipelined(depth // block_k, num_stages=2):
                T.copy(A[by * block_m, k * block_k], a)
                T.copy(B[bx * block_n, k * block_k], b)
                T.gemm(a, b, c, transpose_B=True)
            T.copy(c, C[by * block_m, bx * block_n])

    return gemm


def contenders(dtype: str, accum: str, tile: Tile) -> dict[str, Contender]:
    def library(a: np.ndarray, b: np.ndarray) -> tuple[bytes, int, Profile]:
        kernel = ops.matmul_kernel(a, b.T, out_dtype=accum, target=TARGET, executor="isa")
        for name, rows in (("left", tile[0]), ("right", tile[1])):
            if f"{name}: shared {dtype}[{rows}, {tile[2]}]" not in kernel.ir():
                raise SystemExit(f"ops.matmul no longer picks the tile {tile}; update CASES")
        return kernel.binary(), 0, kernel.profile(a, b.T, blocks=1)

    def program(a: np.ndarray, b: np.ndarray) -> tuple[bytes, int, Profile]:
        func = tile_program(dtype, accum, tile, a.shape[1])
        kernel = tilewright.compile(func, out_idx=[-1], target=TARGET, executor="isa")
        return kernel.binary(), 0, kernel.profile(a, b, blocks=1)

    def triton(**options: Any) -> Contender:
        code = compile_gemm(TARGET, dtype, tile, WAVES, **options)

        def run(a: np.ndarray, b: np.ndarray) -> tuple[bytes, int, Profile]:
            arguments = a, b, np.empty((SIZE, SIZE), accum), SIZE, SIZE, a.shape[1], *code.scratch
            loaded = amdgcn.load(code.binary)
            profile = loaded.launch("gemm", 1, code.threads, *arguments, shared_bytes=code.shared_bytes)
            return code.binary, code.shared_bytes, profile

        return run

    same_instruction = {"matrix_instr_nonkdim": 16, "kpack": 2}
    return {
        "ops.matmul (masked)": library,
        "tile program (static sizes)": program,
        "Triton, 16x16 (masked)": triton(masked=True, **same_instruction),
        "Triton, 16x16": triton(**same_instruction),
        "Triton, its defaults": triton(),
    }


def row(contender: Contender, a: np.ndarray, b: np.ndarray, verbose: bool) -> str:
    binary, dynamic_lds, whole = contender(a, b)
    half = contender(a[:, : SIZE // 2].copy(), b[:, : SIZE // 2].copy())[2]
    matrix, other = (
        Counter(whole[kind]) - Counter(half[kind]) for kind in ("matrix_instructions", "instructions")
    )
    [info] = amdgcn.load(binary).kernels.values()
    cells = [
        *matrix,
        f"{other.total() / matrix.total():.2f}",
        info.vgprs,
        info.vgpr_spills + info.sgpr_spills,
        info.lds_bytes + dynamic_lds,
        whole["bank_conflict_cycles"] - half["bank_conflict_cycles"],
    ]
    return " | ".join(map(str, cells + [other.most_common()] * verbose))


def time_the_executor() -> float:
    a, b = np.random.default_rng(0).standard_normal((2, 512, 512)).astype(ml_dtypes.bfloat16)
    kernel = ops.matmul_kernel(a, b.T, target=TARGET, executor="isa")
    kernel.binary()
    start = time.perf_counter()
    kernel(a, b.T)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--verbose", action="store_true", help="list the other instructions")
    verbose = parser.parse_args().verbose
    print(
        "| type, tile | kernel | MFMA | others per MFMA | registers | spills | LDS bytes | conflict cycles |"
    )
    print("|---" * 8 + "|")
    for dtype, accum, tile in CASES:
        a, b = np.random.default_rng(0).integers(-128, 128, (2, SIZE, SIZE), np.int8).astype(dtype)
        for name, contender in contenders(dtype, accum, tile).items():
            print(
                f"| {dtype}, {'x'.join(map(str, tile))} | {name} | {row(contender, a, b, verbose)} |",
                flush=True,
            )
    print(f"\nA 512-cubed bfloat16 GEMM executes in {time_the_executor():.2f} s, decoding included.")


if __name__ == "__main__":
    main()
