"""Loops for code that each thread runs on its own elements."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

from tilewright import _native
from tilewright._native import Expr, to_expr
from tilewright._staging import stage
from tilewright._staging.location import fail
from tilewright._staging.loops import Loop, SerialLoop
from tilewright.language._arguments import integer
from tilewright.language._blocks import get_thread_binding

_THREAD_AXES = ("threadIdx.x", "threadIdx.y", "threadIdx.z")


@dataclasses.dataclass(eq=False)
class _VectorizedLoop(Loop):
    start: Expr
    stop: Expr

    def begin(self, builder: _native.Builder, names: Sequence[str]) -> list[Expr]:
        return [builder.begin_vectorized(self.start, self.stop, names[0])]


@dataclasses.dataclass(eq=False)
class _ThreadLoop(Loop):
    start: int
    count: int
    axis: int
    forbids_jumps = "T.thread_binding"

    def begin(self, builder: _native.Builder, names: Sequence[str]) -> list[Expr]:
        threads = [*stage.current().thread_extents, 1, 1][self.axis]
        if self.count > threads:
            fail(
                f"T.thread_binding has {self.count} iterations, but the block has {threads} threads along "
                f"{_THREAD_AXES[self.axis]}; give T.Kernel as many"
            )
        index = get_thread_binding(self.axis)
        builder.begin_if(index < self.count)
        return [index + self.start]

    def assigned(self) -> Expr:
        if self.count != [*stage.current().thread_extents, 1, 1][self.axis]:
            fail("T.thread_binding is a value only if it has an iteration for each thread; use `for`")
        return get_thread_binding(self.axis) + self.start


@dataclasses.dataclass(eq=False)
class _GridLoop(Loop):
    extents: list[int]
    forbids_jumps = "T.grid"

    def begin(self, builder: _native.Builder, names: Sequence[str]) -> list[Expr]:
        (index,) = SerialLoop(math.prod(self.extents)).begin(builder, ["_".join(names)])
        return [index // math.prod(self.extents[i + 1 :]) % n for i, n in enumerate(self.extents)]


def vectorized(start: Any, stop: Any = None, *, annotations: Any = None) -> Loop:
    """An unrolled loop whose consecutive, aligned accesses to memory are made up to 16 bytes at a time."""
    first, last = (0, start) if stop is None else (start, stop)
    return _VectorizedLoop(to_expr(first), to_expr(last))


def thread_binding(start: Any, stop: Any = None, thread: Any = None, *, annotations: Any = None) -> Loop:
    """The thread's index along one axis, written as a loop. Threads beyond its end skip the body."""
    if isinstance(stop, str):
        stop, thread = None, stop
    if thread is not None and thread not in _THREAD_AXES:
        fail(f"thread must be 'threadIdx.x', 'threadIdx.y' or 'threadIdx.z', but is {thread!r}")
    first, last = (0, start) if stop is None else (start, stop)
    first, last = integer(first, "T.thread_binding's start"), integer(last, "T.thread_binding's end")
    return _ThreadLoop(first, last - first, _THREAD_AXES.index(thread or "threadIdx.x"))


def parallel(start: Any, stop: Any = None, *, annotations: Any = None) -> Loop:
    """A serial loop in each thread. T.Parallel is the loop that threads share."""
    return SerialLoop(start, stop)


def grid(*extents: Any) -> Loop:
    """Nested serial loops of constant extents; the last varies fastest."""
    counts = [integer(extent, "T.grid's extent") for extent in extents]
    if not counts or min(counts) < 1:
        fail(f"T.grid takes one or more positive extents, but is given {counts}")
    return _GridLoop(counts)
