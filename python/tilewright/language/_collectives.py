"""What a block does together, beyond copies, products and reductions."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

from tilewright import _native
from tilewright._dtypes import DType
from tilewright._native import Expr, Reduction, to_expr
from tilewright._staging import stage
from tilewright._staging.location import fail
from tilewright._staging.loops import Loop
from tilewright._staging.values import Buffer, Element, to_exprs, to_operand, whole_buffer
from tilewright.language._arguments import flag, integer
from tilewright.language._tiles import copy

_REDUCER_KINDS = {
    "sum": Reduction.Sum,
    "max": Reduction.Max,
    "min": Reduction.Min,
    "bitand": Reduction.BitAnd,
    "bitor": Reduction.BitOr,
    "bitxor": Reduction.BitXor,
}


def _scan(name: str, kind: Reduction) -> Callable[..., None]:
    def scan(src: Any, dst: Any = None, dim: int = 0, reverse: bool = False, annotations: Any = None) -> None:
        """The inclusive running result along `dim`, in place if there is no `dst`."""
        _native.add_scan(
            stage.in_kernel(f"T.{name}").emitter(),
            kind,
            to_operand(src, f"T.{name}'s source"),
            to_operand(src if dst is None else dst, f"T.{name}'s target"),
            integer(dim, "dim"),
            flag(reverse, "reverse"),
        )

    scan.__name__ = scan.__qualname__ = name
    return scan


cumsum = _scan("cumsum", Reduction.Sum)
cummax = _scan("cummax", Reduction.Max)


def alloc_reducer(shape: Any, dtype: Any, op: str = "sum", replication: str | None = None) -> Buffer:
    """A fragment whose elements many iterations of a Parallel loop may update."""
    if op not in _REDUCER_KINDS:
        fail(f"op must be one of {', '.join(_REDUCER_KINDS)}, but is {op!r}")
    builder = stage.in_kernel("T.alloc_reducer").builder()
    return Buffer(
        _native.allocate_reducer(builder, to_exprs(shape), DType(dtype), _REDUCER_KINDS[op]), named=False
    )


def reducer_init(reducer: Any, init: Any = None) -> None:
    """Starts each element from `init`, or from the operation's identity."""
    _native.init_reducer(
        stage.in_kernel("T.reducer_init").emitter(),
        whole_buffer(reducer, "the reducer").usable(),
        None if init is None else to_expr(init),
    )


def reducer_update(target: Any, value: Any) -> None:
    """Folds `value` into one element, such as `acc[i]`."""
    if not isinstance(target, Element):
        fail(f"T.reducer_update takes an element of a reducer, such as acc[i], but is given {target!r}")
    builder = stage.in_kernel("T.reducer_update").emitter()
    _native.update_reducer(builder, target.place.buffer.usable(), target.place.indices, to_expr(value))


def finalize_reducer(reducer: Any, dst: Any = None, batch: int = 1, annotations: Any = None) -> None:
    """Copies the result to `dst`, if there is one. A reducer is complete after each loop that updates it."""
    builder = stage.in_kernel("T.finalize_reducer").emitter()
    _native.reducer_kind(builder, whole_buffer(reducer, "the reducer").usable())
    if dst is not None:
        copy(reducer, dst)


def transpose(src: Any, dst: Any, annotations: Any = None) -> None:
    """Copies a tile with its last two axes swapped."""
    builder = stage.in_kernel("T.transpose").emitter()
    _native.add_transpose(
        builder, to_operand(src, "T.transpose's source"), to_operand(dst, "T.transpose's target")
    )


def im2col(
    img: Any,
    col: Any,
    nhw_step: Any,
    c_step: Any,
    kernel: int,
    stride: int,
    dilation: int,
    pad: int,
    eviction_policy: str | None = None,
    annotations: Any = None,
) -> None:
    """Fills `col` with tile (`nhw_step`, `c_step`) of the unfolded [batch, height, width, channels] image."""
    _native.add_im2col(
        stage.in_kernel("T.im2col").emitter(),
        whole_buffer(img, "T.im2col's image").usable(),
        to_operand(col, "T.im2col's tile"),
        to_expr(nhw_step),
        to_expr(c_step),
        integer(kernel, "kernel"),
        integer(stride, "stride"),
        integer(dilation, "dilation"),
        integer(pad, "pad"),
    )


@dataclasses.dataclass(eq=False)
class _PersistentLoop(Loop):
    domain: list[Expr]
    workers: Expr
    worker: Expr
    band: int

    def begin(self, builder: _native.Builder, names: Sequence[str]) -> list[Expr]:
        return _native.begin_persistent(builder, self.domain, self.workers, self.worker, self.band)


def Persistent(domain: Any, wave_size: Any, index: Any, group_size: int = 8) -> Loop:
    """The points of `domain` that fall to block `index` of `wave_size`, in bands along its last axis."""
    return _PersistentLoop(
        to_exprs(domain), to_expr(wave_size), to_expr(index), integer(group_size, "group_size")
    )


def index_to_coordinates(index: Any, shape: Sequence[Any]) -> list[Any]:
    """The point of a row-major box that has this number."""
    coordinates = []
    for extent in reversed(shape):
        coordinates.append(index % extent)
        index = index // extent
    return coordinates[::-1]
