"""Grouped products against NumPy."""

import numpy as np
import pytest

from support import assert_same, integers, poison, product, refused
from tilewright import ArgumentError, ops


def reference(a, b, counts):
    expected, row = np.zeros((len(a), b.shape[2])), 0
    for matrix, count in zip(b, counts.tolist(), strict=True):
        end = row + max(count, 0)
        expected[row:end] = product(a[row:end], matrix)
        row = end
    return expected


def operands(rows, groups, k, n, dtype="bfloat16"):
    return integers((rows, k), dtype), integers((groups, n, k), dtype, 1).swapaxes(1, 2)


def multiply(backend, a, b, counts, out, **options):
    if backend.executor == "sim":
        ops.grouped_matmul_kernel(a, b, counts, out, **backend.options, **options).check(a, b, counts, out)
    backend.call(lambda *arrays: ops.grouped_matmul(*arrays, **backend.options, **options), a, b, counts, out)


def assert_exact(backend, a, b, counts, out_dtype="float32", **options):
    """Also that the rows around the result are left alone."""
    padded = poison((len(a) + 300, b.shape[2]), out_dtype)
    multiply(backend, a, b, counts, padded[150:-150], **options)
    expected = poison(padded.shape, out_dtype)
    expected[150:-150] = reference(a, b, counts)
    # gfx1100's sums are a little off even when they could be exact.
    assert_same(padded.round() if backend.is_amd else padded, expected)


def test_every_target(anywhere):
    assert_exact(anywhere, *operands(200, 5, 72, 88), np.array([3, 0, 140, 1, 56], "int32"))


@pytest.mark.parametrize(
    "counts",
    [
        np.array([0, 0, 0], "int32"),
        np.array([-5, 20, 30], "int32"),
        np.array([70, 500, 9], "int32"),
        np.array([2**31 - 1] * 3, "int32"),
        np.array([-(2**31), 1, 2**31 - 1], "int32"),
        np.array([2**32 + 1, 2**63 - 1, 4]),
        np.array([-(2**63), -(2**32) + 7, 4]),
        np.arange(6)[::2] * 9,
    ],
    ids=str,
)
def test_any_counts(anywhere_once, counts):
    assert_exact(anywhere_once, *operands(100, 3, 40, 24), counts)


def test_whole_and_ragged_tiles(hopper):
    assert_exact(hopper, *operands(900, 4, 136, 1040), np.array([257, 0, 128, 500]), "bfloat16")


def test_more_groups_than_rows(hopper):
    assert_exact(hopper, *operands(40, 300, 16, 8), (np.arange(300) % 9 == 4).astype("int32"))


@pytest.mark.parametrize("rows, groups, k, n", [(0, 2, 8, 8), (5, 0, 8, 8), (5, 2, 0, 8), (5, 2, 8, 0)])
def test_empty(hopper, rows, groups, k, n):
    assert_exact(hopper, *operands(rows, groups, k, n), np.full(groups, 2))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "float8_e4m3fn", "int8"])
def test_types(hopper, dtype):
    out_dtype = "int32" if dtype == "int8" else "float32"
    assert_exact(hopper, *operands(90, 2, 48, 40, dtype), np.array([71, 19]), out_dtype)


@pytest.mark.parametrize(
    "view", [np.ascontiguousarray, np.asfortranarray, lambda x: np.repeat(x, 2, -1)[..., ::2]]
)
def test_views_and_accumulate(hopper, view):
    a, b = operands(88, 3, 40, 24)
    counts, old = np.array([5, 70, 3]), integers((88, 24), "float32", 2)
    out = view(old.copy())
    multiply(hopper, view(a), view(b), counts, out, accumulate=True)
    assert_same(out, old + reference(a, b, counts))


def test_result_is_allocated():
    a, b, counts = *operands(30, 2, 16, 8), np.array([11, 19])
    for out in ops.grouped_matmul(a, b, counts), ops.grouped_matmul_kernel(a, b, counts)(a, b, counts):
        assert out.dtype == a.dtype
        assert_same(out, reference(a, b, counts))


def test_tiles_are_taken_in_the_order_of_their_list():
    kernel = ops.grouped_matmul_kernel(*operands(300, 2, 64, 256), np.array([110, 190]), target="sm_90a")
    assert "const i32 bx = tile;" in kernel.get_kernel_source()


@pytest.mark.gpu
def test_a_graph_reads_new_counts():
    import torch

    a, b = operands(700, 3, 64, 264, "float16")
    left, right, counts = (torch.from_numpy(x).cuda() for x in (a, b, np.zeros(3, "int32")))
    ops.grouped_matmul(left, right, counts)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = ops.grouped_matmul(left, right, counts)
    for given in np.array([[1, 600, 99], [350, 0, 20]]):
        counts.copy_(torch.from_numpy(given))
        graph.replay()
        assert_same(out.cpu().numpy(), reference(a, b, given))


def test_bad_operands():
    a, b, counts = *operands(30, 2, 16, 8), np.array([11, 19])
    for arguments, reason in [
        ((a, b[0], counts), r"\[groups, K, N\]"),
        ((a[:, :8], b, counts), r"a \[M, K\] and b \[K, N\]"),
        ((a, b.astype("float16"), counts), "'b' has dtype float16"),
        ((a, b, counts[:1]), r"'counts' must have shape \[2\]"),
        ((a, b, counts.astype("float32")), "int32 or int64"),
        ((a, b, counts, poison((29, 8))), "out"),
    ]:
        with refused(reason, ArgumentError):
            ops.grouped_matmul(*arguments)
