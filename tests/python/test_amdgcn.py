"""tilewright.amdgcn, on the code objects of our own kernels."""

import re

import numpy as np
import pytest

import kernels
import tilewright
import tilewright.language as T
from support import assert_same, integers, poison, product
from tilewright import ArgumentError, KernelError, amdgcn

pytestmark = pytest.mark.usefixtures("llvm")


def only_kernel(code):
    [kernel] = code.kernels.values()
    return kernel


@pytest.fixture(scope="module")
def scale():
    @T.prim_func
    def scale(
        X: T.Tensor((64,), "float32"), Y: T.Tensor((64,), "float32"), factor: T.float32, shift: T.int16
    ):
        with T.Kernel(1, threads=64):
            for i in T.Parallel(64):
                Y[i] = X[i] * factor + shift

    code = amdgcn.load(tilewright.compile(scale, target="gfx942").binary())
    return lambda *args, grid=1, block=64: code.launch(only_kernel(code).name, grid, block, *args)


def test_scalars_take_the_size_that_the_metadata_gives(scale):
    x = integers((64,), "float32", 1)
    for factor, shift in [(2.5, -3), (np.float32(2.5), np.int16(-3))]:
        y = poison((64,))
        profile = scale(x, y, factor, shift)
        assert_same(y, x * 2.5 - 3)
        assert profile["blocks"] == profile["instructions"]["s_endpgm"] == 1


def test_arguments_that_do_not_fit_are_refused(scale):
    x, y = integers((64,), "float32", 1), poison((64,))
    for arguments, words in [
        ((x, y, 1.0), "takes 4 arguments, but got 3"),
        ((x, [0.0], 1.0, 0), "is a pointer"),
        ((x, y, np.float64(1), 0), "has 4 bytes"),
        ((x, y, 1.0, 70000), "cannot hold 70000"),
        ((x, y, 1.0, 0.5), "pass a NumPy scalar"),
    ]:
        with pytest.raises(ArgumentError, match=words):
            scale(*arguments)
    for extents in [{"grid": (1, 1, 1, 1)}, {"grid": -1}, {"block": 1.5}, {"block": 128}]:
        with pytest.raises(ArgumentError):
            scale(x, y, 1.0, 0, **extents)
    assert np.isnan(y).all()


def test_only_the_arrays_given_may_be_touched(scale):
    x, y = integers((64,), "float32", 1), poison((128,))
    with pytest.raises(KernelError, match=r"lane 63 writes .* outside every argument"):
        scale(x, y[:63], 1.0, 0)
    with pytest.raises(KernelError, match="read-only"):
        scale(x, np.broadcast_to(y, y.shape), 1.0, 0)
    with pytest.raises(KernelError, match="reads 4 bytes at 0x0"):
        scale(None, y, 1.0, 0)
    assert np.isnan(y).all()


def test_what_is_not_a_code_object_is_refused(tmp_path):
    (tmp_path / "notes.s").write_text("s_endpgm\n")
    with pytest.raises(ArgumentError, match="amdgcn_target"):
        amdgcn.load(tmp_path / "notes.s")
    with pytest.raises(ArgumentError, match="cannot read"):
        amdgcn.load(tmp_path / "missing.hsaco")
    with pytest.raises(ArgumentError, match="not an AMD code object"):
        amdgcn.load(b"")


WAITS = {
    "gfx942": [r"s_waitcnt vmcnt\(0\) lgkmcnt\(0\)", r"s_waitcnt lgkmcnt\(0\)"],
    "gfx1100": [r"s_waitcnt vmcnt\(0\)", r"s_waitcnt lgkmcnt\(0\)"],
    "gfx1201": ["s_wait_loadcnt 0x0", "s_wait_dscnt 0x0", "s_wait_kmcnt 0x0"],
}


@pytest.mark.parametrize("target", WAITS)
def test_gemm_fails_without_one_of_its_waits(target, tmp_path):
    a, b = integers((64, 96), "float16", 1), integers((96, 64), "float16", 2)
    assembly = tilewright.compile(kernels.gemm(64, 64, 96), target=target).assembly()

    def run(text):
        (tmp_path / "gemm.s").write_text(text)
        code = amdgcn.load(tmp_path / "gemm.s")
        kernel, c = only_kernel(code), poison((64, 64))
        assert (code.target, kernel.vgpr_spills) == (target, 0)
        assert kernel.vgprs == int(re.search(r"\.vgpr_count: +(\d+)", text)[1])
        profile = code.launch(kernel.name, 1, 128, a, b, c)
        assert profile["matrix_instructions"]
        return c

    np.testing.assert_allclose(run(assembly), product(a, b), rtol=0, atol=1e-3)
    for wait in WAITS[target]:
        broken, removed = re.subn(rf"^\s*{wait}\n", "", assembly, count=1, flags=re.MULTILINE)
        assert removed == 1
        with pytest.raises(KernelError, match=r"may still be (load|writ)ing.* put `s_wait"):
            run(broken)


@pytest.mark.parametrize("target", ["gfx1100", "gfx1201"])
def test_wmma_stays_out_of_the_branch_of_a_masked_store(target):
    """With one step along K, the store is the only use of each product."""
    a, b, c = integers((40, 32), "float16", 1), integers((32, 64), "float16", 2), poison((40, 64))
    tilewright.compile(kernels.gemm(40, 64, 32), target=target, executor="isa")(a, b, c)
    np.testing.assert_allclose(c, product(a, b), rtol=0, atol=1e-3)
