"""What a Hopper block overlaps from tile to tile, and what it leaves out at a tensor's edge."""

import numpy as np
import pytest

import tilewright
import tilewright.language as T
from kernels import gemm
from support import assert_same, integers, poison, product

#: Blocks take two or three tiles each when there are this many, of which the simulator and an H100 run 132.
MANY_TILES = 280


def check_product(backend, kernel, m, n, k, out="float16", transpose_a=False, transpose_b=True):
    a, b, c = integers((m, k), "float16", 1), integers((k, n), "float16", 2), poison((m, n), out)
    stored = [np.ascontiguousarray(x.T if flip else x) for x, flip in [(a, transpose_a), (b, transpose_b)]]
    backend.run(kernel, *stored, c)
    assert_same(c, product(a, b))


def any_size(backend, schedule=None, **settings):
    settings = {"transpose_b": True, "out": "float16", "stages": 3, **settings}
    return backend.compile(gemm(*T.dynamic("m, n, k"), **settings), schedule=schedule or {})


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("cluster", [1, 4])
def test_stages_are_zero_beyond_an_edge(hopper, transposed, cluster):
    layout = {"transpose_a": transposed, "transpose_b": not transposed}
    kernel = any_size(hopper, {"cluster": cluster}, tile=(128, 128, 64), threads=256, **layout)
    for m, n, k in [(8, 136, 64), (200, 72, 328), (264, 392, 120)]:
        check_product(hopper, kernel, m, n, k, **layout)
    assert "clear beyond the edge" in kernel.get_kernel_source()


@pytest.mark.parametrize("more", [{}, {"persistent": True}, {"split_k": 2}], ids=str)
def test_blocks_load_a_tile_that_does_not_divide_in_turn(hopper, more):
    kernel = any_size(hopper, {"cluster": 4, "cluster_width": 1, **more}, tile=(64, 80, 64))
    for m, n, k in [(200, 88, 64), (264, 152, 456), (8, 8, 320)]:
        check_product(hopper, kernel, m, n, k)
    assert "multicast" in kernel.get_kernel_source()
    assert kernel.remarks() == []


@pytest.mark.parametrize("steps", [2, 5])
def test_a_ragged_tile_follows_whole_ones_through_the_same_stages(hopper, steps):
    """The sums include the rows beyond the edge, which must not keep an earlier tile's elements."""
    rows = MANY_TILES * 16 - 11

    @T.prim_func
    def column_sums(
        A: T.Tensor((2, rows, 64 * steps), "float16"), S: T.Tensor((2, MANY_TILES, 64), "float32")
    ):
        with T.Kernel(MANY_TILES, 2, threads=128) as (bx, by):
            tile = T.alloc_shared((16, 64), "float16")
            total = T.alloc_fragment((16, 64), "float32")
            sums = T.alloc_fragment((64,), "float32")
            T.clear(total)
            for step in T.Pipelined(steps, num_stages=3):
                T.copy(A[by, bx * 16, step * 64], tile)
                for i, j in T.Parallel(16, 64):
                    total[i, j] += tile[i, j]
            T.reduce_sum(total, sums, dim=0)
            T.copy(sums, S[by, bx, :])

    a, sums = integers((2, rows, 64 * steps), "float16", low=1), poison((2, MANY_TILES, 64))
    kernel = hopper.compile(column_sums)
    hopper.run(kernel, a, sums)
    padded = np.pad(a.astype(np.float32), [(0, 0), (0, 11), (0, 0)])
    assert_same(sums, padded.reshape(2, MANY_TILES, 16 * steps, 64).sum(2))
    assert "clear beyond the edge" in kernel.get_kernel_source()


@pytest.mark.parametrize(
    ("tile", "threads", "out", "cluster"),
    [((64, 256, 32), 128, "float16", 2), ((128, 128, 32), 256, "float32", 1)],
    ids=["one warpgroup", "two"],
)
def test_results_leave_during_the_next_tile(hopper, tile, threads, out, cluster):
    kernel = any_size(hopper, {"cluster": cluster}, tile=tile, threads=threads, out=out, stages=6)
    # No iterations, too few for every box, and enough.
    for tiles, k in [(135, 0), (135, 96), (137, 288)]:
        check_product(hopper, kernel, tiles * tile[0] - 9, tile[1] - 8, k, out)
    assert "store held results" in kernel.get_kernel_source()


def test_held_results_do_not_take_a_second_blocks_registers():
    def holds(stages):
        func = gemm(4096, 4096, 4096, tile=(128, 128, 32), out="float16", stages=stages)
        return "store held results" in tilewright.compile(func, target="sm_90a").get_kernel_source()

    assert not holds(stages=3)
    assert holds(stages=8)


@pytest.mark.parametrize("stages", [2, 3, 6])
def test_the_first_warpgroup_finishes_early(hopper, stages):
    kernel = any_size(hopper, tile=(128, 128, 32), threads=256, stages=stages)
    for steps in [1, 2, 3, 4, 9]:
        check_product(hopper, kernel, 130, 136, 32 * steps)
    assert "let the first warpgroup finish" in kernel.get_kernel_source()


@pytest.mark.parametrize(
    ("width", "out"), [(8, "float16"), (40, "bfloat16"), (128, "float16"), (48, "float32")]
)
def test_a_transposed_result_leaves_by_tma(hopper, width, out):
    m, n, k = 200, 2 * width + 5, 64

    @T.prim_func
    def transposed(A: T.Tensor((m, k), "float16"), B: T.Tensor((n, k), "float16"), C: T.Tensor((n, m), out)):
        with T.Kernel(T.ceildiv(n, width), T.ceildiv(m, 128), threads=128) as (bx, by):
            a = T.alloc_shared((128, k), "float16")
            b = T.alloc_shared((width, k), "float16")
            c = T.alloc_fragment((128, width), "float32")
            T.copy(A[by * 128, 0], a)
            T.copy(B[bx * width, 0], b)
            T.gemm(a, b, c, transpose_B=True, clear_accum=True)
            for i, j in T.Parallel(128, width):
                C[bx * width + j, by * 128 + i] = c[i, j]

    a, b, c = integers((m, k), "float16", 1), integers((n, k), "float16", 2), poison((n, m), out)
    kernel = hopper.compile(transposed)
    hopper.run(kernel, a, b, c)
    assert_same(c, product(b, a.T))
    assert "tw_tensor_store" in kernel.get_kernel_source()


@pytest.mark.parametrize(("stages", "cluster", "threads"), [(3, 1, 128), (4, 2, 128), (2, 1, 256)])
def test_ping_pong(hopper, stages, cluster, threads):
    tile = (threads // 2, 32, 32)
    kernel = any_size(
        hopper, {"ping_pong": True, "cluster": cluster}, tile=tile, threads=threads, stages=stages
    )
    for tiles, k in [(1, 64), (MANY_TILES, 0), (2 * MANY_TILES + 1, 32), (MANY_TILES, 168)]:
        check_product(hopper, kernel, tiles * tile[0] - 3, 24, k)
    assert "pass the turn on" in kernel.get_kernel_source()


def test_ping_pong_with_uneven_loops_and_an_epilogue_in_shared_memory(hopper):
    @T.prim_func
    def triangular(
        A: T.Tensor((MANY_TILES * 64, 128), "float16"),
        B: T.Tensor((32, 128), "float16"),
        C: T.Tensor((MANY_TILES * 64, 32), "float32"),
    ):
        with T.Kernel(MANY_TILES, threads=128) as bx:
            a = T.alloc_shared((64, 32), "float16")
            b = T.alloc_shared((32, 32), "float16")
            c = T.alloc_fragment((64, 32), "float32")
            turned = T.alloc_shared((64, 32), "float32")
            T.clear(c)
            for step in T.Pipelined(bx % 5, num_stages=3):
                T.copy(A[bx * 64, step * 32], a)
                T.copy(B[0, step * 32], b)
                T.gemm(a, b, c, transpose_B=True)
            T.copy(c, turned)
            for i, j in T.Parallel(64, 32):
                C[bx * 64 + i, j] = turned[63 - i, j]

    a, b = integers((MANY_TILES * 64, 128), "float16", 1), integers((32, 128), "float16", 2)
    c = poison((MANY_TILES * 64, 32))
    kernel = hopper.compile(triangular, schedule={"ping_pong": True})
    hopper.run(kernel, a, b, c)
    depths = np.arange(len(a)) // 64 % 5 * 32
    sums = product(a * (np.arange(128) < depths[:, None]), b.T)
    assert_same(c, sums.reshape(-1, 64, 32)[:, ::-1].reshape(c.shape))
    assert "pass the turn on" in kernel.get_kernel_source()


@pytest.mark.parametrize(
    ("target", "settings", "reason"),
    [
        ("sm_80", {}, "one pipelined loop"),
        ("sm_90a", {"a_in_registers": True}, "one pipelined loop"),
        ("sm_90a", {"tile": (128, 256, 32), "threads": 256}, "do not fit in the registers"),
    ],
)
def test_ping_pong_says_what_stands_in_its_way(target, settings, reason):
    kernel = tilewright.compile(gemm(512, 512, 512, **settings), target=target, schedule={"ping_pong": True})
    assert any("ping_pong is not honoured" in line and reason in line for line in kernel.remarks())


def is_evicted_first(rows_of, repeats=1):
    """`rows_of` gives the first row of A that a block reads."""

    @T.prim_func
    def main(A: T.Tensor((4096, 512), "float16"), C: T.Tensor((4096, 64), "float32")):
        with T.Kernel(64) as bx:
            a, c = T.alloc_shared((64, 64), "float16"), T.alloc_fragment((64, 64), "float32")
            T.clear(c)
            if repeats > 1:
                for _ in T.serial(repeats):
                    for k in T.Pipelined(8, num_stages=3):
                        T.copy(A[rows_of(bx), k * 64], a)
                        T.gemm(a, a, c)
            else:
                for k in T.Pipelined(8, num_stages=3):
                    T.copy(A[rows_of(bx), k * 64], a)
                    T.gemm(a, a, c)
            T.copy(c, C[bx * 64, 0])

    return "hinted" in tilewright.compile(main, target="sm_90a").get_kernel_source()


def test_only_tiles_that_are_read_once_are_evicted_first():
    assert is_evicted_first(lambda block: block * 64)
    assert not is_evicted_first(lambda block: block * 64, repeats=4)
    for rows_of in (lambda block: block // 8 * 64, lambda block: block % 8 * 64, lambda block: block * 8):
        assert not is_evicted_first(rows_of)
