"""4-bit elements, two to a byte, and the casts of fp4 and E8M0."""

import numpy as np
import pytest

import tilewright
import tilewright.language as T
from kernels import elementwise, gemm
from microscaled import E4M3, E8M0, FP4, as_bytes
from support import Backend, assert_same, bits, integers, normal, poison, product, refused
from tilewright import ArgumentError, ops

SIM = Backend("sm_80", "sim")


def nibbles(shape, dtype, seed=0):
    return np.random.default_rng(seed).integers(0, 16, shape, np.uint8).view(dtype)


def wide(array):
    return array.astype(np.float32)


def test_casts(anywhere):
    n = 512
    steps = np.arange(-64, 64) / 8
    powers = np.ldexp(1.0, np.arange(-130, 128, 3))
    near = [np.nextafter(wide(x), np.float32(way)) for x in (steps[::2], powers[::2]) for way in (-9, np.inf)]
    x = np.resize(np.concatenate([[np.inf, -np.inf, -0.0, 3e38, 2.0**-127], steps, powers, *near]), n)
    x = wide(x)
    x[-1] = np.nan

    @T.prim_func
    def main(
        X: T.Tensor((n,), "float32"),
        Codes: T.Tensor((n,), "uint8"),
        Fp4: T.Tensor((n,), FP4),
        Int4: T.Tensor((n,), "int4"),
        Scale: T.Tensor((n,), E8M0),
        Wide: T.Tensor((4, n), "float32"),
    ):
        with T.Kernel(1, threads=128):
            for i in T.Parallel(n):
                Fp4[i] = X[i]
                Int4[i] = X[i]
                Scale[i] = X[i]
            for i in T.Parallel(n):
                Wide[0, i] = T.reinterpret(T.cast(Codes[i], "uint4"), FP4)
                Wide[1, i] = T.reinterpret(Codes[i], E8M0)
                Wide[2, i] = T.cast(Codes[i], "int4") * T.cast(Codes[i], "int4")
                Wide[3, i] = T.reinterpret(T.cast(Codes[i], "int4"), "uint4")

    codes = np.arange(n).astype(np.uint8)
    fp4, int4, scale, widened = (
        poison(n // 2, "uint8"),
        poison(n // 2, "int8"),
        poison(n, "uint8"),
        poison((4, n)),
    )
    anywhere.run(main, x, codes, fp4, int4, scale, widened)
    np.testing.assert_array_equal(fp4, as_bytes(np.where(np.isnan(x), 6, x).clip(-6, 6).astype(FP4)))
    np.testing.assert_array_equal(
        bits(int4), as_bytes(np.nan_to_num(x).clip(-8, 7).astype(np.int8).astype("int4"))
    )
    fraction, exponent = np.frexp(abs(x).clip(2.0**-127, 2.0**127))
    np.testing.assert_array_equal(scale, np.where(np.isnan(x), 255, exponent - (fraction == 0.5) + 127))
    low = codes & 15
    assert_same(widened, [wide(low.view(FP4)), wide(codes.view(E8M0)), wide(low.view("int4")) ** 2, low])


@pytest.mark.parametrize("dtype", [FP4, "int4", "uint4"])
def test_a_gemm_of_two_4_bit_operands(anywhere, dtype):
    m, n, k = 80, 48, 320
    accum = "float32" if dtype == FP4 else "int32"
    program = gemm(m, n, k, tile=(64, 64, 128), dtype=dtype, accum=accum, transpose_b=True)
    a, b = nibbles((m, k), dtype, 1), nibbles((n, k), dtype, 2)
    if anywhere.target == "gfx1100" and dtype == FP4:
        # Its sums are inexact wherever signs differ.
        a, b = abs(a), abs(b)
    kernel = anywhere.compile(program, out_idx=[-1])
    assert_same(anywhere.run(kernel, as_bytes(a), as_bytes(b)), product(a, b.T))
    able = ("gfx950",) if dtype == FP4 else ("sm_80", "sm_90a", "gfx1100", "gfx1201")
    assert any("widens" in remark for remark in kernel.remarks()) == (anywhere.target not in able)


@pytest.mark.parametrize(
    ("target", "a_type", "b_type", "options"),
    [
        ("gfx950", FP4, E4M3, {"transpose_b": True}),
        ("gfx950", E4M3, FP4, {}),
        ("gfx950", FP4, FP4, {"transpose_a": True, "b_in_registers": True}),
        ("sm_90a", FP4, "bfloat16", {"transpose_b": True}),
        ("sm_80", "int4", "uint4", {"a_in_registers": True}),
        ("sm_80", "int8", "int4", {"transpose_b": True}),
        ("sm_80", "int4", "int4", {"tile": (6, 10, 2), "a_in_registers": True}),
    ],
)
def test_operands_of_any_order_place_and_width(target, a_type, b_type, options):
    m, n, k = 34, 70, 130
    accum = "int32" if "int" in a_type else "float32"
    program = gemm(m, n, k, dtype=a_type, b_dtype=b_type, accum=accum, **{"tile": (64, 32, 128)} | options)
    a, b = integers((m, k), "int8", 1).astype(a_type), abs(integers((k, n), "int8", 2)).astype(b_type)
    stored = a.T if options.get("transpose_a") else a, b.T if options.get("transpose_b") else b
    assert_same(Backend(target, "sim").run(program, *(x.copy() for x in stored), out_idx=[-1]), product(a, b))


@pytest.mark.parametrize(("dtype", "result"), [(FP4, "bfloat16"), ("int4", "int32")])
def test_matmul(dtype, result):
    a, b = nibbles((33, 300), dtype, 1), nibbles((300, 17), dtype, 2)
    for target in ("gfx950", "sm_90a"):
        c = ops.matmul(a, b, target=target)
        assert c.dtype == result
        assert_same(c, wide(product(a, b)))


@tilewright.jit
def quantize(x):
    m, n = T.dynamic("m"), T.const("n")
    x: T.Tensor[(m, n), T.float32]
    q, scales = T.empty((m, n), T.float4_e2m1fn), T.empty((m, n // 32), T.float8_e8m0fnu)
    with T.Kernel(T.ceildiv(m, 16), n // 32, threads=64) as (bx, by):
        tile, largest = T.alloc_fragment((16, 32), T.float32), T.alloc_fragment((16,), T.float32)
        rounded, staged = T.alloc_fragment((16, 32), FP4), T.alloc_shared((16, 32), FP4)
        T.copy(x[bx * 16, by * 32], tile)
        T.reduce_absmax(tile, largest, dim=1)
        for i, j in T.Parallel(16, 32):
            rounded[i, j] = tile[i, j] / T.cast(largest[i] / 6, E8M0)
        for i in T.Parallel(16):
            scales[bx * 16 + i, by] = largest[i] / 6
        T.copy(rounded, staged)
        T.copy(staged, q[bx * 16, by * 32])
    return q, scales


def expected_quantization(x):
    blocks = x.reshape(len(x), -1, 32)
    scales = 2 ** np.ceil(np.log2(abs(blocks).max(-1, keepdims=True) / 6))
    return (blocks / scales).astype(FP4).reshape(x.shape), scales[..., 0].astype(E8M0)


def test_numpy_gets_4_bit_results_as_ml_dtypes():
    x = normal((21, 64)) * 100
    for actual, expected in zip(quantize(x), expected_quantization(x), strict=True):
        assert actual.dtype == expected.dtype
        assert_same(actual, expected)


@pytest.mark.parametrize("dtype", [FP4, "int4", "uint4"])
def test_a_result_does_not_depend_on_the_bytes_that_its_array_held(dtype):
    @T.prim_func
    def main(A: T.Tensor((16, 256), dtype), B: T.Tensor((16, 256), dtype)):
        with T.Kernel(1):
            T.copy(A, B)

    a = np.arange(16, dtype=np.uint8).repeat(256).reshape(16, 256).view(dtype)
    b = np.tile(np.arange(256, dtype=np.uint8).repeat(2), (8, 1)).reshape(16, 256).view(dtype)
    tilewright.compile(main)(a, b)
    assert_same(b, a)


@tilewright.jit
def widen(q):
    m, n = T.const("m, n")
    q: T.Tensor[(m, n), T.float4_e2m1fn]
    x = T.empty((m, n), T.float32)
    with T.Kernel(1, threads=64):
        T.copy(q, x)
    return x


def test_sizes_count_elements_whatever_holds_them():
    q = nibbles((3, 10), FP4)
    for given in (q, as_bytes(q), np.asfortranarray(q)):
        assert_same(widen(given), q)


def test_torch_takes_and_gets_pairs():
    torch = pytest.importorskip("torch")
    x = normal((21, 64)) * 100
    q, scales = quantize(torch.from_numpy(x))
    assert (q.dtype, q.shape, scales.dtype) == (torch.float4_e2m1fn_x2, (21, 32), torch.float8_e8m0fnu)
    expected, expected_scales = expected_quantization(x)
    np.testing.assert_array_equal(q.view(torch.uint8).numpy(), as_bytes(expected))
    assert_same(widen(q).numpy(), expected)
    values = wide(expected) * wide(expected_scales).repeat(32, 1)
    c = ops.scaled_matmul(q, q[:5].T, scales, scales[:5], out_dtype="float32", target="gfx950")
    assert_same(c.numpy(), product(values, values[:5].T))


def test_copies_from_odd_places_and_fills(backend):
    n = T.dynamic("n")

    @T.prim_func
    def main(A: T.Tensor((4, n), "uint4"), B: T.Tensor((4, 24), "uint4")):
        with T.Kernel(1, threads=64):
            tile = T.alloc_shared((4, 16), "uint4")
            T.fill(tile, 9)
            T.copy(A[0:3, 3:15], tile[1:4, 2:14])
            T.copy(tile, B[0, 4])

    a, b = nibbles((4, 12), "uint4", 1), nibbles((4, 24), "uint4", 2)
    expected = b.copy()
    expected[:, 4:20] = 9
    expected[1:, 6:18] = np.pad(a[:3, 3:], ((0, 0), (0, 3)))
    packed = as_bytes(b)
    backend.run(main, as_bytes(a), packed)
    np.testing.assert_array_equal(packed, as_bytes(expected))
    if backend.executor != "gpu":
        backend.run(main, a, b)
        assert_same(b, expected)


def test_a_thread_writes_its_own_run(backend):
    @T.prim_func
    def main(X: T.Tensor((512,), "float32"), Q: T.Tensor((512,), FP4)):
        with T.Kernel(1, threads=64):
            for v in T.vectorized(8):
                at = T.get_thread_binding() * 8 + v
                Q[at] = X[at]

    x, q = normal(512), poison(256, "uint8")
    backend.run(main, x, q)
    np.testing.assert_array_equal(q, as_bytes(x.astype(FP4)))


@pytest.mark.parametrize(
    "place", [lambda i: i + 1, lambda i: 2 * i, lambda i: 63 - i], ids=["odd", "apart", "backwards"]
)
def test_a_store_of_half_a_byte_is_refused(place):
    @T.prim_func
    def main(Q: T.Tensor((64,), FP4)):
        with T.Kernel(1, threads=64):
            for i in T.Parallel(32):
                Q[place(i)] = 1  # here

    with refused("'Q' keeps two float4_e2m1fn elements in a byte, so it is written in whole bytes"):
        SIM.compile(main).get_kernel_source()


def test_shapes_that_split_a_byte_are_refused():
    with refused("'A' needs a contiguous axis of even length"):
        elementwise(lambda x: x, 7, ["int4"], "int8")
    with refused("'Out' cannot hold float6_e2m3fn"):
        elementwise(lambda x: x, 8, ["int8"], "float6_e2m3fn")
    n = T.dynamic("n")
    kernel = SIM.compile(elementwise(lambda x: x, n, ["float32"], FP4), out_idx=[-1])
    with refused("output Out of unary keeps two elements in a byte.* shape \\[7\\]", ArgumentError):
        kernel(normal(7))
    with refused("whose length must be even, but its shape is \\[3, 5\\]", ArgumentError):
        widen(nibbles((3, 5), FP4))


@pytest.mark.parametrize("in_tile", [False, True])
@pytest.mark.parametrize("shape", [(2, 12), (8, 3)])
def test_a_reshaped_view_is_right_or_refused(shape, in_tile):
    @T.prim_func
    def main(A: T.Tensor((4, 6), "uint4"), B: T.Tensor(shape, "int32")):
        with T.Kernel(1, threads=64):
            tile = T.alloc_shared((4, 6), "uint4")
            T.copy(A, tile)
            T.copy(T.reshape(tile if in_tile else A, shape), B)

    a = nibbles((4, 6), "uint4")
    if shape == (8, 3) and not in_tile:
        with refused("the rows of a view must have an even length"):
            SIM.run(main, a, out_idx=[-1])
    else:
        assert_same(SIM.run(main, a, out_idx=[-1]), a.reshape(shape))


def test_arrays_that_would_be_misread_are_refused():
    kernel = SIM.compile(elementwise(lambda x: x, 8, ["int4"], "int4"))
    out = np.zeros(8, "int4")
    with refused(r"must have shape \[8\], but has \[16\], counting two elements in each byte", ArgumentError):
        kernel(np.zeros(8, np.int8), out)
    with refused("must have dtype int4, but has uint4", ArgumentError):
        kernel(np.zeros(8, "uint4"), out)
    with refused("must have strides", ArgumentError):
        kernel(np.zeros(8, np.uint8)[::2], out)
    with refused("read-only", ArgumentError):
        kernel(out, np.broadcast_to(out, 8))
