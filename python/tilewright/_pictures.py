"""How layouts show in notebooks."""

from collections.abc import Iterable
from typing import Any

from tilewright import _native


class Pictured:
    def _repr_svg_(self) -> str | None:
        raise NotImplementedError

    def _repr_html_(self) -> str | None:
        """Unlike an image, inline SVG keeps its tooltips."""
        svg = self._repr_svg_()
        return svg and f'<div style="overflow-x: auto">{svg}</div>'


class OperandLayout(Pictured, list[list[Any]]):
    """[lane][slot] -> (row, column). It is a list of lists in every other way, and copies are plain ones."""

    def __init__(self, lanes: Iterable[list[Any]], instruction: _native.Instruction, operand: str) -> None:
        super().__init__(lanes)
        self._operand = instruction, operand

    def _repr_svg_(self) -> str:
        return _native.operand_svg(*self._operand)

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)
