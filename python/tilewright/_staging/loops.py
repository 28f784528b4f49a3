"""What a `for` statement in a kernel can loop over."""

from __future__ import annotations

import abc
import dataclasses
from collections.abc import Sequence
from typing import Any, NoReturn

from tilewright import _native
from tilewright._native import Expr, to_expr
from tilewright._staging import stage
from tilewright._staging.location import fail


def jump(*, leaves_loop: bool) -> None:
    """`break`, or else `continue`."""
    word = "break" if leaves_loop else "continue"
    building = stage.in_kernel(f"`{word}`")
    for loop in [block for block in building.blocks if block.kind == "loop"][-1:]:
        if loop.forbids_jumps:
            fail(f"cannot {word} in {loop.forbids_jumps}; guard the rest of its body with `if`")
        loop.has_break |= leaves_loop
    _native.jump(building.emitter(), leaves_loop)


class Loop(abc.ABC):
    #: Its name, if it is not one loop to the builder.
    forbids_jumps = ""

    @abc.abstractmethod
    def begin(self, builder: _native.Builder, names: Sequence[str]) -> list[Expr]:
        """Opens the loop, and returns its indices."""

    def assigned(self) -> Any:
        """What a name is bound to by `name = loop`."""
        return self

    def __iter__(self) -> NoReturn:
        fail(
            "a device loop needs a `for` statement in a kernel or macro; "
            "decorate this function with @T.macro, or use Python's range"
        )


@dataclasses.dataclass(eq=False)
class SerialLoop(Loop):
    start: Any
    stop: Any = None
    step: Any = None
    stages: int = 0
    unrolled: bool = False

    def begin(self, builder: _native.Builder, names: Sequence[str]) -> list[Expr]:
        start, stop = (0, self.start) if self.stop is None else (self.start, self.stop)
        bounds = to_expr(start), to_expr(stop), to_expr(1 if self.step is None else self.step)
        return [builder.begin_loop(*bounds, self.stages, self.unrolled, names[0])]


@dataclasses.dataclass(eq=False)
class ParallelLoop(Loop):
    extents: list[Expr]

    def begin(self, builder: _native.Builder, names: Sequence[str]) -> list[Expr]:
        return builder.begin_parallel(self.extents, list(names) if len(names) == len(self.extents) else [])
