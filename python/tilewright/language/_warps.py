"""What a warp's lanes, or a block's threads, do together without tiles."""

import math
from typing import Any

from tilewright import _native
from tilewright._dtypes import Vector
from tilewright._native import Expr, Shuffle, WarpReduction, to_expr
from tilewright._staging import stage
from tilewright._staging.location import fail
from tilewright.language._arguments import integer

# fmt: off
__all__ = [
    "activemask", "all_sync", "any_sync", "ballot", "ballot_sync", "get_lane_idx", "get_warp_group_idx",
    "get_warp_idx", "get_warp_idx_sync", "match_all_sync", "match_any_sync", "shfl_down", "shfl_sync",
    "shfl_up", "shfl_xor", "shuffle_elect", "sync_threads", "sync_warp", "syncthreads_and",
    "syncthreads_count", "syncthreads_or", "tvm_storage_sync", "tvm_warp_activemask", "tvm_warp_shuffle",
    "tvm_warp_shuffle_down", "tvm_warp_shuffle_up", "warp_reduce_bitand", "warp_reduce_bitor",
    "warp_reduce_max", "warp_reduce_min", "warp_reduce_sum",
]
# fmt: on

_ALL = 0xFFFFFFFF


def _builder() -> _native.Builder:
    return stage.in_kernel("a warp operation").emitter()


def _thread() -> Expr:
    return stage.in_kernel("the thread's index").builder().thread_index()


def _threads() -> int:
    return math.prod(stage.in_kernel("a barrier").thread_extents)


def _int32(value: Any) -> Expr:
    return _native.cast(to_expr(value), "int32")


def _lanes(warp_size: Any) -> Expr:
    return _native.target_lanes() if warp_size is None else to_expr(warp_size)


def get_lane_idx(warp_size: Any = None) -> Any:
    """The thread's place in its warp, which by default has the target's lanes."""
    return _thread() % _lanes(warp_size)


def get_warp_idx(warp_size: Any = None) -> Any:
    return _thread() // _lanes(warp_size)


get_warp_idx_sync = get_warp_idx


def get_warp_group_idx(warp_size: Any = None, warps_per_group: Any = None) -> Any:
    return get_warp_idx(warp_size) // (4 if warps_per_group is None else warps_per_group)


def shuffle_elect(thread_extent: int) -> Any:
    """Holds in one of every `thread_extent` threads, or with 0 in one of the block."""
    extent = integer(thread_extent, "thread_extent")
    return (_thread() % extent if extent else _thread()) == 0


def _shuffle(kind: Shuffle, value: Any, lane: Any, width: Any, mask: Any) -> Any:
    if isinstance(value, Vector):
        return Vector([_shuffle(kind, value[i], lane, width, mask) for i in range(value.dtype.lanes)])
    return _native.shuffle(_builder(), kind, to_expr(value), to_expr(lane), to_expr(width), to_expr(mask))


def shfl_sync(value: Any, srcLane: Any, width: Any = 32, mask: Any = _ALL) -> Any:
    """`value` of lane `srcLane` of this group of `width` lanes."""
    return _shuffle(Shuffle.Index, value, srcLane, width, mask)


def shfl_up(value: Any, delta: Any, width: Any = 32, mask: Any = _ALL) -> Any:
    """`value` of the lane `delta` below, or this lane's own if that is outside its group."""
    return _shuffle(Shuffle.Up, value, delta, width, mask)


def shfl_down(value: Any, delta: Any, width: Any = 32, mask: Any = _ALL) -> Any:
    """`value` of the lane `delta` above, or this lane's own if that is outside its group."""
    return _shuffle(Shuffle.Down, value, delta, width, mask)


def shfl_xor(value: Any, delta: Any, width: Any = 32, mask: Any = _ALL) -> Any:
    """`value` of this lane ^ `delta`, or this lane's own if that is in a later group."""
    return _shuffle(Shuffle.Xor, value, delta, width, mask)


def tvm_warp_shuffle(mask: Any, value: Any, warp_id: Any, width: Any, warp_size: Any) -> Any:
    return shfl_sync(value, warp_id, width, mask)


def tvm_warp_shuffle_up(mask: Any, value: Any, offset: Any, width: Any, warp_size: Any) -> Any:
    return shfl_up(value, offset, width, mask)


def tvm_warp_shuffle_down(mask: Any, value: Any, offset: Any, width: Any, warp_size: Any) -> Any:
    return shfl_down(value, offset, width, mask)


def ballot_sync(predicate: Any, mask: Any = _ALL) -> Expr:
    """A uint64 with a bit for each lane of `mask` whose predicate holds."""
    return _native.ballot(_builder(), to_expr(predicate), to_expr(mask))


def ballot(predicate: Any) -> Expr:
    return ballot_sync(predicate)


def activemask() -> Expr:
    """A uint64 with a bit for each lane that is here."""
    return _native.active_lanes(_builder())


def tvm_warp_activemask() -> Expr:
    own_half = activemask() >> get_lane_idx() // 32 * 32
    return _native.cast(own_half, "uint32")


def any_sync(predicate: Any, mask: Any = _ALL) -> Expr:
    return _int32(ballot_sync(predicate, mask) != 0)


def all_sync(predicate: Any, mask: Any = _ALL) -> Expr:
    return _int32(ballot_sync(_native.logical_not(to_expr(predicate)), mask) == 0)


def match_any_sync(value: Any, mask: Any = _ALL) -> Expr:
    """A uint32 of the lanes, in this group of 32, whose value has the same bits as this lane's."""
    return _native.matching_lanes(_builder(), to_expr(value), to_expr(mask))


def match_all_sync(value: Any, mask: Any = _ALL) -> Expr:
    """`mask` if all its lanes have one value, and otherwise 0."""
    lanes = _native.cast(to_expr(mask), "uint32")
    return _native.if_then_else(match_any_sync(value, mask) == match_any_sync(0, mask), lanes, to_expr(0))


def _reducer(kind: WarpReduction, name: str) -> Any:
    def reduce(value: Any) -> Expr:
        return _native.reduce_warp(_builder(), kind, to_expr(value))

    reduce.__name__ = reduce.__qualname__ = name
    reduce.__doc__ = "Reduces over the target's warp, and gives every lane the result."
    return reduce


warp_reduce_sum = _reducer(WarpReduction.Sum, "warp_reduce_sum")
warp_reduce_max = _reducer(WarpReduction.Max, "warp_reduce_max")
warp_reduce_min = _reducer(WarpReduction.Min, "warp_reduce_min")
warp_reduce_bitand = _reducer(WarpReduction.BitAnd, "warp_reduce_bitand")
warp_reduce_bitor = _reducer(WarpReduction.BitOr, "warp_reduce_bitor")


def sync_warp(mask: Any = None) -> None:
    _native.sync_warp(_builder(), to_expr(_ALL if mask is None else mask))


def sync_threads(barrier_id: Any = None, arrive_count: Any = None) -> None:
    """A barrier for the block, or for `arrive_count` of its threads."""
    builder = stage.in_kernel("T.sync_threads").emitter()
    barrier = integer(0 if barrier_id is None else barrier_id, "barrier_id")
    threads = _threads() if arrive_count is None else integer(arrive_count, "arrive_count")
    _native.sync_some_threads(builder, barrier, threads)


def tvm_storage_sync(storage_scope: str) -> None:
    if storage_scope == "warp":
        sync_warp()
    elif storage_scope in ("shared", "shared.dyn"):
        sync_threads()
    else:
        fail(f"T.tvm_storage_sync takes 'warp' or 'shared', and {storage_scope!r} is unsupported")


def syncthreads_count(predicate: Any) -> Expr:
    """A barrier for the block that counts the threads whose predicate holds."""
    return _native.sync_and_count(stage.in_kernel("a barrier").emitter(), to_expr(predicate))


def syncthreads_and(predicate: Any) -> Expr:
    return _int32(syncthreads_count(_native.logical_not(to_expr(predicate))) == 0)


def syncthreads_or(predicate: Any) -> Expr:
    return _int32(syncthreads_count(predicate) != 0)
