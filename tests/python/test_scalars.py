"""Casts, integer arithmetic and math functions, against NumPy and ml_dtypes."""

import math
import operator

import ml_dtypes
import numpy as np
import pytest

import tilewright.language as T
from kernels import elementwise
from support import assert_same, bits, normal, poison
from tilewright import _native

FP8 = ["float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float8_e5m2fnuz"]
FLOATS = [*FP8, "float16", "bfloat16", "float32", "float64"]
INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def apply(backend, function, out_dtype, *inputs):
    out = poison(inputs[0].size, out_dtype)
    func = elementwise(function, out.size, [x.dtype for x in inputs], out_dtype)
    backend.run(func, *inputs, out, check=False)
    return out


def patterns(dtype):
    """Every value of a narrow type; of a wide one, random bits and values at and beside ties."""
    size = np.dtype(dtype).itemsize
    if size <= 2:
        return np.arange(256**size).astype(f"uint{8 * size}").view(dtype)
    random = np.random.default_rng(1).integers(0, 256, 4096 * size, np.uint8).view(dtype)
    if dtype in INTEGERS:
        return np.concatenate([random, np.arange(-600, 600).astype(dtype)])
    ties = (np.arange(1 << 16, dtype=np.uint32) << 16)[::8].view(np.float32).astype(dtype)
    return np.concatenate([random, ties, np.nextafter(ties, np.inf), normal(4096, dtype) * 300])


def round_to(values, dtype):
    """One rounding, in long double. ml_dtypes would round twice from wide types, through float32."""
    info = ml_dtypes.finfo(dtype)
    exact = values.astype(np.longdouble if values.dtype.kind in "iu" else np.float64).astype(np.longdouble)
    exponent = np.maximum(np.frexp(exact)[1] - 1, info.minexp) - info.nmant
    rounded = np.ldexp(np.rint(np.ldexp(exact, -exponent)), exponent).astype(np.float64)
    return (np.clip(rounded, -float(info.max), float(info.max)) if dtype in FP8 else rounded).astype(dtype)


def expected_cast(values, dtype):
    if dtype == values.dtype.name:
        return values
    if dtype == "bool":
        return values.astype(np.float64) != 0
    if dtype in FLOATS:
        if values.itemsize > 2 or dtype == "float64":
            return values.astype(dtype) if dtype == "float64" else round_to(values, dtype)
        limit = float(ml_dtypes.finfo(dtype).max) if dtype in FP8 else np.inf
        return np.clip(values.astype(np.float32), -limit, limit).astype(dtype)
    if values.dtype.name in INTEGERS:
        return values.astype(dtype)
    info = np.iinfo(dtype)
    whole = np.trunc(np.nan_to_num(values.astype(np.float64), nan=0)).astype(np.longdouble)
    return np.clip(whole, np.longdouble(info.min), np.longdouble(info.max)).astype(dtype)


def cast_to_all(n, source, targets):
    """Row i of the output holds the bits of the casts to targets[i]."""

    def store_all(Out, i, value):
        for row, target in enumerate(targets):
            result = T.cast(value, target)
            Out[row, i] = result if target == "bool" else T.reinterpret(result, f"uint{T.dtype(target).bits}")

    @T.prim_func
    def main(A: T.Tensor((n,), source), Out: T.Tensor((len(targets), n), "uint64")):
        with T.Kernel(T.ceildiv(n, 256)) as bx:
            for i in T.Parallel(256):
                store_all(Out, bx * 256 + i, A[bx * 256 + i])

    return main


def assert_same_bits(actual, expected, label):
    both_nan = (actual != actual) & (expected != expected)
    np.testing.assert_array_equal(bits(actual)[~both_nan], bits(expected)[~both_nan], label)


@pytest.mark.parametrize("source", FLOATS + INTEGERS)
def test_casts(backend, source):
    values, targets = patterns(source), [*FLOATS, *INTEGERS, "bool"]
    out = poison((len(targets), values.size), "uint64")
    backend.run(cast_to_all(values.size, source, targets), values, out, check=False)
    for row, target in zip(out, targets, strict=True):
        expected = expected_cast(values, target)
        assert_same_bits(row.astype(bits(expected).dtype).view(target), expected, f"{source} to {target}")


@pytest.mark.parametrize(
    ("source", "target"),
    [
        *[(wide, narrow) for wide in ("float32", "bfloat16", "float16") for narrow in FP8[:2]],
        *[(narrow, wide) for wide in ("float32", "bfloat16", "float16") for narrow in FP8[:2]],
        ("float32", "float16"),
        ("float32", "bfloat16"),
    ],
)
def test_vectorised_casts_equal_scalar_ones(every_backend, source, target):
    values = patterns(source)
    actual = apply(every_backend, lambda x: x, target, values)
    assert_same_bits(actual, expected_cast(values, target), "")


def operand_pairs(dtype):
    """Every pairing of some awkward values. int32 and int64 must not overflow, so theirs are smaller."""
    info = np.iinfo(dtype)
    top = 46340 if dtype == "int32" else 3_000_000_000 if dtype == "int64" else info.max
    candidates = [-top, -100, -8, -7, -2, -1, 0, 1, 2, 3, 7, 8, 100, top - 1, top]
    values = np.array([x for x in candidates if x >= info.min], dtype)
    return np.repeat(values, values.size), np.tile(values, values.size)


def truncated(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


INTEGER_OPERATIONS = [
    *[
        (op, op)
        for op in (operator.add, operator.sub, operator.mul, operator.and_, operator.or_, operator.xor)
    ],
    *[
        (op, op)
        for op in (operator.lt, operator.le, operator.eq, operator.ne, operator.floordiv, operator.mod)
    ],
    (T.min, min),
    (T.max, max),
    (T.ceildiv, lambda a, b: -(-a // b)),
    (T.truncdiv, truncated),
    (T.truncmod, lambda a, b: a - b * truncated(a, b)),
    (lambda a, b: a >> (b & 7), lambda a, b: a >> (b & 7)),
    (lambda a, b: a << (b & 3), lambda a, b: a << (b & 3)),
    (lambda a, b: -a + ~b, lambda a, b: -a + ~b),
    (lambda a, b: T.abs(a), lambda a, b: abs(a)),
    *[(f, f) for f in (lambda a, b: a // 7, lambda a, b: a % 8, lambda a, b: a // 8 * 8 + a % 5)],
]


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_behave_as_pythons_do_and_wrap(backend, dtype):
    a, b = operand_pairs(dtype)
    a, b = a[b != 0], b[b != 0]

    def store_all(Out, i, x, y):
        for row, (operation, _) in enumerate(INTEGER_OPERATIONS):
            Out[row, i] = operation(x, y)

    @T.prim_func
    def main(
        A: T.Tensor(a.shape, dtype),
        B: T.Tensor(a.shape, dtype),
        Out: T.Tensor((len(INTEGER_OPERATIONS), a.size), dtype),
    ):
        with T.Kernel(1):
            for i in T.Parallel(a.size):
                x, y = A[i], B[i]
                store_all(Out, i, x, y)

    out = poison((len(INTEGER_OPERATIONS), a.size), dtype)
    backend.run(main, a, b, out)
    for row, (_, reference) in enumerate(INTEGER_OPERATIONS):
        wrapped = [int(reference(x, y)) % 2**64 for x, y in zip(a.tolist(), b.tolist(), strict=True)]
        np.testing.assert_array_equal(
            out[row], np.array(wrapped, np.uint64).astype(dtype), f"operation {row}"
        )


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_float_arithmetic_rounds_at_every_step(backend, dtype):
    a, b = normal(2048, dtype, 1), normal(2048, dtype, 2)

    def formula(x, y):
        return (x * y + x) / y - abs(-x)

    assert_same(apply(backend, formula, dtype, a, b), formula(a, b))


def test_fma_rounds_once(backend):
    a, b = normal(1024, seed=1), normal(1024, seed=2)
    error = apply(backend, lambda x, y: T.fma(x, y, -(x * y)), "float32", a, b)
    assert_same(error, a.astype(np.float64) * b - a * b)
    assert error.any()


def test_min_max_and_clamp_ignore_nan(backend):
    a = np.array([np.nan, 1, np.nan, -np.inf, 5], np.float32)
    b = np.array([2, np.nan, np.nan, 0, -3], np.float32)
    assert_same(apply(backend, T.max, "float32", a, b), np.fmax(a, b))
    assert_same(apply(backend, T.min, "float32", a, b), np.fmin(a, b))
    assert_same(apply(backend, lambda x: T.clamp(x, -1, 2.5), "float32", a), [-1, 1, -1, -1, 2.5])


def test_literals_are_32_bits_or_as_wide_as_the_other_operand(hopper):
    a = normal(256, "float64")
    assert_same(apply(hopper, lambda x: x * 0.1, "float64", a), a * 0.1)
    h = a.astype(np.float16)
    assert_same(apply(hopper, lambda x: x * 0.1, "float32", h), h.astype(np.float32) * np.float32(0.1))
    n = np.arange(256, dtype=np.int32)
    assert_same(
        apply(hopper, lambda x: x / 3.0 + x // 2.5, "float32", n),
        n.astype("f") / np.float32(3) + (n // 2.5).astype("f"),
    )


REFERENCES = {
    "exp10": lambda x: 10.0**x,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "erf": np.vectorize(math.erf),
    "nearbyint": np.rint,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "pow": np.power,
    **{
        name: getattr(np, f"arc{name[1:]}")
        for name in ("asin", "acos", "atan", "atan2", "asinh", "acosh", "atanh")
    },
}
ARITIES = {
    name: arity
    for name, arity in {**_native.math_functions(), "sigmoid": 1}.items()
    if name not in ("ldexp", "nextafter") and (name in REFERENCES or hasattr(np, name))
}


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-6), ("float64", 1e-14), ("float16", 1e-3)])
def test_math_functions(hopper, dtype, tolerance):
    special = np.array([0, -0.0, 1, -1, 0.5, 2.5, np.inf, -np.inf, np.nan], dtype)
    a, b = np.concatenate([special, normal(503, dtype, 1)]), normal(512, dtype, 2)

    def store_all(Out, i, *operands):
        for row, (name, arity) in enumerate(ARITIES.items()):
            Out[row, i] = getattr(T, name)(*operands[:arity])

    @T.prim_func
    def main(
        A: T.Tensor((512,), dtype), B: T.Tensor((512,), dtype), Out: T.Tensor((len(ARITIES), 512), dtype)
    ):
        with T.Kernel(4) as bx:
            for i in T.Parallel(128):
                store_all(Out, bx * 128 + i, A[bx * 128 + i], B[bx * 128 + i])

    out = poison((len(ARITIES), 512), dtype)
    hopper.run(main, a, b, out)
    for row, (name, arity) in zip(out, ARITIES.items(), strict=True):
        reference = REFERENCES.get(name) or getattr(np, name)
        expected = reference(*[x.astype(np.float64) for x in (a, b)[:arity]]).astype(dtype)
        bound = tolerance * (4 if name == "sigmoid" else 1)
        np.testing.assert_allclose(row, expected, bound, np.finfo(dtype).tiny, err_msg=name)


@pytest.mark.parametrize(
    ("dtype", "value"),
    [
        ("int8", -128),
        ("uint32", 2**32 - 1),
        ("int64", -(2**62)),
        ("bool", True),
        ("float16", 0.1),
        ("bfloat16", -3),
        ("float64", 0.1),
    ],
)
def test_scalar_parameters(hopper, dtype, value):
    @T.prim_func
    def main(pad: T.int8, x: T.dtype(dtype), Out: T.Tensor((2,), dtype)):
        with T.Kernel(1):
            T.fill(Out, x)

    out = np.zeros(2, dtype)
    hopper.run(main, 1, value, out)
    assert_same(out, np.full(2, value))
