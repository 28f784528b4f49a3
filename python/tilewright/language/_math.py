"""C's math library and the bitwise functions, in TileLang's spelling."""

import operator
from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np

from tilewright import _native
from tilewright._dtypes import DType, Vector
from tilewright._native import Expr, to_expr
from tilewright._staging import stage
from tilewright._staging.location import fail
from tilewright._staging.values import Ref
from tilewright.language import _arithmetic
from tilewright.language._pointers import first_element, following

_MODES = ("rn", "rz", "ru", "rd")
_TIES = {"ties-to-even": "nearbyint", "ties-away-from-zero": "round"}


def _lanewise(function: Callable[..., Any], args: tuple[Any, ...]) -> Any:
    args = tuple(arg._read_() if isinstance(arg, Ref) else arg for arg in args)
    lanes = {arg.dtype.lanes for arg in args if isinstance(arg, Vector)}
    if not lanes:
        return function(*map(to_expr, args))
    if len(lanes) > 1:
        fail(f"vectors must have equally many lanes, but have {sorted(lanes)}")
    rows = [[arg[i] if isinstance(arg, Vector) else arg for arg in args] for i in range(lanes.pop())]
    return Vector([function(*map(to_expr, row)) for row in rows])


def _call(name: str, *args: Any) -> Any:
    return _lanewise(lambda *operands: _native.math(name, list(operands)), args)


def _function(name: str, native: str, arity: int) -> Callable[..., Any]:
    def function(*args: Any) -> Any:
        if len(args) != arity:
            fail(f"T.{name} takes {arity} arguments, but was given {len(args)}")
        return _call(native, *args)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = "A function of each lane; docs/math.md gives its accuracy."
    return function


def round(x: Any, rounding_mode: str = "ties-to-even") -> Any:
    if rounding_mode not in _TIES:
        fail(f"rounding_mode must be {' or '.join(map(repr, _TIES))}, but is {rounding_mode!r}")
    return _call(_TIES[rounding_mode], x)


def pow(x: Any, y: Any) -> Any:
    """An integer to a small constant power stays an integer."""
    multiplies = isinstance(y, int) and 0 <= y <= 64
    return _lanewise(operator.pow, (x, y)) if multiplies else _call("pow", x, y)


def _rounded(operation: str, mode: str, *args: Any) -> Any:
    if mode not in _MODES:
        fail(f"rounding_mode must be one of {', '.join(_MODES)}, but is {mode!r}")
    if mode != "rn" or operation in ("div", "sqrt"):
        return _call(f"{operation}_{mode}", *args)
    # Fast math could fuse a plain sum or product with its neighbour.
    x, y, *z = args
    operands = {"add": (x, 1, y), "mul": (x, y, -0.0), "fma": (x, y, *z)}[operation]
    return _lanewise(lambda a, b, c: _native.cast(_native.fma(a, b, c), (a + b).dtype), operands)


def ieee_add(x: Any, y: Any, rounding_mode: str = "rn") -> Any:
    return _rounded("add", rounding_mode, x, y)


def ieee_sub(x: Any, y: Any, rounding_mode: str = "rn") -> Any:
    return _rounded("add", rounding_mode, x, -y)


def ieee_mul(x: Any, y: Any, rounding_mode: str = "rn") -> Any:
    return _rounded("mul", rounding_mode, x, y)


def ieee_fmaf(x: Any, y: Any, z: Any, rounding_mode: str = "rn") -> Any:
    return _rounded("fma", rounding_mode, x, y, z)


def ieee_fdiv(x: Any, y: Any, rounding_mode: str = "rn") -> Any:
    return _rounded("div", rounding_mode, x, y)


def ieee_frcp(x: Any, rounding_mode: str = "rn") -> Any:
    return _rounded("div", rounding_mode, 1, x)


def ieee_fsqrt(x: Any, rounding_mode: str = "rn") -> Any:
    return _rounded("sqrt", rounding_mode, x)


def dp4a(A: Any, B: Any, C: Any) -> None:
    """Adds to the int32 at `C` the products of the four int8s that start at `A` and at `B`."""
    a, b, total = (first_element(operand, "T.dp4a's operand") for operand in (A, B, C))
    if (a.dtype, b.dtype, total.dtype) != ("int8", "int8", "int32"):
        fail(f"T.dp4a takes int8, int8 and int32, but is given {a.dtype}, {b.dtype} and {total.dtype}")
    stage.in_kernel("T.dp4a")
    words = [_arithmetic.reinterpret(Vector(list(map(to_expr, following(x, 4)))), "int32") for x in (a, b)]
    total.write(_call("dot_bytes", *words, total))


def _limit(which: str) -> Callable[[Any], Expr]:
    def limit(dtype: Any) -> Expr:
        """The type's least or greatest finite value."""
        name = DType(dtype)
        if _native.is_float(name):
            limits = ml_dtypes.finfo(np.dtype(str(name)))  # type: ignore[no-untyped-call]
            value: Any = float(getattr(limits, which))
        else:
            value = which == "max" if name == "bool" else int(getattr(np.iinfo(str(name)), which))
        return _native.cast(to_expr(value), name)

    return limit


def _on_lanes(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *args: _lanewise(function, args)


_FAST = ("exp", "exp10", "log", "log2", "log10", "sin", "cos", "tan")

FUNCTIONS: dict[str, Any] = {
    **{name: _function(name, name, n) for name, n in _native.math_functions().items() if "_" not in name},
    **{f"__{name}": _function(f"__{name}", f"fast_{name}", 1) for name in _FAST},
    **{f.__name__: f for f in (round, pow, dp4a, ieee_add, ieee_sub, ieee_mul, ieee_fmaf, ieee_fdiv)},
    "ieee_frcp": ieee_frcp,
    "ieee_fsqrt": ieee_fsqrt,
    "ieee_frsqrt": _function("ieee_frsqrt", "rsqrt_rn", 1),
    "fast_rcp": _function("fast_rcp", "fast_rcp", 1),
    "max_value": _limit("max"),
    "min_value": _limit("min"),
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "bitwise_not": operator.invert,
    "shift_left": operator.lshift,
    "shift_right": operator.rshift,
    "And": _on_lanes(_native.logical_and),
    "Or": _on_lanes(_native.logical_or),
    "Not": _on_lanes(_native.logical_not),
    "Select": _arithmetic.if_then_else,
    "Min": _arithmetic.min,
    "Max": _arithmetic.max,
    "likely": lambda cond: cond,
    "add2": operator.add,
    "sub2": operator.sub,
    "mul2": operator.mul,
    "abs2": operator.abs,
    "fma2": _on_lanes(lambda x, y, z: _native.cast(_native.fma(x, y, z), x.dtype)),
    "max2": _on_lanes(_native.max),
    "min2": _on_lanes(_native.min),
}
