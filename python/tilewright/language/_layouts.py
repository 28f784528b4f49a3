"""Layouts that a program states."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tilewright import _native
from tilewright._native import Expr
from tilewright._pictures import Pictured
from tilewright._staging import stage
from tilewright._staging.location import fail
from tilewright._staging.values import Buffer, plain, to_exprs
from tilewright.language._arguments import integer


def _call(function: Callable[..., Any], indices: Sequence[Any]) -> Any:
    try:
        inspect.signature(function).bind(*indices)
    except TypeError:
        fail(f"a layout's function must take {len(indices)} indices here, but {function!r} does not")
    return function(*indices)


class Layout(Pictured):
    """Where a shared tile keeps each element: `forward_fn` maps its indices to those of a row-major array."""

    def __init__(self, shape: Any, forward_fn: Callable[..., Any]) -> None:
        self.shape = tuple(map(plain, to_exprs(shape)))
        self._forward = forward_fn

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of shape {list(self.shape)}>"

    def _repr_svg_(self) -> str | None:
        return _native.layout_svg(self._extents(), self._map)

    def _extents(self) -> list[int]:
        return [integer(extent, "a layout's extent") for extent in self.shape]

    def _map(self, indices: Sequence[Expr]) -> list[Expr]:
        return to_exprs(_call(self._forward, indices))

    def _check_shape(self, buffer: Buffer) -> None:
        if not all(isinstance(extent, int) for extent in (*self.shape, *buffer.shape)) or (
            self.shape != buffer.shape
        ):
            fail(f"a layout of shape {list(self.shape)} does not fit {buffer}; give it the tile's shape")

    def _place(self, buffer: Buffer, indices: Sequence[Expr]) -> list[Expr]:
        self._check_shape(buffer)
        return self._map(indices)

    def _annotate(self, builder: _native.Builder, buffer: Buffer) -> None:
        _native.annotate_layout(builder, buffer.usable(), lambda indices: self._place(buffer, indices))


class Fragment(Layout):
    """Which thread holds each element of a fragment, and in which of its slots.

    `forward_fn` gives both; or `forward_thread_fn` gives the thread and `forward_index_fn`, if any, the slot.
    With `replicate` above 1, the first two also take the number of the copy.
    """

    def __init__(
        self,
        shape: Any,
        forward_fn: Callable[..., Any] | None = None,
        forward_thread_fn: Callable[..., Any] | None = None,
        replicate: int = 1,
        forward_index_fn: Callable[..., Any] | None = None,
    ) -> None:
        def place(*indices: Expr) -> list[Expr]:
            if forward_fn is not None:
                given = _call(forward_fn, indices)
                if not isinstance(given, tuple | list) or len(given) != 2:
                    fail(f"forward_fn must return a thread and a slot, but returns {given!r}")
                return [*to_exprs(given[0]), *to_exprs(given[1])]
            if forward_thread_fn is None:
                fail("T.Fragment needs forward_fn or forward_thread_fn")
            slot = _call(forward_index_fn, indices[: len(self.shape)]) if forward_index_fn else []
            return [*to_exprs(_call(forward_thread_fn, indices)), *to_exprs(slot)]

        super().__init__(shape, place)
        self.replicate = integer(replicate, "replicate")

    def _repr_svg_(self) -> str | None:
        return _native.fragment_svg(self._extents(), self._map, self.replicate)

    def _annotate(self, builder: _native.Builder, buffer: Buffer) -> None:
        _native.annotate_fragment(
            builder, buffer.usable(), lambda indices: self._place(buffer, indices), self.replicate
        )


class CompilersSwizzle(Layout):
    """The swizzle that the compiler picks for a tile, given the target and the instructions that read it."""

    def __init__(self, shape: Any) -> None:
        super().__init__(shape, lambda *indices: indices)

    def _repr_svg_(self) -> str | None:
        """It is not decided until a kernel is compiled, whose report shows it."""
        return None

    def _annotate(self, builder: _native.Builder, buffer: Buffer) -> None:
        self._check_shape(buffer)


def annotate_layout(layout_map: Mapping[Any, Layout]) -> None:
    """Fixes the layouts of shared tiles and fragments. Results do not change."""
    building = stage.in_kernel("T.annotate_layout")
    if not isinstance(layout_map, Mapping):
        fail(f"T.annotate_layout takes a dict from buffers to layouts, but is given {layout_map!r}")
    for buffer, layout in layout_map.items():
        if not isinstance(buffer, Buffer) or not isinstance(layout, Layout):
            fail(
                f"T.annotate_layout maps whole buffers to T.Layout or T.Fragment, not {buffer} to {layout!r}"
            )
        layout._annotate(building.emitter(), buffer)
