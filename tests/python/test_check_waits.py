"""kernel.check on schedules written by hand: missing waits, and barriers that are never complete."""

import numpy as np
import pytest

import tilewright.language as T
from support import check, found, normal, poison

TILE = (64, 64)


@pytest.mark.parametrize("target", ["sm_80", "sm_90a"])
def test_an_asynchronous_copy_read_before_its_wait(target):
    def program(spared):
        @T.prim_func
        def main(A: T.Tensor(TILE, "float16"), B: T.Tensor(1, "float16")):
            with T.Kernel(1, threads=128):
                first, second = T.alloc_shared(TILE, "float16"), T.alloc_shared(TILE, "float16")
                T.async_copy(A, first)
                T.async_copy(A, second)  # here
                T.ptx_wait_group(spared)
                B[0] = first[9, 9] + second[37, 50]  # here

        return main

    with found(r"reads second\[37, 50\], in a race with the asynchronous write .* no wait"):
        check(program(1), normal(TILE, "float16"), out_idx=[1], target=target)
    check(program(0), normal(TILE, "float16"), out_idx=[1], target=target)


def test_a_tma_load_read_before_its_wait():
    def program(early):
        @T.prim_func
        def main(A: T.Tensor(TILE, "float16"), B: T.Tensor(2, "float16")):
            with T.Kernel(1, threads=128):
                tile = T.alloc_shared(TILE, "float16")
                landed = T.alloc_barrier(128)
                T.tma_copy(A, tile, barrier=landed)  # here
                T.mbarrier_arrive(landed)
                T.sync_threads()
                if early:
                    B[0] = tile[37, 50]  # here
                T.mbarrier_wait_parity(landed, 0)
                B[1] = tile[37, 50]

        return main

    with found(r"reads tile\[37, 50\], in a race with the asynchronous write .* no wait"):
        check(program(True), normal(TILE, "float16"), out_idx=[1])
    check(program(False), normal(TILE, "float16"), out_idx=[1])


def test_a_tensor_overwritten_while_it_is_being_loaded():
    def program(early):
        @T.prim_func
        def main(A: T.Tensor(TILE, "float16")):
            with T.Kernel(1, threads=128):
                tile = T.alloc_shared(TILE, "float16")
                landed = T.alloc_barrier(128)
                T.tma_copy(A, tile, barrier=landed)  # here
                T.mbarrier_arrive(landed)
                if early:
                    A[37, 50] = 0  # here
                T.mbarrier_wait_parity(landed, 0)
                A[37, 51] = tile[0, 0]

        return main

    with found(r"writes A\[37, 50\], in a race with the asynchronous read"):
        check(program(True), normal(TILE, "float16"))
    check(program(False), normal(TILE, "float16"))


def test_a_wgmma_result_used_before_its_wait():
    def program(early):
        @T.prim_func
        def main(A: T.Tensor(TILE, "float16"), C: T.Tensor(TILE, "float32")):
            with T.Kernel(1, threads=128):
                a, c = T.alloc_shared(TILE, "float16"), T.alloc_fragment(TILE, "float32")
                T.copy(A, a)
                T.wgmma_gemm(a, a, c, clear_accum=True)  # here
                if early:
                    T.copy(c, C)  # here
                T.wait_wgmma(0)
                T.copy(c, C)

        return main

    with found(r"threads 96 to 127.* reads c\[48, 0\] before waiting for the matrix instruction"):
        check(program(True), normal(TILE, "float16"), out_idx=[1])
    check(program(False), normal(TILE, "float16"), out_idx=[1])


def test_a_wgmma_operand_overwritten_before_its_wait():
    @T.prim_func
    def main(A: T.Tensor(TILE, "float16"), C: T.Tensor(TILE, "float32")):
        with T.Kernel(1, threads=128):
            a, c = T.alloc_shared(TILE, "float16"), T.alloc_fragment(TILE, "float32")
            T.copy(A, a)
            T.wgmma_gemm(a, a, c, clear_accum=True)  # here
            a[37, 50] = 0  # here
            T.wait_wgmma(0)
            T.copy(c, C)

    with found(r"writes a\[37, 50\], in a race with the asynchronous read .* no wait"):
        check(main, normal(TILE, "float16"), out_idx=[1])


def test_warp_groups_that_wait_for_each_other():
    def program(parity):
        @T.prim_func
        def main(B: T.Tensor(1, "int32")):
            with T.Kernel(1, threads=256):
                full, empty = T.alloc_barrier(128), T.alloc_barrier(128)
                with T.ws(0):
                    T.mbarrier_wait_parity(empty, parity)  # here
                    T.mbarrier_arrive(full)
                with T.ws(1):
                    T.mbarrier_wait_parity(full, 0)  # here
                    T.mbarrier_arrive(empty)

        return main

    with found(r"(?s)deadlock.*threads 0 to 127: .* mbarrier empty.*threads 128 to 255: .* mbarrier full"):
        check(program(0), poison(1, np.int32))
    check(program(1), poison(1, np.int32))
