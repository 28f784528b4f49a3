"""kernel.check finds a planted fault of each kind, and nothing in the same program without it."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

import tilewright
import tilewright.language as T
from kernels import attention, gemm
from support import OWN_BARRIERS, assert_same, check, found, integers, normal, poison, product
from tilewright import ops

EXAMPLES = Path(__file__).parents[2] / "examples"
TARGETS = ["sm_80", "sm_90a", "gfx942", "gfx1100"]
every_target = pytest.mark.parametrize("target", TARGETS)


# Races within a block


@every_target
@pytest.mark.parametrize("layout", [None, lambda i, j: j * 65 + i], ids=["swizzled", "stated"])
def test_a_missing_barrier_in_shared_memory(target, layout):
    def program(barrier):
        @T.prim_func
        def main(A: T.Tensor((64, 64), "float32"), B: T.Tensor(128, "float32")):
            with T.Kernel(1, threads=128):
                tile = T.alloc_shared((64, 64), "float32")
                if layout:
                    T.annotate_layout({tile: T.Layout((64, 64), layout)})
                thread = T.get_thread_binding()
                T.copy(A, tile)
                T.sync_threads()
                if thread == 5:
                    tile[43, 22] = A[0, 0]  # here
                if barrier:
                    T.sync_threads()
                if thread == 100:
                    B[0] = tile[43, 22]  # here

        return main

    arguments = normal((64, 64)), poison(128)
    with found(r"thread 5 .* writes tile\[43, 22\], in a race with the read of tile by thread 100 "):
        check(program(False), *arguments, target=target, pass_configs=OWN_BARRIERS)
    check(program(True), *arguments, target=target, pass_configs=OWN_BARRIERS)
    check(program(False), *arguments, target=target)


@every_target
def test_a_missing_barrier_in_global_memory(target):
    def program(barrier):
        @T.prim_func
        def main(A: T.Tensor((2, 128), "float32"), B: T.Tensor((2, 128), "float32")):
            with T.Kernel(2, threads=128) as row:
                thread = T.get_thread_binding()
                A[row, thread] = A[row, thread] * 2  # here
                if barrier:
                    T.sync_threads()
                B[row, thread] = A[row, (thread + 64) % 128]  # here

        return main

    arguments = normal((2, 128)), poison((2, 128))
    with found(
        r"thread 64 of block \(0, 0, 0\) writes A\[0, 64\], in a race with the read of A by thread 0 "
    ):
        check(program(False), *arguments, target=target, pass_configs=OWN_BARRIERS)
    check(program(True), *arguments, target=target, pass_configs=OWN_BARRIERS)
    check(program(False), *arguments, target=target)


def test_iterations_of_a_parallel_loop_that_meet():
    @T.prim_func
    def main(A: T.Tensor(128, "float32"), Places: T.Tensor(128, "int32"), B: T.Tensor(128, "float32")):
        with T.Kernel(1, threads=128):
            for i in T.Parallel(128):
                B[Places[i]] = A[i]  # here

    places = np.random.default_rng(0).permutation(128).astype(np.int32)
    check(main, normal(128), places, poison(128))
    places[90] = places[3]
    with found(rf"writes B\[{places[3]}\], in a race with the write"):
        check(main, normal(128), places, poison(128))


def test_the_compiler_still_orders_its_own_tiles(backend):
    @T.prim_func
    def columns(A: T.Tensor((64, 64), "float32"), Sums: T.Tensor(64, "float32")):
        with T.Kernel(1, threads=128):
            tile, turned = T.alloc_fragment((64, 64), "float32"), T.alloc_fragment((64, 64), "float32")
            sums = T.alloc_fragment(64, "float32")
            T.copy(A, tile)
            for i, j in T.Parallel(64, 64):
                turned[i, j] = tile[j, i] + tile[i, j]
            T.reduce_sum(turned, sums, dim=0)
            T.copy(sums, Sums)

    a = normal((64, 64))
    sums = backend.run(columns, a, out_idx=[1], pass_configs=OWN_BARRIERS)
    np.testing.assert_allclose(sums, (a + a.T).sum(0), atol=1e-4)
    program = gemm(128, 128, 256)
    a, b = integers((128, 256), "float16", 1), integers((256, 128), "float16", 2)
    assert_same(backend.run(program, a, b, out_idx=[2], pass_configs=OWN_BARRIERS), product(a, b))


# Races between blocks


@every_target
def test_blocks_that_write_one_element(target):
    def program(step):
        @T.prim_func
        def main(A: T.Tensor((32, 200), "float16"), B: T.Tensor((32, 200), "float16")):
            with T.Kernel(3, threads=128) as bx:
                tile = T.alloc_shared((32, 64), "float16")
                T.copy(A[0, bx * step], tile)
                T.copy(tile, B[0, bx * step])  # here

        return main

    arguments = normal((32, 200), "float16"), poison((32, 200), "float16")
    with found(
        r"of block \(1, 0, 0\) writes B\[0, 56\], in a race with the write of B by .* block \(0, 0, 0\)"
    ):
        check(program(56), *arguments, target=target)
    check(program(64), *arguments, target=target)


@pytest.mark.parametrize("shift", [1, 3])
def test_a_barrier_does_not_order_blocks_but_a_second_kernel_does(shift):
    @T.prim_func
    def one(
        A: T.Tensor((4, 32), "float32"), Middle: T.Tensor((4, 32), "float32"), B: T.Tensor((4, 32), "float32")
    ):
        with T.Kernel(4, threads=32) as row:
            T.copy(A[row, :], Middle[row, :])  # here
            T.sync_threads()
            T.copy(Middle[(row + shift) % 4, :], B[row, :])  # here

    @T.prim_func
    def two(
        A: T.Tensor((4, 32), "float32"), Middle: T.Tensor((4, 32), "float32"), B: T.Tensor((4, 32), "float32")
    ):
        with T.Kernel(4, threads=32) as row:
            T.copy(A[row, :], Middle[row, :])
        with T.Kernel(4, threads=32) as row:
            T.copy(Middle[(row + shift) % 4, :], B[row, :])

    with found(r"block \(1, 0, 0\) (writes Middle\[1|reads Middle\[0), 0\], in a race .* any order"):
        check(one, normal((4, 32)), out_idx=[1, 2])
    check(two, normal((4, 32)), out_idx=[1, 2])


def test_an_element_of_a_view_is_named_by_its_indices():
    shape, strides = (4, 8), (T.dynamic("row_stride"), T.dynamic("column_stride"))

    @T.prim_func
    def main(A: T.Tensor(shape, "float32"), B: T.StridedTensor(shape, strides, "float32")):
        with T.Kernel(4, threads=32) as row:
            if row > 0:
                B[row, 5] = A[row, 2]  # here
            B[row, 0] = B[3, 5]  # here

    for view in (normal((4, 8)), normal((8, 4)).T, normal((9, 20))[1::2, 2:18:2]):
        with found(r"block \(3, 0, 0\) writes B\[3, 5\], in a race with the read"):
            check(main, normal((4, 8)), view)


def test_one_array_passed_twice():
    @T.prim_func
    def flip(A: T.Tensor((2, 32), "float32"), B: T.Tensor((2, 32), "float32")):
        with T.Kernel(2, threads=32) as row:
            T.copy(A[1 - row, :], B[row, :])  # here

    a = normal((2, 32))
    check(flip, a, a.copy())
    with found(r"in a race with the (read of A|write of B)"):
        check(flip, a, a)


@pytest.mark.parametrize("target", ["sm_80", "sm_90a"])
def test_split_k_without_atomics(target):
    @T.prim_func
    def main(
        A: T.Tensor((64, 256), "float16"), B: T.Tensor((256, 64), "float16"), C: T.Tensor((64, 64), "float16")
    ):
        with T.Kernel(2, threads=128) as part:
            a, b = T.alloc_shared((64, 64), "float16"), T.alloc_shared((64, 64), "float16")
            c = T.alloc_fragment((64, 64), "float32")
            T.clear(c)
            for k in T.Pipelined(2, num_stages=2):
                T.copy(A[0, part * 128 + k * 64], a)
                T.copy(B[part * 128 + k * 64, 0], b)
                T.gemm(a, b, c)
            T.copy(c, C)  # here

    with found(r"writes C\[0, 0\], in a race with the write"):
        check(main, normal((64, 256), "float16"), normal((256, 64), "float16"), out_idx=[2], target=target)


# Uninitialised memory


@every_target
def test_an_unwritten_part_of_a_shared_tile(target):
    @T.prim_func
    def main(B: T.Tensor(1, "float16")):
        with T.Kernel(1, threads=128):
            tile = T.alloc_shared((32, 64), "float16")  # here
            T.clear(tile[:21, :])
            B[0] = tile[20, 9] + tile[21, 40]  # here

    with found(r"thread 0 .* reads tile\[21, 40\], which is uninitialised"):
        check(main, poison(1, "float16"), target=target)


@every_target
def test_an_accumulator_that_is_not_cleared(target):
    def program(clear):
        @T.prim_func
        def main(A: T.Tensor((64, 64), "float16"), C: T.Tensor((64, 64), "float32")):
            with T.Kernel(1, threads=128):
                a = T.alloc_shared((64, 64), "float16")
                c = T.alloc_fragment((64, 64), "float32")  # here
                T.copy(A, a)
                T.gemm(a, a, c, clear_accum=clear)  # here
                T.copy(c, C)

        return main

    with found(r"reads c\[\d+, \d+\], which is uninitialised"):
        check(program(False), normal((64, 64), "float16"), out_idx=[1], target=target)
    check(program(True), normal((64, 64), "float16"), out_idx=[1], target=target)


@every_target
def test_an_unwritten_element_of_a_fragment(target):
    def program(hole):
        @T.prim_func
        def main(B: T.Tensor((24, 80), "int32")):
            with T.Kernel(1, threads=128):
                part = T.alloc_fragment((24, 80), "int32")  # here
                for i, j in T.Parallel(24, 80):
                    if i * 80 + j != hole:
                        part[i, j] = i - j
                T.copy(part, B)  # here

        return main

    with found(r"reads part\[17, 61\], which is uninitialised"):
        check(program(17 * 80 + 61), out_idx=[0], target=target)
    check(program(-1), out_idx=[0], target=target)


def test_an_unwritten_register():
    @T.prim_func
    def main(B: T.Tensor(64, "int32")):
        with T.Kernel(1, threads=64):
            own = T.alloc_local((2, 3), "int32")  # here
            thread = T.get_thread_binding()
            own[0, 0] = 1
            if thread != 41:
                own[1, 2] = thread
            B[thread] = own[thread % 2, thread % 2 * 2]  # here

    with found(r"thread 41 .* reads own\[1, 2\], which is uninitialised"):
        check(main, out_idx=[0])


def test_a_fragment_written_through_shared_memory_is_not_taken_for_unwritten():
    def program(filled):
        @T.prim_func
        def main(A: T.Tensor((32, 32), "float32"), B: T.Tensor((32, 32), "float32")):
            with T.Kernel(1, threads=64):
                first, second = (T.alloc_fragment((32, 32), "float32") for _ in range(2))
                if filled:
                    T.copy(A, first)
                for i, j in T.Parallel(32, 32):  # here
                    second[i, (j + 1) % 32] = first[(i + 1) % 32, j]
                T.copy(second, B)

        return main

    assert "goes through" in "".join(tilewright.compile(program(True)).remarks())
    check(program(True), normal((32, 32)), out_idx=[1])
    with found(r"reads first\[.*uninitialised"):
        check(program(False), normal((32, 32)), out_idx=[1])


@every_target
def test_an_output_that_is_read_before_it_is_written(target):
    def program(cleared_rows):
        @T.prim_func
        def main(A: T.Tensor((4, 64), "float32"), B: T.Tensor((4, 64), "float32")):
            with T.Kernel(cleared_rows, threads=64) as row:
                T.clear(B[row, :])
            with T.Kernel(4, threads=64) as row:
                for j in T.Parallel(64):
                    B[row, j] += A[row, j]  # here

        return main

    a = normal((4, 64))
    with found(r"block \(3, 0, 0\) reads B\[3, 0\], which is uninitialised"):
        check(program(3), a, out_idx=[1], target=target)
    check(program(4), a, out_idx=[1], target=target)
    check(program(3), a, normal((4, 64)), target=target)


# Nothing is reported on the library and the examples


@pytest.mark.parametrize("target", ["sm_80", "sm_90a", "gfx942", "gfx950", "gfx1100"])
def test_the_library_is_clean(target):
    for dtype, (m, n, k) in [
        ("bfloat16", (300, 264, 136)),
        ("float32", (33, 7, 19)),
        ("int8", (130, 48, 272)),
    ]:
        a, b = integers((m, k), dtype, 1), integers((n, k), dtype, 2).T
        ops.matmul_kernel(a, b, target=target, executor="sim").check(a, b)


@pytest.mark.parametrize("target", ["sm_90a", "gfx950"])
@pytest.mark.parametrize("dtype", ["float8_e4m3fn", "float4_e2m1fn"])
def test_the_scaled_matmul_is_clean(target, dtype):
    a, b = integers((200, 256), dtype, 1), integers((136, 256), dtype, 2).T
    scales = [np.ones((rows, 8), "float8_e8m0fnu") for rows in (200, 136)]
    ops.scaled_matmul_kernel(a, b, *scales, target=target, executor="sim").check(a, b, *scales)


@pytest.mark.parametrize("example", sorted(EXAMPLES.glob("[!_]*.py")), ids=lambda path: path.stem)
def test_the_examples_are_clean(example, monkeypatch):
    call, checked = tilewright.JITKernel.__call__, []

    def check_and_call(kernel, *args):
        checked.append(kernel.check(*args))
        return call(kernel, *args)

    monkeypatch.setattr(tilewright.JITKernel, "__call__", check_and_call)
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.setattr(sys, "argv", [str(example)])
    monkeypatch.syspath_prepend(EXAMPLES)
    runpy.run_path(str(example), run_name="__main__")
    assert checked


@every_target
def test_attention_is_clean(target):
    q, k, v = (normal((100, 2, 64), "float16", seed) for seed in range(3))
    check(attention(2, 100, 64, causal=True), q, k, v, out_idx=[3], target=target)
