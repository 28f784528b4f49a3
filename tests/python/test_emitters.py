import itertools
import subprocess
import sys

import numpy as np
import pytest

import tilewright
import tilewright.language as T
from support import Backend, assert_same, integers, poison, product, refused
from tilewright.backend.target import determine_target
from tilewright.cuda.intrinsics.macro.mma_macro_generator import TensorCoreIntrinEmitter
from tilewright.language.fp8 import determine_fp8_type
from tilewright.rocm.intrinsics import MatrixCoreIntrinEmitter, WMMAIntrinEmitter, make_mfma_swizzle_layout
from tilewright.tvm import DataType

EMITTERS = {
    "cuda": (TensorCoreIntrinEmitter, "mma"),
    "cdna": (MatrixCoreIntrinEmitter, "mfma"),
    "rdna": (WMMAIntrinEmitter, "wmma"),
}
TRANSPOSES = list(itertools.product((False, True), repeat=2))
# No tile divides any of these.
M, N, K = 80, 112, 144


def sum_type(dtype):
    return "int32" if dtype == "int8" else "float32"


def gemm(
    target, dtype, transposes=(False, True), k_pack=1, via="global", stages=2, b_dtype=None, out_dtype=None
):
    """Blocks of 64 x 96, from two warps of 32 rows by two of 48 columns."""
    kind, method = EMITTERS[determine_target(target).family]
    b_dtype, out_dtype = b_dtype or dtype, out_dtype or sum_type(dtype)
    e = kind(dtype, b_dtype, sum_type(dtype), *transposes, 2, 2, 32, 48, k_pack=k_pack, target=target)
    a_order, b_order = (-1 if transposed else 1 for transposed in transposes)
    depth = 64 if dtype != "float32" else 32

    @T.prim_func
    def main(
        A: T.Tensor((M, K)[::a_order], dtype),
        B: T.Tensor((K, N)[::b_order], b_dtype),
        C: T.Tensor((M, N), out_dtype),
    ):
        with T.Kernel(T.ceildiv(N, 96), T.ceildiv(M, 64), threads=e.threads) as (bx, by):
            As = T.alloc_shared((64, depth)[::a_order], dtype)
            Bs = T.alloc_shared((depth, 96)[::b_order], b_dtype)
            a = T.alloc_local(e.warp_rows * e.local_size_a * k_pack, dtype)
            b = T.alloc_local(e.warp_cols * e.local_size_b * k_pack, b_dtype)
            c = T.alloc_local(e.warp_rows * e.warp_cols * e.local_size_out, sum_type(dtype))
            if method == "mfma":
                T.annotate_layout({As: make_mfma_swizzle_layout(As), Bs: make_mfma_swizzle_layout(Bs)})
            T.clear(c)
            for ko in T.Pipelined(T.ceildiv(K, depth), num_stages=stages):
                T.copy(A[(by * 64, ko * depth)[::a_order]], As)
                T.copy(B[(ko * depth, bx * 96)[::b_order]], Bs)
                for ki in T.serial(depth // (e.micro_size_k * k_pack)):
                    e.ldmatrix_a(a, As, ki)
                    e.ldmatrix_b(b, Bs, ki)
                    getattr(e, method)(a, b, c)
            if via == "global":
                e.stmatrix(c, C, pid_m=by, pid_n=bx)
            elif via == "2-D":
                Cs = T.alloc_shared((64, 96), out_dtype)
                e.stmatrix(c, Cs)
                T.copy(Cs, C[by * 64, bx * 96])
            else:
                Cs = T.alloc_shared((4, 6, 16, 16), out_dtype)
                e.stmatrix(c, Cs)
                for i, j in T.Parallel(64, 96):
                    C[by * 64 + i, bx * 96 + j] = Cs[i // 16, j // 16, i % 16, j % 16]

    return main


def check_gemm(backend, dtype, transposes=(False, True), **options):
    limits = {"low": -128, "high": 127} if dtype == "int8" else {}
    a = integers((M, K), dtype, **limits)
    b = integers((K, N), options.get("b_dtype", dtype), seed=1, **limits)
    c = poison((M, N), options.get("out_dtype", sum_type(dtype)))
    stored = [np.ascontiguousarray(x.T) if flip else x for x, flip in zip((a, b), transposes, strict=True)]
    kernel = backend.compile(gemm(backend.target, dtype, transposes, **options))
    backend.run(kernel, *stored, c)
    if backend.target == "gfx1100" and dtype != "int8":
        # This chip's sums are inexact even for small integers.
        np.testing.assert_allclose(c.astype(np.float64), product(a, b), rtol=1e-3, atol=1e-3)
    else:
        assert_same(c, product(a, b))
    return kernel


@pytest.fixture(params=["sim", "isa"])
def amd(request):
    if request.param == "isa":
        request.getfixturevalue("llvm")
    return lambda target: Backend(target, request.param)


@pytest.mark.parametrize("transposes", TRANSPOSES)
@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "int8"])
def test_mma_sync(nvidia, dtype, transposes):
    kernel = check_gemm(nvidia, dtype, transposes)
    if DataType(dtype).bits == 16 or transposes == (False, True):
        assert "ldmatrix.sync.aligned.m8n8.x4" in kernel.get_kernel_source()
        assert not any("one element at a time" in remark for remark in kernel.remarks())


@pytest.mark.parametrize("via", ["global", "2-D", "4-D"])
def test_mma_sync_stores_convert(nvidia, via):
    check_gemm(nvidia, "float16", via=via, k_pack=2, stages=0, out_dtype="float16")


def test_mma_sync_fp8(hopper):
    check_gemm(hopper, "float8_e4m3fn", b_dtype="float8_e5m2")


@pytest.mark.parametrize(("transposes", "k_pack"), list(zip(TRANSPOSES, (1, 2, 2, 1), strict=True)))
@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "int8", "float8_e4m3fnuz"])
def test_mfma(amd, dtype, transposes, k_pack):
    check_gemm(amd("gfx942"), dtype, transposes, k_pack=k_pack)


@pytest.mark.parametrize("via", ["global", "2-D", "4-D"])
def test_mfma_stores_convert(amd, via):
    kernel = check_gemm(amd("gfx942"), "bfloat16", via=via, k_pack=2, stages=0, out_dtype="float16")
    assert all("bank conflicts" in remark for remark in kernel.remarks())


@pytest.mark.parametrize(
    ("target", "dtype", "options", "instruction"),
    [
        ("gfx90a", "int8", {}, "v_mfma_i32_16x16x16i8"),
        ("gfx90a", "bfloat16", {"k_pack": 2}, "v_mfma_f32_16x16x16bf16_1k"),
        ("gfx942", "float8_e4m3fnuz", {"b_dtype": "float8_e5m2fnuz"}, "v_mfma_f32_16x16x32_bf8_fp8"),
        ("gfx950", "float16", {}, "v_mfma_f32_16x16x16_f16"),
        ("gfx950", "float16", {"k_pack": 2}, "v_mfma_f32_16x16x32_f16"),
        ("gfx950", "float8_e4m3fn", {}, "v_mfma_f32_16x16x32_fp8_fp8"),
        ("gfx1100", "float16", {"via": "4-D"}, "v_wmma_f32_16x16x16_f16"),
        ("gfx1100", "int8", {"k_pack": 2}, "v_wmma_i32_16x16x16_iu8"),
        ("gfx1201", "bfloat16", {"k_pack": 2}, "v_wmma_f32_16x16x16_bf16"),
        ("gfx1201", "float8_e4m3fn", {}, "v_wmma_f32_16x16x16_fp8_fp8"),
    ],
)
def test_other_amd_targets(amd, target, dtype, options, instruction):
    kernel = check_gemm(amd(target), dtype, (True, False), **options)
    assert instruction in kernel.ir()


@pytest.mark.parametrize("k_pack", [1, 2])
def test_mfma_registers_hold_the_documented_elements(k_pack):
    e = MatrixCoreIntrinEmitter(
        b_transposed=True, warp_row_tiles=32, chunk=32, k_pack=k_pack, target="gfx942"
    )
    run = 4 * k_pack

    @T.prim_func
    def main(
        A: T.Tensor((64, 96), "float16"), Held: T.Tensor((256, 2 * run), "float16"), C: T.Tensor((64, 32))
    ):
        with T.Kernel(1, threads=256):
            a, c = T.alloc_local(2 * run, "float16"), T.alloc_local(8, "float32")
            tx = T.get_thread_binding()
            e.ldmatrix_a(a, A, 1, rk=1)
            T.copy(a, Held[tx, :])
            for slot in T.serial(8):
                c[slot] = tx * 8 + slot
            e.stmatrix(c, C, pid_m=0, pid_n=0)

    a = np.random.default_rng(0).integers(0, 2048, (64, 96)).astype(np.float16)
    held, c = poison((256, 2 * run), "float16"), poison((64, 32))
    Backend("gfx942", "sim").run(main, a, held, c)
    thread = np.arange(256)[:, None]
    wave, lane, slot = thread // 64, thread % 64, np.arange(2 * run)
    row = wave % 2 * 32 + lane % 16
    assert_same(held, a[row + slot // run * 16, 32 + 16 * k_pack + lane // 16 * run + slot % run])
    slot = np.arange(8)
    assert_same(c[row + slot // 4 * 16, wave // 2 * 16 + lane // 16 * 4 + slot % 4], thread * 8 + slot)


def test_atoms_slices_and_results_read_by_each_thread(nvidia):
    e = TensorCoreIntrinEmitter(block_col_warps=1, warp_row_tiles=32, warp_col_tiles=32)

    @T.prim_func
    def main(A: T.Tensor((2, 64, 32), "float16"), B: T.Tensor((32, 32), "float16"), C: T.Tensor((64, 32))):
        with T.Kernel(1, threads=64):
            As = T.alloc_shared((2, 64, 32), "float16")
            a, b, c = T.alloc_local(16, "float16"), T.alloc_local(16, "float16"), T.alloc_local(32, "float32")
            T.copy(A, As)
            T.clear(c)
            e.ldmatrix_a(a, As[1, :, 16:32], 0)
            e.ldmatrix_b(b, B, 1)
            for i, j in T.grid(e.mma_num_inst_m, e.mma_num_inst_n):
                if i != 1 or j != 0:
                    e.mma_atom(a, b, c, i, j, 0)
            for slot in T.serial(32):
                if c[slot] < 0:
                    c[slot] = 0
            e.stmatrix(c, C, pid_m=0, pid_n=0)

    a, b, c = integers((2, 64, 32), "float16"), integers((32, 32), "float16", seed=1), poison((64, 32))
    nvidia.run(main, a, b, c)
    expected = np.maximum(product(a[1, :, 16:], b[16:]), 0)
    expected[16:32, :16] = expected[48:, :16] = 0
    assert_same(c, expected)


@pytest.mark.parametrize(
    ("made_for", "dtype", "target", "message"),
    [
        ("gfx942", "float16", "sm_90a", "v_mfma_f32_16x16x16_f16 of gfx9.*, which sm_90a lacks"),
        ("sm_90a", "float8_e4m3fn", "sm_80", "e4m3.* which sm_80 lacks"),
    ],
)
def test_an_instruction_that_the_target_lacks_is_refused(made_for, dtype, target, message):
    with refused(message):
        tilewright.compile(gemm(made_for, dtype), target=target, executor="sim")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "sm_90a"}, "is for CDNA targets, and sm_90a is not one"),
        (
            {"a_dtype": "float8_e4m3fn", "b_dtype": "float8_e4m3fn"},
            "no instruction that multiplies float8_e4m3fn",
        ),
        ({"accum_dtype": "float16"}, "float16 by float16 into float16"),
        ({"warp_row_tiles": 24}, "24 x 16 elements, but each must be a multiple of 16"),
        ({"block_row_warps": 16}, "1 to 16 warps, not 16 x 2"),
        ({"k_pack": 3}, "k_pack must be 1, 2, 4 or 8"),
    ],
)
def test_bad_options_are_refused(options, message):
    with refused(message):
        MatrixCoreIntrinEmitter(**{"target": "gfx942", **options})  # here


@pytest.mark.parametrize(
    ("threads", "use", "message"),
    [
        (128, lambda e, a, S: e.ldmatrix_a(a, S, 0), "the block needs 256 threads, not 128"),
        (256, lambda e, a, S: e.ldmatrix_a(a, S, 1), r"32 x 16 elements at \[0, 16\].* 'S' gives \[32, 16\]"),
        (256, lambda e, a, S: e.ldmatrix_b(a, S, 0), "16 x 32 elements.* check the shape and the transposes"),
        (256, lambda e, a, S: e.ldmatrix_a(a, a, 0), "'a' is neither"),
        (256, lambda e, a, S: e.ldmatrix_a(a, S, 0.5), "must be an integer"),
        (256, lambda e, a, S: e.mfma(a, a, a), r"keeps C in an alloc_local array of \[4\] float32"),
        (256, lambda e, a, S: e.mfma(a[0], a, a), "whole T.alloc_local array"),
        (256, lambda e, a, S: e.stmatrix(a, S, pid_m=0), "both pid_m and pid_n"),
    ],
)
def test_bad_uses_are_refused(threads, use, message):
    with refused(message):

        @T.prim_func
        def main(A: T.Tensor((1,))):
            with T.Kernel(1, threads=threads):
                a = T.alloc_local(4, "float16")
                S = T.alloc_shared((32, 16), "float16")
                use(MatrixCoreIntrinEmitter(target="gfx942"), a, S)


@pytest.mark.parametrize(
    ("target", "suffix", "runs"),
    [
        ("mi300x", "fnuz", {"cdna", "rocm"}),
        ("gfx950", "fn", {"cdna", "rocm"}),
        ("gfx1201", "fn", {"rdna", "rocm"}),
        ("sm_89", "fn", {"cuda"}),
    ],
)
def test_helpers_follow_the_chosen_target(monkeypatch, target, suffix, runs):
    from tilewright import testing

    monkeypatch.setenv("TILEWRIGHT_TARGET", target)
    assert determine_target("auto", return_object=True) == target.replace("mi300x", "gfx942")
    assert determine_fp8_type() == "float8_e4m3" + suffix
    for family in ("cuda", "rocm", "cdna", "rdna"):

        def test():
            pass

        (mark,) = getattr(testing, f"requires_{family}")(test).pytestmark
        assert mark.args == (family not in runs,)
    assert testing.requires_cuda_compute_version(8, 9).args == ("cuda" not in runs,)
    assert testing.requires_cuda_compute_version(9).args == (True,)


def test_main_runs_the_calling_file(tmp_path):
    script = tmp_path / "my tests.py"
    script.write_text(
        "import tilewright.testing\n"
        "def test_passes(): pass\n"
        "def test_fails(): assert False\n"
        "if __name__ == '__main__': tilewright.testing.main()\n"
    )
    result = subprocess.run([sys.executable, script, "-q"], capture_output=True, text=True, check=False)
    assert result.returncode == 1
    assert "1 failed, 1 passed" in result.stdout
