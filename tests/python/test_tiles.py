"""Copies, fills, Parallel loops and reductions."""

import numpy as np
import pytest

import tilewright.language as T
from kernels import reduction, tiled_copy
from support import assert_same, integers, normal, poison

ROUTES = [
    (),
    ("shared",),
    ("fragment",),
    ("shared", "fragment"),
    ("fragment", "shared"),
    ("shared", "shared"),
]


@pytest.mark.parametrize("route", ROUTES, ids="-".join)
@pytest.mark.parametrize(
    ("shape", "tile", "dtype", "threads"),
    [
        ((128, 128), (64, 64), "float16", 128),
        ((70, 99), (32, 64), "float16", 128),
        ((50, 200), (24, 96), "float32", 96),
        ((9, 23), (5, 7), "int8", 64),
        ((3, 400), (1, 192), "float64", 128),
    ],
)
def test_copy(backend, route, shape, tile, dtype, threads):
    a, b = (normal(shape) * 40).astype(dtype), poison(shape, dtype)
    backend.run(tiled_copy(shape, tile, route, dtype, threads=threads), a, b)
    assert_same(b, a)


@pytest.mark.parametrize("route", [("shared",), ("fragment",)], ids="-".join)
@pytest.mark.parametrize(
    ("dtype", "out"), [("float32", "bfloat16"), ("int8", "float16"), ("float16", "float32")]
)
def test_copy_converts(backend, route, dtype, out):
    a, b = (normal((48, 80)) * 30).astype(dtype), poison((48, 80), out)
    backend.run(tiled_copy(a.shape, (32, 64), route, dtype, out), a, b)
    assert_same(b, a)


def test_copy_pairs_the_axes_that_are_not_one(backend):
    @T.prim_func
    def main(A: T.Tensor((2, 40, 3, 32), "float16"), B: T.Tensor((2, 3, 48, 32), "float16")):
        with T.Kernel(2, 3, 3) as (batch, head, tile):
            rows = T.alloc_shared((16, 32), "float16")
            T.copy(A[batch, tile * 16 : (tile + 1) * 16, head, :], rows)
            T.copy(rows, B[batch, head, tile * 16, 0])

    a, b = normal((2, 40, 3, 32), "float16"), poison((2, 3, 48, 32), "float16")
    backend.run(main, a, b)
    assert_same(b, np.pad(a.transpose(0, 2, 1, 3), [(0, 0), (0, 0), (0, 8), (0, 0)]))


def test_copy_and_fill_of_parts_of_tiles(backend):
    @T.prim_func
    def main(A: T.Tensor((16, 32), "int32"), B: T.Tensor((16, 32), "int32"), row: T.int32):
        with T.Kernel(1):
            tile = T.alloc_shared((16, 32), "int32")
            T.fill(tile, 9)
            T.copy(A[2:6, 3:20], tile[8:12, 1:18])
            T.clear(tile[row, :])
            T.copy(A[15, 31], tile[0, 0])
            T.copy(tile[8:12, :], tile[10:14, :])
            T.copy(tile, B)

    a, b = integers((16, 32), "int32"), poison((16, 32), "int32")
    backend.run(main, a, b, 9)
    expected = np.full((16, 32), 9)
    expected[8:12, 1:18], expected[9], expected[0, 0] = a[2:6, 3:20], 0, a[15, 31]
    expected[10:14] = expected[8:12].copy()
    assert_same(b, expected)


@pytest.mark.parametrize("origin", [(-3, -5), (20, 56), (1, 3), (100, 0)])
def test_copy_from_a_run_time_origin_reads_zeros_outside(backend, origin):
    @T.prim_func
    def main(
        A: T.Tensor((24, 64), "float16"), B: T.Tensor((16, 32), "float16"), row: T.int32, column: T.int32
    ):
        with T.Kernel(1):
            tile = T.alloc_shared((16, 32), "float16")
            for _ in T.Pipelined(2, num_stages=2):
                T.copy(A[row, column], tile)
                T.copy(tile, B)

    a, b = normal((24, 64), "float16"), poison((16, 32), "float16")
    backend.run(main, a, b, *origin)
    assert_same(b, np.pad(a, 200)[200 + origin[0] :, 200 + origin[1] :][:16, :32])


def test_a_pipelines_scheduling_hints_leave_the_serial_result(hopper):
    @T.prim_func
    def main(A: T.Tensor((5, 64)), B: T.Tensor((64,))):
        with T.Kernel(1):
            row = T.alloc_shared((64,), "float32")
            for k in T.Pipelined(5, num_stages=2, order=[1, 0], stage=[0, 1], sync=[], group=[[0], [1]]):
                T.copy(A[k, :], row)
                for i in T.Parallel(64):
                    B[i] = B[i] * 2 + row[i]

    a, b = integers((5, 64), "float32"), np.zeros(64, "float32")
    hopper.run(main, a, b)
    assert_same(b, 2.0 ** np.arange(4, -1, -1) @ a)


def test_gathers_and_scatters_are_masked_axis_by_axis(backend):
    @T.prim_func
    def main(A: T.Tensor((4, 6), "int32"), Index: T.Tensor((5,), "int32"), B: T.Tensor((5,), "int32")):
        with T.Kernel(1):
            for i in T.Parallel(5):
                B[i] = A[1, Index[i]]
            for i in T.Parallel(5):
                A[2, Index[i]] = -1

    a, b = np.arange(24, dtype=np.int32).reshape(4, 6), poison(5, "int32")
    expected = a.copy()
    expected[2, [0, 5]] = -1
    backend.run(main, a, np.array([-1, 0, 5, 6, 2**30], np.int32), b)
    assert_same(b, [0, 6, 11, 0, 0])
    assert_same(a, expected)


@pytest.mark.parametrize(("m", "n", "threads"), [(64, 64, 128), (24, 192, 128), (7, 5, 32), (4, 8, 256)])
def test_vectors_are_replicated_along_rows_and_columns(backend, m, n, threads):
    @T.prim_func
    def main(
        A: T.Tensor((m, n), "float32"), Rows: T.Tensor((m,), "float32"), Columns: T.Tensor((n,), "float32")
    ):
        with T.Kernel(1, threads=threads):
            tile = T.alloc_fragment((m, n), "float32")
            rows, columns = T.alloc_fragment(m, "float32"), T.alloc_fragment(n, "float32")
            T.copy(A, tile)
            T.copy(Rows, rows)
            T.copy(Columns, columns)
            for i in T.Parallel(m):
                rows[i] += 1
            for j, i in T.Parallel(n, m):
                tile[i, j] = tile[i, j] * rows[i] - columns[j]
            for i in T.Parallel(m):
                Rows[i] += rows[i]
            T.copy(tile, A)

    a, rows, columns = integers((m, n), "float32"), integers(m, "float32", 1), integers(n, "float32", 2)
    expected, expected_rows = a * (rows[:, None] + 1) - columns, 2 * rows + 1
    backend.run(main, a, rows, columns)
    assert_same(a, expected)
    assert_same(rows, expected_rows)


@pytest.mark.parametrize("space", ["shared", "fragment"])
def test_tile_read_at_two_places(backend, space):
    @T.prim_func
    def main(A: T.Tensor((32, 32), "float32"), B: T.Tensor((32, 32), "float32")):
        with T.Kernel(1):
            tile = (T.alloc_shared if space == "shared" else T.alloc_fragment)((32, 32), "float32")
            T.copy(A, tile)
            for i in T.Parallel(32):
                for j in T.Parallel(32):
                    B[i, j] = tile[j, i] - tile[i, 31 - j]

    a, b = normal((32, 32)), poison((32, 32))
    backend.run(main, a, b)
    assert_same(b, a.T - a[:, ::-1])


def test_serial_loop_and_variable_inside_parallel(backend):
    n = T.dynamic("n")

    @T.prim_func
    def main(A: T.Tensor((n, 5), "int32"), B: T.Tensor((n, 5), "int32")):
        with T.Kernel(1, threads=64):
            for i in T.Parallel(n):
                running = T.alloc_var("int32")
                for j in T.serial(5):
                    running += A[i, j]
                    B[i, j] = running

    a, b = integers((150, 5), "int32"), poison((150, 5), "int32")
    backend.run(main, a, b)
    assert_same(b, a.cumsum(1))


REDUCTIONS = {
    "sum": (np.add, lambda x: x),
    "max": (np.maximum, lambda x: x),
    "min": (np.minimum, lambda x: x),
    "abssum": (np.add, np.abs),
    "absmax": (np.maximum, np.abs),
}


def check_reduction(backend, kind, shape, axis, dtype="float32", clear=True, **options):
    combine, prepare = REDUCTIONS[kind]
    a = integers(shape, dtype, low=-4, high=3) if "sum" in kind else (normal(shape) * 20 - 9).astype(dtype)
    expected = np.atleast_1d(combine.reduce(prepare(a.astype(np.float64)), axis))
    out = integers(expected.shape, dtype, 5, 1, 40)
    expected = expected if clear else combine(expected, out.astype(np.float64))
    backend.run(reduction(kind, shape, axis, dtype=dtype, clear=clear, **options), a, out)
    assert_same(out, expected)


@pytest.mark.parametrize("kind", REDUCTIONS)
@pytest.mark.parametrize("axis", [0, -1])
@pytest.mark.parametrize("clear", [True, False])
def test_reduction_kinds(backend, kind, axis, clear):
    check_reduction(backend, kind, (32, 64), axis, clear=clear)


@pytest.mark.parametrize(
    ("shape", "axis", "threads"),
    [
        ((1000,), 0, 128),
        ((3, 1024), 1, 256),
        ((20, 192), 1, 128),
        ((37, 5), 0, 96),
        ((4, 6, 40), 1, 64),
        ((130, 1), 1, 32),
    ],
)
@pytest.mark.parametrize("kind", ["sum", "max"])
def test_reduction_shapes(hopper, kind, shape, axis, threads):
    check_reduction(hopper, kind, shape, axis, clear=False, threads=threads)


@pytest.mark.parametrize(
    "spaces", [("shared", "shared"), ("shared", "fragment"), ("fragment", "shared")], ids="-".join
)
@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "int32", "float64"])
def test_reduction_spaces_and_types(hopper, spaces, dtype):
    check_reduction(hopper, "sum", (16, 48), 1, dtype, clear=False, spaces=spaces)
    check_reduction(hopper, "min", (16, 48), 0, dtype, spaces=spaces)


@pytest.mark.parametrize("propagate", [False, True])
def test_nan_in_a_maximum(backend, propagate):
    a, out = normal((8, 64)), np.zeros(8, np.float32)
    a[[1, 4], [0, 37]] = np.nan
    backend.run(reduction("max", a.shape, 1, nan_propagate=propagate), a, out)
    assert_same(out, (np.max if propagate else np.nanmax)(a, 1))
