"""gfx950's pipeline of direct-to-LDS loads, and its transposing reads."""

import itertools
import re

import numpy as np
import pytest

import kernels
import tilewright
import tilewright.language as T
from support import Backend, assert_same, integers, poison, product

PERMUTATION = [5, 2, 7, 0, 3, 6, 1, 4]


def scattered(chunk):
    return sum(T.if_then_else(chunk == i, place, 0) for i, place in enumerate(PERMUTATION))


#: Of a float16 tile of 24 x 64.
LAYOUTS = {
    "padded rows": lambda i, j: i * 72 + j,
    "padded blocks": lambda i, j: 8 + i // 8 * 528 + i % 8 * 64 + j,
    "rotated": lambda i, j: (i, (j + i * 8) % 64),
    "panels": lambda i, j: (j // 16, i, j % 16),
    "upside down": lambda i, j: (23 - i, j),
    "scattered": lambda i, j: ((i * 7 + j // 8) % 24, scattered(j // 8), j % 8),
}


@pytest.fixture(params=["sim", "isa"])
def gfx950(request):
    if request.param == "isa":
        request.getfixturevalue("llvm")
    return Backend("gfx950", request.param)


def is_direct(kernel):
    return "landing=" in kernel.ir()


def check_gemm(backend, m, n, k, dtype="float16", transpose_a=False, transpose_b=False, **settings):
    accum = "int32" if dtype == "int8" else "float32"
    a, b, c = integers((m, k), dtype, 1), integers((k, n), dtype, 2), poison((m, n), accum)
    stored = [np.ascontiguousarray(x.T) if flip else x for x, flip in [(a, transpose_a), (b, transpose_b)]]
    settings |= {"dtype": dtype, "accum": accum, "transpose_a": transpose_a, "transpose_b": transpose_b}
    kernel = backend.compile(kernels.gemm(m, n, k, **settings))
    backend.run(kernel, *stored, c)
    assert_same(c, product(a, b))
    return kernel, kernel.profile(*stored, c)


@pytest.mark.parametrize(
    ("dtype", "transposes"),
    [
        *[("float16", each) for each in itertools.product((False, True), repeat=2)],
        ("bfloat16", (False, False)),
        ("int8", (True, False)),
        ("float8_e5m2", (False, False)),
        ("float32", (False, True)),
    ],
)
def test_ragged_edges_are_filled_with_zeros(gfx950, dtype, transposes):
    depth = 128 // np.dtype(dtype).itemsize
    kernel, profile = check_gemm(gfx950, 80, 112, 2 * depth + 16, dtype, *transposes, tile=(64, 64, depth))
    assert is_direct(kernel)
    assert profile["bank_conflict_cycles"] == 0
    assert kernel.remarks() == []
    assert ("ds_read_tr" in kernel.get_kernel_source()) == (transposes != (False, True))


@pytest.mark.parametrize(("stages", "steps"), [(3, 1), (3, 5), (4, 2), (4, 6)])
def test_deeper_pipelines_wait_only_for_the_oldest_loads(gfx950, stages, steps):
    kernel, _ = check_gemm(gfx950, 64, 64, steps * 64, tile=(64, 64, 64), transpose_b=True, stages=stages)
    if gfx950.executor == "isa" and steps > stages:
        loop = kernel.assembly().split("Loop Header")[1]
        assert f"vmcnt({(stages - 2) * 8})" in loop


@pytest.mark.parametrize("stages", [0, 1])
def test_copies_outside_a_pipeline_are_direct_too(gfx950, stages):
    kernel, profile = check_gemm(gfx950, 80, 112, 272, "float8_e4m3fn", tile=(64, 64, 128), stages=stages)
    assert is_direct(kernel)
    assert profile["bank_conflict_cycles"] == 0
    assert is_direct(check_pass_through(gfx950, LAYOUTS["rotated"], stages=stages))


def test_a_tile_that_is_copied_twice_and_then_changed_keeps_the_order(gfx950):
    @T.prim_func
    def main(A: T.Tensor((2, 1000), "int32"), Out: T.Tensor((512,), "int32")):
        with T.Kernel(1, threads=128):
            tile = T.alloc_shared((512,), "int32")
            T.fill(tile, 5)
            T.copy(A[0, 0:512], tile)
            T.copy(A[1, 600:1112], tile)
            for i in T.Parallel(256):
                tile[i] += tile[511 - i]
            T.copy(tile, Out)

    a, out = integers((2, 1000), "int32", low=-100, high=100), poison((512,), "int32")
    kernel = gfx950.compile(main)
    gfx950.run(kernel, a, out)
    row = np.pad(a[1, 600:], (0, 112))
    assert_same(out, np.concatenate([row[:256] + row[:255:-1], row[256:]]))
    assert is_direct(kernel)


@pytest.mark.parametrize(("tile", "threads"), [((48, 112, 32), 64), ((16, 48, 96), 192), ((16, 16, 16), 256)])
def test_tiles_that_the_threads_do_not_divide(gfx950, tile, threads):
    kernel, _ = check_gemm(gfx950, 50, 120, 400, tile=tile, threads=threads, stages=3)
    assert is_direct(kernel)


def pass_through(place, stages=2, threads=128):
    """Out[b, k] is A[b, -3:21, 64 * k - 8 :][:, :64], with zeros outside."""

    @T.prim_func
    def main(A: T.Tensor((20, 2, 200), "float16"), Out: T.Tensor((2, 4, 24, 64), "float16")):
        with T.Kernel(1, threads=threads):
            tile = T.alloc_shared((24, 64), "float16")
            if place is not None:
                T.annotate_layout({tile: T.Layout(tile.shape, place)})
            for batch in T.serial(2):
                for k in T.Pipelined(4, num_stages=stages):
                    T.copy(A[k - 3 : k + 21, batch, k * 64 - 8 : k * 64 + 56], tile)
                    T.copy(tile, Out[batch, k, :, :])

    return main


def check_pass_through(backend, *arguments, **settings):
    a = np.arange(1, 8001, dtype=np.uint16).view(np.float16).reshape(20, 2, 200)
    out = poison((2, 4, 24, 64), "float16")
    kernel = backend.compile(pass_through(*arguments, **settings))
    backend.run(kernel, a, out)
    padded = np.pad(a, [(3, 8), (0, 0), (8, 64)])
    assert_same(out, [[padded[k : k + 24, b, k * 64 :][:, :64] for k in range(4)] for b in range(2)])
    return kernel


@pytest.mark.parametrize("name", [None, *LAYOUTS])
def test_any_layout_that_keeps_16_bytes_together_is_folded_into_the_loads(gfx950, name):
    assert is_direct(check_pass_through(gfx950, LAYOUTS.get(name), stages=3))


@pytest.mark.parametrize(
    ("place", "threads", "reason"),
    [(lambda i, j: i * 68 + j, 128, "not aligned to 16 bytes"), (None, 96, "not a multiple of 64")],
)
def test_other_copies_go_through_registers_and_say_why(place, threads, reason):
    kernel = check_pass_through(Backend("gfx950", "sim"), place, threads=threads)
    assert not is_direct(kernel)
    assert any(re.search(f"'tile' is not asynchronous: .*{reason}", remark) for remark in kernel.remarks())


def test_stages_that_do_not_fit_are_given_up():
    settings = {"tile": (128, 128, 128), "threads": 256, "stages": 3}
    kernel, _ = check_gemm(Backend("gfx950", "sim"), 128, 128, 256, **settings)
    assert not is_direct(kernel)
    assert any("no room for the loop's stages" in remark for remark in kernel.remarks())


def test_a_direct_copy_and_one_through_registers_share_a_loop(gfx950):
    # B's rows are aligned to 4 bytes only.
    kernel, _ = check_gemm(gfx950, 64, 70, 320, tile=(64, 64, 64), stages=3)
    assert is_direct(kernel)
    assert any("'b_shared' is not asynchronous" in remark for remark in kernel.remarks())


def test_rows_too_far_apart_for_a_buffer_load(llvm):
    # Only the pages that are touched take memory.
    spacing = 2**23
    a = np.zeros(64 * spacing, np.int8).reshape(64, spacing)[:, :256]
    a[...] = integers(a.shape, "int8", 1)
    b = integers((64, 256), "int8", 2).T
    kernel = tilewright.ops.matmul_kernel(a, b, target="gfx950", executor="isa")
    assert_same(kernel(a, b), product(a, b))
    assert "buffer_load_dwordx4" not in kernel.profile(a, b)["instructions"]
