"""Emitters of AMD's matrix instructions, and a layout for their operands."""

import math
from typing import Any

from tilewright._staging.location import fail
from tilewright.language._layouts import Layout
from tilewright.rocm.intrinsics.mfma_macro_generator import (
    MatrixCoreIntrinEmitter,
    MatrixCorePreshuffleIntrinEmitter,
)
from tilewright.rocm.intrinsics.wmma_macro_generator import WMMAIntrinEmitter

__all__ = [
    "MatrixCoreIntrinEmitter",
    "MatrixCorePreshuffleIntrinEmitter",
    "WMMAIntrinEmitter",
    "make_mfma_swizzle_layout",
]

_BANK_LINE_BYTES = 128
_INSTRUCTION_ROWS = 16


def make_mfma_swizzle_layout(shared_buf: Any, vecSize: int = 8) -> Layout:
    """Permutes each row's runs of `vecSize` elements, so that an instruction's rows start in other banks."""
    shape = shared_buf.shape
    if len(shape) < 2 or vecSize < 1:
        fail(f"the swizzle needs a matrix and a positive vecSize, but is given {shared_buf} and {vecSize}")
    run = math.gcd(vecSize, shape[-1])
    rows_per_line = max(_BANK_LINE_BYTES // (shape[-1] * shared_buf.dtype.bytes), 1)
    # A power of two that divides the number of runs keeps every one inside its row.
    period = math.gcd(shape[-1] // run, _INSTRUCTION_ROWS)

    def place(*indices: Any) -> list[Any]:
        *outer, row, column = indices
        return [*outer, row, (column // run) ^ (row // rows_per_line % period), column % run]

    return Layout(shape, place)
