"""Integer helpers for sizes."""

import operator

from tilewright._unsupported import other_names
from tilewright.language import ceildiv as cdiv

__all__ = ["cdiv", "next_power_of_2"]


def next_power_of_2(x: int) -> int:
    """The least power of two that is at least `x`."""
    return 1 << max(operator.index(x) - 1, 0).bit_length()


__getattr__ = other_names(__name__)
