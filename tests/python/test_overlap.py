"""What the compiler overlaps by itself on Hopper must leave results as they are."""

import numpy as np
import pytest

import tilewright.language as T
from support import assert_same, integers, poison, product


def chained(stages, threads=128, rows=64, keys=64, dim=64):
    """Attention's shape, with a clamp for its softmax so that small integers stay exact."""
    blocks, length = T.dynamic("blocks, length")

    @T.prim_func
    def main(
        Q: T.Tensor((blocks, rows, dim), "float16"),
        K: T.Tensor((length, dim), "float16"),
        V: T.Tensor((length, dim), "float16"),
        Out: T.Tensor((blocks, rows, dim), "float16"),
    ):
        with T.Kernel(blocks, threads=threads) as bx:
            q = T.alloc_shared((rows, dim), "float16")
            k, v = T.alloc_shared((keys, dim), "float16"), T.alloc_shared((keys, dim), "float16")
            s, p = T.alloc_fragment((rows, keys), "float32"), T.alloc_fragment((rows, keys), "float16")
            out = T.alloc_fragment((rows, dim), "float32")
            T.copy(Q[bx, :, :], q)
            T.fill(out, 1)
            for step in T.Pipelined(T.ceildiv(length - 1, keys), num_stages=stages):
                T.copy(K[step * keys + 1, 0], k)
                T.clear(s)
                T.gemm(q, k, s, transpose_B=True)
                for i, j in T.Parallel(rows, keys):
                    s[i, j] = T.clamp(s[i, j], -step, 1)
                T.copy(s, p)
                for i, j in T.Parallel(rows, dim):
                    out[i, j] = -out[i, j]
                T.copy(V[step * keys + 1, 0], v)
                T.gemm(p, v, out)
            T.copy(out, Out[bx, :, :])

    return main


def expected_of(q, k, v, keys):
    out = np.ones(q.shape)
    for step, start in enumerate(range(1, len(k), keys)):
        part = slice(start, start + keys)
        out = product(np.clip(product(q, k[part].T), -step, 1), v[part]) - out
    return out


def operands(blocks, rows, length, dim):
    shapes = [(blocks, rows, dim), (length, dim), (length, dim)]
    return [integers(shape, "float16", seed, -1, 1) for seed, shape in enumerate(shapes)]


@pytest.mark.parametrize("stages", [1, 2, 3])
def test_a_product_runs_during_the_next_iteration_for_any_trip_count(hopper, stages):
    kernel = hopper.compile(chained(stages))
    assert ("wait_group.sync.aligned 1" in kernel.get_kernel_source()) == (stages > 1)
    for length in (1, 30, 129, 300):
        q, k, v = operands(3, 64, length, 64)
        out = poison(q.shape, "float16")
        hopper.run(kernel, q, k, v, out)
        assert_same(out, expected_of(q, k, v, 64))


def test_a_tile_that_is_loaded_once_may_be_the_output_of_a_persistent_block(hopper):
    q, k, v = operands(300, 64, 70, 16)
    expected = expected_of(q, k, v, 64)
    kernel = hopper.compile(chained(2, dim=16), schedule={"persistent": True})
    hopper.run(kernel, q, k, v, q)
    assert "Q_map" in kernel.get_kernel_source()
    assert_same(q, expected)


def test_accumulators_that_would_spill_get_twice_the_threads(nvidia):
    kernel = nvidia.compile(chained(1, rows=128, keys=128, dim=128))
    assert any("so 256 run the block" in remark for remark in kernel.remarks())
    q, k, v = operands(1, 128, 200, 128)
    out = poison(q.shape, "float16")
    nvidia.run(kernel, q, k, v, out)
    assert_same(out, expected_of(q, k, v, 128))


def test_a_guard_lets_half_of_a_fragment_leave_without_an_exchange(backend):
    @T.prim_func
    def main(A: T.Tensor((32, 64)), B: T.Tensor((2, 16, 64))):
        with T.Kernel(1):
            tile = T.alloc_fragment((32, 64), "float32")
            T.copy(A, tile)
            for half in T.serial(2):
                for i, j in T.Parallel(32, 64):
                    if i < 16:
                        B[1 - half, i, j] = tile[i + half * 16, j]

    a, b = integers((32, 64), "float32", high=99), poison((2, 16, 64))
    kernel = backend.compile(main)
    backend.run(kernel, a, b)
    assert_same(b, a.reshape(2, 16, 64)[::-1])
    assert not kernel.remarks()


@pytest.mark.parametrize("groups", [2, 3])
def test_warpgroups_take_turns_from_tile_to_tile(hopper, groups):
    kernel = hopper.compile(chained(2, threads=128 * groups, rows=64 * groups, keys=16, dim=16))
    for blocks, length in [(1, 1), (2, 17), (134, 60)]:
        q, k, v = operands(blocks, 64 * groups, length, 16)
        out = poison(q.shape, "float16")
        hopper.run(kernel, q, k, v, out)
        assert_same(out, expected_of(q, k, v, 16))
    assert ("turns" in kernel.get_kernel_source()) == (groups == 3)


def test_persistent_blocks_visit_each_tile_of_a_triangle_once(hopper):
    rows, columns = T.dynamic("rows, columns")

    @T.prim_func
    def main(A: T.Tensor((columns, 32), "int32"), Sums: T.Tensor((rows, columns, 32), "int32")):
        with T.Kernel(columns, rows, threads=32) as (bx, by):
            tile = T.alloc_shared((32,), "int32")
            for step in T.Pipelined(bx + 1, num_stages=2):
                T.copy(A[step, :], tile)
                for i in T.Parallel(32):
                    Sums[by, bx, i] += tile[i]

    kernel = hopper.compile(main, schedule={"persistent": True})
    # Around one tile and one pair to each of 132 blocks, with odd and even rows.
    for shape in [(1, 1), (33, 4), (19, 7), (263, 1), (44, 6), (53, 5), (59, 9)]:
        a = integers((shape[1], 32), "int32", high=99)
        sums = np.zeros((*shape, 32), np.int32)
        hopper.run(kernel, a, sums)
        assert_same(sums, np.broadcast_to(a.cumsum(0), sums.shape))
    assert "turn & 1" in kernel.get_kernel_source()


def test_a_stage_is_not_refilled_while_loads_from_it_are_under_way(hopper):
    """Row-major tiles make ldmatrix slow, and on an H100 the arrival that frees a stage would overtake it."""
    blocks = 500 if hopper.executor == "gpu" else 1

    @T.prim_func
    def main(
        A: T.Tensor((64, 1024), "float16"), B: T.Tensor((1024, 64), "float16"), C: T.Tensor((blocks, 64, 64))
    ):
        with T.Kernel(blocks, threads=128) as bx:
            a, b = T.alloc_shared((64, 64), "float16"), T.alloc_shared((64, 64), "float16")
            c = T.alloc_fragment((64, 64), "float32")
            T.annotate_layout({tile: T.Layout((64, 64), lambda *at: at) for tile in (a, b)})
            for k in T.Pipelined(16, num_stages=2):
                T.copy(A[0, k * 64], a)
                T.copy(B[k * 64, 0], b)
                T.gemm(a, b, c, clear_accum=k == 0)
            T.copy(c, C[bx, :, :])

    kernel = hopper.compile(main)
    a, b = integers((64, 1024), "float16"), integers((1024, 64), "float16", 1)
    for _ in range(min(blocks, 20)):
        c = poison((blocks, 64, 64))
        hopper.run(kernel, a, b, c)
        assert_same(c, np.broadcast_to(product(a, b), c.shape))
    assert "async_fence" in kernel.ir("specialize_warps")
