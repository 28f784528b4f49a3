"""Element types, and vectors of them."""

from __future__ import annotations

import importlib
import operator
import re
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import ml_dtypes  # noqa: F401 (it teaches NumPy the narrow floats' names)
import numpy as np

from tilewright import _native

ARITHMETIC = (
    "add",
    "sub",
    "mul",
    "truediv",
    "floordiv",
    "mod",
    "pow",
    "and",
    "or",
    "xor",
    "lshift",
    "rshift",
)
COMPARISONS = ("lt", "le", "gt", "ge", "eq", "ne")
UNARY = ("neg", "pos", "invert", "abs")
_VECTOR_NAME = re.compile(r"(.+)x([0-9]{1,4})")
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
    """An element or vector type. It is the string of its name, and calling it casts a value."""

    __slots__ = ()

    def __new__(cls, value: Any) -> DType:
        """Takes a name, or a type of Python, NumPy or PyTorch."""
        spelling = _spelling(value).replace("float4_e2m1fn_x2", "float4_e2m1fn")
        vector = _VECTOR_NAME.fullmatch(spelling)
        if vector is None:
            return super().__new__(cls, _native.parse_dtype(spelling))
        element, lanes = _native.parse_dtype(vector[1]), int(vector[2])
        _native.VectorType(element, lanes)
        return super().__new__(cls, f"{element}x{lanes}")

    def __call__(self, value: Any) -> Any:
        """Casts lane by lane. A vector type repeats a scalar, and takes a list or tuple as its lanes."""
        if isinstance(value, _native.Vector):
            dtype = self if self.is_vector else self.with_lanes(len(value._lanes_))
            return Vector(value._cast_(dtype.vector_type))
        if not self.is_vector:
            return _native.cast(_native.to_expr(value), self)
        lanes = value if isinstance(value, list | tuple) else [value] * self.lanes
        return self(Vector([_native.cast(_native.to_expr(lane), self.element) for lane in lanes]))

    @property
    def is_vector(self) -> bool:
        return self.element != self

    @property
    def lanes(self) -> int:
        return int(self.removeprefix(f"{self.element}x")) if self.is_vector else 1

    @property
    def element(self) -> DType:
        """The type of one lane."""
        vector = _VECTOR_NAME.fullmatch(self)
        return DType(vector[1]) if vector else self

    @property
    def vector_type(self) -> _native.VectorType:
        return _native.VectorType(self.element, self.lanes)

    def with_lanes(self, lanes: int) -> DType:
        return DType(f"{self.element}x{lanes}")

    @property
    def bits(self) -> int:
        """Of one lane."""
        return _native.dtype_bits(self.element)

    @property
    def bytes(self) -> int:
        """Of all the lanes."""
        return (self.bits * self.lanes + 7) // 8

    def as_numpy(self) -> np.dtype[Any]:
        return np.dtype(self._storage())

    def as_torch(self) -> Any:
        name = self._storage()
        return getattr(importlib.import_module("torch"), f"{name}_x2" if name == "float4_e2m1fn" else name)

    def _storage(self) -> str:
        """An array of vectors is one of their lanes."""
        return "float32" if self.element == "tfloat32" else str(self.element)


class Vector(_native.Vector):
    """An immutable vector that the device computes. Arithmetic on it is lane by lane."""

    __array_ufunc__ = None

    @property
    def dtype(self) -> DType:
        return self._lanes_[0].dtype.with_lanes(len(self))

    def astype(self, dtype: Any) -> Any:
        return DType(dtype)(self)

    def __len__(self) -> int:
        return len(self._lanes_)

    def __iter__(self) -> Iterator[_native.Expr]:
        return iter(self._lanes_)

    def __getitem__(self, lane: Any) -> Any:
        return self._lane_(_native.to_expr(lane))

    def __setitem__(self, lane: Any, value: Any) -> None:
        raise _native.CompileError(
            f"a vector value is immutable; to write its lanes, make it with T.alloc_var('{self.dtype}')"
        )

    def __repr__(self) -> str:
        return f"{self.dtype}({self._lanes_})"

    def __bool__(self) -> NoReturn:
        raise _native.CompileError(f"a {self.dtype} has no truth value; pick a lane, such as [0]")


def lane_by_lane(function: Callable[..., Any], *operands: Any) -> Vector:
    """A scalar operand goes with every lane."""
    vectors = [operand for operand in operands if isinstance(operand, Vector)]
    if len(set(map(len, vectors))) > 1:
        raise _native.CompileError(
            f"{' and '.join(v.dtype for v in vectors)} differ in their number of lanes"
        )
    columns = [x._lanes_ if isinstance(x, Vector) else [x] * len(vectors[0]) for x in operands]
    return Vector([function(*lane) for lane in zip(*columns, strict=True)])


def _define_operator(name: str) -> None:
    function = getattr(operator, f"__{name}__")
    setattr(Vector, f"__{name}__", lambda self, *other: lane_by_lane(function, self, *other))
    if name in ARITHMETIC:
        setattr(Vector, f"__r{name}__", lambda self, other: lane_by_lane(function, other, self))


for _name in (*ARITHMETIC, *COMPARISONS, *UNARY):
    _define_operator(_name)
