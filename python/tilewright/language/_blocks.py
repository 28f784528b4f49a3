"""The launch, its loops, and the threads' places in it."""

import math
from typing import Any

from tilewright import _native
from tilewright._native import Expr, to_expr
from tilewright._staging import stage
from tilewright._staging.location import fail
from tilewright._staging.loops import Loop, ParallelLoop, SerialLoop
from tilewright.language._arguments import flag, integer

_PANEL_ORDERS = {
    "row": _native.PanelOrder.Row,
    "col": _native.PanelOrder.Column,
    "column": _native.PanelOrder.Column,
}


class Kernel:
    """`with T.Kernel(*grid, threads=128) as indices` is one launch, of one to three grid sizes."""

    def __init__(self, *grid: Any, threads: Any = None) -> None:
        self._stage = stage.current("T.Kernel")
        if self._stage.is_probe:
            raise stage.ProbeFinished
        self._grid = [to_expr(size) for size in grid]
        extents = threads if isinstance(threads, tuple | list) else [128 if threads is None else threads]
        self._threads = [integer(extent, "threads") for extent in extents]
        if not 1 <= len(self._threads) <= 3 or not all(0 < extent < 2**20 for extent in self._threads):
            fail(f"threads must be one to three positive counts that fit in a block, but is {threads!r}")

    def __enter__(self) -> Any:
        indices = self._stage.emitter().begin_kernel(self._grid, math.prod(self._threads))
        self._stage.open_block("kernel")
        self._stage.block_indices = indices
        self._stage.block_extents = self._grid
        self._stage.thread_extents = self._threads
        return indices[0] if len(indices) == 1 else tuple(indices)

    def __exit__(self, error_type: object, error: object, traceback: object) -> None:
        if error is not None:
            return
        block = self._stage.blocks[-1]
        if block.kind != "kernel":
            fail(
                f"an exception left the device {block.kind} at line {block.line} and was caught; let it pass"
            )
        self._stage.end_block()


def Parallel(
    *extents: Any, coalesced_width: Any = None, prefer_async: Any = None, annotations: Any = None
) -> Loop:
    """Independent iterations, shared among the block's threads. The keywords are hints, and are ignored."""
    return ParallelLoop([to_expr(extent) for extent in extents])


def Pipelined(
    start: Any,
    stop: Any = None,
    num_stages: Any = 0,
    order: Any = None,
    stage: Any = None,
    sync: Any = None,
    group: Any = None,
    annotations: Any = None,
) -> Loop:
    """A serial loop with the loads of up to `num_stages` iterations in flight.

    The other keywords are hints, and are ignored.
    """
    return SerialLoop(start, stop, stages=integer(num_stages, "num_stages"))


def serial(start: Any, stop: Any = None, step: Any = None, *, annotations: Any = None) -> Loop:
    """Every thread runs every iteration."""
    return SerialLoop(start, stop, step)


def unroll(
    start: Any,
    stop: Any = None,
    step: Any = None,
    *,
    explicit: bool = False,
    unroll_factor: int | None = None,
    annotations: Any = None,
) -> Loop:
    """A serial loop that the compiler unrolls. The keywords are hints, and are ignored."""
    return SerialLoop(start, stop, step, unrolled=True)


def _axis(dim: Any) -> int:
    axis = integer(dim, "dim")
    if not 0 <= axis < 3:
        fail(f"dim must be 0, 1 or 2, but is {axis}")
    return axis


def get_thread_binding(dim: int = 0) -> Expr:
    """The thread's index along one axis of `threads`; axis 0 varies fastest."""
    building = stage.in_kernel("T.get_thread_binding")
    extents, axis = [*building.thread_extents, 1, 1], _axis(dim)
    return building.builder().thread_index() // math.prod(extents[:axis]) % extents[axis]


def get_block_binding(dim: int = 0) -> Expr:
    """The block's index along one axis of the grid."""
    indices, axis = stage.in_kernel("T.get_block_binding").block_indices, _axis(dim)
    return indices[axis] if axis < len(indices) else _native.cast(to_expr(0), "int32")


def use_swizzle(panel_size: int, order: str = "row", enable: bool = True) -> None:
    """Runs the blocks in panels, for reuse in the L2 cache. It does not change results."""
    if order not in _PANEL_ORDERS:
        fail(f"order must be 'row' or 'column', but is {order!r}")
    if flag(enable, "enable"):
        builder = stage.in_kernel("T.use_swizzle").emitter()
        builder.use_swizzle(integer(panel_size, "panel_size"), _PANEL_ORDERS[order])


def ignored_hint(*args: Any, **kwargs: Any) -> None:
    """A register hint of TileLang's. The compiler decides this itself."""
