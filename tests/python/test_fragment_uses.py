"""Fragments that a program uses as something other than a tile shared by the block."""

import numpy as np

import tilewright.language as T
from support import assert_same, integers, normal, poison


def test_each_thread_keeps_its_own_values_in_a_fragment_that_no_loop_shares(backend):
    @T.prim_func
    def main(A: T.Tensor((2, 3, 128), "int32"), B: T.Tensor((3, 128), "int32")):
        with T.Kernel(1, threads=128):
            tx = T.get_thread_binding()
            fetched = T.alloc_fragment((2, 3), "int32")
            total = T.alloc_fragment((1,), "int32")
            positive = T.alloc_fragment((2,), "int32")
            T.fill(positive, 7)
            total[0] = 0
            for stage in T.serial(2):
                for r in T.serial(3):
                    fetched[stage, r] = A[stage, r, tx]
            for r in T.serial(3):
                total[0] += fetched[0, r] * fetched[1, 2 - r]
            if A[0, 0, tx] > 0:
                positive[1] = 1
            B[0, tx] = total[0]
            B[1, tx] = positive[0]
            B[2, tx] = positive[1]

    a, b = integers((2, 3, 128), "int32", low=-99, high=99), poison((3, 128), "int32")
    backend.run(main, a, b)
    expected = [(a[0] * a[1, ::-1]).sum(0), np.full(128, 7), np.where(a[0, 0] > 0, 1, 7)]
    assert_same(b, np.array(expected, "int32"))


def test_a_branch_of_warps_keeps_its_own_values_too(nvidia):
    @T.prim_func
    def main(A: T.Tensor((256,), "float32"), B: T.Tensor((256,), "float32")):
        with T.Kernel(1, threads=256):
            tx = T.get_thread_binding()
            if tx >= 128:
                mine = T.alloc_fragment((2,), "float32")
                T.clear(mine)
                mine[1] += A[tx]
                B[tx] = mine[0] - mine[1]
            else:
                T.copy(A[:128], B[:128])

    a, b = normal((256,)), poison((256,))
    nvidia.run(main, a, b)
    assert_same(b, np.concatenate([a[:128], -a[128:]]))


def test_a_fragment_that_the_thread_indexes_is_still_one_tile(backend):
    @T.prim_func
    def main(A: T.Tensor((128,), "float32"), B: T.Tensor((128,), "float32")):
        with T.Kernel(1, threads=128):
            tx = T.get_thread_binding()
            tile = T.alloc_fragment((128,), "float32")
            tile[tx] = A[tx]
            B[tx] = tile[127 - tx]

    a, b = normal((128,)), poison((128,))
    backend.run(main, a, b)
    assert_same(b, a[::-1])


def test_a_vector_that_is_filled_past_its_end_is_lengthened(backend):
    @T.prim_func
    def main(A: T.Tensor((3, 64, 32), "float32"), Bias: T.Tensor((3,), "float32")):
        with T.Kernel(3, threads=128) as head:
            bias = T.alloc_fragment((3,), "float32")
            for i in T.Parallel(64):
                bias[i] = Bias[head]
            for i, j in T.Parallel(64, 32):
                A[head, i, j] += bias[i]

    a, bias = normal((3, 64, 32)), normal((3,), seed=1)
    expected = a + bias[:, None, None]
    backend.run(main, a, bias)
    assert_same(a, expected)
    assert any("'bias' has 3 elements, but this loop fills 64" in r for r in backend.compile(main).remarks())
