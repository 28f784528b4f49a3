"""The solver's layouts, judged by what the executors count."""

import numpy as np
import pytest

import kernels
import tilewright
import tilewright.language as T
from support import AMD_TARGETS, Backend, assert_same, integers, normal, poison, product
from tilewright import amdgcn, ops

TARGETS = ["gfx942", "gfx950", "sm_80", "sm_90a"]
TYPES = ["float16", "bfloat16", "int8", "float8_e4m3fn", "float8_e5m2fnuz", "tfloat32", "float32", "float64"]


def library_kernel(target, dtype, order, executor):
    """What ops.matmul picks at 4096 cubed, and the profile of a block on three steps or more of K."""
    a = np.zeros((4096, 4096), dtype.removeprefix("t"))
    b = a.T if order == "F" else a
    kernel = ops.matmul_kernel(a, b, tf32=dtype == "tfloat32", target=target, executor=executor)
    depth = 384 // a.itemsize
    return kernel, kernel.profile(a[:256, :depth], b[:depth, :256], blocks=1)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("target", TARGETS)
def test_the_librarys_kernels_read_without_conflicts(target, dtype, order):
    _, profile = library_kernel(target, dtype, order, "sim")
    assert profile["read_conflict_cycles"] == 0
    # TMA dictates the layout through which 32-bit results leave.
    assert profile["bank_conflict_cycles"] == 0 or "tensor_store" in profile["instructions"]


# bench/matmul_resources.py compiles every type. That takes too long for a test.
@pytest.mark.parametrize(
    ("target", "dtype"),
    [(target, dtype) for target in TARGETS for dtype in ("float16", "int8")]
    + [("gfx950", "float8_e4m3fn"), ("sm_90a", "float8_e4m3fn")],
)
def test_the_librarys_kernels_do_not_spill(request, target, dtype):
    is_amd = target in AMD_TARGETS
    request.getfixturevalue("llvm" if is_amd else "nvrtc")
    kernel, profile = library_kernel(target, dtype, "C", "isa" if is_amd else "sim")
    binary = kernel.binary()
    assert profile["read_conflict_cycles"] == 0
    assert not any("spill" in remark for remark in kernel.remarks())
    if is_amd:
        [info] = amdgcn.load(binary).kernels.values()
        assert info.vgpr_spills == info.sgpr_spills == info.scratch_bytes == 0


@pytest.mark.parametrize("target", ["sm_80", *AMD_TARGETS])
@pytest.mark.parametrize("transpose_b", [False, True])
@pytest.mark.parametrize("tile", [(128, 128, 64), (64, 64, 32), (64, 112, 64), (64, 176, 32), (32, 96, 96)])
def test_gemms_of_any_width_have_no_conflicts(target, transpose_b, tile):
    m, n, k = tile[0], tile[1], 2 * tile[2]
    a, b, c = integers((m, k), "float16", 1), integers((k, n), "float16", 2), poison((m, n))
    stored = np.ascontiguousarray(b.T) if transpose_b else b
    kernel = Backend(target, "sim").compile(kernels.gemm(m, n, k, tile=tile, transpose_b=transpose_b))
    kernel(a, stored, c)
    np.testing.assert_allclose(c, product(a, b), atol=1e-3)
    assert kernel.profile(a, stored, c)["bank_conflict_cycles"] == 0


def transposition(rows, columns, dtype, width=1):
    """Each thread writes `width` elements of a row at a time, and reads one of a column."""

    @T.prim_func
    def main(A: T.Tensor((rows, columns), dtype), Out: T.Tensor((columns, rows), dtype)):
        with T.Kernel(1, threads=64):
            thread = T.get_thread_binding()
            tile = T.alloc_shared((rows, columns), dtype)
            for turn in T.serial(rows * columns // width // 64):
                run = turn * 64 + thread
                i, j = run // (columns // width), run % (columns // width) * width
                for s in T.vectorized(width):
                    tile[i, j + s] = A[i, j + s]
            for j in T.serial(columns):
                if thread < rows:
                    Out[j, thread] = tile[thread, j]  # here

    return main


@pytest.mark.parametrize(
    ("rows", "columns", "dtype"),
    [(64, 64, "float32"), (33, 64, "float32"), (64, 96, "float16"), (64, 48, "int8")],
)
def test_per_thread_code_is_swizzled_as_finely_as_its_accesses_allow(anywhere, rows, columns, dtype):
    a, out = integers((rows, columns), dtype, low=-100, high=100), poison((columns, rows), dtype)
    kernel = anywhere.compile(transposition(rows, columns, dtype))
    anywhere.run(kernel, a, out)
    assert_same(out, a.T)
    if anywhere.executor == "sim":
        assert kernel.profile(a, out)["bank_conflict_cycles"] == 0
        assert kernel.remarks() == []


def test_conflicts_that_wide_accesses_force_are_reported():
    a, out = normal((64, 64)), poison((64, 64))
    kernel = tilewright.compile(transposition(64, 64, "float32", width=4), target="sm_80", executor="sim")
    profile = kernel.profile(a, out)
    # 32 lanes want the same word of 32 runs, and a line of banks has 8 runs.
    assert profile["bank_conflict_cycles"] == (4 - 1) * profile["instructions"]["shared_load"]
    [remark] = kernel.remarks()
    assert "'tile' has 4-way bank conflicts here" in remark
    assert "keeps its 16-byte accesses whole" in remark
    with open(__file__) as source:
        assert source.readlines()[int(remark.split(":")[1]) - 1].endswith("# here\n")


@pytest.mark.parametrize("target", ["sm_80", "sm_90a", "gfx942", "gfx950", "gfx1201"])
def test_the_scratch_tile_of_a_layout_conversion_is_solved(target):
    @T.prim_func
    def main(A: T.Tensor((64, 64)), Out: T.Tensor((64, 64))):
        with T.Kernel(1, threads=64):
            by_rows, by_columns = T.alloc_fragment((64, 64), "float32"), T.alloc_fragment((64, 64), "float32")
            T.annotate_layout(
                {
                    by_rows: T.Fragment((64, 64), forward_fn=lambda i, j: (i % 16 * 4 + i // 16, j)),
                    by_columns: T.Fragment((64, 64), forward_fn=lambda i, j: (j, i)),
                }
            )
            T.copy(A, by_rows)
            T.copy(by_rows, by_columns)
            T.copy(by_columns, Out)

    a, out = normal((64, 64)), poison((64, 64))
    kernel = Backend(target, "sim").compile(main)
    kernel(a, out)
    assert_same(out, a)
    assert "_exchange" in kernel.ir()
    assert kernel.profile(a, out)["bank_conflict_cycles"] == 0


def test_tma_gives_way_where_a_gemm_would_conflict_in_its_swizzle(hopper):
    a, b = integers((128, 384), "int8", 1), integers((384, 128), "int8", 2)
    program = kernels.gemm(128, 128, 384, tile=(128, 128, 128), dtype="int8", accum="int32", stages=3)
    for schedule, yields in [(None, True), ({"warp_specialize": True}, False)]:
        kernel, c = hopper.compile(program, schedule=schedule), poison((128, 128), "int32")
        hopper.run(kernel, a, b, c)
        assert_same(c, product(a, b))
        assert any("TMA's swizzle with bank conflicts" in remark for remark in kernel.remarks()) == yields
        assert ("tensor_load" in kernel.ir()) != yields
