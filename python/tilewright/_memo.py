"""Remembers what a Python function built, for as long as nothing that it reads has changed."""

import dataclasses
import os
import threading
from collections.abc import Callable, Hashable
from typing import Any, Generic, TypeVar

import numpy as np

from tilewright._dependencies import Dependencies
from tilewright._dtypes import DType
from tilewright._native import ArgumentError, Expr

_Built = TypeVar("_Built")
_PLAIN = frozenset({int, bool, str, bytes, DType, type(None)})


class _Identity:
    def __init__(self, value: object) -> None:
        self.value = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and self.value is other.value


def _freeze(value: Any, opaque: list[object]) -> Hashable:
    """A key that tells 1, 1.0 and True apart. Objects that it cannot look into are added to `opaque`."""
    kind: Any = type(value)
    if kind in _PLAIN:
        return kind, value
    if isinstance(value, list | tuple):
        return kind, *[_freeze(item, opaque) for item in value]
    if isinstance(value, float):
        return kind, value.hex()
    if isinstance(value, dict):
        return kind, *[_freeze(item, opaque) for item in value.items()]
    if isinstance(value, set | frozenset):
        return kind, frozenset(_freeze(item, opaque) for item in value)
    if isinstance(value, np.ndarray | np.generic):
        return kind, value.dtype, value.shape, value.tobytes()
    if hasattr(kind, "__dataclass_fields__"):
        return kind, *[_freeze(getattr(value, field.name), opaque) for field in dataclasses.fields(kind)]
    if hasattr(kind, "__dlpack__"):
        raise ArgumentError(
            f"a {kind.__name__} was given for a compile-time parameter; declare the parameter with T.Tensor, "
            "or pass only the sizes that the program needs"
        )
    opaque.append(value)
    return (kind, value) if isinstance(value, Hashable) and kind is not Expr else _Identity(value)


class Memo(Generic[_Built]):
    """One result for each set of arguments of `function`."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._lock = threading.RLock()
        self._dependencies: Dependencies | None = None
        self._entries: dict[Hashable, tuple[_Built, Dependencies | None]] = {}

    def get(self, arguments: object, build: Callable[[], _Built]) -> _Built:
        opaque: list[object] = []
        key = (
            _freeze(arguments, opaque),
            os.environ.get("TILEWRIGHT_TARGET"),
            os.environ.get("TILEWRIGHT_EXECUTOR"),
        )
        with self._lock:
            self._forget_if_stale()
            entry = self._entries.get(key)
        if entry is not None and (entry[1] is None or entry[1].unchanged()):
            return entry[0]
        built = build()
        with self._lock:
            self.accept_changes()
            self._entries[key] = built, Dependencies(self._function, opaque) if opaque else None
        return built

    def accept_changes(self) -> None:
        """Call this after running the function, so that what it changed itself does not count against it."""
        self._dependencies = Dependencies(self._function)

    def _forget_if_stale(self) -> None:
        if self._dependencies is not None and not self._dependencies.unchanged():
            self._entries.clear()
            self._dependencies = None
