"""Indivisible accesses to tensors and shared tiles."""

from typing import Any

from tilewright import _native
from tilewright._dtypes import Vector
from tilewright._native import AtomicKind, MemoryOrder, to_expr
from tilewright._staging import stage
from tilewright._staging.location import fail
from tilewright._staging.scope import hold
from tilewright._staging.values import Buffer, Region, VectorElement, to_operand
from tilewright.language._arguments import flag
from tilewright.language._pointers import first_element, following

__all__ = [
    "atomic_add",
    "atomic_addx2",
    "atomic_addx4",
    "atomic_and",
    "atomic_cas",
    "atomic_exch",
    "atomic_load",
    "atomic_max",
    "atomic_min",
    "atomic_or",
    "atomic_store",
    "atomic_xor",
]

_ORDERS = {
    "relaxed": MemoryOrder.Relaxed,
    "consume": MemoryOrder.Acquire,
    "acquire": MemoryOrder.Acquire,
    "release": MemoryOrder.Release,
    "acq_rel": MemoryOrder.AcquireRelease,
    "seq_cst": MemoryOrder.Sequential,
}


def _order(name: str | None) -> MemoryOrder:
    if name is not None and name not in _ORDERS:
        fail(f"memory_order must be one of {', '.join(_ORDERS)}, but is {name!r}")
    return _ORDERS[name or "relaxed"]


def _builder() -> _native.Builder:
    return stage.in_kernel("an atomic").emitter()


def _on_element(kind: AtomicKind, dst: Any, operands: list[Any], order: str | None) -> Any:
    if isinstance(dst, Buffer | Region | VectorElement):
        fail(f"this atomic takes one scalar element, but is given {dst!r}; index it")
    target = to_operand(first_element(dst, "an atomic's target"), "an atomic's target")
    return _native.atomic(_builder(), kind, target, [to_expr(value) for value in operands], _order(order))


def _on_lanes(kind: AtomicKind, dst: Any, values: list[Any], order: str | None, return_prev: bool) -> Any:
    first = first_element(dst, "an atomic's target")
    if kind == AtomicKind.Add and _order(order) == MemoryOrder.Relaxed and not return_prev:
        _native.atomic_add_run(_builder(), to_operand(first, "the target"), [to_expr(v) for v in values])
        return None
    pairs = zip(following(first, len(values)), hold("value", tuple(map(to_expr, values))), strict=True)
    previous = [_on_element(kind, place, [value], order) for place, value in pairs]
    return Vector(previous) if return_prev else None


def _update(kind: AtomicKind, dst: Any, value: Any, order: str | None, return_prev: Any) -> Any:
    returns = flag(return_prev, "return_prev")
    if isinstance(value, Buffer | Region) or isinstance(dst, Buffer | Region):
        if returns:
            fail("return_prev takes a single element, not a region; use a T.Parallel loop")
        target = to_operand(dst, "an atomic's target")
        if isinstance(value, Buffer | Region):
            _native.atomic_tile(_builder(), kind, target, to_operand(value, "its value"), _order(order))
        else:
            _native.atomic_fill(_builder(), kind, target, to_expr(value), _order(order))
        return None
    if isinstance(dst, VectorElement):
        vector = dst.dtype(value)
        return _on_lanes(kind, dst, [vector[i] for i in range(dst.dtype.lanes)], order, returns)
    previous = _on_element(kind, dst, [value], order)
    return previous if returns else None


def atomic_add(
    dst: Any,
    value: Any,
    memory_order: str | None = None,
    return_prev: bool = False,
    use_tma: bool = False,
    annotations: Any = None,
) -> Any:
    """Adds to an element, or to each of a region's. `use_tma` is a hint, and is ignored."""
    return _update(AtomicKind.Add, dst, value, memory_order, return_prev)


def _updater(kind: AtomicKind, name: str) -> Any:
    def update(
        dst: Any,
        value: Any,
        memory_order: str | None = None,
        return_prev: bool = False,
        annotations: Any = None,
    ) -> Any:
        return _update(kind, dst, value, memory_order, return_prev)

    update.__name__ = update.__qualname__ = name
    update.__doc__ = "Updates an element, or each of a region's, as T.atomic_add does."
    return update


atomic_max = _updater(AtomicKind.Max, "atomic_max")
atomic_min = _updater(AtomicKind.Min, "atomic_min")
atomic_and = _updater(AtomicKind.And, "atomic_and")
atomic_or = _updater(AtomicKind.Or, "atomic_or")
atomic_xor = _updater(AtomicKind.Xor, "atomic_xor")


def atomic_exch(dst: Any, value: Any, memory_order: str | None = None) -> Any:
    """Stores `value`, and returns the old one."""
    return _on_element(AtomicKind.Exchange, dst, [value], memory_order)


def atomic_cas(dst: Any, expected: Any, value: Any, memory_order: str | None = None) -> Any:
    """Stores `value` if the element has the bits of `expected`, and returns the old value."""
    return _on_element(AtomicKind.CompareSwap, dst, [value, expected], memory_order)


def atomic_load(src: Any, memory_order: str = "seq_cst") -> Any:
    return _on_element(AtomicKind.Load, src, [], memory_order)


def atomic_store(dst: Any, src: Any, memory_order: str = "seq_cst") -> None:
    _on_element(AtomicKind.Store, dst, [src], memory_order)


def _add_run(count: int, dst: Any, value: Any, return_prev: Any) -> Any:
    values: list[Any]
    if isinstance(value, Vector) and value.dtype.lanes == count:
        values = [value[i] for i in range(count)]
    else:
        values = following(first_element(value, f"T.atomic_addx{count}'s value"), count)
    return _on_lanes(AtomicKind.Add, dst, values, None, flag(return_prev, "return_prev"))


def atomic_addx2(dst: Any, value: Any, return_prev: bool = False) -> Any:
    """Adds the two elements that start at `value` to those that start at `dst`."""
    return _add_run(2, dst, value, return_prev)


def atomic_addx4(dst: Any, value: Any, return_prev: bool = False) -> Any:
    """Adds the four elements that start at `value` to those that start at `dst`."""
    return _add_run(4, dst, value, return_prev)
