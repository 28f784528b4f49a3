"""The way of a subtile on gfx950, in machine code: global read, LDS, local read, MFMA.

A subtile is 16 rows of 128 bytes. hipBLASLt tests the same four things, and the expected places here are
worked out from its address arithmetic.
"""

import collections
import functools
import re

import numpy as np
import pytest

import tilewright
import tilewright.language as T
from support import assert_same, bits, integers, normal, poison, product
from tilewright import amdgcn, ops

pytestmark = pytest.mark.usefixtures("llvm")

FP8, FP16 = "float8_e4m3fn", "float16"
ROWS, ROW_BYTES, CHUNK, STEPS = 64, 128, 16, 3
STAGE_BYTES = ROWS * ROW_BYTES
DIRECT_LOAD = r"buffer_load_dwordx4 .* lds"
#: Which chunk of row r hipBLASLt keeps at position p.
CHUNK_AT = {
    FP8: lambda r, p: p ^ 4 * (r // 2 % 2) ^ 2 * (r // 8 % 2),
    FP16: lambda r, p: ((p ^ (r // 2 % 2 == 0)) - 2 * (r // 4)) % 8,
}
#: The inverses, as a user states them.
POSITION_OF = {
    FP8: lambda r, c: c ^ 4 * (r // 2 % 2) ^ 2 * (r // 8 % 2),
    FP16: lambda r, c: (c + 2 * (r // 4)) % 8 ^ (1 - r // 2 % 2),
}

each_type = pytest.mark.parametrize("dtype", [FP8, FP16])
each_sharing = pytest.mark.parametrize("waves", [1, 2, 4])
each_swizzle = pytest.mark.parametrize("swizzle", ["hipBLASLt", "solved"])


def layouts(dtype, swizzle, *tiles):
    run = CHUNK // np.dtype(dtype).itemsize
    places = {
        "hipBLASLt": lambda i, j: (i, POSITION_OF[dtype](i, j // run) * run + j % run),
        "none": lambda i, j: (i, j),
    }
    return {tile: T.Layout(tile.shape, places[swizzle]) for tile in tiles if swizzle != "solved"}


def operand(draw, dtype, seed):
    return draw((ROWS, STEPS * ROW_BYTES // np.dtype(dtype).itemsize), dtype, seed)


@functools.cache
def gemm(dtype, waves, swizzle):
    depth = ROW_BYTES // np.dtype(dtype).itemsize
    Operand = T.Tensor((ROWS, STEPS * depth), dtype)

    @T.prim_func
    def subtiles(A: Operand, B: Operand, C: T.Tensor((ROWS, ROWS))):
        with T.Kernel(1, threads=64 * waves):
            a, b = T.alloc_shared((ROWS, depth), dtype), T.alloc_shared((ROWS, depth), dtype)
            c = T.alloc_fragment((ROWS, ROWS), "float32")
            T.annotate_layout(layouts(dtype, swizzle, a, b))
            T.clear(c)
            for k in T.Pipelined(STEPS, num_stages=2):
                T.copy(A[0, k * depth], a)
                T.copy(B[0, k * depth], b)
                T.gemm(a, b, c, transpose_B=True)
            T.copy(c, C)

    return tilewright.compile(subtiles, target="gfx950", executor="isa")


def traces(dtype, waves, swizzle):
    """For A and for B: its loads as (wave, offsets in it, offsets in its stages), and its reads alike."""
    arrays = operand(integers, dtype, 1), operand(integers, dtype, 2)
    code = amdgcn.load(gemm(dtype, waves, swizzle).binary())
    launch = code.launch("subtiles_kernel", 1, 64 * waves, *arrays, poison((ROWS, ROWS)), trace=True)
    for array in arrays:
        start = array.ctypes.data
        loads = [x for x in launch["accesses"] if x["global"] and 0 <= x["global"][0] - start < array.nbytes]
        base = min(x["lds"][0] for x in loads)
        reads = [
            x for x in launch["accesses"] if not x["global"] and 0 <= x["lds"][0] - base < 2 * STAGE_BYTES
        ]
        assert {x["instruction"] for x in loads} == {"buffer_load_dwordx4"}
        assert {x["instruction"] for x in reads} == {"ds_read_b128"}
        yield (
            [(x["wave"], np.array(x["global"]) - start, np.array(x["lds"]) - base) for x in loads],
            [(x["wave"], np.array(x["lds"]) - base) for x in reads],
        )


def place_of(offsets):
    """Stage, row and position."""
    assert (offsets % CHUNK == 0).all()
    return offsets // STAGE_BYTES, offsets % STAGE_BYTES // ROW_BYTES, offsets % ROW_BYTES // CHUNK


def chunks_held(dtype, swizzle, loads):
    """[row, position] -> chunk: hipBLASLt's formula, or what the solved layout's loads put there."""
    if swizzle == "hipBLASLt":
        return np.fromfunction(CHUNK_AT[dtype], (ROWS, 8), dtype=int)
    held = np.full((ROWS, 8), -1)
    for _, source, landing in loads:
        held[place_of(landing)[1:]] = source % ROW_BYTES // CHUNK
    assert (np.sort(held) == np.arange(8)).all()
    return held


@each_type
@each_sharing
@each_swizzle
def test_global_read_offsets(dtype, waves, swizzle):
    lane = np.arange(64)
    for loads, _ in traces(dtype, waves, swizzle):
        held = chunks_held(dtype, swizzle, loads)
        turns = ROWS // 8 // waves
        for wave in range(waves):
            own = [load[1:] for load in loads if load[0] == wave]
            assert len(own) == STEPS * turns
            for number, (source, landing) in enumerate(own):
                step, turn = divmod(number, turns)
                row = (turn * waves + wave) * 8 + lane // 8
                assert_same(landing, step % 2 * STAGE_BYTES + row * ROW_BYTES + lane % 8 * CHUNK)
                assert_same(source, (row * STEPS + step) * ROW_BYTES + held[row, lane % 8] * CHUNK)


@each_type
@each_sharing
@each_swizzle
def test_local_read_offsets(dtype, waves, swizzle):
    lane = np.arange(64)
    for loads, reads in traces(dtype, waves, swizzle):
        held = chunks_held(dtype, swizzle, loads)
        halves = collections.defaultdict(list)
        for wave, offsets in reads:
            stage, row, position = place_of(offsets)
            subtile, half = row[0] // 16, held[row[0], position[0]] // 4
            assert_same(row, subtile * 16 + lane % 16)
            assert_same(held[row, position], half * 4 + lane // 16)
            halves[wave, subtile].append((*set(stage), half))
        assert {subtile for _, subtile in halves} == set(range(ROWS // 16))
        assert {wave for wave, _ in halves} == set(range(waves))
        for seen in halves.values():
            assert sorted(seen) == sorted((step % 2, half) for step in range(STEPS) for half in range(2))


@each_type
@each_sharing
def test_round_trip_from_global_memory_through_lds_to_registers(dtype, waves):
    run = CHUNK // np.dtype(dtype).itemsize
    shape = (STEPS, waves, ROWS // 16, 64, 2 * run)

    @T.prim_func
    def round_trip(A: T.Tensor((ROWS, STEPS * 8 * run), dtype), Held: T.Tensor(shape, dtype)):
        with T.Kernel(1, threads=64 * waves):
            thread = T.get_thread_binding()
            tile, registers = T.alloc_shared((ROWS, 8 * run), dtype), T.alloc_local(2 * run, dtype)
            T.annotate_layout(layouts(dtype, "hipBLASLt", tile))
            for k in T.Pipelined(STEPS, num_stages=2):
                T.copy(A[0, k * 8 * run], tile)
                for subtile in T.serial(ROWS // 16):
                    for half in T.unroll(2):
                        for s in T.vectorized(run):
                            column = (half * 4 + thread % 64 // 16) * run + s
                            registers[half * run + s] = tile[subtile * 16 + thread % 16, column]
                    for s in T.vectorized(2 * run):
                        Held[k, thread // 64, subtile, thread % 64, s] = registers[s]

    a = np.random.default_rng(0).integers(0, 256, (ROWS, STEPS * ROW_BYTES), np.uint8).view(dtype)
    held = poison(shape, dtype)
    kernel = tilewright.compile(round_trip, target="gfx950", executor="isa")
    kernel(a, held)
    step, _, subtile, lane, slot = np.indices(shape)
    column = step * 8 * run + slot // run * 4 * run + lane // 16 * run + slot % run
    assert_same(bits(held), bits(a)[subtile * 16 + lane % 16, column])
    profile = kernel.profile(a, held)
    assert re.search(DIRECT_LOAD, kernel.assembly())
    assert profile["instructions"]["ds_read_b128"] == STEPS * waves * ROWS // 16 * 2
    assert profile["bank_conflict_cycles"] == 0


@each_type
@each_sharing
@each_swizzle
def test_the_mfma_gives_a_plain_dot_product(dtype, waves, swizzle):
    kernel, c = gemm(dtype, waves, swizzle), poison((ROWS, ROWS))
    a, b = operand(integers, dtype, 1), operand(integers, dtype, 2)
    kernel(a, b, c)
    assert_same(c, product(a, b.T))
    a, b = operand(normal, dtype, 3), operand(normal, dtype, 4)
    kernel(a, b, c)
    np.testing.assert_allclose(c, product(a, b.T), atol=1e-4)
    profile = kernel.profile(a, b, c)
    name = {FP8: "v_mfma_f32_16x16x128_f8f6f4", FP16: "v_mfma_f32_16x16x32_f16"}[dtype]
    assert list(profile["matrix_instructions"]) == [name]
    assert profile["bank_conflict_cycles"] == 0
    assert re.search(DIRECT_LOAD, kernel.assembly())


@each_type
def test_the_unswizzled_tile_conflicts_four_ways(dtype):
    a, b, c = operand(integers, dtype, 1), operand(integers, dtype, 2), poison((ROWS, ROWS))
    profile = gemm(dtype, 2, "none").profile(a, b, c)
    groups = 4 * profile["instructions"]["ds_read_b128"]
    assert profile["bank_conflict_cycles"] == profile["read_conflict_cycles"] == (4 - 1) * groups


@pytest.mark.parametrize("types", [(FP8, FP8), (FP8, "float8_e5m2")])
@pytest.mark.parametrize("order", "CF")
def test_plain_fp8_matmul_takes_this_way(types, order):
    a, b = integers((72, 400), types[0], 1), np.asarray(integers((400, 48), types[1], 2), order=order)
    kernel = ops.matmul_kernel(a, b, out_dtype="float32", target="gfx950", executor="isa")
    assert_same(kernel(a, b), product(a, b))
    assert re.search(DIRECT_LOAD, kernel.assembly())
    assert "v_mfma_f32_16x16x128_f8f6f4" in kernel.assembly()
    assert "ds_write" not in kernel.assembly()
