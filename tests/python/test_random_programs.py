"""Seeded random tile programs, each beside the same steps in NumPy.

They mix what forces the compiler's hand: fragments, shared tiles, odd shapes and thread counts, broadcasts,
reductions, slices, gemms, loops and branches. Values stay small integers, so every type holds them exactly.
TILEWRIGHT_RANDOM_SEEDS=first:last runs other seeds.
"""

import os
import random

import numpy as np
import pytest

import tilewright.language as T
from support import assert_same, integers, poison

TILES = 3


def small(value):
    return T.cast(value, T.int32) % 7 - 3


def wrap(array):
    return array % 7 - 3


@T.macro
def add_tiles(s, out, x, y):
    for i, j in T.Parallel(s.m, s.n):
        out[i, j] = small(x[i, j] * 2 + y[i, j])


@T.macro
def add_vectors(s, out, x, rows, columns):
    for j, i in T.Parallel(s.n, s.m):
        out[i, j] = small(x[i, j] + rows[i] * 2 + columns[j] + j)


@T.macro
def mirror(s, out, x):
    for i, j in T.Parallel(s.m, s.n):
        out[i, j] = x[s.m - 1 - i, (j + 1) % s.n]


@T.macro
def fold(s, out, x, axis, clear, largest):
    (T.reduce_max if largest else T.reduce_sum)(x, out, dim=axis, clear=clear)
    for i in T.Parallel(out.shape[0]):
        out[i] = small(out[i])


@T.macro
def take_column(s, rows, x, column):
    for i, j in T.Parallel(s.m, s.n):
        if j == column:
            rows[i] = x[i, j]


@T.macro
def swap_with_column(s, rows, x, column):
    for i in T.Parallel(s.m):
        old = rows[i]
        rows[i] = x[i, column]
        x[i, column] = old


@T.macro
def poke(s, x, rows, i, j):
    x[i, j] = small(x[i, j] + rows[i] + 1)


@T.macro
def multiply(s, out, x, policy, transposed):
    weights = T.alloc_shared((s.n, s.n), T.float16)
    T.copy(s.W, weights)
    T.gemm(x, weights, out, transpose_B=transposed, policy=policy)
    for i, j in T.Parallel(s.m, s.n):
        out[i, j] = small(out[i, j])


@T.macro
def stream(s, out, trips, stages, shift, inner):
    ahead = T.alloc_shared((s.m, s.n), T.float16)
    for k in T.Pipelined(trips + s.block % 2 * (shift % 2), num_stages=stages):
        T.copy(s.X[k * s.m + shift, shift], ahead)
        add_tiles(s, out, out, ahead)
        inner()


@T.macro
def repeat(s, trips, inner):
    for _ in T.serial(trips):
        inner()


@T.macro
def branch(s, first, second):
    if s.block % 2 == 0:
        first()
    else:
        second()


def window(array, row, column, shape):
    padded = np.pad(array.astype(np.int64), [(0, row + shape[0]), (0, column + shape[1])])
    return padded[row : row + shape[0], column : column + shape[1]]


class State:
    """The buffers, as the language's or as NumPy's."""

    def __init__(self, program, block, X, W, allocate):
        self.m, self.n, self.block, self.X, self.W = program.m, program.n, block, X, W
        *self.tiles, self.rows, self.columns = (allocate(*kind) for kind in program.buffers)


class Program:
    def __init__(self, seed):
        self.random = r = random.Random(seed)
        sizes = [16, 32, 48, 64, 64, 128] if r.random() < 0.7 else [2, 3, 8, 12, 20, 37]
        self.m, self.n = r.choice(sizes), min(r.choice(sizes), 64)
        self.threads = r.choice([32, 64, 96, 100, 128, 128, 128, 256, 384])
        self.blocks = r.choice([1, 2, 3])
        self.schedule = r.choice([{}, {}, {"persistent": True}, {"cluster": 2}, {"warp_specialize": False}])
        self.source_shape = (3 * self.m + r.choice([0, 5]), self.n + r.choice([0, 0, 1, 2, 8]))
        spaces = ["fragment", "fragment", "shared"]
        self.buffers = [
            ("fragment", (self.m, self.n), "float32"),
            (r.choice(spaces), (self.m, self.n), "float16"),
        ]
        self.buffers.append((r.choice(spaces), (self.m, self.n), r.choice(["float16", "float32", "int8"])))
        self.buffers += [(r.choice(spaces), (size,), "float32") for size in (self.m, self.n)]
        self.steps = self.sequence(r.randint(2, 6), depth=0)

    def sequence(self, count, depth):
        steps = [self.step(depth) for _ in range(count)]
        return lambda s, real: [(device if real else host)(s) for device, host in steps] and None

    def step(self, depth):
        """What the device does, and what NumPy does."""
        r, m, n = self.random, self.m, self.n
        a, b = r.sample(range(TILES), 2)
        i, j, flag, other = r.randrange(m), r.randrange(n), r.random() < 0.5, r.random() < 0.5
        kind = r.choice(
            ["add", "vectors", "mirror", "fold", "take", "swap", "poke", "slice", "gemm", "gemm"]
            + ["nest"] * (4 - 2 * depth)
        )

        def assign(array, value):
            array[...] = value

        if kind == "add":
            return (
                lambda s: add_tiles(s, s.tiles[a], s.tiles[a], s.tiles[b]),
                lambda s: assign(s.tiles[a], wrap(s.tiles[a] * 2 + s.tiles[b])),
            )
        if kind == "vectors":
            return (
                lambda s: add_vectors(s, s.tiles[a], s.tiles[b], s.rows, s.columns),
                lambda s: assign(
                    s.tiles[a], wrap(s.tiles[b] + s.rows[:, None] * 2 + s.columns + np.arange(n))
                ),
            )
        if kind == "mirror":
            return (
                lambda s: mirror(s, s.tiles[a], s.tiles[b]),
                lambda s: assign(s.tiles[a], np.roll(s.tiles[b][::-1], -1, axis=1)),
            )
        if kind == "fold":
            axis, join = r.randrange(2), np.maximum if other else np.add

            def fold_on_host(s):
                out, new = (s.rows if axis else s.columns), join.reduce(s.tiles[a], axis)
                assign(out, wrap(new if flag else join(out, new)))

            return lambda s: fold(
                s, s.rows if axis else s.columns, s.tiles[a], axis, flag, other
            ), fold_on_host
        if kind == "take":
            return lambda s: take_column(s, s.rows, s.tiles[a], j), lambda s: assign(s.rows, s.tiles[a][:, j])
        if kind == "swap":

            def swap_on_host(s):
                s.rows[:], s.tiles[a][:, j] = s.tiles[a][:, j].copy(), s.rows.copy()

            return lambda s: swap_with_column(s, s.rows, s.tiles[a], j), swap_on_host
        if kind == "poke":
            return (
                lambda s: poke(s, s.tiles[a], s.rows, i, j),
                lambda s: assign(s.tiles[a][i, j : j + 1], wrap(s.tiles[a][i, j] + s.rows[i] + 1)),
            )
        if kind == "slice":
            source = a if flag else b
            row, column = (i, j) if other else (i // 8 * 8, j // 8 * 8)
            return (
                lambda s: T.copy(s.tiles[source][row:m, column:n], s.tiles[a][0 : m - row, 0 : n - column]),
                lambda s: assign(s.tiles[a][: m - row, : n - column], s.tiles[source][row:, column:].copy()),
            )
        if kind == "gemm":
            policy = r.choice([T.GemmWarpPolicy.Square, T.GemmWarpPolicy.FullRow, T.GemmWarpPolicy.FullCol])
            return (
                lambda s: multiply(s, s.tiles[0], s.tiles[1], policy, flag),
                lambda s: assign(
                    s.tiles[0], wrap(s.tiles[0] + s.tiles[1] @ (s.W.T if flag else s.W).astype(int))
                ),
            )
        return self.nest(a, depth)

    def nest(self, tile, depth):
        r = self.random
        first, second = (self.sequence(r.randint(0, 2), depth + 1) for _ in range(2))
        trips, stages, shift = r.randint(0, 4), r.randint(0, 4), r.choice([0, 0, 1, 2, 8])
        kind = r.choice(["stream", "stream", "repeat", "branch"])
        if kind == "repeat":
            return (
                lambda s: repeat(s, trips, lambda: first(s, True)),
                lambda s: [first(s, False) for _ in range(trips)],
            )
        if kind == "branch":
            return (
                lambda s: branch(s, lambda: first(s, True), lambda: second(s, True)),
                lambda s: (second if s.block % 2 else first)(s, False),
            )

        def stream_on_host(s):
            for k in range(trips + s.block % 2 * (shift % 2)):
                s.tiles[tile][:] = wrap(s.tiles[tile] * 2 + window(s.X, k * s.m + shift, shift, (s.m, s.n)))
                first(s, False)

        return lambda s: stream(
            s, s.tiles[tile], trips, stages, shift, lambda: first(s, True)
        ), stream_on_host

    def on_device(self, block, X, W, Tiles, Vectors):
        s = State(self, block, X, W, lambda space, shape, dtype: getattr(T, f"alloc_{space}")(shape, dtype))
        for index, tile in enumerate(s.tiles):
            T.copy(X[block + index, 0], tile)
        T.fill(s.rows, 1)
        T.copy(X[block, 0], s.columns)
        self.steps(s, True)
        for index, tile in enumerate(s.tiles):
            T.copy(tile, Tiles[index][block, 0, 0])
        T.copy(s.rows, Vectors[block, 0])
        T.copy(s.columns, Vectors[block, self.m])

    def on_host(self, block, x, w):
        s = State(self, block, x, w, lambda space, shape, dtype: np.ones(shape, np.int64))
        for index, tile in enumerate(s.tiles):
            tile[:] = window(x, block + index, 0, tile.shape)
        s.columns[:] = x[block, : self.n]
        self.steps(s, False)
        return *s.tiles, np.concatenate([s.rows, s.columns])


def seeds():
    return range(*map(int, os.environ.get("TILEWRIGHT_RANDOM_SEEDS", "0:40").split(":")))


@pytest.mark.parametrize("seed", seeds())
def test_random_program(backend, seed):
    p = Program(seed)
    shape = (p.blocks, p.m, p.n)

    @T.prim_func
    def main(
        X: T.Tensor(p.source_shape, T.float16),
        W: T.Tensor((p.n, p.n), T.float16),
        A: T.Tensor(shape, T.bfloat16),
        B: T.Tensor(shape, T.float32),
        C: T.Tensor(shape, T.int8),
        V: T.Tensor((p.blocks, p.m + p.n), T.float32),
    ):
        with T.Kernel(p.blocks, threads=p.threads) as block:
            p.on_device(block, X, W, (A, B, C), V)

    x, w = integers(p.source_shape, "float16", seed), integers((p.n, p.n), "float16", seed + 1)
    outputs = [poison(shape, dtype) for dtype in ("bfloat16", "float32", "int8")] + [
        poison((p.blocks, p.m + p.n))
    ]
    backend.run(main, x, w, *outputs, schedule=p.schedule)
    for block in range(p.blocks):
        for actual, expected in zip(outputs, p.on_host(block, x, w), strict=True):
            assert_same(actual[block], expected)
