"""Addresses of elements."""

import math
from typing import Any

from tilewright._native import to_expr
from tilewright._staging.location import fail
from tilewright._staging.values import Buffer, Element, Pointer, Ref, Region, VectorBuffer, VectorElement

_WRITES = {"r": False, "w": True, "rw": True, 1: False, 2: True, 3: True}


def first_element(value: Any, role: str) -> Ref:
    """The scalar at which a buffer, a slice, an element or a pointer starts."""
    if isinstance(value, Pointer):
        return value.element
    if isinstance(value, Element | VectorElement):
        place = value.place
    elif isinstance(value, Buffer | Region):
        buffer, given = (value, []) if isinstance(value, Buffer) else (value.buffer, value.subscripts)
        place = Ref(buffer, [start for start, _ in given] + [to_expr(0)] * (len(buffer.shape) - len(given)))
    elif isinstance(value, Ref):
        place = value
    else:
        fail(f"{role} must be a buffer, or a slice or element of one, but is {value!r}")
    return place.buffer.lane(place.indices, 0) if isinstance(place.buffer, VectorBuffer) else place


def following(first: Ref, count: int) -> list[Ref]:
    """`count` elements along the last axis."""
    if not first.indices:
        fail(f"{first} is a scalar, but {count} elements are needed")
    return [Ref(first.buffer, [*first.indices[:-1], first.indices[-1] + i]) for i in range(count)]


def access_ptr(
    base: Any,
    access_type: str | int = "r",
    *extents: Any,
    offset: Any = 0,
    extent: Any = None,
    ignore_last_ndim: int = 0,
) -> Pointer:
    """The address of `base`'s first element, which is read ("r"), written ("w") or both ("rw")."""
    if access_type not in _WRITES:
        fail(f"access_type must be 'r', 'w' or 'rw', but is {access_type!r}")
    first = first_element(base, "T.access_ptr's base")
    kept = max(len(first.indices) - ignore_last_ndim, 0)
    indices = first.indices[:kept] + [to_expr(0)] * (len(first.indices) - kept)
    if not isinstance(offset, int) or offset != 0:
        if len(indices) != 1:
            fail(f"an offset needs a buffer of one axis, and {first.buffer} is not one; index it instead")
        indices = [indices[0] + offset]
    sizes = extents[0] if len(extents) == 1 and isinstance(extents[0], list | tuple) else extents
    if extent is None:
        extent = math.prod(sizes or (base.shape if isinstance(base, Buffer | Region) else ()))
    return Pointer(Ref(first.buffer, indices), extent, _WRITES[access_type], first.buffer)


def address_of(obj: Any) -> Pointer:
    """The address of an element, which may be read and written."""
    return access_ptr(obj, "rw")
