"""Buffers, and the things that subscripting them gives."""

from __future__ import annotations

import dataclasses
import math
import operator
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

from tilewright import _native
from tilewright._dtypes import ARITHMETIC, COMPARISONS, UNARY, DType, Vector
from tilewright._native import Expr, to_expr
from tilewright._staging import stage
from tilewright._staging.location import fail


def plain(value: Expr) -> Expr | int:
    """An integer constant as Python's int."""
    number = _native.as_integer(value)
    return value if number is None else number


def to_exprs(values: Any) -> list[Expr]:
    """Takes one value, or several."""
    several = isinstance(values, Iterable) and not isinstance(values, str)
    return [to_expr(value) for value in (values if several else [values])]


class Buffer:
    """A tensor, a shared tile, a fragment or a thread's array."""

    def __init__(self, handle: _native.BufferHandle, *, named: bool) -> None:
        self.handle = handle
        self.named = named
        self._stage = stage.current()

    @property
    def name(self) -> str:
        return self.handle.name

    @property
    def dtype(self) -> DType:
        return DType(self.handle.dtype)

    @property
    def shape(self) -> tuple[Expr | int, ...]:
        return tuple(map(plain, self.handle.shape))

    @property
    def strides(self) -> tuple[Expr | int, ...]:
        """In elements; only a tensor has them."""
        return tuple(map(plain, self.handle.strides))

    @property
    def data(self) -> Pointer:
        """The address of its first element."""
        return self.access_ptr("rw")

    def access_ptr(self, access_mask: str | int = "rw", offset: Any = 0, extent: Any = None) -> Pointer:
        """The address of the element `offset` places on in row-major order."""
        shape, indices = self.handle.shape, []
        rest = to_expr(offset)
        for size in reversed(shape[1:]):
            indices.append(rest % size)
            rest = rest // size
        first = Ref(Buffer(self.handle, named=True), [rest, *reversed(indices)] if shape else [])
        return Pointer(
            first, math.prod(shape) if extent is None else extent, access_mask not in ("r", 1), self
        )

    def christen(self, name: str) -> None:
        if not self.named:
            self.handle.rename(name)
            self.named = True

    def usable(self) -> _native.BufferHandle:
        if stage.current(f"the buffer {self.name}") is not self._stage:
            fail(f"{self.name} belongs to another program")
        return self.handle

    def view(self, shape: Any, dtype: Any) -> Buffer:
        """The same bits under another shape or type."""
        dtype = DType(dtype)
        extents = to_exprs(shape) + ([to_expr(dtype.lanes)] if dtype.is_vector else [])
        handle = _native.view(stage.current().builder(), self.usable(), extents, dtype.element)
        return (VectorBuffer if dtype.is_vector else Buffer)(handle, named=False)

    def load(self, place: Ref) -> Any:
        return Element(stage.current().builder().load(self.usable(), place.indices), place)

    def store(self, indices: list[Expr], value: Any) -> None:
        stage.current().emitter().store(self.usable(), indices, to_expr(value))

    def __getitem__(self, key: Any) -> Any:
        subscripts = self._subscripts(key)
        if len(subscripts) < len(self.shape) or any(stop is not None for _, stop in subscripts):
            return Region(self, subscripts)
        return Ref(self, [start for start, _ in subscripts])._read_()

    def __setitem__(self, key: Any, value: Any) -> None:
        subscripts = self._subscripts(key)
        if any(stop is not None for _, stop in subscripts):
            fail(f"cannot assign to a slice of {self.name}; use T.copy, T.fill or a T.Parallel loop")
        Ref(self, [start for start, _ in subscripts]).write(value)

    def __iter__(self) -> NoReturn:
        fail(f"cannot iterate over the buffer {self.name}; loop over its indices")

    def __bool__(self) -> NoReturn:
        fail(f"the buffer {self.name} has no truth value; index it, or compare it with None")

    def __repr__(self) -> str:
        return f"{self.name}: {self.dtype}{list(self.shape)}"

    def _subscripts(self, key: Any) -> list[tuple[Expr, Expr | None]]:
        items = key if isinstance(key, tuple | list) else [key]
        shape = self.shape
        if len(items) > len(shape):
            fail(f"{self.name} has {len(shape)} axes, but is given {len(items)} indices")
        return [self._subscript(item, extent) for item, extent in zip(items, shape, strict=False)]

    def _subscript(self, item: Any, extent: Expr | int) -> tuple[Expr, Expr | None]:
        if not isinstance(item, slice):
            return to_expr(item), None
        if item.step is not None and _native.as_integer(to_expr(item.step)) != 1:
            fail(f"a slice of {self.name} cannot have the step {item.step}; use a T.Parallel loop")
        start = 0 if item.start is None else item.start
        return to_expr(start), to_expr(extent if item.stop is None else item.stop)


class VectorBuffer(Buffer):
    """A buffer of vectors. The builder sees one of scalars, with the lanes as its last axis."""

    @property
    def dtype(self) -> DType:
        return super().dtype.with_lanes(int(self.handle.shape[-1]))

    @property
    def shape(self) -> tuple[Expr | int, ...]:
        return super().shape[:-1]

    @property
    def strides(self) -> tuple[Expr | int, ...]:
        return tuple(plain(stride // self.dtype.lanes) for stride in self.handle.strides[:-1])

    def lane(self, indices: list[Expr], key: Any) -> Ref:
        lane = to_expr(key)
        if not -self.dtype.lanes <= (_native.as_integer(lane) or 0) < self.dtype.lanes:
            fail(f"{self.name} holds {self.dtype}, which has no lane {lane}")
        return Ref(Buffer(self.usable(), named=True), [*indices, lane])

    def load(self, place: Ref) -> VectorElement:
        return VectorElement(stage.current().builder().load_vector(self.usable(), place.indices), place)

    def store(self, indices: list[Expr], value: Any) -> None:
        vector = value._read_() if isinstance(value, Ref) else value
        stage.current().emitter().store_vector(
            self.usable(), indices, vector if isinstance(vector, Vector) else self.dtype(vector)
        )


class Region:
    """A box of a buffer's elements, for a tile operation."""

    def __init__(self, buffer: Buffer, subscripts: list[tuple[Expr, Expr | None]]) -> None:
        self.buffer = buffer
        self.subscripts = subscripts

    @property
    def dtype(self) -> DType:
        return self.buffer.dtype

    @property
    def shape(self) -> tuple[Expr | int, ...]:
        given = [1 if stop is None else plain(stop - start) for start, stop in self.subscripts]
        return (*given, *self.buffer.shape[len(given) :])

    def __getitem__(self, key: Any) -> NoReturn:
        fail(f"cannot index {self} again; give {self.buffer.name} all its indices at once")

    def __repr__(self) -> str:
        parts = [str(start) if stop is None else f"{start}:{stop}" for start, stop in self.subscripts]
        return f"{self.buffer.name}[{', '.join(parts)}]"


class Ref:
    """A `T.alloc_var`, or the place of an element. As an annotation, it passes one to a macro."""

    __array_ufunc__ = None

    def __init__(self, buffer: Buffer, indices: list[Expr]) -> None:
        self.buffer = buffer
        self.indices = indices

    @property
    def dtype(self) -> DType:
        return self.buffer.dtype

    def astype(self, dtype: Any) -> Any:
        return self._read_().astype(dtype)

    def _read_(self) -> Any:
        return self.buffer.load(self)

    def write(self, value: Any) -> None:
        self.buffer.store(self.indices, value)

    def __getitem__(self, key: Any) -> Any:
        return self._part(key)._read_()

    def __setitem__(self, key: Any, value: Any) -> None:
        self._part(key).write(value)

    def __bool__(self) -> bool:
        return bool(self._read_())

    def __repr__(self) -> str:
        return f"{self.buffer.name}{self.indices or ''}"

    def _part(self, key: Any) -> Ref:
        if isinstance(self.buffer, VectorBuffer):
            return self.buffer.lane(self.indices, key)
        # TileLang's variables are arrays of one element, and some programs say so.
        if self.indices or _native.as_expr(key) is None or _native.as_integer(to_expr(key)) != 0:
            fail(f"{self} is a scalar, and cannot be indexed by {key}")
        return self


@dataclasses.dataclass(eq=False)
class Pointer:
    """The address of an element of `buffer`."""

    element: Ref
    #: How many elements are reached through it.
    extent: Any
    writes: bool
    buffer: Buffer


class Element(Expr):
    """A loaded value that remembers its place, so that it can also be the origin of a copy."""

    def __init__(self, value: Expr, place: Ref) -> None:
        super().__init__(value)
        self.place = place

    def __getitem__(self, key: Any) -> Any:
        return self.place[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        self.place[key] = value


class VectorElement(Vector):
    """The same for a vector. Its lanes are those of the place."""

    def __init__(self, value: _native.Vector, place: Ref) -> None:
        super().__init__(value)
        self.place = place

    def __getitem__(self, lane: Any) -> Any:
        return self.place[lane]

    def __setitem__(self, lane: Any, value: Any) -> None:
        self.place[lane] = value


def whole_buffer(value: Any, role: str) -> Buffer:
    if not isinstance(value, Buffer):
        fail(f"{role} must be a whole buffer, but is {value!r}")
    return value


def copy_operands(source: Any, target: Any) -> list[_native.Operand]:
    """Opposite a tile, a vector stands for the tile that starts at its first lane."""
    types = [side.dtype for side in (source, target) if isinstance(getattr(side, "dtype", None), DType)]
    if len({dtype.lanes for dtype in types if dtype.is_vector}) > 1:
        fail(f"T.copy keeps the number of lanes, so it cannot copy {types[0]} to {types[1]}")
    if isinstance(source, VectorElement) and isinstance(target, Buffer | Region):
        source = source[0]
    if isinstance(target, VectorElement) and isinstance(source, Buffer | Region):
        target = target[0]
    return [
        to_operand(source, "T.copy's source", vectors=True),
        to_operand(target, "T.copy's target", vectors=True),
    ]


def to_operand(value: Any, role: str, *, vectors: bool = False) -> _native.Operand:
    place = value.place if isinstance(value, Element | VectorElement) else value
    if not vectors and isinstance(getattr(place, "buffer", place), VectorBuffer):
        fail(f"{role} must hold scalars, not {place.dtype}; make the lanes an axis of its shape")
    if isinstance(place, Ref):
        return _native.Operand(place.buffer.usable(), [(index, None) for index in place.indices])
    if isinstance(place, Region):
        return _native.Operand(place.buffer.usable(), place.subscripts)
    if isinstance(place, Buffer):
        return _native.Operand(place.usable(), [])
    fail(f"{role} must be a buffer, or a slice or element of one, but is {value!r}")


def _forward(method: str) -> Callable[..., Any]:
    return lambda self, *others: getattr(self._read_(), method)(*others)


def _update(name: str) -> Callable[[Ref, Any], Ref]:
    def update(self: Ref, other: Any) -> Ref:
        self.write(getattr(operator, f"__{name}__")(self._read_(), other))
        return self

    return update


def _refuse_arithmetic(self: Buffer | Region, other: Any = None) -> NoReturn:
    fail(f"arithmetic takes single elements, not all of {self}; index it in a T.Parallel loop")


def _define_operators() -> None:
    reflected = [f"r{name}" for name in ARITHMETIC]
    for name in (*ARITHMETIC, *reflected, *UNARY, *COMPARISONS):
        setattr(Ref, f"__{name}__", _forward(f"__{name}__"))
        if name not in ("eq", "ne"):
            setattr(Buffer, f"__{name}__", _refuse_arithmetic)
            setattr(Region, f"__{name}__", _refuse_arithmetic)
    for name in ARITHMETIC:
        setattr(Ref, f"__i{name}__", _update(name))


_define_operators()
