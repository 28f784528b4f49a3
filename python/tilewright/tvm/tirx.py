"""TVM's names for scalar expressions, which dequantising code uses."""

import abc
from typing import Any

from tilewright import _native, language
from tilewright._dtypes import DType, Vector
from tilewright._staging.values import Buffer, Ref
from tilewright._unsupported import other_names
from tilewright.language import Cast, PrimFunc, ceildiv, floordiv, floormod, if_then_else, reinterpret

# fmt: off
__all__ = [
    "Buffer", "Cast", "FloatImm", "IntImm", "Max", "Min", "PrimExpr", "PrimFunc", "Select", "ceildiv",
    "const", "floordiv", "floormod", "if_then_else", "reinterpret",
]
# fmt: on

Max = language.max
Min = language.min
Select = if_then_else


class PrimExpr(abc.ABC):  # noqa: B024 (it is only for annotations and isinstance)
    """Any value that the device computes."""


for _kind in (_native.Expr, Vector, Ref):
    PrimExpr.register(_kind)


def const(value: Any, dtype: Any = None) -> Any:
    """A constant of the type, which by default is bool, int32 or float32."""
    return DType(type(value) if dtype is None else dtype)(value)


def IntImm(dtype: Any, value: int) -> Any:
    return const(value, dtype)


def FloatImm(dtype: Any, value: float) -> Any:
    return const(value, dtype)


__getattr__ = other_names(__name__)
