"""Block-sparse, tuned and fp8 products."""

import torch

from ..driving import driver, expect, rand, randn

M, N, K = 256, 384, 512


@driver("blocksparse_gemm/example_blocksparse_gemm.py", "swallows a mismatch")
def block_sparse(example):
    a, b = randn(M, K, dtype=torch.half), randn(K, N, dtype=torch.half)
    mask = rand(M // 128, N // 128, K // 32) < 0.5
    tiles = {"block_M": 128, "block_N": 128, "block_K": 32, "num_stages": 2, "thread_num": 128}
    kernel = example.blocksparse_matmul.compile(M=M, N=N, K=K, **tiles, enable_rasteration=True)
    a_blocks, b_blocks = a.double().view(-1, 128, K // 32, 32), b.double().view(K // 32, 32, -1, 128)
    blocks = torch.einsum("imkx,kxjn->ijkmn", a_blocks, b_blocks)
    expected = torch.einsum("ijkmn,ijk->imjn", blocks, mask.double()).reshape(M, N)
    expect("C", kernel(a, b, mask), expected, 1e-3)


def check_tuned(*kernels):
    a, b = randn(M, K, dtype=torch.half), randn(N, K, dtype=torch.half)
    for kernel in kernels:
        expect("C", kernel(a, b), a.double() @ b.double().T, 1e-3)


@driver("gemm/example_gemm_autotune_early_stop.py", "only times")
def early_stop(example):
    example.M, example.N, example.K = M, N, K
    tuner = example.AutoTuner.from_kernel(example.make_kernel(), example.get_configs())
    result = tuner.set_compile_args(out_idx=[-1]).run(warmup=1, rep=1, early_stop=True)
    check_tuned(result.kernel, example.matmul_early_stop(M, N, K))


@driver("gemm/example_gemm_autotune_pass_configs.py", "checks one kernel of two")
def pass_configs(example):
    check_tuned(example.get_best_config(M, N, K).kernel, example.matmul_decorator(M, N, K))


def amd_fp8_operands():
    a, b = randn(M, K, dtype=torch.float8_e4m3fnuz), randn(N, K, dtype=torch.float8_e4m3fnuz)
    return a, b, a.double() @ b.double().T


@driver("gemm_fp8/example_tilelang_gemm_amd.py", "needs an AMD card", "gfx942")
def fp8_on_amd(example):
    a, b, expected = amd_fp8_operands()
    for k_pack, kind in ((1, "ss"), (2, "rs")):
        tiles = {"block_M": 64, "block_N": 128, "block_K": 128, "num_stages": 0, "num_threads": 256}
        expect("C", example.fp8_matmul(M, N, K, **tiles, k_pack=k_pack, gemm_type=kind)(a, b), expected, 1e-4)


@driver("gemm_fp8/example_tilelang_gemm_amd_fp8_preshuffle.py", "needs an AMD card", "gfx942")
def preshuffled_on_amd(example):
    a, b, expected = amd_fp8_operands()
    tiles_of_b = b.view(N // 16, 16, K // 64, 64).transpose(1, 2).contiguous()
    for stages in (0, 2):
        kernel = example.tl_matmul(M, N, K, block_M=64, block_N=128, block_K=128, num_stages=stages)
        expect("C", kernel(a, tiles_of_b), expected, 1e-4)
