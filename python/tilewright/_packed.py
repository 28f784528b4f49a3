"""The label that tells what a packed array holds, and kernels that take packed arrays."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tilewright import _arrays, _native
from tilewright._kernel import JITKernel
from tilewright._native import ArgumentError

if TYPE_CHECKING:
    from tilewright.packing import Plan

_LINE_BITS = 1024


@dataclasses.dataclass(frozen=True)
class Label:
    """What a packed array holds. `shape` is the unpacked one."""

    plan: Plan
    role: str
    shape: tuple[int, ...]

    @property
    def fields(self) -> tuple[Plan, str, tuple[int, ...]]:
        return self.plan, self.role, self.shape


class PackedArray(np.ndarray[Any, Any]):
    """An ndarray with room for a label. Arrays made from it have none."""

    packing: Label | None = None

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array if array is self else np.asarray(array)[()]

    def __reduce_ex__(self, protocol: Any) -> Any:
        return labelled, (np.asarray(self), self.packing)


def label_of(array: Any) -> Label | None:
    label = getattr(array, "packing", None)
    return label if isinstance(label, Label) else None


def labelled(array: Any, label: Label | None) -> Any:
    if isinstance(array, np.ndarray) and not isinstance(array, PackedArray):
        array = array.view(PackedArray)
    # Some libraries' arrays have no room for attributes.
    if hasattr(array, "__dict__"):
        array.packing = label
    return array


def checked_label(array: Any, name: str, plan: Plan, role: str) -> Label | None:
    """The array's label, if it has one, which must agree with how the array is about to be read."""
    label = label_of(array)
    if label is not None and (label.role != role or not plan._packs_like(label.plan, role)):
        raise ArgumentError(
            f"'{name}' was packed as {label.role} under the plan ({label.plan}), "
            f"which does not match {role} under ({plan}); unpack it with its own plan, and pack it again"
        )
    return label


def padded_shape(array: Any, name: str, plan: Plan, role: str) -> list[int]:
    return plan._padded_shape(role, _native.describe(array, name).shape)


def as_tiles(array: Any, name: str, plan: Plan, role: str) -> Any:
    """A view of shape [batch, tiles, tiles, elements]."""
    checked_label(array, name, plan, role)
    axes = len(padded_shape(array, name, plan, role))
    *batch, down, across = array.shape[:axes]
    tiles = array.reshape((math.prod(batch), down, across, math.prod(plan.inner_shape(role))))
    if not (array.is_contiguous() if _arrays.is_torch(array) else array.flags.c_contiguous):
        raise ArgumentError(f"a packed tensor is contiguous, but '{name}' is not; pass a contiguous copy")
    return tiles


class PackedKernel(JITKernel):
    """Takes packed arrays in their own shapes. `prepare` turns them into the program's arguments."""

    def __init__(
        self, kernel: _native.Kernel, prepare: Callable[..., Sequence[Any]], allocates: bool = False
    ):
        super().__init__(kernel)
        self._prepare = prepare
        self._allocates = allocates

    def __call__(self, *args: Any) -> Any:
        arguments = self._prepare(*args)
        super().__call__(*arguments)
        return arguments[-1] if self._allocates else None

    def check(self, *args: Any) -> Any:
        return super().check(*self._prepare(*args))

    def profile(self, *args: Any, blocks: int | None = None) -> dict[str, Any]:
        return super().profile(*self._prepare(*args), blocks=blocks)


def weight_kernel(a: Any, b: Any, label: Label, out: Any, options: _native.MatmulOptions) -> JITKernel:
    kernel = _native.weight_kernel(a, b, label.fields, out, options)
    out_dtype = kernel._signature({})[-1][1]
    width = _LINE_BITS // _native.dtype_bits(label.plan.dtype)

    def prepare(a: Any, b: Any, out: Any = None) -> Sequence[Any]:
        weight = label_of(b) or label
        # The program sees only the weight's tiles, so this checks its true sizes.
        _native.weight_kernel(a, b, weight.fields, out, options)
        if out is None:
            out = _arrays.empty(a, out_dtype, (a.shape[0], weight.shape[1]), _native.describe(a, "a").gpu)
        tiles = as_tiles(b, "b", label.plan, "rhs")
        return a, tiles.reshape((1, tiles.shape[1], math.prod(tiles.shape[2:]) // width, width)), out

    return PackedKernel(kernel, prepare, allocates=out is None)
