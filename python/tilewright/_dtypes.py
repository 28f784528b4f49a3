"""Element types."""

from __future__ import annotations

import importlib
from typing import Any

import ml_dtypes  # noqa: F401 (it teaches NumPy the narrow floats' names)
import numpy as np

from tilewright import _native

_BUILTIN_NAMES: dict[type, str] = {bool: "bool", int: "int32", float: "float32"}


def _spelling(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, np.dtype):
        return str(value)
    if isinstance(value, type):
        return _BUILTIN_NAMES.get(value, value.__name__)
    return str(value).removeprefix("torch.")


class DType(str):
    """An element type. It is the string of its name, and calling it casts a value."""

    __slots__ = ()

    def __new__(cls, value: Any) -> DType:
        """Takes a name, or a type of Python, NumPy or PyTorch."""
        return super().__new__(cls, _native.parse_dtype(_spelling(value)))

    def __call__(self, value: Any) -> _native.Expr:
        return _native.cast(_native.to_expr(value), self)

    @property
    def bits(self) -> int:
        return _native.dtype_bits(self)

    @property
    def bytes(self) -> int:
        return (self.bits + 7) // 8

    def as_numpy(self) -> np.dtype[Any]:
        return np.dtype(self._storage())

    def as_torch(self) -> Any:
        return getattr(importlib.import_module("torch"), self._storage())

    def _storage(self) -> str:
        return "float32" if self == "tfloat32" else str(self)
