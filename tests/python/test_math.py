import math
import operator
import re
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

import tilewright
import tilewright.language as T
from support import assert_same, bits, integers, poison, refused

FAST = {tilewright.PassConfigKey.TL_ENABLE_FAST_MATH: True}
UNARY = "exp exp2 exp10 expm1 log log2 log10 log1p rsqrt erf "
UNARY += "sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"
BINARY = "pow atan2 hypot"
REFERENCES = {
    "exp10": lambda x: np.power(x.dtype.type(10), x),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "erf": lambda x: np.array([math.erf(v) for v in x]),
    "pow": np.power,
}


def table(functions, n, dtypes, out):
    """Row r of Y is functions[r] of the columns of as many of A, B and C as it takes."""

    def store_all(Y, i, operands):
        for row, (function, arity) in enumerate(functions):
            Y[row, i] = function(*operands[:arity])

    a, b, c = (T.Tensor((n,), dtype) for dtype in dtypes)

    @T.prim_func
    def main(A: a, B: b, C: c, Y: T.Tensor((len(functions), n), out)):
        with T.Kernel(T.ceildiv(n, 64), threads=64) as block:
            for j in T.Parallel(64):
                i = block * 64 + j
                store_all(Y, i, (A[i], B[i], C[i]))

    return main


def apply(backend, functions, *operands, out=None, **options):
    operands = (*operands, *operands, *operands)[:3]
    y = poison((len(functions), len(operands[0])), out or operands[0].dtype)
    program = table(functions, y.shape[1], [x.dtype.name for x in operands], y.dtype.name)
    backend.run(program, *operands, y, check=False, **options)
    return y


def samples(dtype, seed, count=512):
    """Every pair of special values comes first, for seeds 0 and 1. Then come any bits, and everyday sizes."""
    info, rng = ml_dtypes.finfo(dtype), np.random.default_rng(seed)
    special = np.array([0, 1, 2, 3, 0.5, np.inf, np.nan, info.max, info.smallest_subnormal, info.tiny], dtype)
    pairs = np.meshgrid(*[np.concatenate([special, -special])] * 2)[seed % 2].ravel()
    anything = rng.integers(0, 256, count * info.bits // 8, "uint8").view(dtype)
    sizes = [rng.uniform(-size, size, count) for size in (1, 2, 7, 100, 750)]
    near = [1 + rng.normal(0, 1, count) * 2.0 ** -rng.integers(1, 40, count), np.arange(count) * np.pi / 2]
    return np.concatenate([pairs, anything, *(part.astype(dtype) for part in sizes + near)])


def worst_ulps(actual, exact):
    """Infinities, NaNs and the signs of exact zeros must match."""
    rounded = exact.astype(actual.dtype)
    special = ~np.isfinite(rounded)
    np.testing.assert_array_equal(actual[special], rounded[special])
    np.testing.assert_array_equal(np.signbit(actual[exact == 0]), np.signbit(rounded[exact == 0]))
    spacing = np.spacing(np.minimum(np.abs(rounded), np.finfo(actual.dtype).max * 0.99))
    # Infinity is one step beyond the largest number.
    beyond = np.longdouble(2) ** np.finfo(actual.dtype).maxexp
    return float(
        np.max((np.abs(np.clip(actual.astype("longdouble"), -beyond, beyond) - exact) / spacing)[~special])
    )


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@np.errstate(all="ignore")
def test_transcendentals_are_within_their_bound(anywhere_once, dtype):
    names = [(name, 1) for name in UNARY.split()] + [(name, 2) for name in BINARY.split()]
    operands = samples(dtype, 0), samples(dtype, 1)
    results = apply(anywhere_once, [(getattr(T, name), arity) for name, arity in names], *operands)
    errors = {}
    for (name, arity), result in zip(names, results, strict=True):
        reference = REFERENCES.get(name) or getattr(np, re.sub("^a(?=sin|cos|tan)", "arc", name))
        errors[name] = worst_ulps(result, reference(*(x.astype("longdouble") for x in operands[:arity])))
    bound = 16 if anywhere_once.target == "sycl" else 4
    assert not {name: error for name, error in errors.items() if not error <= bound}


def assert_identical(actual, expected):
    expected = np.asarray(expected).astype(actual.dtype)
    assert_same(actual, expected)
    np.testing.assert_array_equal(bits(actual)[actual == actual], bits(expected)[actual == actual])


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@np.errstate(all="ignore")
def test_exact_functions(anywhere_once, dtype):
    x, y = samples(dtype, 0, 128), samples(dtype, 1, 128)
    x[-40:] = np.arange(-20, 20) / 2
    n = np.random.default_rng(2).integers(-12, 12, len(x), "int32") ** 3
    wide = x.astype("longdouble")
    cases = [
        (T.floor, 1, np.floor(x)),
        (T.ceil, 1, np.ceil(x)),
        (T.trunc, 1, np.trunc(x)),
        (T.round, 1, np.rint(x)),
        (T.nearbyint, 1, np.rint(x)),
        (lambda x: T.round(x, "ties-away-from-zero"), 1, np.trunc(wide + np.copysign(0.5, wide))),
        (T.sqrt, 1, np.sqrt(x)),
        (T.isnan, 1, np.isnan(x)),
        (T.isinf, 1, np.isinf(x)),
        (T.isfinite, 1, np.isfinite(x)),
        (T.fmod, 2, np.fmod(x, y)),
        (T.nextafter, 2, np.where(x == y, y, np.nextafter(x, y))),
        (lambda x, y: T.copysign(x, T.Select(T.isnan(y), 1, y)), 2, np.copysign(x, np.where(y != y, 1, y))),
        (lambda x, y, n: T.ldexp(x, n), 3, np.ldexp(wide, n)),
        (lambda x: T.max_value(dtype), 1, np.full_like(x, np.finfo(dtype).max)),
        (T.ieee_add, 2, x + y),
        (T.ieee_mul, 2, x * y),
        (T.ieee_fdiv, 2, x / y),
    ]
    for result, (_, _, expected) in zip(
        apply(anywhere_once, [c[:2] for c in cases], x, y, n), cases, strict=True
    ):
        assert_identical(result, expected)


def test_the_power_of_two_of_a_half_may_be_subnormal(anywhere_once):
    x = np.arange(-146, -120).astype("float16")
    (y,) = apply(anywhere_once, [(lambda x: T.exp2(T.float32(x)), 1)], x, out="float32")
    assert worst_ulps(y, np.exp2(x.astype("longdouble"))) <= 4


def toward(mode, nearest, side):
    """`side` has the sign of the exact result minus its argument."""
    up = mode == "ru" or (mode == "rz" and np.signbit(nearest))
    miss = -np.sign(nearest) if np.isinf(nearest) else side(Fraction(float(nearest)))
    return (
        np.nextafter(nearest, np.float32(np.inf if up else -np.inf)) if miss and (miss > 0) == up else nearest
    )


@pytest.mark.parametrize("mode", ["rz", "ru", "rd"])
@np.errstate(all="ignore")
def test_directed_rounding(anywhere_once, mode):
    operands = np.array([samples("float32", seed, 40)[400:] for seed in range(3)])
    operands = operands[
        :, (np.isfinite(operands) & (operands != 0)).all(0) & (abs(operands[0]) != abs(operands[1]))
    ]
    cases = [
        (T.ieee_add, operator.add, 2),
        (T.ieee_sub, operator.sub, 2),
        (T.ieee_mul, operator.mul, 2),
        (T.ieee_fdiv, operator.truediv, 2),
        (T.ieee_frcp, lambda x: 1 / x, 1),
        (T.ieee_fmaf, lambda x, y, z: x * y + z, 3),
    ]
    functions = [(lambda *args, f=f: f(*args, mode), arity) for f, _, arity in cases]
    functions += [(lambda x: T.ieee_fsqrt(T.abs(x), mode), 1), (lambda x: T.ieee_sub(x, x, mode), 1)]
    *results, roots, zeros = apply(anywhere_once, functions, *map(np.ascontiguousarray, operands))
    for result, (_, exactly, arity) in zip(results, cases, strict=True):
        exact = [exactly(*(Fraction(float(v)) for v in column[:arity])) for column in operands.T]
        assert_identical(result, [toward(mode, np.float32(float(e)), lambda r, e=e: e - r) for e in exact])
    assert_identical(
        roots, [toward(mode, np.sqrt(x), lambda r, x=x: Fraction(float(x)) - r * r) for x in abs(operands[0])]
    )
    assert_identical(zeros, np.full(len(zeros), -0.0 if mode == "rd" else 0.0))


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int32", "int64"])
def test_bitwise_functions(anywhere_once, dtype):
    rng, width = np.random.default_rng(0), np.dtype(dtype).itemsize * 8
    count = rng.integers(0, width, 192).astype(dtype)
    x = rng.integers(0, 256, 192 * width // 8, "uint8").view(dtype) >> count[::-1]
    x[0] = 0
    cases = [
        (T.popcount, 1, [int(v).bit_count() for v in bits(x)]),
        (T.clz, 1, [width - int(v).bit_length() for v in bits(x)]),
        (T.bitwise_not, 1, ~x),
        (T.bitwise_and, 2, x & count),
        (T.bitwise_or, 2, x | count),
        (T.bitwise_xor, 2, x ^ count),
        (T.shift_left, 2, x << count),
        (T.shift_right, 2, x >> count),
        (T.floor, 1, x),
        (lambda x, n: T.pow(n % 5, 3), 2, (count % 5) ** 3),
        (lambda x: T.min_value(dtype), 1, np.full_like(x, np.iinfo(dtype).min)),
    ]
    assert_same(apply(anywhere_once, [case[:2] for case in cases], x, count), [case[2] for case in cases])


def test_dp4a(anywhere_once):
    @T.prim_func
    def main(A: T.Tensor((64, 8), "int8"), B: T.Tensor((8,), "int8"), C: T.Tensor((64,), "int32")):
        with T.Kernel(1, threads=64):
            tx = T.get_thread_binding()
            own, total = T.alloc_local((8,), "int8"), T.alloc_local((1,), "int32")
            T.copy(A[tx, :], own)
            total[0] = C[tx]
            for k in T.serial(2):
                T.dp4a(own[k * 4], B[k * 4], total[0])
            C[tx] = total[0]

    a, b, c = (
        integers((64, 8), "int8", 0, -128, 127),
        integers((8,), "int8", 1, -128, 127),
        integers((64,), "int32"),
    )
    expected = c + a.astype("int32") @ b
    anywhere_once.run(main, a, b, c)
    assert_same(c, expected)


APPROXIMATED = {
    "exp": np.exp,
    "exp10": lambda x: 10**x,
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
}


def test_approximations(anywhere_once):
    x = np.random.default_rng(0).uniform(0.01, 1.3, 256).astype("float32")
    others = {T.exp2: np.exp2, T.sqrt: np.sqrt, T.rsqrt: lambda x: x**-0.5, T.fast_rcp: lambda x: 1 / x}
    others[lambda x: 3 / x - x * x] = lambda x: 3 / x - x * x
    references = {
        getattr(T, prefix + name): f for name, f in APPROXIMATED.items() for prefix in ("", "__")
    } | others
    results = apply(anywhere_once, [(f, 1) for f in references], x, pass_configs=FAST)
    tolerance = 2.0 ** (-11 if anywhere_once.target == "sycl" else -18)
    expected = [f(x.astype("float64")) for f in references.values()]
    np.testing.assert_allclose(results, expected, rtol=tolerance, atol=tolerance / 4)


def test_fast_math_leaves_one_instruction_for_each_step_of_a_softmax(nvrtc):
    program = table([(lambda x, y, z: T.exp2(x * 1.5 - y) / z, 3)], 64, ["float32"] * 3, "float32")
    ptx = tilewright.compile(program, target="sm_90a", pass_configs=FAST).assembly()
    steps = [
        step for step in re.findall(r"\b[\w.]+\.f32", ptx) if not step.startswith(("ld", "st", "mov", "neg"))
    ]
    assert sorted(steps) == ["ex2.approx.ftz.f32", "fma.rn.f32", "mul.rn.f32", "rcp.approx.ftz.f32"]
    assert "approx" not in tilewright.compile(program, target="sm_90a").get_kernel_source()


def test_fast_math_fuses_alike_everywhere_but_not_the_ieee_forms(anywhere_once):
    x = np.float32(1 + 2.0**-12) + np.zeros(4, "float32")
    functions = [(lambda x, y: x * y - 1, 2), (lambda x, y: T.ieee_mul(x, y) - 1, 2)]
    assert apply(anywhere_once, functions, x, pass_configs=FAST)[:, 0].tolist() == [2**-11 + 2**-24, 2**-11]


@pytest.mark.parametrize(
    ("function", "dtype", "message"),
    [
        (T.popcount, "float32", "popcount takes an integer, not float32"),
        (lambda x: T.round(x, "up"), "float32", "rounding_mode must be 'ties-to-even' or"),
        (lambda x: T.ieee_add(x, x, "up"), "float32", "rounding_mode must be one of rn, rz, ru, rd"),
        (lambda x: T.ieee_add(x, x, "rz"), "float16", "only float32 and float64 round in a chosen direction"),
        (lambda x: T.ieee_add(x, x, "rz"), "float64", "only NVIDIA's targets round float64"),
        (T.hypot, "float32", "T.hypot takes 2 arguments, but was given 1"),
        (lambda x: T.dp4a(x, x, x), "int32", "takes int8, int8 and int32"),
    ],
)
def test_refusals(function, dtype, message):
    with refused(message):
        tilewright.compile(table([(function, 1)], 8, [dtype] * 3, dtype), target="gfx942").get_kernel_source()
