"""A gemm that names its instruction, or says how much of K each load fetches."""

import pytest

import tilewright
import tilewright.language as T
from support import Backend, assert_same, integers, poison, product, refused

M, N, K = 100, 72, 160


def named_gemm(dtype, accum, **options):
    @T.prim_func
    def main(A: T.Tensor((M, K), dtype), B: T.Tensor((N, K), dtype), C: T.Tensor((M, N), accum)):
        with T.Kernel(T.ceildiv(N, 64), T.ceildiv(M, 64), threads=256) as (bx, by):
            a = T.alloc_shared((64, 64), dtype)
            b = T.alloc_shared((64, 64), dtype)
            c = T.alloc_fragment((64, 64), accum)
            T.clear(c)
            for k in T.Pipelined(T.ceildiv(K, 64), num_stages=2):
                T.copy(A[by * 64, k * 64], a)
                T.copy(B[bx * 64, k * 64], b)
                T.gemm(a, b, c, transpose_B=True, **options)
            T.copy(c, C[by * 64, bx * 64])

    return main


def check_product(backend, dtype, accum, **options):
    low, high = (-128, 127) if dtype == "int8" else (-3, 3)
    a, b, c = (
        integers((M, K), dtype, 1, low, high),
        integers((N, K), dtype, 2, low, high),
        poison((M, N), accum),
    )
    kernel = backend.compile(named_gemm(dtype, accum, **options))
    backend.run(kernel, a, b, c)
    assert_same(c, product(a, b.T))
    return kernel, kernel.profile(a, b, c)


@pytest.mark.parametrize(
    ("name", "dtype", "accum"),
    [
        ("v_mfma_f32_16x16x16_bf16", "bfloat16", "float32"),
        ("v_mfma_f32_32x32x8_bf16", "bfloat16", "float32"),
        ("v_mfma_i32_16x16x32_i8", "int8", "int32"),
        ("v_mfma_i32_32x32x16_i8", "int8", "int32"),
    ],
)
def test_named_mfma_is_in_the_code_object(llvm, name, dtype, accum):
    kernel, profile = check_product(Backend("gfx942", "isa"), dtype, accum, instruction=name)
    assert name in kernel.assembly()
    assert list(profile["matrix_instructions"]) == [name]


def test_named_mma_replaces_wgmma(hopper):
    name = "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32"
    assert list(check_product(hopper, "float16", "float32", instruction=name)[1]["matrix_instructions"]) == [
        name
    ]


@pytest.mark.parametrize(("k_pack", "wide"), [(1, False), (2, True), (None, True)])
def test_k_pack_sets_the_width_of_lds_reads(llvm, k_pack, wide):
    _, profile = check_product(Backend("gfx942", "isa"), "float16", "float32", k_pack=k_pack)
    assert ("ds_read_b128" in profile["instructions"]) == wide
    assert {"buffer_load_dwordx4", "ds_write_b128"} <= set(profile["instructions"])


def test_an_instruction_that_does_not_fit_is_refused():
    with refused("sm_80 has no instruction 'v_mfma_f32_32x32x8_bf16'"):
        tilewright.compile(
            named_gemm("bfloat16", "float32", instruction="v_mfma_f32_32x32x8_bf16"), target="sm_80"
        )
    with refused("float16 and float16 into float32 cannot use v_mfma_f32_32x32x8_bf16"):
        tilewright.compile(
            named_gemm("float16", "float32", instruction="v_mfma_f32_32x32x8_bf16"), target="gfx942"
        )
    with refused("k_pack must be a power of two"):
        named_gemm("float16", "float32", k_pack=3)
