"""The types of a kernel's parameters."""

from __future__ import annotations

from typing import Any

from tilewright import _native
from tilewright._dtypes import DType
from tilewright._staging import stage
from tilewright._staging.location import fail, locating_errors
from tilewright._staging.values import Buffer, VectorBuffer, to_exprs, whole_buffer


class Tensor:
    """The type of a tensor in global memory. Without `strides` it is contiguous and row-major."""

    def __new__(
        cls, shape: Any = None, dtype: Any = None, data: Any = None, *more: Any, **options: Any
    ) -> Any:
        """With `data`, such as `A.data`, this is a view of that buffer rather than a type."""
        if data is None or cls is not Tensor:
            return super().__new__(cls)
        if options.get("strides") is not None:
            fail("a view is contiguous, and takes no strides")
        return whole_buffer(getattr(data, "buffer", data), "T.Tensor's data").view(shape, dtype)

    def __init__(self, shape: Any, dtype: Any = "float32", data: None = None, *, strides: Any = None) -> None:
        with locating_errors():
            self.shape = to_exprs(shape)
            self.dtype = DType(dtype)
            self.strides = [] if strides is None else to_exprs(strides)
        if strides is not None and len(self.strides) != len(self.shape):
            fail(f"the shape {self.shape} needs {len(self.shape)} strides, but has {self.strides}")

    def __class_getitem__(cls, key: Any) -> Tensor:
        is_call = isinstance(key, tuple) and isinstance(key[0], tuple | list)
        return cls(*key) if is_call or (isinstance(key, tuple) and isinstance(key[-1], str)) else cls(key)

    def declare(self, name: str | None) -> Buffer:
        """Adds a parameter to the program. One without a name is an output."""
        building = stage.current()
        builder, label, named = building.builder(), name or "output", name is not None
        if self.dtype.is_vector:
            handle = builder.vector_tensor(label, self.shape, self.dtype.vector_type, self.strides, not named)
        else:
            handle = builder.tensor(label, self.shape, self.dtype, self.strides, not named)
        buffer = (VectorBuffer if self.dtype.is_vector else Buffer)(handle, named=named)
        building.parameters.append(buffer)
        return buffer


class StridedTensor(Tensor):
    """The type of a tensor with the given strides, in elements."""

    def __init__(self, shape: Any, strides: Any, dtype: Any = "float32") -> None:
        super().__init__(shape, dtype, strides=strides)


def declare_parameter(name: str, annotation: Any) -> Buffer | _native.Expr:
    if isinstance(annotation, Tensor):
        return annotation.declare(name)
    if not isinstance(annotation, str) and annotation not in (int, float, bool):
        fail(f"the parameter {name} must be a T.Tensor(shape, dtype) or a dtype, not {annotation!r}")
    if DType(annotation).is_vector:
        fail(f"the parameter {name} cannot be a {annotation}; pass a T.Tensor of that type, or its lanes")
    building = stage.current()
    scalar = building.builder().scalar(name, DType(annotation))
    building.parameters.append(scalar)
    return scalar
