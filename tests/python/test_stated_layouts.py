import numpy as np
import pytest

import tilewright
import tilewright.language as T
from support import Backend, assert_same, integers, poison, product, refused
from tilewright.cuda.intrinsics import get_swizzle_layout
from tilewright.layout import make_swizzled_layout
from tilewright.rocm.intrinsics import make_mfma_swizzle_layout

# Each with the bytes that it keeps together in a float16 tile of 64 x 64.
FREE_LAYOUTS = {
    "padded": (lambda i, j: i * 72 + j, 16),
    "rotated": (lambda i, j: (i, (j + i * 8) % 64), 16),
    "blocked": (lambda i, j: (i // 8, j // 4, i % 8, j % 4), 8),
    "odd padding": (lambda i, j: i * 66 + j, 4),
    "transposed": (lambda i, j: (j, i), 2),
    "mirrored": (lambda i, j: (i, T.if_then_else(i % 2 == 0, j, 63 - j)), 2),
}


def gemm(make_layout, stages=2):
    @T.prim_func
    def main(A: T.Tensor((64, 200), "float16"), B: T.Tensor((200, 64), "float16"), C: T.Tensor((64, 64))):
        with T.Kernel(1, threads=128):
            As, Bs = T.alloc_shared((64, 64), "float16"), T.alloc_shared((64, 64), "float16")
            acc = T.alloc_fragment((64, 64), "float32")
            T.annotate_layout({As: make_layout(As), Bs: make_layout(Bs)})
            T.clear(acc)
            for k in T.Pipelined(4, num_stages=stages):
                T.copy(A[0, k * 64], As)
                T.copy(B[k * 64, 0], Bs)
                T.gemm(As, Bs, acc)
            T.copy(acc, C)

    return main


def run_gemm(backend, make_layout):
    a, b, c = integers((64, 200), "float16"), integers((200, 64), "float16", seed=1), poison((64, 64))
    kernel = backend.compile(gemm(make_layout))
    backend.run(kernel, a, b, c)
    assert_same(c, product(a, b))
    return kernel


@pytest.mark.parametrize("name", FREE_LAYOUTS)
def test_any_one_to_one_layout_gives_the_same_product(backend, name):
    place, run_bytes = FREE_LAYOUTS[name]
    kernel = run_gemm(backend, lambda tile: T.Layout(tile.shape, place))
    remarks = "\n".join(kernel.remarks())
    assert ("TMA and wgmma cannot use 'As'" in remarks) == (backend.target == "sm_90a")
    assert ("limits accesses" in remarks) == (run_bytes < 16)
    assert run_bytes == 16 or f"'As' limits accesses to {run_bytes} bytes" in remarks
    assert ("ldmatrix" in kernel.get_kernel_source()) == (run_bytes == 16 and not backend.is_amd)


@pytest.mark.parametrize("name", FREE_LAYOUTS)
def test_free_layouts_on_amd(name):
    run_gemm(Backend("gfx942", "sim"), lambda tile: T.Layout(tile.shape, FREE_LAYOUTS[name][0]))


@pytest.mark.parametrize(
    "make_layout",
    [
        make_swizzled_layout,
        make_mfma_swizzle_layout,
        *[
            lambda tile, width=width: T.Layout(
                tile.shape, lambda i, j: get_swizzle_layout(i, j, 64, tile.dtype, width)
            )
            for width in (32, 64, None)
        ],
    ],
)
def test_our_own_swizzles_keep_tma_and_wgmma(hopper, make_layout):
    kernel = run_gemm(hopper, make_layout)
    assert "wgmma.mma_async" in kernel.get_kernel_source()
    assert "cp.async.bulk.tensor.2d.shared" in kernel.get_kernel_source()
    assert kernel.remarks() == []


def test_row_major_keeps_tma(hopper):
    source = run_gemm(hopper, lambda tile: T.Layout(tile.shape, lambda *at: at)).get_kernel_source()
    assert "cp.async.bulk.tensor.2d.shared" in source
    assert "wgmma.mma_async" not in source


def test_the_layout_decides_the_banks():
    def conflicts(place):
        @T.prim_func
        def main(A: T.Tensor((32, 32)), B: T.Tensor((32,))):
            with T.Kernel(1, threads=32):
                S = T.alloc_shared((32, 32), "float32")
                T.annotate_layout({S: T.Layout((32, 32), place)})
                tx = T.get_thread_binding()
                for i in T.serial(32):
                    S[i, tx] = A[i, tx]
                B[tx] = S[tx, 3]

        kernel = tilewright.compile(main, target="sm_80", executor="sim")
        return kernel.profile(integers((32, 32), "float32"), poison(32))["bank_conflict_cycles"]

    assert conflicts(lambda i, j: (i, j)) == 31
    assert conflicts(lambda i, j: i * 33 + j) == 0


def row_sums(layout, threads=64):
    """Scales a 16 x 24 fragment, and sums its rows."""

    @T.prim_func
    def main(A: T.Tensor((16, 24), "int32"), B: T.Tensor((16, 24), "int32"), C: T.Tensor((16,), "int32")):
        with T.Kernel(1, threads=threads):
            part, sums = T.alloc_fragment((16, 24), "int32"), T.alloc_fragment((16,), "int32")
            T.annotate_layout({part: layout})
            T.copy(A, part)
            for i, j in T.Parallel(16, 24):
                part[i, j] = part[i, j] * (j + 1)
            T.copy(part, B)
            T.reduce_sum(part, sums)
            T.copy(sums, C)

    return main


@pytest.mark.parametrize(
    ("options", "digits"),
    [
        (
            {"forward_fn": lambda i, j: (i * 4 + j // 6, j % 6)},
            "register(6 -> axis1 * 1) thread(4 -> axis1 * 6, 16 -> axis0 * 1)",
        ),
        (
            {"forward_thread_fn": lambda i, j: j % 8 * 8 + i // 2},
            "register(3 -> axis1 * 8, 2 -> axis0 * 1) thread(8 -> axis0 * 2, 8 -> axis1 * 1)",
        ),
        (
            {
                "forward_thread_fn": lambda i, j, copy: i * 2 + copy,
                "forward_index_fn": lambda i, j: [j % 2, j // 2],
                "replicate": 2,
            },
            "register(12 -> axis1 * 2, 2 -> axis1 * 1) thread(2 copies, 16 -> axis0 * 1, 2 copies)",
        ),
    ],
)
def test_fragments_take_their_stated_layout(backend, options, digits):
    a, b, c = integers((16, 24), "int32"), poison((16, 24), "int32"), poison(16, "int32")
    kernel = backend.compile(row_sums(T.Fragment((16, 24), **options)))
    backend.run(kernel, a, b, c)
    assert_same(b, a * np.arange(1, 25))
    assert_same(c, a @ np.arange(1, 25))
    assert digits in kernel.ir("place_loops")


def test_an_accumulator_in_another_layout_is_converted(backend):
    @T.prim_func
    def main(A: T.Tensor((64, 64), "float16"), C: T.Tensor((64, 64))):
        with T.Kernel(1, threads=128):
            As, acc = T.alloc_shared((64, 64), "float16"), T.alloc_fragment((64, 64), "float32")
            T.annotate_layout({acc: T.Fragment((64, 64), lambda i, j: (j * 2 + i // 32, i % 32))})
            T.copy(A, As)
            T.fill(acc, 1)
            T.gemm(As, As, acc)
            T.copy(acc, C)

    a, c = integers((64, 64), "float16"), poison((64, 64))
    backend.run(main, a, c)
    assert_same(c, product(a, a) + 1)


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        (T.Layout((64, 64), lambda i, j: (i, j // 2)), r"'As' puts both \[0, 0\] and \[0, 1\] at \[0, 0\]"),
        (T.Layout((64, 64), lambda i, j: (i, j - i)), r"gives -1 for index 1 of element \[1, 0\]"),
        (T.Layout((64, 64), lambda i, j: (i * 1000, j)), "spreads over more than 262144 places"),
        (T.Layout((64, 64), lambda i, j: (i, 64 // j)), r"divides by zero at element \[0, 0\]"),
        (T.Layout((64, 64), lambda i, j: (i, j * 1.0)), "gives a float32"),
        (T.Layout((64, 64), lambda i, j: (i, j + T.get_thread_binding())), "depends on tx"),
        (T.Layout((64, 64), lambda i, j: ()), "gives no index"),
        (T.Layout((64, 64), lambda i: i), "must take 2 indices"),
        (T.Layout((32, 128), lambda i, j: (i, j)), r"shape \[32, 128\] does not fit As"),
        (T.Fragment((64, 64), lambda i, j: (i, j)), "'As' cannot take this layout"),
        ("swizzled", "maps whole buffers to T.Layout or T.Fragment"),
    ],
)
def test_bad_shared_layouts_are_refused(layout, message):
    with refused(message):
        gemm(lambda tile: layout)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"forward_fn": lambda i, j: (i, j // 2)}, r"puts both \[0, 0\] and \[0, 1\]"),
        ({"forward_fn": lambda i, j: (i + 16, j)}, "each thread from 0 must hold equally many"),
        ({"forward_fn": lambda i, j: (j, i)}, "uses 24 threads, which must divide the block's 64"),
        ({"forward_fn": lambda i, j: (i ^ (j % 4), j)}, "too irregular"),
        ({"forward_fn": lambda i, j: (15 - i, j)}, "too irregular"),
        ({"forward_fn": lambda i, j, copy: (i, j * 2 + copy), "replicate": 2}, "too irregular"),
        ({"forward_fn": lambda i, j: i}, "must return a thread and a slot"),
        ({"forward_fn": lambda i, j: (i, j), "replicate": 0}, "1 to 64 copies"),
        ({}, "needs forward_fn or forward_thread_fn"),
    ],
)
def test_bad_fragment_layouts_are_refused(options, message):
    with refused(message):
        row_sums(T.Fragment((16, 24), **options))


def test_a_threads_array_takes_no_layout_and_a_tile_only_one():
    with refused("'L' cannot take this layout"):

        @T.prim_func
        def of_an_array(A: T.Tensor((8, 8))):
            with T.Kernel(1):
                L = T.alloc_local((8, 8), "float32")
                T.annotate_layout({L: T.Layout((8, 8), lambda i, j: (j, i))})  # here

    with refused("'S' has a layout already"):

        @T.prim_func
        def twice(A: T.Tensor((8, 8))):
            with T.Kernel(1):
                S = T.alloc_shared((8, 8), "float32")
                T.annotate_layout({S: T.Layout((8, 8), lambda i, j: (j, i))})
                T.annotate_layout({S: T.Layout((8, 8), lambda i, j: (i, j))})  # here
