"""The program that this thread is building."""

from __future__ import annotations

import contextlib
import contextvars
import dataclasses
import itertools
from collections.abc import Iterator, Mapping
from typing import Any, Literal

from tilewright import _native
from tilewright._staging import location
from tilewright._staging.location import fail

BlockKind = Literal["kernel", "loop", "branch", "warp group"]

_current: contextvars.ContextVar[Stage | None] = contextvars.ContextVar("stage", default=None)

#: Orders the opening of blocks and the reading of names.
clock = itertools.count(1)


@dataclasses.dataclass(eq=False)
class Block:
    kind: BlockKind
    line: int
    start: int
    is_open: bool = True
    #: Of a loop: why `break` cannot be used in it, if it cannot, and whether it has been.
    forbids_jumps: str = ""
    has_break: bool = False


class ProbeFinished(BaseException):
    """Ends a run that only had to learn the parameters' types."""


class Stage:
    """Without `sizes` this is a probe, in which T.const gives symbols and no kernel is built."""

    def __init__(self, name: str, sizes: Mapping[str, int] | None) -> None:
        self._builder = _native.Builder(name)
        self._conditional = 0
        self.sizes = sizes
        self.constants: dict[str, _native.Expr | int] = {}
        self.blocks: list[Block] = []
        self.block_indices: list[_native.Expr] = []
        self.block_extents: list[_native.Expr] = []
        self.thread_extents: list[int] = []
        #: Buffers and scalars, in the builder's order.
        self.parameters: list[Any] = []
        self.outputs: list[Any] = []

    @property
    def is_probe(self) -> bool:
        return self.sizes is None

    def builder(self) -> _native.Builder:
        """The builder, told of the user's current line."""
        self._builder.at(*location.user_line())
        return self._builder

    def emitter(self) -> _native.Builder:
        """The same, for a statement that has an effect."""
        if self._conditional:
            fail(
                "this statement is reached from `and`, `or` or `a if c else b` on a device condition, "
                "where it would run whatever the condition; use an `if` statement"
            )
        return self.builder()

    def open_block(self, kind: BlockKind) -> None:
        self.blocks.append(Block(kind, location.user_line()[1], next(clock)))

    def leave_block(self) -> None:
        self.blocks.pop().is_open = False

    def end_block(self) -> None:
        self.builder().end()
        self.leave_block()

    @contextlib.contextmanager
    def conditionally(self) -> Iterator[None]:
        """Around an operand that the device may skip."""
        self._conditional += 1
        try:
            yield
        finally:
            self._conditional -= 1

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            with location.locating_errors():
                yield
        finally:
            _current.reset(token)


def current(what: str = "this") -> Stage:
    stage = _current.get()
    if stage is None:
        fail(f"{what} can only be used while a @T.prim_func or a @tilewright.jit kernel is being built")
    return stage


def in_kernel(what: str) -> Stage:
    stage = current(what)
    if not stage.blocks:
        fail(f"{what} must be inside `with T.Kernel(...)`")
    return stage
