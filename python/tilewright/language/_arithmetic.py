"""Scalar functions. The integer ones, given only Python numbers, give Python numbers."""

import builtins
import functools
from collections.abc import Callable
from typing import Any

from tilewright import _native
from tilewright._dtypes import DType, Vector
from tilewright._native import Expr, to_expr
from tilewright._staging import conditions
from tilewright._staging.values import Ref


def _on_host(*values: Any) -> bool:
    return not any(isinstance(value, Expr | Ref | Vector) for value in values)


def cast(value: Any, dtype: Any) -> Any:
    """Rounds to nearest even. Casts to fp8, and from a float to an integer, saturate."""
    return DType(dtype)(value)


def Cast(dtype: Any, value: Any) -> Any:
    return cast(value, dtype)


def Broadcast(value: Any, lanes: int) -> Any:
    """A vector with `value` in every lane."""
    return Vector([to_expr(value)]).dtype.with_lanes(lanes)(value)


def reinterpret(value: Any, dtype: Any) -> Any:
    """The same bits as another type of the same width. The arguments may come in either order."""
    if isinstance(value, str):
        value, dtype = dtype, value
    dtype = DType(dtype)
    if not dtype.is_vector and not isinstance(value, Vector):
        return _native.reinterpret(to_expr(value), dtype)
    vector = value if isinstance(value, Vector) else Vector([to_expr(value)])
    result = Vector(vector._reinterpret_(dtype.vector_type))
    return result if dtype.is_vector else result[0]


def if_then_else(cond: Any, t: Any, f: Any) -> Any:
    """The device evaluates only the chosen side, so this can guard a load."""
    condition = conditions.on_device(cond)
    if condition is not None:
        return _native.if_then_else(condition, to_expr(t), to_expr(f))
    # The result has both sides' common type, whoever knows the condition.
    return (
        (t if cond else f)
        if _on_host(t, f)
        else _native.if_then_else(to_expr(bool(cond)), to_expr(t), to_expr(f))
    )


def ceildiv(a: Any, b: Any) -> Any:
    return -(-a // b) if _on_host(a, b) else _native.ceildiv(to_expr(a), to_expr(b))


def floordiv(a: Any, b: Any) -> Any:
    return a // b


def floormod(a: Any, b: Any) -> Any:
    return a % b


def truncdiv(a: Any, b: Any) -> Any:
    """Rounds toward zero, as C does."""
    quotient = a // b
    return if_then_else(_rounded_down(a, b), quotient + 1, quotient)


def truncmod(a: Any, b: Any) -> Any:
    """Has the sign of `a`, as in C."""
    remainder = a % b
    return if_then_else(_rounded_down(a, b), remainder - b, remainder)


def _rounded_down(a: Any, b: Any) -> Any:
    return (a % b != 0) & ((a < 0) != (b < 0))


def min(a: Any, b: Any, *more: Any) -> Any:
    """Ignores a NaN operand."""
    return _extreme(builtins.min, _native.min, [a, b, *more])


def max(a: Any, b: Any, *more: Any) -> Any:
    """Ignores a NaN operand."""
    return _extreme(builtins.max, _native.max, [a, b, *more])


def _extreme(on_host: Callable[..., Any], on_device: Callable[[Expr, Expr], Expr], values: list[Any]) -> Any:
    if _on_host(*values):
        return on_host([value for value in values if value == value] or values)
    return functools.reduce(on_device, map(to_expr, values))


def clamp(x: Any, min_val: Any, max_val: Any) -> Any:
    return min(max(x, min_val), max_val)


def abs(x: Any) -> Any:
    return builtins.abs(x)


def infinity(dtype: Any) -> Expr:
    return _native.infinity(DType(dtype))


def fma(a: Any, b: Any, c: Any) -> Expr:
    """`a * b + c` with one rounding. Nothing else is ever fused."""
    return _native.fma(to_expr(a), to_expr(b), to_expr(c))


def sigmoid(x: Any) -> Expr:
    return _native.sigmoid(to_expr(x))
