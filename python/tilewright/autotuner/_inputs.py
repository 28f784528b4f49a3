"""The inputs that the user gives for tuning."""

import contextlib
import contextvars
from collections.abc import Iterator
from typing import Any

_given: contextvars.ContextVar[list[Any] | None] = contextvars.ContextVar("autotune_inputs", default=None)


@contextlib.contextmanager
def set_autotune_inputs(*inputs: Any) -> Iterator[None]:
    """Inside the `with`, candidates run on copies of these arguments, given one by one or as a list."""
    is_list = len(inputs) == 1 and isinstance(inputs[0], list | tuple)
    token = _given.set(list(inputs[0] if is_list else inputs))
    try:
        yield
    finally:
        _given.reset(token)


def get_autotune_inputs() -> list[Any] | None:
    """The arguments of the innermost `set_autotune_inputs`."""
    return _given.get()
