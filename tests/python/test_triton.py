"""The code-object executor on GEMMs from another compiler."""

from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from microscaled import E4M3, E5M2, FP4, as_bytes, dequantized, mx_operand
from support import assert_same, bits, integers, poison, product
from tilewright import amdgcn

pytest.importorskip("triton")
pytestmark = [pytest.mark.usefixtures("llvm"), pytest.mark.filterwarnings("ignore:TRITON_")]

TYPES = {"float16": np.float16, "bfloat16": ml_dtypes.bfloat16, "int8": np.int8}


@pytest.fixture(scope="module")
def triton_gemm(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TRITON_CACHE_DIR", str(tmp_path_factory.mktemp("triton")))
        patch.syspath_prepend(Path(__file__).parents[2] / "bench")
        import triton_gemm

        yield triton_gemm


@pytest.fixture
def compile_gemm(triton_gemm):
    return triton_gemm.compile_gemm


def check_product(gemm, dtype, m, n, k, transpose_b):
    rng = np.random.default_rng(0)
    a, b = (
        (rng.integers(-128, 128, shape) if dtype == "int8" else rng.normal(size=shape)).astype(TYPES[dtype])
        for shape in [(m, k), (k, n)]
    )
    c = np.full((m, n), -1, np.int32).view(np.int32 if dtype == "int8" else np.float32)
    arguments = a, b.T.copy() if transpose_b else b, c, m, n, k, *gemm.scratch
    profile = amdgcn.load(gemm.binary).launch(
        "gemm", gemm.grid(m, n), gemm.threads, *arguments, shared_bytes=gemm.shared_bytes
    )
    expected = a.astype(np.float64) @ b.astype(np.float64)
    np.testing.assert_allclose(c, expected, rtol=0, atol=0 if dtype == "int8" else 2e-4)
    assert profile["matrix_instructions"]


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("target", ["gfx942", "gfx950", "gfx1100"])
def test_whole_tiles(compile_gemm, target, dtype):
    """With B's rows along N, gfx950 loads straight into LDS and transposes as it reads."""
    gemm = compile_gemm(target, dtype, (64, 64, 64), transpose_b=False)
    check_product(gemm, dtype, 128, 192, 256, transpose_b=False)


@pytest.mark.parametrize("buffers", [True, False])
@pytest.mark.parametrize("target", ["gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201"])
def test_ragged_tiles(compile_gemm, target, buffers):
    """Buffer instructions leave the edges to the range check, and the others to EXEC."""
    gemm = compile_gemm(target, "float16", (64, 32, 32), 2, 3, masked=True, buffers=buffers)
    check_product(gemm, "float16", 80, 48, 144, transpose_b=True)


def launch(gemm, name, operands, m, n, k):
    c = poison((m, n))
    arguments = *operands, c, m, n, k, *gemm.scratch
    profile = amdgcn.load(gemm.binary).launch(
        name, gemm.grid(m, n), gemm.threads, *arguments, shared_bytes=gemm.shared_bytes
    )
    return c, list(profile["matrix_instructions"])


@pytest.mark.parametrize(
    ("a_type", "b_type", "shape", "transpose_b"),
    [(E4M3, E4M3, "16x16x128", True), (E4M3, E5M2, "32x32x64", True), (E5M2, E4M3, "16x16x128", False)],
)
def test_fp8_on_gfx950(compile_gemm, a_type, b_type, shape, transpose_b):
    options = {"b_dtype": b_type, "transpose_b": transpose_b, "matrix_instr_nonkdim": int(shape[:2])}
    gemm = compile_gemm("gfx950", a_type, (64, 64, 128), **options)
    a, b = integers((128, 384), a_type, 1), integers((384, 64), b_type, 2)
    c, names = launch(gemm, "gemm", (bits(a), bits(b.T.copy() if transpose_b else b)), 128, 64, 384)
    assert_same(c, product(a, b))
    assert [name.replace("scale_", "") for name in names] == [f"v_mfma_f32_{shape}_f8f6f4"]


@pytest.mark.parametrize("shape", ["16x16x128", "32x32x64"])
@pytest.mark.parametrize(("a_type", "b_type"), [(E4M3, E5M2), (FP4, FP4), (E4M3, FP4), (FP4, E5M2)])
def test_dot_scaled_on_gfx950(triton_gemm, a_type, b_type, shape):
    """Varying scales, and operands of two widths, tell apart layouts that a plain product cannot."""
    m, n, k = 128, 64, 512
    options = {"matrix_instr_nonkdim": int(shape[:2])}
    gemm = triton_gemm.compile_scaled_gemm("gfx950", a_type, b_type, (64, 64, 256), **options)
    (a, a_scale), (b, b_scale) = mx_operand(m, k, a_type, 1), mx_operand(n, k, b_type, 2)
    c, names = launch(gemm, "scaled_gemm", map(as_bytes, (a, b, a_scale, b_scale)), m, n, k)
    assert_same(c, dequantized(a, a_scale) @ dequantized(b, b_scale).T)
    assert names == [f"v_mfma_scale_f32_{shape}_f8f6f4"]
