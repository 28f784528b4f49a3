"""Vector types: every element type at every lane count, on every target."""

import functools
import re

import ml_dtypes
import numpy as np
import pytest

import tilewright
import tilewright.language as T
from support import assert_same, bits, integers, normal, poison, refused

ELEMENTS = [
    "bool",
    *[f"{sign}int{width}" for sign in ("", "u") for width in (8, 16, 32, 64)],
    *[f"float8_{name}" for name in ("e4m3fn", "e5m2", "e4m3fnuz", "e5m2fnuz")],
    *["float16", "bfloat16", "float32", "float64"],
]
LANES = (1, 2, 4, 8, 16)
COUNT = 64


def other_element(element):
    return "float16" if element == "float32" else "float32"


def word_type(dtype):
    """One of the same total width, with another width of lane wherever there is one."""
    width = 8 if dtype.bits > 8 and dtype.bytes <= 16 else min(dtype.bytes * 8, 64)
    return T.dtype(f"uint{width}x{dtype.bytes * 8 // width}")


def outputs_for(vectors):
    dtype = vectors.dtype
    other = f"{other_element(dtype.element)}x{dtype.lanes}"
    return [T.empty((COUNT,), each) for each in (dtype, dtype, other, dtype, word_type(dtype))]


@T.macro
def exercise(A, Source, Moved, Reversed, Converted, Made, Words):
    tx = T.get_thread_binding()
    lanes = A.dtype.lanes
    tile = T.alloc_shared((COUNT,), A.dtype)
    own = T.alloc_local((2,), A.dtype)
    value = A[tx]
    tile[tx] = value
    own[0] = tile[COUNT - 1 - tx]
    Moved[tx] = own[0]
    for lane in T.unroll(lanes):
        own[1][lane] = value[lanes - 1 - lane]
    Reversed[tx] = own[1]
    Reversed[tx][0] = tile[(tx + 1) % COUNT][lanes // 2]
    Converted[tx] = T.cast(value, Converted.dtype)
    Made[tx] = T.cast(Converted.dtype([Source[tx, lane] for lane in range(lanes)]), A.dtype)
    Words[tx] = T.reinterpret(value, Words.dtype)


@functools.cache
def grid_program(element):
    t1, t2, t4, t8, t16 = (T.Tensor((COUNT,), f"{element}x{lanes}") for lanes in LANES)

    @T.prim_func
    def grid(A1: t1, A2: t2, A4: t4, A8: t8, A16: t16, Source: T.Tensor((COUNT, 16), other_element(element))):
        inputs = [A1, A2, A4, A8, A16]
        outputs = [outputs_for(A) for A in inputs]
        with T.Kernel(1, threads=COUNT):
            [exercise(A, Source, *results) for A, results in zip(inputs, outputs, strict=True)]
        return [output for results in outputs for output in results]

    return grid


def values_of(element, shape, seed):
    """Finite, and using all of an integer's bytes."""
    random = np.random.default_rng(seed)
    if element == "bool":
        return random.random(shape) < 0.5
    if "int" in element:
        limits = ml_dtypes.iinfo(element)
        return random.integers(limits.min, limits.max, shape, element, endpoint=True)
    return (8 * random.standard_normal(shape)).astype(element)


@pytest.mark.parametrize("element", ELEMENTS)
def test_the_grid(anywhere, element):
    inputs = [values_of(element, (COUNT, lanes), lanes) for lanes in LANES]
    source = np.abs(20 * normal((COUNT, 16))).astype(other_element(element))
    source[::3, ::2] = 0
    results = iter(anywhere.run(grid_program(element), *inputs, source, check=anywhere.executor == "sim"))
    for a, lanes in zip(inputs, LANES, strict=True):
        moved, reversed_, converted, made, words = (next(results) for _ in range(5))
        np.testing.assert_array_equal(bits(moved), bits(a)[::-1])
        np.testing.assert_array_equal(bits(reversed_)[:, 1:], bits(a)[:, ::-1][:, 1:])
        np.testing.assert_array_equal(bits(reversed_)[:, 0], np.roll(bits(a), -1, 0)[:, lanes // 2])
        assert_same(converted, a)
        assert_same(made, source[:, :lanes])
        assert words.tobytes() == a.tobytes()


@pytest.mark.parametrize("element", ["int8", "float16", "float32", "float64"])
def test_no_vector_is_moved_a_lane_at_a_time(element):
    remarks = tilewright.compile(grid_program(element), target="gfx942").remarks()
    assert all("bank conflicts" in remark for remark in remarks)


def test_names():
    dtype = T.dtype("bf16x4")
    assert dtype == T.bfloat16x4 == "bfloat16x4"
    assert (dtype.lanes, dtype.bits, dtype.bytes, dtype.element) == (4, 16, 8, "bfloat16")
    assert T.float16.lanes == 1
    with refused("1, 2, 4, 8 or 16 lanes, not 3"):
        T.dtype("float32x3")


@T.prim_func
def swap_halves(A: T.Tensor((64,), T.float16x8), B: T.Tensor((64,), T.float16x8)):
    with T.Kernel(1, threads=64):
        tile = T.alloc_shared((64,), T.float16x8)
        tx = T.get_thread_binding()
        tile[tx] = A[tx]
        B[tx] = tile[tx ^ 32]


def test_accesses_are_wide_on_amd(llvm):
    assembly = tilewright.compile(swap_halves, target="gfx942").assembly()
    accesses = re.findall(r"^\s+((?:global|buffer|flat|ds)_\w+)", assembly, re.MULTILINE)
    assert accesses == ["global_load_dwordx4", "ds_write_b128", "ds_read_b128", "global_store_dwordx4"]


def test_accesses_are_wide_on_nvidia(nvrtc):
    accesses = re.findall(r"\b(?:ld|st)\.(?:global|shared)\S*", tilewright.compile(swap_halves).assembly())
    assert len(accesses) == 4
    assert all(re.search(r"\.v4\.\w32|\.v2\.\w64", access) for access in accesses), accesses


def test_tiles_and_parallel_loops(backend):
    n = T.dynamic("n")

    @T.prim_func
    def affine(A: T.Tensor((n,), T.float16x4), B: T.Tensor((n,), T.float32x4)):
        with T.Kernel(T.ceildiv(n, 96), threads=64) as bx:
            tile = T.alloc_shared((96,), T.float16x4)
            sums = T.alloc_fragment((96,), T.float32x4)
            T.copy(A[bx * 96], tile)
            T.fill(sums, 1)
            for i in T.Parallel(96):
                sums[i] += tile[i][0] * tile[i].astype("float32") - T.Broadcast(i, 4)
            for i in T.Parallel(96):
                B[bx * 96 + i] = sums[i]

    a, b = integers((150, 4), "float16"), poison((160, 4))
    backend.run(affine, a, b[:150])
    assert_same(b[:150], 1 + a[:, :1] * a - (np.arange(150) % 96)[:, None])
    assert np.isnan(b[150:]).all()


def test_variables_and_assignments_in_place(backend):
    @T.prim_func
    def rotate(A: T.StridedTensor((64,), (2,), T.int32x2), Packed: T.Tensor((64,), T.int64)):
        with T.Kernel(1, threads=64):
            tx = T.get_thread_binding()
            pair = T.alloc_var(T.int32x2, init=A[tx])
            for _ in T.serial(3):
                pair = T.int32x2((pair[1], pair[0] + 1))
            pair[tx % 2] += 10
            Packed[tx] = T.reinterpret(pair, T.int64)
            A[tx] = (A[tx][1], A[tx][0])

    whole = integers((128, 2), "int32", low=-100, high=100)
    before, packed = whole.copy(), poison((64,), "int64")
    backend.run(rotate, whole[::2], packed)
    expected = before[::2, ::-1] + np.int32([1, 2]) + np.tile(10 * np.eye(2, dtype=np.int32), (32, 1))
    assert_same(packed.view(np.int32).reshape(64, 2), expected)
    assert_same(whole[::2], before[::2, ::-1])
    assert_same(whole[1::2], before[1::2])


def test_one_vector_is_copied_whole():
    @T.prim_func
    def one(A: T.Tensor((4,), T.int8x4), B: T.Tensor((4,), T.int8x4)):
        with T.Kernel(1, threads=32):
            T.clear(B)
            T.copy(A[1], B[2])

    a, b = integers((4, 4), "int8", low=1, high=99), poison((4, 4), "int8")
    tilewright.compile(one)(a, b)
    assert_same(b, np.outer([0, 0, 1, 0], a[1]))


def test_a_lane_as_an_index(backend):
    @T.prim_func
    def scatter(A: T.Tensor((96,), T.int32x2), B: T.Tensor((96,), T.int32x2)):
        with T.Kernel(1, threads=64):
            for i in T.Parallel(96):
                pair = A[i]
                B[pair[0]] = pair

    random = np.random.default_rng(0)
    a, b = (
        np.stack([random.permutation(96), random.permutation(96)], 1).astype("int32"),
        poison((96, 2), "int32"),
    )
    backend.run(scatter, a, b)
    assert_same(b, a[np.argsort(a[:, 0])])


def test_parallel_iterations_cannot_share_a_vector():
    with refused("every value of 'i' writes B"):

        @T.prim_func
        def total(A: T.Tensor((64,), T.float32x4), B: T.Tensor((1,), T.float32x4)):
            with T.Kernel(1, threads=32):
                for i in T.Parallel(64):
                    B[0] += A[i]  # here


def write_a_lane_of_a_value(A, S):
    T.cast(A[0], "float32x4")[0] = 1


def use_after_a_write(A, S):
    old = A[0]
    A[0][3] = 1
    A[1] = old


@pytest.mark.parametrize(
    ("mistake", "pattern"),
    [
        (lambda A, S: A[0][4], "float16x4, which has no lane 4"),
        (lambda A, S: (A[0] + 1)[T.get_thread_binding()], "provably from 0 to 3"),
        (lambda A, S: T.cast(A[0], "float32x2"), "float16x4 to float32x2"),
        (lambda A, S: T.reinterpret(A[0], "float32x4"), "one total width"),
        (lambda A, S: A[0] + S[0], "float16x4 and float16x8 differ"),
        (lambda A, S: S.__setitem__(0, A[0]), "holds float16x8, so it cannot take a float16x4"),
        (lambda A, S: T.copy(S[0], A), "cannot copy float16x8 to float16x4"),
        (lambda A, S: T.reduce_sum(S, S), "must hold scalars"),
        (lambda A, S: T.if_then_else(A[0][0] > 0, A[0], A[1]), "pick a lane"),
        (write_a_lane_of_a_value, "immutable"),
        (use_after_a_write, "named before line"),
    ],
)
def test_refusals(mistake, pattern):
    with refused(pattern):

        @T.prim_func
        def f(A: T.Tensor((8,), T.float16x4)):
            with T.Kernel(1, threads=32):
                mistake(A, T.alloc_shared((8,), T.float16x8))
