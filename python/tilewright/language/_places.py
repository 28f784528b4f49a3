"""The launch's extents, all of a thread's indices at once, and whether a region holds anything."""

from collections.abc import Callable
from typing import Any

from tilewright import _native
from tilewright._native import Expr, to_expr
from tilewright._staging import stage
from tilewright._staging.location import fail
from tilewright._staging.loops import SerialLoop
from tilewright._staging.values import Buffer, Region, plain
from tilewright.language._blocks import get_block_binding, get_thread_binding
from tilewright.language._memory import alloc_var
from tilewright.language._pointers import first_element

__all__ = [
    "all_of",
    "any_of",
    "get_block_bindings",
    "get_block_extent",
    "get_block_extents",
    "get_thread_bindings",
    "get_thread_extent",
    "get_thread_extents",
]


def get_thread_bindings() -> list[Expr]:
    return [get_thread_binding(axis) for axis in range(3)]


def get_block_bindings() -> list[Expr]:
    return [
        get_block_binding(axis) for axis in range(len(stage.in_kernel("T.get_block_bindings").block_indices))
    ]


def get_thread_extents() -> list[int]:
    return [*stage.in_kernel("T.get_thread_extents").thread_extents, 1, 1][:3]


def get_thread_extent(dim: int = 0) -> int:
    return get_thread_extents()[dim]


def get_block_extents() -> list[Any]:
    return [*map(plain, stage.in_kernel("T.get_block_extents").block_extents), 1, 1][:3]


def get_block_extent(dim: int = 0) -> Any:
    return get_block_extents()[dim]


def _fold(region: Any, start: bool, join: Callable[[Expr, Expr], Expr]) -> Any:
    if not isinstance(region, Buffer | Region):
        fail(f"T.any_of and T.all_of take a buffer or a slice of one, not {region!r}")
    building = stage.in_kernel("T.any_of or T.all_of")
    first = first_element(region, "the region")
    result = alloc_var("bool", start)
    offsets = [SerialLoop(extent).begin(building.emitter(), ["i"])[0] for extent in region.shape]
    element = first.buffer[[origin + offset for origin, offset in zip(first.indices, offsets, strict=True)]]
    result.write(join(to_expr(result), element))
    for _ in offsets:
        building.builder().end()
    return to_expr(result)


def any_of(buffer: Any) -> Any:
    """Whether any element is nonzero. Each thread reads them all."""
    return _fold(buffer, False, _native.logical_or)


def all_of(buffer: Any) -> Any:
    """Whether every element is nonzero. Each thread reads them all."""
    return _fold(buffer, True, _native.logical_and)
