"""Matrix instructions, to look up and to run on the CPU with the hardware's rounding."""

from tilewright import _native
from tilewright._native import Instruction

__all__ = ["Instruction", "instruction", "instructions"]


def instruction(name: str, target: str, *, chip: str | None = None) -> Instruction:
    """The instruction with the vendor's spelling `name`. `chip` picks another chip's rounding."""
    return _native.instruction(name, target, chip or "")


def instructions(target: str, *, chip: str | None = None) -> list[Instruction]:
    """Every matrix instruction of the target."""
    return _native.instructions(target, chip or "")
