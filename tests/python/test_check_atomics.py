"""kernel.check on atomics, and on barriers that only some threads reach."""

import numpy as np
import pytest

import tilewright.language as T
from support import OWN_BARRIERS, check, found, integers, normal, poison

pytestmark = pytest.mark.parametrize("target", ["sm_90a", "gfx942"])


def test_atomics_race_with_plain_stores_but_not_with_each_other(target):
    def program(clears_in_the_same_kernel):
        @T.prim_func
        def main(A: T.Tensor((4, 128), "float32"), Sums: T.Tensor(8, "float32")):
            with T.Kernel(4, threads=128) as row:
                if clears_in_the_same_kernel and row == 0:
                    Sums[5] = 0  # here
                for j in T.Parallel(128):
                    T.atomic_add(Sums[j % 8], A[row, j])  # here

        return main

    with found(r"block \(1, 0, 0\) atomically updates Sums\[5\], in a race with the write"):
        check(program(True), normal((4, 128)), normal(8), target=target)
    check(program(False), normal((4, 128)), normal(8), target=target)


def test_atomics_on_an_output_that_nothing_clears(target):
    @T.prim_func
    def main(A: T.Tensor((4, 128), "float32"), Sums: T.Tensor(128, "float32")):
        with T.Kernel(4, threads=128) as row:
            for j in T.Parallel(128):
                T.atomic_add(Sums[j], A[row, j])  # here

    with found(r"atomically updates Sums\[0\], which is uninitialised"):
        check(main, normal((4, 128)), out_idx=[1], target=target)


def test_a_workspace_that_is_read_where_no_kernel_wrote(target):
    def program(rows):
        @T.prim_func
        def main(A: T.Tensor((4, 32), "float32"), B: T.Tensor((4, 32), "float32")):
            parts = T.alloc_global((4, 32), "float32")
            with T.Kernel(rows, threads=32) as row:
                T.copy(A[row, :], parts[row, :])
            with T.Kernel(1, threads=32):
                T.copy(parts, B)  # here

        return main

    with found(r"reads parts\[3, 0\], which is uninitialised"):
        check(program(3), normal((4, 32)), out_idx=[1], target=target)
    check(program(4), normal((4, 32)), out_idx=[1], target=target)


@pytest.mark.parametrize("missing", ["first barrier", "second barrier", "clear"])
def test_a_histogram_in_shared_memory(target, missing):
    def program(missing):
        @T.prim_func
        def main(A: T.Tensor(128, "int32"), Counts: T.Tensor(8, "int32")):
            with T.Kernel(1, threads=128):
                bins = T.alloc_shared(8, "int32")
                if missing != "clear":
                    T.clear(bins)
                if missing != "first barrier":
                    T.sync_threads()
                for i in T.Parallel(128):
                    T.atomic_add(bins[A[i]], 1)  # here
                if missing != "second barrier":
                    T.sync_threads()
                T.copy(bins, Counts)

        return main

    a = integers(128, np.int32, low=0, high=7)
    with found(r"bins\[\d\], " + ("which is uninitialised" if missing == "clear" else "in a race")):
        check(program(missing), a, out_idx=[1], target=target, pass_configs=OWN_BARRIERS)
    check(program(None), a, out_idx=[1], target=target, pass_configs=OWN_BARRIERS)


@pytest.mark.parametrize("too_weak", ["relaxed", "acquire", "release"])
def test_the_last_block_may_read_what_the_others_released(target, too_weak):
    def program(order):
        @T.prim_func
        def main(
            Parts: T.Tensor((4, 128), "int32"), Done: T.Tensor(1, "int32"), B: T.Tensor((4, 128), "int32")
        ):
            with T.Kernel(4, threads=128) as row:
                before = T.alloc_shared(1, "int32")
                for j in T.Parallel(128):
                    Parts[row, j] = row + j  # here
                T.sync_threads()
                if T.get_thread_binding() == 0:
                    before[0] = T.atomic_add(Done[0], 1, memory_order=order, return_prev=True)
                if before[0] == 3:
                    T.copy(Parts, B)  # here
                    Done[0] = 0

        return main

    arguments = poison((4, 128), np.int32), np.zeros(1, np.int32)
    with found(r"Parts\[\d, \d+\], in a race"):
        check(program(too_weak), *arguments, out_idx=[2], target=target)
    check(program("acq_rel"), *arguments, out_idx=[2], target=target)


@pytest.mark.parametrize(
    ("reaching", "report"),
    [(70, r"deadlocks: only 6 of the warp's"), (64, r"(?s)deadlock.*threads 0 to 63: .*64 to 127: exited")],
)
def test_a_barrier_that_some_threads_skip(target, reaching, report):
    @T.prim_func
    def main(Limit: T.Tensor(1, "int32")):
        with T.Kernel(1, threads=128):
            if T.get_thread_binding() < Limit[0]:
                T.sync_threads()  # here

    with found(report):
        check(main, np.array([reaching], np.int32), target=target)
    check(main, np.array([128], np.int32), target=target)
