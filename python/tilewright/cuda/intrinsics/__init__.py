"""The emitter of NVIDIA's matrix instructions, and the swizzle for their operands."""

import math
from typing import Any

from tilewright._dtypes import DType
from tilewright._staging.location import fail
from tilewright.cuda.intrinsics.macro.mma_macro_generator import TensorCoreIntrinEmitter

__all__ = ["TensorCoreIntrinEmitter", "get_swizzle_layout"]

_CHUNK_BYTES = 16
_LINE_BYTES = 128


def get_swizzle_layout(
    row_idx: Any, col_idx: Any, row_size: int, dtype: Any, swizzle_bytes: int | None = None
) -> tuple[Any, Any, Any]:
    """An element's panel, row and column in TMA's swizzle, whose panels are 32, 64 or 128 bytes wide."""
    element = DType(dtype).bytes
    panel = math.gcd(row_size * element, _LINE_BYTES) if swizzle_bytes is None else swizzle_bytes
    if panel not in (32, 64, 128) or row_size * element % panel != 0:
        fail(
            f"rows of {row_size * element} bytes must be whole panels of 32, 64 or 128 bytes, not of {panel}"
        )
    width, chunk = panel // element, _CHUNK_BYTES // element
    line = row_idx // (_LINE_BYTES // panel) % (width // chunk)
    return col_idx // width, row_idx, ((col_idx % width // chunk) ^ line) * chunk + col_idx % chunk
