"""The code-object executor on GEMMs from another compiler."""

from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from tilewright import amdgcn

pytest.importorskip("triton")
pytestmark = [pytest.mark.usefixtures("llvm"), pytest.mark.filterwarnings("ignore:TRITON_")]

TYPES = {"float16": np.float16, "bfloat16": ml_dtypes.bfloat16, "int8": np.int8}


@pytest.fixture(scope="module")
def compile_gemm(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TRITON_CACHE_DIR", str(tmp_path_factory.mktemp("triton")))
        patch.syspath_prepend(Path(__file__).parents[2] / "bench")
        import triton_gemm

        yield triton_gemm.compile_gemm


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
