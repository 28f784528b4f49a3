"""Scans, reducers, bitwise reductions, transposes, im2col and persistent loops."""

import numpy as np
import pytest

import tilewright.language as T
from support import assert_same, integers, normal, poison, refused

ALLOCATORS = {"shared": T.alloc_shared, "fragment": T.alloc_fragment}
UFUNCS = {
    "sum": np.add,
    "max": np.maximum,
    "min": np.minimum,
    "bitand": np.bitwise_and,
    "bitor": np.bitwise_or,
    "bitxor": np.bitwise_xor,
}


@pytest.mark.parametrize(
    ("shape", "dim", "space", "reverse", "op"),
    [
        ((1000,), 0, "shared", False, "sum"),
        ((1,), 0, "shared", True, "sum"),
        ((3, 77), -1, "fragment", True, "sum"),
        ((48, 80), 0, "fragment", False, "sum"),
        ((2, 19, 5), 1, "shared", True, "max"),
        ((200, 7), 1, "shared", False, "max"),
    ],
)
def test_scans(backend, shape, dim, space, reverse, op):
    @T.prim_func
    def main(A: T.Tensor(shape, "float16"), B: T.Tensor(shape), C: T.Tensor(shape, "float16")):
        with T.Kernel(1):
            tile, wide = ALLOCATORS[space](shape, "float16"), T.alloc_fragment(shape, "float32")
            T.copy(A, tile)
            getattr(T, f"cum{op}")(tile, wide, dim, reverse)
            getattr(T, f"cum{op}")(tile, dim=dim, reverse=reverse)
            T.copy(wide, B)
            T.copy(tile, C)

    a, b, c = integers(shape, "float16", low=-90, high=100), poison(shape), poison(shape, "float16")
    backend.run(main, a, b, c)
    order = (lambda x: np.flip(x, dim)) if reverse else (lambda x: x)
    expected = order(UFUNCS[op].accumulate(order(a.astype(np.float64)), dim))
    assert_same(b, expected)
    assert_same(c, expected)


def test_a_scan_of_a_slice_leaves_the_rest(anywhere):
    @T.prim_func
    def main(A: T.Tensor((4, 40), "int32")):
        with T.Kernel(1, threads=64):
            tile = T.alloc_shared((4, 40), "int32")
            T.copy(A, tile)
            T.cumsum(tile[2, 3:35], dim=1)
            T.copy(tile, A)

    a = integers((4, 40), "int32", high=50)
    expected = a.copy()
    expected[2, 3:35] = a[2, 3:35].cumsum()
    anywhere.run(main, a)
    assert_same(a, expected)


@pytest.mark.parametrize("op", ["bitand", "bitor", "bitxor"])
def test_bitwise_reductions(backend, op):
    @T.prim_func
    def main(A: T.Tensor((6, 80), "int16"), B: T.Tensor((6,), "int16")):
        with T.Kernel(1):
            tile, result = T.alloc_fragment((6, 80), "int16"), T.alloc_fragment((6,), "int16")
            T.copy(A, tile)
            getattr(T, f"reduce_{op}")(tile, result)
            T.copy(result, B)

    rare = np.random.default_rng(0).random((6, 80, 16)) < 0.01
    a = np.packbits(rare ^ (op == "bitand"), -1).view("int16")[..., 0].copy()
    b = poison(6, "int16")
    backend.run(main, a, b)
    assert_same(b, UFUNCS[op].reduce(a, 1))


@pytest.mark.parametrize("op", UFUNCS)
def test_reducers_fold_each_iteration_once(backend, op):
    @T.prim_func
    def main(A: T.Tensor((3, 12, 20), "int32"), Rows: T.Tensor((12,), "int32"), All: T.Tensor((1,), "int32")):
        with T.Kernel(1):
            rows, total = T.alloc_reducer((12,), "int32", op), T.alloc_reducer((1,), "int32", op)
            result = T.alloc_fragment((12,), "int32")
            T.reducer_init(rows, 37)
            T.reducer_init(total)
            for k in T.serial(3):
                for i, j in T.Parallel(12, 20):
                    T.reducer_update(rows[i], A[k, i, j])
                    T.reducer_update(total[0], A[k, i, j])
            T.finalize_reducer(rows, result)
            T.copy(result, Rows)
            T.copy(total, All)

    a = integers((3, 12, 20), "int32", low=-100, high=100) | 5
    rows, total = poison(12, "int32"), poison(1, "int32")
    backend.run(main, a, rows, total)
    assert_same(rows, UFUNCS[op](UFUNCS[op].reduce(a, (0, 2)), 37))
    assert_same(total, [UFUNCS[op].reduce(a, None)])


def test_a_reducer_is_updated_by_assignment_at_any_index(anywhere):
    @T.prim_func
    def main(
        A: T.Tensor((8, 24)), Bins: T.Tensor((8,), "int32"), Sums: T.Tensor((24,)), Counts: T.Tensor((4,))
    ):
        with T.Kernel(1, threads=64):
            sums = T.alloc_reducer((24,), "float32", replication="all")
            counts = T.alloc_reducer((4,), "float32", replication="all")
            T.clear(sums)
            T.clear(counts)
            for i in T.Parallel(8):
                counts[Bins[i]] += 1
                for j in T.Parallel(24):
                    if j != i:
                        sums[j] += A[i, j]
            T.finalize_reducer(sums)
            T.copy(sums, Sums)
            T.copy(counts, Counts)

    a, bins = integers((8, 24), "float32"), integers(8, "int32", low=0)
    sums, counts = poison(24), poison(4)
    anywhere.run(main, a, bins, sums, counts)
    assert_same(sums, (a * (1 - np.eye(8, 24))).sum(0))
    assert_same(counts, np.bincount(bins, minlength=4))


def test_an_update_may_read_a_reducer_in_one_statement_and_store_it_in_another(anywhere_once):
    @T.prim_func
    def main(A: T.Tensor((8, 4, 6)), Sums: T.Tensor((8,)), Most: T.Tensor((8,)), n: T.int32):
        with T.Kernel(1):
            sums, most = T.alloc_reducer((8,), "float32"), T.alloc_reducer((8,), "float32", "max")
            T.reducer_init(most)
            for i, j in T.Parallel(8, 4):
                if j == 0:
                    sums[i] = 5
            for i, j in T.Parallel(8, T.min(n, 4)):
                for k in T.serial(6):
                    old = sums[i]
                    sums[i] = old + A[i, j, k]
                    if A[i, j, k] > most[i]:
                        most[i] = A[i, j, k]
            T.copy(sums, Sums)
            T.copy(most, Most)

    a, sums, most = integers((8, 4, 6), "float32", low=-100, high=20), poison(8), poison(8)
    anywhere_once.run(main, a, sums, most, 3)
    assert_same(sums, 5 + a[:, :3].sum((1, 2)))
    assert_same(most, a[:, :3].max((1, 2)))


def test_reducer_loops_that_cannot_work_are_refused():
    with refused(r"updates sums\[i\] and also reads sums\[0\]"):

        @T.prim_func
        def early(A: T.Tensor((8, 4))):
            with T.Kernel(1):
                sums = T.alloc_reducer((8,), "float32")
                for i, j in T.Parallel(8, 4):
                    sums[i] += A[i, j] / sums[0]  # here

    with refused("reducer 'sums' needs constant extents, not n"):

        @T.prim_func
        def unbounded(A: T.Tensor((8, 4)), n: T.int32):
            with T.Kernel(1):
                sums = T.alloc_reducer((8,), "float32")
                for i, j in T.Parallel(8, n):
                    sums[i] += A[i, j]  # here


def test_mistakes_are_refused():
    with refused("'tile' is not a reducer"):

        @T.prim_func
        def plain(A: T.Tensor((8,))):
            with T.Kernel(1):
                tile = T.alloc_fragment((8,), "float32")
                T.reducer_init(tile)  # here

    with refused("bitwise reduction takes integers"):

        @T.prim_func
        def floats(A: T.Tensor((8,))):
            with T.Kernel(1):
                T.reduce_bitor(T.alloc_fragment((8,), "float32"), T.alloc_fragment((1,), "float32"))  # here

    with refused(r"this scan gives \[8\], but 'short' is \[4\]"):

        @T.prim_func
        def shapes(A: T.Tensor((8,))):
            with T.Kernel(1):
                short = T.alloc_shared((4,), "float32")
                T.cumsum(T.alloc_shared((8,), "float32"), short)  # here


@pytest.mark.parametrize("shape", [(24, 40), (32, 32)])
def test_transpose_also_in_place(backend, shape):
    @T.prim_func
    def main(A: T.Tensor(shape, "float16"), B: T.Tensor(shape[::-1], "float16")):
        with T.Kernel(1):
            source = T.alloc_shared(shape, "float16")
            target = source if shape[0] == shape[1] else T.alloc_shared(shape[::-1], "float16")
            T.copy(A, source)
            T.transpose(source, target)
            T.copy(target, B)

    a, b = normal(shape, "float16"), poison(shape[::-1], "float16")
    backend.run(main, a, b)
    assert_same(b, a.T)


@pytest.mark.parametrize(
    ("channels", "size", "stride", "dilation", "pad"), [(16, 3, 1, 1, 1), (5, 2, 2, 2, 0), (8, 3, 2, 1, 2)]
)
def test_im2col_pads_the_image_and_both_ends_of_the_matrix(backend, channels, size, stride, dilation, pad):
    image = normal((2, 7, 6, channels), "float16")
    padded = np.pad(image, ((0, 0), (pad, pad), (pad, pad), (0, 0)))
    span = dilation * (size - 1) + 1
    windows = np.lib.stride_tricks.sliding_window_view(padded, (span, span), (1, 2))
    taps = windows[:, ::stride, ::stride, :, ::dilation, ::dilation].transpose(0, 1, 2, 4, 5, 3)
    unfolded = taps.reshape(-1, size * size * channels)

    @T.prim_func
    def main(Image: T.Tensor(image.shape, "float16"), Matrix: T.Tensor((96, 160), "float16")):
        with T.Kernel(3) as row:
            tile = T.alloc_shared((32, 32), "float16")
            for k in T.Pipelined(5, num_stages=2):
                T.im2col(Image, tile, row, k, size, stride, dilation, pad)
                T.copy(tile, Matrix[row * 32, k * 32])

    matrix = poison((96, 160), "float16")
    backend.run(main, image, matrix)
    assert_same(matrix, np.pad(unfolded, ((0, 96 - len(unfolded)), (0, 160 - unfolded.shape[1]))))


@pytest.mark.parametrize(("rows", "columns", "blocks"), [(3, 11, 4), (5, 8, 7), (1, 2, 5), (0, 3, 2)])
def test_a_persistent_loop_visits_each_point_once(backend, rows, columns, blocks):
    m, n = T.dynamic("m, n")

    @T.prim_func
    def main(Visits: T.Tensor((m, 2, n), "int32")):
        with T.Kernel(blocks, threads=32) as block:
            for i, h, j in T.Persistent([m, 2, n], blocks, block, group_size=4):
                Visits[i, h, j] += 1 + i * 100 + j

    visits = np.zeros((rows, 2, columns), "int32")
    backend.run(main, visits)
    i, _, j = np.indices(visits.shape)
    assert_same(visits, 1 + i * 100 + j)


def test_index_to_coordinates_is_row_major():
    assert T.index_to_coordinates(58, (3, 4, 7)) == list(np.unravel_index(58, (3, 4, 7)))
