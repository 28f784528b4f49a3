"""NumPy arrays of 4-bit types. ml_dtypes gives each element a byte, and kernels take two to a byte."""

from typing import Any

import numpy as np

from tilewright._native import ArgumentError


class PackedCopy:
    """`bytes` holds the array's elements in pairs along `axis`, which is its contiguous one."""

    def __init__(self, array: np.ndarray[Any, Any], axis: int) -> None:
        if array.ndim == 0 or array.shape[axis] % 2 != 0:
            raise ArgumentError(
                f"{array.dtype} is kept two to a byte along axis {axis}, whose length must be even, but its "
                f"shape is {list(array.shape)}; pad it with a zero"
            )
        self._elements = np.moveaxis(array.view(np.uint8), axis, -1)
        # A byte from np.empty has any high half, and ml_dtypes reads that as part of a float's sign.
        meanings = np.arange(256, dtype=np.uint8).view(array.dtype).astype(np.float32)
        codes = meanings.astype(array.dtype).view(np.uint8)[self._elements]
        self._before = codes[..., ::2] | codes[..., 1::2] << 4
        self._pairs = self._before.copy(order="C")
        self._pairs.flags.writeable = array.flags.writeable
        self.bytes = np.moveaxis(self._pairs, -1, axis)

    def write_back(self) -> None:
        """Only what the kernel changed, since another argument may share the array."""
        changed = self._pairs != self._before
        if changed.any():
            np.copyto(self._elements[..., ::2], self._pairs & 15, where=changed)
            np.copyto(self._elements[..., 1::2], self._pairs >> 4, where=changed)
