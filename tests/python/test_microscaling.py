"""Block-scaled products, against NumPy's product of the dequantized operands."""

import re

import numpy as np
import pytest

import tilewright
import tilewright.language as T
from conftest import backends, make_backend, on_cpu
from microscaled import E4M3, E5M2, E8M0, FP4, as_bytes, dequantized, mx_operand
from support import Backend, assert_same, bits, normal, poison, refused
from tilewright import ArgumentError, ops

SCALED = "v_mfma_scale_f32_16x16x128_f8f6f4"


@pytest.fixture(params=on_cpu("sim", "gfx950") + on_cpu("isa", "gfx950"))
def gfx950(request):
    return make_backend(*request.param)


@pytest.fixture(params=backends("sm_80", "sm_90a") + on_cpu("isa", "gfx942") + on_cpu("sim", "gfx1201"))
def elsewhere(request):
    return make_backend(*request.param)


def scaled_gemm(m, n, k, a_type, b_type, tile=(64, 64, 128), block=32, scale_type=E8M0, scales_in="shared"):
    bm, bn, bk = tile
    blocks, width = -(-k // block), bk // block
    allocate = {"shared": T.alloc_shared, "fragment": T.alloc_fragment}[scales_in]

    @T.prim_func
    def main(
        A: T.Tensor((m, k), a_type),
        B: T.Tensor((n, k), b_type),
        SA: T.Tensor((m, blocks), scale_type),
        SB: T.Tensor((n, blocks), scale_type),
        C: T.Tensor((m, n), "float32"),
    ):
        with T.Kernel(T.ceildiv(n, bn), T.ceildiv(m, bm), threads=256) as (bx, by):
            a, b = T.alloc_shared((bm, bk), a_type), T.alloc_shared((bn, bk), b_type)
            sa, sb = allocate((bm, width), scale_type), allocate((bn, width), scale_type)
            c = T.alloc_fragment((bm, bn), "float32")
            for step in T.Pipelined(T.ceildiv(k, bk), num_stages=2):
                T.copy(A[by * bm, step * bk], a)
                T.copy(B[bx * bn, step * bk], b)
                T.copy(SA[by * bm, step * width], sa)
                T.copy(SB[bx * bn, step * width], sb)
                T.gemm_blockscaled(a, b, c, sa, sb, transpose_B=True, clear_accum=step == 0)
            T.copy(c, C[by * bm, bx * bn])

    return main


def check_gemm(backend, program, m, n, k, a_type, b_type, block=32):
    (a, sa), (b, sb) = mx_operand(m, k, a_type, 1, block), mx_operand(n, k, b_type, 2, block)
    kernel, c = backend.compile(program), poison((m, n))
    backend.run(kernel, *map(as_bytes, (a, b)) if a_type == b_type == FP4 else (a, b), bits(sa), bits(sb), c)
    assert_same(c, dequantized(a, sa, block) @ dequantized(b, sb, block).T)
    return kernel


@pytest.mark.parametrize(
    ("a_type", "b_type", "options", "name"),
    [
        (E4M3, E4M3, {}, SCALED),
        (FP4, FP4, {"tile": (64, 96, 256)}, SCALED),
        (E5M2, FP4, {"tile": (32, 64, 256), "scale_type": "uint8"}, SCALED),
        (FP4, E4M3, {"tile": (64, 64, 64)}, "v_mfma_scale_f32_32x32x64_f8f6f4"),
        (E4M3, E5M2, {"block": 128, "scales_in": "fragment"}, SCALED),
    ],
)
def test_a_gemm_on_gfx950_gives_its_scales_to_the_instruction(gfx950, a_type, b_type, options, name):
    sizes = 80, 112, 576, a_type, b_type
    kernel = check_gemm(gfx950, scaled_gemm(*sizes, **options), *sizes, options.get("block", 32))
    assert name in kernel.get_kernel_source()
    assert not any("widens" in remark for remark in kernel.remarks())


@pytest.mark.parametrize("dtype", [E4M3, FP4])
def test_other_targets_scale_in_bfloat16_and_say_so(elsewhere, dtype):
    sizes = 80, 48, 160, dtype, dtype
    kernel = check_gemm(elsewhere, scaled_gemm(*sizes, tile=(64, 64, 64)), *sizes)
    assert any("to bfloat16 and scales them there" in remark for remark in kernel.remarks())


def test_a_tile_that_no_instruction_fits_is_scaled_in_fmas():
    sizes = 20, 30, 64, FP4, E5M2
    kernel = check_gemm(Backend("gfx950", "sim"), scaled_gemm(*sizes, tile=(10, 6, 32)), *sizes)
    assert any("scalar FMAs" in remark for remark in kernel.remarks())


@pytest.mark.parametrize("source", ["tensor", "one step", "every step"])
def test_k_start_picks_the_scales(source):
    m, k, depth = 32, 512, 128
    width = 4 if source == "one step" else 16

    @T.prim_func
    def main(
        A: T.Tensor((k, m), E4M3),
        B: T.Tensor((k, m), E5M2),
        SA: T.Tensor((m, 16), E8M0),
        SB: T.Tensor((m, 2), E8M0),
        C: T.Tensor((m, m), "float32"),
    ):
        with T.Kernel(1, threads=64):
            a, b = T.alloc_shared((depth, m), E4M3), T.alloc_shared((depth, m), E5M2)
            sa, c = T.alloc_shared((m, width), E8M0), T.alloc_fragment((m, m), "float32")
            T.clear(c)
            for step in T.serial(k // depth):
                T.copy(A[step * depth, 0], a)
                T.copy(B[step * depth, 0], b)
                T.copy(SA[0, step * width % 16], sa)
                scales = SA if source == "tensor" else sa
                options = {"k_start": step * depth, "sf_a_granularity_k": 32, "sf_b_granularity_k": 256}
                T.mma_gemm_blockscaled(a, b, c, scales, SB, transpose_A=True, **options)
            T.copy(c, C)

    (a, sa), (b, sb) = mx_operand(m, k, E4M3, 1), mx_operand(m, k, E5M2, 2, 256)
    c = Backend("gfx950", "sim").run(main, a.T.copy(), b.T.copy(), sa, sb, out_idx=[-1])
    assert_same(c, dequantized(a, sa) @ dequantized(b, sb, 256).T)


def test_constant_scales_of_zero_bits_are_still_scales(gfx950):
    """LLVM takes two constant zeros to mean that there are none."""

    @T.prim_func
    def main(A: T.Tensor((16, 128), E4M3), C: T.Tensor((16, 16), "float32")):
        with T.Kernel(1, threads=64):
            a, c = T.alloc_shared((16, 128), E4M3), T.alloc_fragment((16, 16), "float32")
            least = T.alloc_fragment((16, 4), E8M0)
            T.fill(least, 2.0**-127)
            T.copy(A, a)
            T.gemm_blockscaled(a, a, c, least, least, transpose_B=True, clear_accum=True)
            T.copy(c, C)

    assert_same(gfx950.run(main, np.ones((16, 128), E4M3), out_idx=[-1]), np.zeros((16, 16)))


@pytest.mark.parametrize(("a_type", "b_type"), [(E4M3, E4M3), (E4M3, E5M2), (FP4, FP4), (E4M3, FP4)])
def test_scaled_matmul_on_gfx950(gfx950, a_type, b_type):
    for m, n, k in [(128, 128, 1024), (70, 33, 330), (1, 5, 2)]:
        (a, sa), (b, sb) = mx_operand(m, k, a_type, m), mx_operand(n, k, b_type, n + 1)
        kernel = ops.scaled_matmul_kernel(a, b.T, sa, sb, out_dtype="float32", **gfx950.options)
        assert_same(kernel(a, b.T, sa, sb), dequantized(a, sa) @ dequantized(b, sb).T)
        assert list(kernel.profile(a, b.T, sa, sb, blocks=1)["matrix_instructions"]) == [SCALED]


@pytest.mark.usefixtures("llvm")
@pytest.mark.parametrize("dtype", [E4M3, "uint8"])
def test_a_large_scaled_matmul_loads_straight_into_lds_without_conflicts_or_spills(dtype):
    a = np.zeros((4096, 512), dtype)
    scales = np.full((4096, 32 if dtype == "uint8" else 16), 127, np.uint8)
    kernel = ops.scaled_matmul_kernel(a, a.T, scales, scales, target="gfx950", executor="isa")
    assert kernel.profile(a, a.T, scales, scales, blocks=1)["read_conflict_cycles"] == 0
    assert re.search(r"load.*dwordx4.* lds|load_lds_dwordx4", kernel.assembly())
    assert re.search(r"\.vgpr_spill_count: +0", kernel.assembly())


@pytest.mark.parametrize("dtype", [E4M3, FP4])
def test_scaled_matmul_elsewhere(elsewhere, dtype):
    (a, sa), (b, sb) = mx_operand(70, 288, dtype, 1), mx_operand(40, 288, dtype, 2)
    stored = map(as_bytes, (a, b)) if dtype == FP4 else (a, b)
    result = elsewhere.call(
        lambda a, b, *scales: ops.scaled_matmul(a, b.T, *scales, **elsewhere.options), *stored, sa, sb
    )
    assert result.dtype == "bfloat16"
    assert_same(result, (dequantized(a, sa) @ dequantized(b, sb).T).astype(np.float32))


@pytest.mark.usefixtures("llvm")
def test_realistic_data_gives_the_same_result_on_both_executors():
    m, n, k = 48, 40, 512
    a, b = normal((m, k), E4M3, 1), (2 * normal((k, n), seed=2)).astype(FP4)
    rng = np.random.default_rng(3)
    sa, sb = (rng.integers(100, 140, (k // 32, rows), np.uint8).view(E8M0).T for rows in (m, n))
    sa[5, 7] = np.nan
    start = normal((n, m), seed=4).T
    results = [start.copy(order="F"), start.copy(order="F")]
    for executor, out in zip(("sim", "isa"), results, strict=True):
        assert (
            ops.scaled_matmul(a, b, sa, sb, out, accumulate=True, target="gfx950", executor=executor) is out
        )
    assert_same(*results)
    left, right = dequantized(a, sa), dequantized(b.T, sb).T
    assert np.argwhere(np.isnan(results[0])).tolist() == [[5, j] for j in range(n)]
    error = abs(results[0] - (left @ right + start)) / (abs(left) @ abs(right) + abs(start))
    assert np.nanmax(error) < 2**-20


def test_scaled_matmul_refuses_what_does_not_fit():
    (a, sa), (b, sb) = mx_operand(8, 64, FP4, 1), mx_operand(6, 64, FP4, 2)
    with refused(r"'b_scale' must have shape \[6, 2\].* but has \[2, 6\]", ArgumentError):
        ops.scaled_matmul(a, b.T, sa, sb.T)
    with refused("a_scale of matmul must have dtype float8_e8m0fnu, but has float32", ArgumentError):
        ops.scaled_matmul(a, b.T, sa.astype(np.float32), sb)
    with refused("'a' has dtype float16", ArgumentError):
        ops.scaled_matmul(a.astype(np.float16), b.T, sa, sb)
    with refused("axis 0 must be contiguous; store it with K last, and pass its transpose", ArgumentError):
        ops.scaled_matmul(a, as_bytes(b).T.copy(), sa, sb)


@pytest.mark.parametrize(
    ("dtype", "scales", "options", "message"),
    [
        ("float16", ((32, 4), E8M0), {}, "takes fp8 or float4_e2m1fn operands, but 'a' is float16"),
        (E4M3, ((32, 4), "float32"), {}, "scales are float8_e8m0fnu.* is float32"),
        (E4M3, ((4, 32), E8M0), {}, r"are \[4, 32\], but must have 32 rows"),
        (E4M3, ((32, 8), E8M0), {}, "a column for each 32 of K = 128"),
        (E4M3, ((32, 8), E8M0), {"sf_a_granularity_k": 16}, "must be a multiple of 32"),
        (E4M3, ((32, 8), E8M0), {"k_start": 16}, "k_start must be a known multiple of 32"),
        (E4M3, ((32, 6), E8M0), {"k_start": 128}, "has 6 columns"),
        (E4M3, ((32, 4), E8M0), {"sf_layout": "blockscaled_chunk_kmajor"}, "sf_layout cannot be"),
    ],
)
def test_a_gemm_refuses_scales_that_do_not_fit(dtype, scales, options, message):
    def main(C: T.Tensor((32, 32), "float32")):
        with T.Kernel(1, threads=64):
            a = T.alloc_shared((32, 128), dtype)
            s, c = T.alloc_shared(*scales), T.alloc_fragment((32, 32), "float32")
            T.gemm_blockscaled(a, a, c, s, s, transpose_B=True, **options)  # here

    with refused(message):
        tilewright.compile(T.prim_func(main))
