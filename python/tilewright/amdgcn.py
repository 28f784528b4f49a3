"""Runs AMD code objects on the CPU."""

import operator
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from tilewright import _native
from tilewright._native import ArgumentError, ArgumentInfo, KernelInfo

__all__ = ["CodeObject", "KernelInfo", "load"]

_Extents = int | Sequence[int]


class CodeObject:
    """Machine code for one AMD target. `load` makes one."""

    def __init__(self, native: _native.CodeObject) -> None:
        self._native = native

    @property
    def target(self) -> str:
        return self._native.target

    @property
    def kernels(self) -> dict[str, KernelInfo]:
        """Each kernel's arguments, registers, spills and LDS, by its name."""
        return {kernel.name: kernel for kernel in self._native.kernels()}

    def launch(
        self,
        name: str,
        grid: _Extents,
        block: _Extents,
        *args: object,
        shared_bytes: int = 0,
        trace: bool = False,
    ) -> dict[str, Any]:
        """Runs `grid` workgroups of `block` threads, and returns what was counted.

        A pointer takes a NumPy array, which the kernel uses in place, or None. Any other argument takes a
        Python int or float, or a NumPy scalar or bytes of its size. `shared_bytes` is dynamic LDS.
        With `trace`, "accesses" lists the addresses of each lane in the first workgroup's loads and stores.
        """
        wanted = [argument for argument in self._native.kernel(name).arguments if not argument.hidden]
        if len(args) != len(wanted):
            raise ArgumentError(f"{name} takes {len(wanted)} arguments, but got {len(args)}")
        packed = bytearray(max((argument.offset + argument.size for argument in wanted), default=0))
        for index, (argument, value) in enumerate(zip(wanted, args, strict=True)):
            where = slice(argument.offset, argument.offset + argument.size)
            packed[where] = _encode(f"argument {index} of {name}", argument, value)
        memory = [_range_of(value) for value in args if isinstance(value, np.ndarray) and value.size > 0]
        extents = _extents("grid", grid), _extents("block", block)
        return self._native.launch(
            name, *extents, bytes(packed), memory, _count("shared_bytes", shared_bytes), bool(trace)
        )


def load(source: str | os.PathLike[str] | bytes) -> CodeObject:
    """From the path of a code object or of an assembly file, or from a code object's bytes."""
    if isinstance(source, bytes):
        return CodeObject(_native.read_code_object(source))
    return CodeObject(_native.load_code_object(os.fsencode(source)))


def _count(what: str, value: Any) -> int:
    if not hasattr(value, "__index__") or not 0 <= operator.index(value) < 2**31:
        raise ArgumentError(f"{what} takes integers from 0 to 2**31 - 1, but got {value!r}")
    return operator.index(value)


def _extents(what: str, value: _Extents) -> list[int]:
    extents = list(value) if isinstance(value, Sequence) else [value]
    if not 1 <= len(extents) <= 3:
        raise ArgumentError(f"{what} takes one to three extents, but got {value!r}")
    return [_count(what, extent) for extent in extents] + [1] * (3 - len(extents))


def _range_of(array: np.ndarray[Any, Any]) -> tuple[int, int, bool]:
    reaches = [(extent - 1) * stride for extent, stride in zip(array.shape, array.strides, strict=True)]
    first = array.ctypes.data + sum(reach for reach in reaches if reach < 0)
    return first, sum(map(abs, reaches)) + array.itemsize, array.flags.writeable


def _encode(what: str, argument: ArgumentInfo, value: object) -> bytes:
    size = argument.size
    if argument.kind == "global_buffer":
        if value is not None and (not isinstance(value, np.ndarray) or value.dtype.hasobject):
            raise ArgumentError(
                f"{what} is a pointer: pass a NumPy array of numbers, not {type(value).__name__}"
            )
        return (0 if value is None else value.ctypes.data).to_bytes(size, "little")
    if argument.kind != "by_value":
        raise ArgumentError(f"{what} is a {argument.kind}; only pointers and values can be passed")
    if isinstance(value, np.generic | bytes):
        raw = value.tobytes() if isinstance(value, np.generic) else value
        if len(raw) != size:
            raise ArgumentError(f"{what} has {size} bytes, but {value!r} has {len(raw)}")
        return raw
    if isinstance(value, int):
        if not -(2 ** (8 * size - 1)) <= value < 2 ** (8 * size):
            raise ArgumentError(f"{what} has {size} bytes, which cannot hold {value}")
        return value.to_bytes(size, "little", signed=value < 0)
    if isinstance(value, float) and size in (4, 8):
        return np.array(value, f"<f{size}").tobytes()
    raise ArgumentError(f"{what} is a value of {size} bytes: pass a NumPy scalar, not {type(value).__name__}")
