"""Sizes, outputs and allocations."""

from typing import Any

from tilewright import _native
from tilewright._dtypes import DType
from tilewright._native import Space
from tilewright._staging import stage
from tilewright._staging.location import fail, locating_errors
from tilewright._staging.tensor_type import Tensor
from tilewright._staging.values import Buffer, Ref, VectorBuffer, to_exprs


def _split(names: str) -> list[str]:
    parts = names.replace(",", " ").split() if isinstance(names, str) else []
    if not parts:
        fail(f"expected names such as 'M, N', but got {names!r}")
    return parts


def _one_or_all(values: list[Any]) -> Any:
    return values[0] if len(values) == 1 else tuple(values)


def dynamic(name: str, dtype: Any = "int32") -> Any:
    """A size, or one for each of several names, that each call binds without compiling again."""
    with locating_errors():
        return _one_or_all([_native.make_symbol(part, DType(dtype)) for part in _split(name)])


def const(name: str, dtype: Any = "int32") -> Any:
    """A size, or one for each of several names, read from the arguments. Each new value compiles again."""
    building = stage.current("T.const")
    for part in _split(name):
        if building.sizes is None:
            building.constants.setdefault(part, _native.make_symbol(part, DType(dtype)))
        elif part in building.sizes:
            building.constants[part] = building.sizes[part]
        else:
            fail(
                f"T.const has no value for {part}; in a @jit kernel, use it alone as a size or stride of a "
                f"tensor that is passed, or give {part}=... to `compile`"
            )
    return _one_or_all([building.constants[part] for part in _split(name)])


def empty(*shape: Any, dtype: Any = "float32") -> Buffer:
    """Declares an output, which the function must return: `empty(shape, dtype)` or `empty(m, n, dtype=)`."""
    building = stage.current("T.empty")
    if building.blocks:
        fail("T.empty declares an output, so it must be outside `with T.Kernel(...)`")
    sizes = list(shape)
    if sizes and not isinstance(sizes[-1], tuple | list) and _native.as_expr(sizes[-1]) is None:
        dtype = sizes.pop()
    output = Tensor(sizes[0] if len(sizes) == 1 else sizes, dtype).declare(None)
    building.outputs.append(output)
    return output


def _allocate(what: str, space: Space, shape: Any, dtype: Any) -> Buffer:
    builder = stage.in_kernel(f"T.alloc_{what}").builder()
    dtype = DType(dtype)
    if dtype.is_vector:
        return VectorBuffer(
            builder.allocate_vectors(what, space, to_exprs(shape), dtype.vector_type), named=False
        )
    return Buffer(builder.allocate(what, space, to_exprs(shape), dtype), named=False)


def alloc_shared(shape: Any, dtype: Any, scope: str = "shared.dyn") -> Buffer:
    """A tile in the block's shared memory. Its contents start undefined."""
    return _allocate("shared", Space.Shared, shape, dtype)


def alloc_fragment(shape: Any, dtype: Any, scope: str = "local.fragment") -> Buffer:
    """One tile for the block, which the compiler spreads over its threads' registers."""
    return _allocate("fragment", Space.Fragment, shape, dtype)


def alloc_local(shape: Any, dtype: Any, scope: str = "local") -> Buffer:
    """An array private to each thread."""
    return _allocate("local", Space.Local, shape, dtype)


def alloc_var(dtype: Any, init: Any = None, scope: str = "local.var") -> Ref:
    """A mutable scalar, read and assigned by its bare name. It is set to `init`, or 0, at this point."""
    variable = Ref(_allocate("var", Space.Local, [], dtype), [])
    variable.write(0 if init is None or isinstance(init, str) else init)
    return variable
