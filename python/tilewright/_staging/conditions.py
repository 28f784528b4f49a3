"""Python's conditional constructs, on conditions that Python knows and on those that only the device does."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tilewright import _native
from tilewright._native import Expr, to_expr
from tilewright._staging import stage
from tilewright._staging.values import Ref

Thunk = Callable[[], Any]


def on_device(value: Any) -> Expr | None:
    """`value`, unless Python can tell whether it is true."""
    if not isinstance(value, Expr | Ref):
        return None
    condition = to_expr(value)
    return condition if _native.as_integer(condition) is None else None


def _guarded(operand: Thunk) -> Expr:
    with stage.current().conditionally():
        return to_expr(operand())


def choose(value: Any, if_true: Thunk, if_false: Thunk) -> Any:
    condition = on_device(value)
    if condition is None:
        return if_true() if value else if_false()
    return _native.if_then_else(condition, _guarded(if_true), _guarded(if_false))


def both(left: Any, right: Thunk) -> Any:
    condition = on_device(left)
    return (left and right()) if condition is None else _native.logical_and(condition, _truth(right))


def either(left: Any, right: Thunk) -> Any:
    condition = on_device(left)
    return (left or right()) if condition is None else _native.logical_or(condition, _truth(right))


def _truth(operand: Thunk) -> Expr:
    def value() -> Any:
        result = operand()
        return result if isinstance(result, Expr | Ref) else bool(result)

    return _guarded(value)


def negate(value: Any) -> Any:
    condition = on_device(value)
    return (not value) if condition is None else _native.logical_not(condition)


def chain(left: Any, *links: tuple[Callable[[Any, Any], Any], Thunk]) -> Any:
    """`a < b < c`, which evaluates each operand at most once."""
    (compare, operand), *rest = links
    right = operand()
    result = compare(left, right)
    return both(result, lambda: chain(right, *rest)) if rest else result


class Branch:
    """An `if` statement. `then` and `otherwise` say whether to trace each side."""

    def __init__(self, value: Any) -> None:
        self._stage = stage.current()
        condition = on_device(value)
        self._is_real = condition is not None and not self._stage.is_probe
        # A probe cannot decide a test of its sizes. Those mostly guard a `raise`, so it takes them as false.
        self._taken = condition is None and bool(value)
        if condition is not None and self._is_real:
            stage.in_kernel(f"an `if` on the run-time value {condition}").emitter().begin_if(condition)
            self._stage.open_block("branch")

    def then(self) -> bool:
        return self._is_real or self._taken

    def otherwise(self) -> bool:
        if self._is_real:
            self._stage.builder().begin_else()
            self._stage.leave_block()
            self._stage.open_block("branch")
        return not self._taken

    def end(self) -> None:
        if self._is_real:
            self._stage.end_block()
