"""Tile widths that are not powers of two, and fragments that are needed in two layouts."""

import numpy as np
import pytest

import tilewright.language as T
from support import assert_same, integers, poison, product


@pytest.mark.parametrize("width", [48, 80, 96, 112, 192])
def test_copies_products_and_reductions_of_one_width(backend, width):
    """The width is N of the first product and K of the second."""
    m, k = 100, 2 * 32

    @T.prim_func
    def main(
        A: T.Tensor((m, k), "float16"),
        B: T.Tensor((k, width), "float16"),
        W: T.Tensor((32, width), "float16"),
        C: T.Tensor((m, width)),
        Rows: T.Tensor((m,)),
        Columns: T.Tensor((2, width)),
        D: T.Tensor((m, 32)),
    ):
        with T.Kernel(2, threads=128) as bx:
            a, b = T.alloc_shared((64, 32), "float16"), T.alloc_shared((32, width), "float16")
            w = T.alloc_shared((32, width), "float16")
            c, narrow = T.alloc_fragment((64, width), "float32"), T.alloc_fragment((64, width), "float16")
            rows, columns = T.alloc_fragment((64,), "float32"), T.alloc_fragment((width,), "float32")
            d = T.alloc_fragment((64, 32), "float32")
            T.copy(W, w)
            T.clear(c)
            for step in T.Pipelined(2, num_stages=2):
                T.copy(A[bx * 64, step * 32], a)
                T.copy(B[step * 32, 0], b)
                T.gemm(a, b, c)
            T.reduce_max(c, rows, dim=1)
            T.reduce_sum(c, columns, dim=0)
            T.copy(c, narrow)
            T.gemm(narrow, w, d, transpose_B=True, clear_accum=True)
            T.copy(c, C[bx * 64, 0])
            T.copy(rows, Rows[bx * 64])
            T.copy(columns, Columns[bx, :])
            T.copy(d, D[bx * 64, 0])

    a, b, w = (
        integers(shape, "float16", seed) for seed, shape in enumerate([(m, k), (k, width), (32, width)])
    )
    c, rows, columns, d = poison((m, width)), poison(m), poison((2, width)), poison((m, 32))
    backend.run(main, a, b, w, c, rows, columns, d)
    expected = product(a, b)
    assert_same(c, expected)
    assert_same(rows, expected.max(1))
    assert_same(columns, np.stack([expected[:64].sum(0), expected[64:].sum(0)]))
    assert_same(d, product(expected, w.T))


def test_one_fragment_is_both_operands_of_products_that_split_differently(backend):
    @T.prim_func
    def main(A: T.Tensor((64, 64), "float16"), B: T.Tensor((64, 64), "float16"), C: T.Tensor((64, 64))):
        with T.Kernel(1, threads=128):
            a, b = T.alloc_fragment((64, 64), "float16"), T.alloc_shared((64, 64), "float16")
            c = T.alloc_fragment((64, 64), "float32")
            T.copy(A, a)
            T.copy(B, b)
            T.gemm(a, b, c, clear_accum=True, policy=T.GemmWarpPolicy.FullRow)
            T.gemm(b, a, c, policy=T.GemmWarpPolicy.FullCol)
            T.gemm(a, b, c, transpose_A=True)
            T.copy(c, C)

    a, b, c = integers((64, 64), "float16"), integers((64, 64), "float16", 1), poison((64, 64))
    backend.run(main, a, b, c)
    assert_same(c, product(a, b) + product(b, a) + product(a.T, b))
