"""More ways to name memory: views, workspaces and addresses."""

from collections.abc import Mapping
from typing import Any

from tilewright import _native
from tilewright._dtypes import DType
from tilewright._native import to_expr
from tilewright._staging import stage
from tilewright._staging.location import fail
from tilewright._staging.tensor_type import Tensor
from tilewright._staging.values import Buffer, to_exprs, whole_buffer
from tilewright.language._memory import alloc_fragment, alloc_local, alloc_shared

#: The type of an address.
ptr = DType("int64")


def view(src: Any, shape: Any = None, dtype: Any = None) -> Buffer:
    """The same bits under another shape or type."""
    source = whole_buffer(src, "T.view's source")
    return source.view(source.shape if shape is None else shape, source.dtype if dtype is None else dtype)


def reshape(src: Any, shape: Any) -> Buffer:
    """The same elements, in row-major order, under another shape."""
    return view(src, shape)


def alloc_global(shape: Any, dtype: Any, scope: str = "global") -> Buffer:
    """A tensor that passes data between the function's kernels. Each call allocates it, with no contents."""
    building = stage.current("T.alloc_global")
    if building.blocks:
        fail("T.alloc_global must be outside `with T.Kernel(...)`")
    return Tensor(shape, dtype).declare(None)


def alloc_buffer(shape: Any, dtype: Any = "float32", scope: str = "global") -> Buffer:
    """The allocation that `scope` names."""
    scopes = {
        "global": alloc_global,
        "shared": alloc_shared,
        "shared.dyn": alloc_shared,
        "local": alloc_local,
        "local.fragment": alloc_fragment,
    }
    if scope not in scopes:
        fail(f"scope must be one of {', '.join(scopes)}, but is {scope!r}")
    return scopes[scope](shape, dtype)


def make_tensor(ptr: Any, shape: Any, dtype: Any = "float32", strides: Any = None) -> Buffer:
    """The tensor that starts at an address."""
    builder = stage.in_kernel("T.make_tensor").emitter()
    steps = [] if strides is None else to_exprs(strides)
    return Buffer(_native.tensor_at(builder, to_expr(ptr), to_exprs(shape), DType(dtype), steps), named=False)


def annotate_safe_value(safe_value_map: Mapping[Any, Any]) -> None:
    """What this kernel's loads outside each tensor give, in place of 0."""
    builder = stage.in_kernel("T.annotate_safe_value").emitter()
    for tensor, value in safe_value_map.items():
        _native.annotate_safe_value(builder, whole_buffer(tensor, "the tensor").usable(), to_expr(value))


class TileType:
    """Annotates a macro's parameter as a tile. It documents, and checks nothing."""

    def __init__(self, shape: Any = None, dtype: Any = "float32") -> None:
        self.shape, self.dtype = shape, dtype

    def __class_getitem__(cls, key: Any) -> "TileType":
        return cls()
