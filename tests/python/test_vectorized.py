import random
import re

import numpy as np
import pytest

import tilewright
import tilewright.language as T
from support import assert_same, integers, normal, poison, product, refused

THREADS = 32


def narrow(kernel):
    """The buffers that remarks say are accessed element by element."""
    return set(re.findall(r"'(\w+)' is accessed one element at a time", "\n".join(kernel.remarks())))


def through_shared(size, count, dtype, out_dtype, shift=0):
    @T.prim_func
    def main(A: T.Tensor((size,), dtype), B: T.Tensor((size,), out_dtype)):
        with T.Kernel(T.ceildiv(size, THREADS * count), threads=THREADS) as bx:
            S = T.alloc_shared((THREADS * count,), dtype)
            own = T.alloc_local((count,), dtype)
            tx = T.get_thread_binding()
            other = THREADS - 1 - tx
            for v in T.vectorized(count):
                S[tx * count + v] = A[(bx * THREADS + tx) * count + v + shift]
            for v in T.vectorized(count):
                own[v] = S[other * count + v]
            for v in T.vectorized(count):
                B[(bx * THREADS + other) * count + v] = own[v] * 2

    return main


@pytest.mark.parametrize(
    ("dtype", "out_dtype", "count"),
    [("float16", "float32", 8), ("int8", "int32", 32), ("float32", "bfloat16", 6), ("float64", "float64", 2)],
)
def test_aligned_runs_are_wide_and_masked(backend, dtype, out_dtype, count):
    a, b = integers(1008, dtype, low=-50, high=50), poison(1008, out_dtype)
    kernel = backend.compile(through_shared(1008, count, dtype, out_dtype))
    backend.run(kernel, a, b)
    assert_same(b, a.astype(np.float64) * 2)
    assert narrow(kernel) == set()


def test_a_misaligned_run_is_unrolled_with_a_remark(backend):
    a, b = normal(512), poison(512)
    kernel = backend.compile(through_shared(512, 4, "float32", "float32", shift=1))
    backend.run(kernel, a, b)
    assert_same(b, np.append(a[1:], 0) * 2)
    assert narrow(kernel) == {"A"}


def test_a_misaligned_tensor_gives_the_same_result(backend):
    a, b = normal(514)[1:-1], poison(515)[3:]
    backend.run(through_shared(512, 4, "float32", "float32"), a, b)
    assert_same(b, a * 2)


def test_iterations_that_depend_on_each_other_keep_their_order(backend):
    @T.prim_func
    def main(A: T.Tensor((THREADS, 12), "int32"), B: T.Tensor((THREADS, 8), "int32")):
        with T.Kernel(1, threads=THREADS):
            tx = T.get_thread_binding()
            total = T.alloc_var("int32")
            for v in T.vectorized(4, 12):
                A[tx, v] = A[tx, v - 1] + A[tx, v]
            for v in T.vectorized(8):
                total += B[tx, v]
                B[tx, v] = total

    a, b = integers((THREADS, 12), "int32"), integers((THREADS, 8), "int32", seed=1)
    expected_a, expected_b = np.hstack([a[:, :3], a[:, 3:].cumsum(1)]), b.cumsum(1)
    kernel = backend.compile(main)
    backend.run(kernel, a, b, check=False)
    assert_same(a, expected_a)
    assert_same(b, expected_b)
    assert narrow(kernel) == {"A"}


def test_overlapping_threads_update_as_in_an_unrolled_loop(backend):
    @T.prim_func
    def main(A: T.Tensor((THREADS * 2 + 8,), "int32"), B: T.Tensor((THREADS, 8), "int8")):
        with T.Kernel(1, threads=THREADS):
            tx = T.get_thread_binding()
            for v in T.vectorized(8):
                A[tx * 2 + v] += B[tx, v]

    a, b = integers(THREADS * 2 + 8, "int32"), integers((THREADS, 8), "int8", seed=1)
    expected = a.copy()
    np.add.at(expected, np.arange(THREADS)[:, None] * 2 + np.arange(8), b)
    backend.run(main, a, b, check=False)
    assert_same(a, expected)


def test_branches_around_and_inside(backend):
    @T.prim_func
    def main(A: T.Tensor((4, 8), "float16"), B: T.Tensor((4, 8), "float16"), C: T.Tensor((8,), "float16")):
        with T.Kernel(1, threads=THREADS):
            S = T.alloc_shared((32,), "float16")
            tx = T.get_thread_binding()
            if tx < 4:
                for v in T.vectorized(8):
                    S[tx * 8 + v] = A[tx, v]
            if tx < 4:
                for v in T.vectorized(8):
                    value = S[(3 - tx) * 8 + v]
                    if value > 0:
                        B[tx, v] = value
            for v in T.vectorized(8):
                C[v] += A[1, v]

    a, b, c = integers((4, 8), "float16"), poison((4, 8), "float16"), integers(8, "float16", seed=1)
    expected_c = c + a[1]
    kernel = backend.compile(main)
    backend.run(kernel, a, b, c)
    assert_same(b, np.where(a[::-1] > 0, a[::-1], np.nan))
    assert_same(c, expected_c)
    assert narrow(kernel) == {"B", "C"}


def test_inside_a_parallel_loop_and_before_a_gemm(backend):
    @T.prim_func
    def main(A: T.Tensor((64, 64), "float16"), B: T.Tensor((64, 64), "float16"), C: T.Tensor((64, 64))):
        with T.Kernel(1, threads=128):
            As, Bs = T.alloc_shared((64, 64), "float16"), T.alloc_shared((64, 64), "float16")
            acc = T.alloc_fragment((64, 64), "float32")
            tx = T.get_thread_binding()
            for i, j in T.Parallel(64, 8):
                for v in T.vectorized(8):
                    As[i, j * 8 + v] = A[i, j * 8 + v]
            for v in T.vectorized(32):
                Bs[tx // 2, tx % 2 * 32 + v] = B[tx // 2, tx % 2 * 32 + v]
            T.gemm(As, Bs, acc, clear_accum=True)
            T.copy(acc, C)

    a, b, c = integers((64, 64), "float16"), integers((64, 64), "float16", seed=1), poison((64, 64))
    kernel = backend.compile(main)
    backend.run(kernel, a, b, c)
    assert_same(c, product(a, b))
    assert narrow(kernel) == set()


def tangled(loop, count, dtype, places):
    """Each of `places` is the stride between threads, the start and the step of one access."""

    def at(place, tx, v):
        stride, start, step = places[place]
        return tx * stride + start + v * step

    @T.prim_func
    def main(A: T.Tensor((600,), dtype), B: T.Tensor((600,), "int32")):
        with T.Kernel(1, threads=THREADS):
            S = T.alloc_shared((600,), dtype)
            tx = T.get_thread_binding()
            T.fill(S, 3)
            for v in loop(count):
                S[at(0, tx, v)] = A[at(1, tx, v)] + S[at(2, tx, v)]
                B[at(3, tx, v)] = B[at(4, tx, v)] + S[at(5, tx, v)]
            T.copy(S, A)

    return main


def test_random_overlapping_accesses_match_an_unrolled_loop():
    pick = random.Random(0).choice
    for _ in range(100):
        count, dtype = pick([2, 4, 6, 8, 16]), pick(["int8", "int16", "int32"])
        pool = [(pick([count, 2, 4, 8, 16]), pick([0, 0, 1, 4, 16]), pick([1, 1, 1, 2])) for _ in range(2)]
        places = [pick(pool) for _ in range(6)]
        results = []
        for loop in (T.unroll, T.vectorized):
            arrays = integers(600, dtype), integers(600, "int32", seed=1)
            kernel = tilewright.compile(tangled(loop, count, dtype, places), target="sm_90a", executor="sim")
            kernel.check(*(array.copy() for array in arrays))
            kernel(*arrays)
            results.append(np.concatenate(arrays))
        np.testing.assert_array_equal(*results, err_msg=f"{count} of {dtype} at {places}")


def test_thread_binding_parallel_and_grid(hopper):
    @T.prim_func
    def main(A: T.Tensor((4, 16, 2, 3, 2), "int32")):
        with T.Kernel(1, threads=(16, 4)):
            for y in T.thread_binding(1, 4, thread="threadIdx.y"):
                for x in T.thread_binding(16, "threadIdx.x"):
                    for i, j in T.grid(2, 3):
                        for k in T.parallel(2):
                            A[y, x, i, j, k] = T.get_thread_binding(1) * 192 + x * 12 + i * 6 + j * 2 + k

    a = poison((4, 16, 2, 3, 2), "int32")
    hopper.run(main, a)
    assert_same(a.ravel(), np.append(np.full(192, 77), np.arange(3 * 192)))


def test_thread_binding_needs_enough_threads():
    with refused("64 iterations, but the block has 32 threads along threadIdx.x"):

        @T.prim_func
        def main(A: T.Tensor((64,), "int32")):
            with T.Kernel(1, threads=32):
                for x in T.thread_binding(64):  # here
                    A[x] = x
