"""Matrix instructions, to look up and to run on the CPU with the hardware's rounding."""

from typing import Any

from tilewright import _native
from tilewright._dtypes import DType
from tilewright._native import Instruction

__all__ = ["Instruction", "instruction", "instructions"]


def _type(value: Any) -> str | None:
    return None if value is None else DType(value)


def instruction(
    name: str,
    target: str,
    *,
    chip: str | None = None,
    lanes: int | None = None,
    a_type: Any = None,
    b_type: Any = None,
) -> Instruction:
    """The instruction with the vendor's spelling `name`. `chip` picks another chip's rounding.

    RDNA's instructions run on 32 lanes and take signed integers, and f8f6f4 ones take float8_e4m3fn, unless
    the other options say otherwise.
    """
    return _native.instruction(name, target, chip or "", lanes or 0, _type(a_type), _type(b_type))


def instructions(
    target: str, *, chip: str | None = None, lanes: int | None = None, a_type: Any = None, b_type: Any = None
) -> list[Instruction]:
    """Every matrix instruction of the target, in each of its forms that has the given lanes and types."""
    return _native.instructions(target, chip or "", lanes or 0, _type(a_type), _type(b_type))
