"""Kernels that overlap their copies and products by hand."""

import pytest

import tilewright
import tilewright.language as T
from support import assert_same, integers, poison, product, refused

M, N, K = 100, 120, 200
STEPS = 4
A_TYPE, B_TYPE, C_TYPE = T.Tensor((M, K), "float16"), T.Tensor((K, N), "float16"), T.Tensor((M, N))


def multiply(backend, func):
    a, b, c = integers((M, K), "float16"), integers((K, N), "float16", 1), poison((M, N))
    backend.run(func, a, b, c)
    assert_same(c, product(a, b))


def ring(*, waits=True, frees=True, awaits_product=True):
    """One warp group feeds two stages by TMA, and two others each take half of the columns."""

    @T.prim_func
    def main(A: A_TYPE, B: B_TYPE, C: C_TYPE):
        with T.Kernel(2, threads=384) as row:
            a, b = T.alloc_shared((2, 64, 64), "float16"), T.alloc_shared((2, 64, 128), "float16")
            full, empty = T.alloc_barrier([128] * 2), T.alloc_barrier([256] * 2)
            tx = T.get_thread_binding()

            @T.macro
            def consume(first):
                T.set_max_nreg(208, 1)
                c = T.alloc_fragment((64, 64), "float32")
                for k in T.serial(STEPS):
                    if waits:
                        T.barrier_wait(full[k % 2], k // 2)
                    T.wgmma_gemm(a[k % 2, :, :], b[k % 2, :, first : first + 64], c, clear_accum=k == 0)
                    if awaits_product:
                        T.wait_wgmma(0)
                    if frees:
                        T.barrier_arrive(empty[k % 2])
                T.copy(c, C[row * 64, first])

            if tx < 128:
                consume(0)
            elif tx >= 128 and tx < 256:
                consume(64)
            else:
                T.set_max_nreg(40, 0)
                for k in T.serial(STEPS):
                    T.barrier_wait(empty[k % 2], (k // 2) ^ 1)
                    T.tma_copy(A[row * 64, k * 64], a[k % 2, :, :], barrier=full[k % 2])
                    for half in T.unroll(2):
                        columns = b[k % 2, :, half * 64 : half * 64 + 64]
                        T.tma_copy(B[k * 64, half * 64], columns, barrier=full[k % 2])
                    T.barrier_arrive(full[k % 2])

    return main


def test_a_producer_feeds_two_consumers(hopper):
    multiply(hopper, ring())


@pytest.mark.parametrize(
    ("fault", "message"),
    [("waits", "race|not been written|uninit"), ("frees", "deadlock"), ("awaits_product", "wait|race")],
)
def test_the_checker_finds_a_missing_step(fault, message):
    kernel = tilewright.compile(ring(**{fault: False}), target="sm_90a", executor="sim")
    with pytest.raises(tilewright.KernelError, match=message):
        kernel.check(integers((M, K), "float16"), integers((K, N), "float16"), poison((M, N)))


def test_a_producer_gathers_with_cp_async(hopper):
    @T.prim_func
    def main(A: A_TYPE, B: B_TYPE, C: C_TYPE):
        with T.Kernel(2, threads=256) as row:
            a, b = T.alloc_shared((64, 64), "float16"), T.alloc_shared((64, 128), "float16")
            c = T.alloc_fragment((64, 128), "float32")
            full, empty = T.alloc_barrier(128), T.alloc_barrier(128)
            tx = T.get_thread_binding()
            for k in T.serial(STEPS):
                with T.ws(1):
                    T.barrier_wait(empty, k + 1)
                    T.tma_copy(B[k * 64, 0], b, barrier=full)
                    for part in T.unroll(4):
                        i, j = part * 16 + (tx - 128) // 8, tx % 8 * 8
                        T.ptx_cp_async(a[i, j], A[row * 64 + i, k * 64 + j], 8)
                    T.cp_async_barrier_noinc(full)
                with T.ws(0):
                    T.barrier_wait(full, k)
                    T.gemm(a, b, c, clear_accum=k == 0)
                    T.barrier_arrive(empty)
            with T.ws(0):
                T.copy(c, C[row * 64, 0])

    multiply(hopper, main)


def test_warp_groups_with_no_barriers_of_their_own_get_the_compilers(nvidia):
    @T.prim_func
    def main(A: A_TYPE, B: B_TYPE, C: C_TYPE):
        with T.Kernel(2, threads=256) as row:
            a = T.alloc_shared((64, 64), "float16")
            halves = [
                (T.alloc_shared((64, 64), "float16"), T.alloc_fragment((64, 64), "float32")) for _ in "lr"
            ]

            @T.macro
            def step(group, k):
                b, c = halves[group]
                with T.ws(group):
                    T.copy(B[k * 64, group * 64], b)
                    T.gemm(a, b, c, clear_accum=k == 0)
                    if k == STEPS - 1:
                        T.copy(c, C[row * 64, group * 64])

            for k in T.Pipelined(STEPS, num_stages=2):
                T.copy(A[row * 64, k * 64], a)
                step(1, k)
                step(0, k)

    multiply(nvidia, main)


def test_some_warps_run_tile_operations_on_any_target(anywhere):
    @T.prim_func
    def main(A: T.Tensor((8, 64)), S: T.Tensor((8,)), B: T.Tensor((8, 64))):
        with T.Kernel(1, threads=192):
            if T.get_thread_binding() >= 128:
                rows, sums = T.alloc_fragment((8, 64), "float32"), T.alloc_fragment((8,), "float32")
                T.copy(A, rows)
                T.reduce_sum(rows, sums)
                T.copy(sums, S)
            else:
                for i, j in T.Parallel(8, 64):
                    B[i, j] = A[i, j] * 2

    a, s, b = integers((8, 64), "float32"), poison(8), poison((8, 64))
    anywhere.run(main, a, s, b)
    assert_same(s, a.sum(1))
    assert_same(b, a * 2)


@pytest.mark.parametrize("threads", [128, 192])
def test_two_branches_meet_at_a_named_barrier(anywhere_once, threads):
    @T.prim_func
    def main(A: T.Tensor((64,)), B: T.Tensor((64,))):
        with T.Kernel(1, threads=threads):
            tile, tx = T.alloc_shared((64,), "float32"), T.get_thread_binding()
            if tx >= threads - 64:
                T.sync_threads(1, 128)
                B[threads - 1 - tx] = tile[tx % 64]
            if tx < 64:
                tile[63 - tx] = A[tx]
                T.sync_threads(1, 128)

    a, b = integers(64, "float32", low=-99, high=99), poison(64)
    anywhere_once.run(main, a, b)
    assert_same(b, a)


def test_a_named_barrier_for_the_whole_block_joins_its_teams(nvidia):
    @T.prim_func
    def main(A: T.Tensor((512,)), B: T.Tensor((512,))):
        with T.Kernel(1, threads=256):
            tile = T.alloc_shared((512,), "float32")
            with T.ws(0):
                T.sync_threads(2, 128)
                T.sync_threads(1, 256)
                T.copy(tile, B)
            with T.ws(1):
                T.copy(A, tile)
                T.sync_threads(1, 256)

    a, b = integers(512, "float32", low=-99, high=99), poison(512)
    nvidia.run(main, a, b)
    assert_same(b, a)


def test_a_team_polls_a_flag_that_another_raises(anywhere_once):
    @T.prim_func
    def main(A: T.Tensor((64,)), B: T.Tensor((64,))):
        with T.Kernel(1, threads=128):
            tile, flag = T.alloc_shared((64,), "float32"), T.alloc_shared((1,), "int32")
            tx = T.get_thread_binding()
            T.clear(flag)
            if tx >= 64:
                while T.atomic_load(flag[0]) < 64:
                    pass
                T.copy(tile, B)
            else:
                tile[tx] = A[tx]
                T.atomic_add(flag[0], 1, memory_order="release")

    a, b = integers(64, "float32", low=-99, high=99), poison(64)
    anywhere_once.run(main, a, b)
    assert_same(b, a)


def test_a_gemm_reads_its_part_of_a_view_while_the_rest_arrives(hopper):
    @T.prim_func
    def main(A: T.Tensor((128, 64), "float16"), B: T.Tensor((64, 64), "float16"), C: T.Tensor((64, 64))):
        with T.Kernel(1):
            a, b = T.alloc_shared((128, 64), "float16"), T.alloc_shared((64, 64), "float16")
            c, full = T.alloc_fragment((64, 64), "float32"), T.alloc_barrier([128] * 2)
            halves = T.reshape(a, (2, 64, 64))
            T.copy(B, b)
            for k in T.unroll(2):
                T.tma_copy(A[k * 64, 0], a[k * 64 : k * 64 + 64, :], barrier=full[k])
                T.barrier_arrive(full[k])
            for k in T.serial(2):
                T.barrier_wait(full[k], 0)
                T.gemm(halves[k, :, :], b, c, clear_accum=k == 0)
            T.copy(c, C)

    a, b, c = integers((128, 64), "float16"), integers((64, 64), "float16", 1), poison((64, 64))
    hopper.run(main, a, b, c)
    assert_same(c, product(a[:64] + a[64:], b))


@pytest.mark.parametrize("viewed", ["operand", "accumulator"])
def test_a_gemm_in_the_background_takes_no_view(viewed):
    @T.prim_func
    def main(A: T.Tensor((64, 64), "float16")):
        with T.Kernel(1):
            a, c = T.alloc_shared((64, 64), "float16"), T.alloc_fragment((64, 64), "float32")
            b = T.reshape(T.alloc_shared((4096,), "float16"), (64, 64)) if viewed == "operand" else a
            sums = c if viewed == "operand" else T.reshape(T.alloc_fragment((4096,), "float32"), (64, 64))
            T.wgmma_gemm(a, b, sums)  # here

    with refused("in the background cannot go through a view"):
        tilewright.compile(main, target="sm_90a")


def double_buffered(pending):
    @T.prim_func
    def main(A: A_TYPE, B: B_TYPE, C: C_TYPE):
        with T.Kernel(2, threads=128) as row:
            a, b = T.alloc_shared((2, 64, 64), "float16"), T.alloc_shared((2, 64, 128), "float16")
            c = T.alloc_fragment((64, 128), "float32")
            for k in T.serial(-1, STEPS):
                T.async_copy(A[row * 64, (k + 1) * 64], a[(k + 1) % 2, :, :])
                T.async_copy(B[(k + 1) * 64, 0], b[(k + 1) % 2, :, :])
                if k >= 0:
                    T.ptx_wait_group(pending)
                    T.gemm(a[k % 2, :, :], b[k % 2, :, :], c, clear_accum=k == 0)
            T.ptx_wait_group(0)
            T.copy(c, C[row * 64, 0])

    return main


def test_asynchronous_copies_in_groups(backend):
    multiply(backend, double_buffered(2))


def test_the_checker_finds_a_copy_that_is_used_before_its_wait():
    kernel = tilewright.compile(double_buffered(3), target="sm_80", executor="sim")
    with pytest.raises(tilewright.KernelError, match=r"race|wait"):
        kernel.check(integers((M, K), "float16"), integers((K, N), "float16"), poison((M, N)))


def test_other_targets_refuse_mbarriers():
    with pytest.raises(tilewright.CompileError, match="gfx942"):
        tilewright.compile(ring(), target="gfx942")


def test_schedules_that_cannot_work_are_refused():
    @T.prim_func
    def crossing(A: T.Tensor((64,))):
        with T.Kernel(1, threads=256):
            values = T.alloc_fragment((64,), "float32")
            with T.ws(0):
                T.copy(A, values)
            with T.ws(1):
                T.copy(values, A)  # here

    with refused("in the registers of threads 0 to 127"):
        tilewright.compile(crossing, target="sm_90a")

    @T.prim_func
    def greedy(A: T.Tensor((64,))):
        with T.Kernel(1, threads=384):
            with T.ws(0):
                T.set_max_nreg(160, 0)
            with T.ws(1, 2):
                T.set_max_nreg(240, 1)  # here

    with refused("would wait for ever"):
        tilewright.compile(greedy, target="sm_90a")

    @T.prim_func
    def too_short(A: T.Tensor((32, 32), "float16")):
        with T.Kernel(1):
            a = T.alloc_shared((32, 32), "float16")
            T.wgmma_gemm(a, a, T.alloc_fragment((32, 32), "float32"))  # here

    with refused("cannot run in the background"):
        tilewright.compile(too_short, target="sm_90a")
