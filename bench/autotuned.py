"""A user's plain tile GEMM, autotuned, against cuBLAS in bf16 on the GPU. A is [M, K] and B is [N, K]."""

import functools

import torch

import tilewright
import tilewright.language as T
from gemm import cublas, make_inputs, relative_error
from tables import print_row
from timing import input_sets, seconds_per_call

SHAPES = [(4096, 4096, 4096), (8192, 8192, 8192), (4096, 14336, 4096), (4096, 4096, 14336)]
CONFIGS = [
    {"block_m": block_m, "block_n": block_n, "stages": stages}
    for block_m, block_n in [(128, 128), (128, 256), (256, 128)]
    for stages in (3, 4)
]


@tilewright.autotune(configs=CONFIGS, warmup=5, rep=20)
@tilewright.jit
def matmul(A, B, block_m=128, block_n=128, stages=3):
    M, N, K = T.const("M, N, K")
    A: T.Tensor((M, K), T.bfloat16)
    B: T.Tensor((N, K), T.bfloat16)
    C = T.empty((M, N), T.bfloat16)

    with T.Kernel(T.ceildiv(N, block_n), T.ceildiv(M, block_m), threads=256) as (bx, by):
        a = T.alloc_shared((block_m, 64), T.bfloat16)
        b = T.alloc_shared((block_n, 64), T.bfloat16)
        c = T.alloc_fragment((block_m, block_n), T.float32)
        T.clear(c)
        for k in T.Pipelined(T.ceildiv(K, 64), num_stages=stages):
            T.copy(A[by * block_m, k * 64], a)
            T.copy(B[bx * block_n, k * 64], b)
            T.gemm(a, b, c, transpose_B=True)
        T.copy(c, C[by * block_m, bx * block_n])
    return C


def main() -> None:
    torch.manual_seed(0)
    tilewright.set_log_level("WARNING")
    print_row("Shape", "Tile, stages", "Over cuBLAS", "Error, over cuBLAS's")
    print("|---" * 4 + "|")
    for shape in SHAPES:
        sets = input_sets(functools.partial(make_inputs, *shape, "bf16"))
        a, b = sets[0]
        kernel = matmul.compile(a, b)
        torch.testing.assert_close(kernel(a, b), a @ b.T, rtol=2**-7, atol=2**-6)
        contenders = {"cuBLAS": cublas("bf16"), "the tuned kernel": kernel}
        error = relative_error(contenders, sets[0])
        theirs, ours = seconds_per_call(contenders, sets).values()
        chosen = "{block_m} x {block_n}, {stages}".format(**kernel.config)
        print_row(" x ".join(map(str, shape)), chosen, f"{theirs / ours:.3f}x", f"{error:.2f}")


if __name__ == "__main__":
    main()
