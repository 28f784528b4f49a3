"""Checks of the compile-time arguments of the language's functions."""

import operator
from typing import Any

from tilewright._staging import conditions
from tilewright._staging.location import fail

_LIMIT = 2**31


def integer(value: Any, role: str) -> int:
    if conditions.on_device(value) is not None or not hasattr(value, "__index__"):
        fail(f"{role} must be an integer that is known at compile time, but is {value!r}")
    if not -_LIMIT <= operator.index(value) < _LIMIT:
        fail(f"{role} is {value}, which does not fit in 32 bits")
    return operator.index(value)


def flag(value: Any, role: str) -> bool:
    if conditions.on_device(value) is not None:
        fail(f"{role} must be known at compile time, but is {value!r}")
    return bool(value)
