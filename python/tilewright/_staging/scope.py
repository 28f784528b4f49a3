"""What a rewritten function calls: one Scope for each run of a kernel's or a macro's body."""

from __future__ import annotations

import builtins
import dataclasses
import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NoReturn

from tilewright import _native
from tilewright._dtypes import DType, Vector
from tilewright._native import Expr
from tilewright._staging import conditions, stage
from tilewright._staging.location import fail, warn
from tilewright._staging.loops import Loop, SerialLoop, jump
from tilewright._staging.tensor_type import declare_parameter
from tilewright._staging.values import Buffer, Element, Ref, Region


@dataclasses.dataclass
class _Binding:
    value: Any
    #: The blocks that were open when it was made.
    blocks: tuple[stage.Block, ...]
    #: It names a new buffer, which outlives its block.
    lasts: bool
    last_read: int = 0


def hold(name: str, value: Any) -> Any:
    """`value` as of now, under `name`. A new buffer or variable only takes the name."""
    if isinstance(value, Ref) and value.buffer.named:
        value = value._read_()
    if isinstance(value, Loop):
        value = value.assigned()
    if isinstance(value, Expr):
        building = stage.current()
        return building.builder().bind(name, value) if building.blocks else Expr(value)
    if isinstance(value, Vector):
        return Vector(stage.current().builder().bind_vector(name, value))
    if type(value) is tuple and any(isinstance(item, Expr | Vector) for item in value):
        return tuple(hold(f"{name}_{index}", item) for index, item in enumerate(value))
    _christen(name, value)
    return value


def _christen(name: str, value: Any) -> None:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else None
    for label, item in (
        [(name, value)] if items is None else ((f"{name}_{i}", x) for i, x in enumerate(items))
    ):
        if isinstance(item, Buffer | Ref):
            (item.buffer if isinstance(item, Ref) else item).christen(label)


def _is_new(value: Any) -> bool:
    return isinstance(value, Buffer | Ref) and not (value.buffer if isinstance(value, Ref) else value).named


def _is_scalar(value: Any) -> bool:
    return not _is_new(value) and (isinstance(value, Ref | Vector) or _native.as_expr(value) is not None)


class _Container:
    """The left side of `x[i] = v` or `x.a = v` on a Python object, where the old item may be a variable."""

    def __init__(self, target: Any, outlived: stage.Block | None) -> None:
        """`outlived` is a device loop or branch that began after `target` was made."""
        vars(self).update(_tw_target=target, _tw_outlived=outlived)

    def __getitem__(self, key: Any) -> Any:
        return self._tw_target[key]

    def __getattr__(self, name: str) -> Any:
        return getattr(self._tw_target, name)

    def __setitem__(self, key: Any, value: Any) -> None:
        target = self._tw_target
        old = (
            target.get(key) if isinstance(target, dict) else target[key] if isinstance(target, list) else None
        )
        if not _stores(old, value):
            target[key] = self._tw_held("item", value)

    def __setattr__(self, name: str, value: Any) -> None:
        if not _stores(getattr(self._tw_target, name, None), value):
            setattr(self._tw_target, name, self._tw_held(name, value))

    def _tw_held(self, name: str, value: Any) -> Any:
        block = self._tw_outlived
        if block is not None and _is_scalar(value):
            warn(
                f"this changes a Python object once, now, however often the device {block.kind} at line "
                f"{block.line} runs; to change a value at run time, make it with T.alloc_var"
            )
        return hold(name, value)


def _stores(old: Any, value: Any) -> bool:
    """Stores `value` if `old` is a variable that can take it."""
    if not isinstance(old, Ref) or not _is_scalar(value):
        return False
    if value is not old:
        old.write(value)
    return True


def _extreme(builtin: Callable[..., Any], on_device: Callable[[Expr, Expr], Expr]) -> Callable[..., Any]:
    def extreme(*args: Any, **options: Any) -> Any:
        values = list(args[0]) if len(args) == 1 else args
        if options or not any(isinstance(value, Expr | Ref) for value in values):
            return builtin(values, **options)
        return functools.reduce(on_device, map(_native.to_expr, values))

    return extreme


_DEVICE_BUILTINS: list[tuple[object, object]] = [
    (builtins.min, _extreme(builtins.min, _native.min)),
    (builtins.max, _extreme(builtins.max, _native.max)),
    (builtins.range, SerialLoop),
]


class Scope:
    """`undeclared` are the parameters that a bare annotation in the body may declare."""

    hold = staticmethod(hold)
    choose = staticmethod(conditions.choose)
    both = staticmethod(conditions.both)
    either = staticmethod(conditions.either)
    negate = staticmethod(conditions.negate)
    chain = staticmethod(conditions.chain)
    branch = conditions.Branch

    def __init__(self, undeclared: Iterable[str] = ()) -> None:
        self._stage = stage.current()
        self._depth = len(self._stage.blocks)
        self._bindings: dict[str, _Binding] = {}
        self._undeclared = set(undeclared)
        self.declared: dict[str, Buffer | Expr] = {}

    # Names

    def read(self, name: str, value: Any) -> Any:
        binding = self._bindings.get(name)
        # A comprehension or a lambda may have its own variable of this name.
        if binding is not None and binding.value is value:
            binding.last_read = next(stage.clock)
            block = binding.blocks[-1] if binding.blocks else None
            if block and not block.is_open and block.kind != "kernel" and not binding.lasts:
                fail(
                    f"{name} was assigned inside the {block.kind} at line {block.line}, which has ended; "
                    "to carry a value out of it, make the variable with T.alloc_var before it"
                )
        return value._read_() if isinstance(value, Ref) else value

    @staticmethod
    def take(name: str, value: Any) -> Any:
        """One of several values that are assigned together. A new variable stays new until then."""
        return value if _is_new(value) else hold(name, value)

    def define(self, name: str, value: Any, *, lasts: bool = False) -> Any:
        self._bindings[name] = _Binding(value, tuple(self._stage.blocks), lasts)
        return value

    def assign(self, name: str, value: Any, outer: Any = None) -> Any:
        """`outer` is the present value of a `nonlocal` name."""
        binding = self._bindings.get(name)
        if binding is not None and binding.blocks and not binding.blocks[-1].is_open:
            binding = None
        old = binding.value if binding else outer
        if _stores(old, value):
            return old
        if binding is not None:
            self._warn_if_carried(name, binding)
        lasts = isinstance(value, Buffer) and _is_new(value)
        return self.define(name, hold(name, value), lasts=lasts)

    def _warn_if_carried(self, name: str, binding: _Binding) -> None:
        loops = [block for block in self._stage.blocks if block.kind == "loop"]
        entered_since = [loop for loop in loops if loop not in binding.blocks]
        if entered_since and binding.last_read > entered_since[0].start:
            warn(
                f"this makes a new {name}, and each iteration of the loop at line {entered_since[0].line} "
                f"starts from the old one again; to carry it along, make {name} with T.alloc_var"
            )

    def annotated(self, value: Any, annotation: conditions.Thunk) -> Any:
        """`x: annotation = value`."""
        if not _is_scalar(value):
            return value
        dtype = annotation()
        return dtype(value) if isinstance(dtype, DType) else value

    def is_undeclared(self, name: str) -> bool:
        if name in self.declared:
            fail(f"the parameter {name} is declared twice")
        return name in self._undeclared

    def declare(self, name: str, annotation: conditions.Thunk) -> Any:
        if self._stage.blocks:
            fail(f"the parameter {name} must be declared before `with T.Kernel(...)`")
        self.declared[name] = declare_parameter(name, annotation())
        self._undeclared.discard(name)
        if self._stage.is_probe and not self._undeclared:
            raise stage.ProbeFinished
        return self.declared[name]

    def container(self, target: Any) -> Any:
        if isinstance(target, Region) or (isinstance(target, Expr) and not isinstance(target, Element)):
            fail(f"cannot assign to a part of {target}; index the buffer itself")
        if isinstance(target, Buffer | Element | Ref | Vector):
            return target
        block = self._stage.blocks[-1] if self._stage.blocks else None
        is_local = any(
            binding.value is target and block in binding.blocks for binding in self._bindings.values()
        )
        return _Container(target, None if is_local or block is None or block.kind == "kernel" else block)

    @staticmethod
    def builtin(function: object) -> object:
        return next((ours for theirs, ours in _DEVICE_BUILTINS if function is theirs), function)

    @staticmethod
    def sequence(indices: Any) -> Any:
        """Lets `as (bx,)` unpack a single index."""
        return (indices,) if isinstance(indices, Expr) else indices

    # Control flow

    def begin_loop(self, loop: Any, names: Sequence[str]) -> Any:
        if isinstance(loop, range):
            loop = SerialLoop(loop.start, loop.stop, loop.step)
        if not isinstance(loop, Loop):
            fail(
                f"`for` in a kernel takes range, T.serial, T.unroll, T.Parallel or T.Pipelined, not a "
                f"{type(loop).__name__}; loop over Python values in a comprehension or a plain function"
            )
        indices = loop.begin(stage.in_kernel("a `for` loop").emitter(), names)
        self._stage.open_block("loop")
        self._stage.blocks[-1].forbids_jumps = loop.forbids_jumps
        if len(names) not in (1, len(indices)):
            fail(f"the loop has {len(indices)} indices, but names {len(names)}: {', '.join(names)}")
        return indices[0] if len(indices) == 1 else tuple(indices)

    def begin_while(self) -> None:
        self.begin_loop(SerialLoop(2**63 - 1), ["turn"])

    def keeps_looping(self, value: Any, is_literal: bool) -> bool:
        """Leaves the loop where `value` is false. Returns whether to trace its body."""
        condition = conditions.on_device(value)
        if condition is None and value and not is_literal:
            fail(
                "this `while` tests a Python value, which the device cannot change, so it would never end; "
                "make the variable with T.alloc_var"
            )
        if condition is None and value:
            return True
        builder = self._stage.emitter()
        builder.begin_if(_native.logical_not(_native.to_expr(False) if condition is None else condition))
        _native.jump(builder, True)
        builder.end()
        return condition is not None

    @staticmethod
    def jump(leaves_loop: bool) -> None:
        jump(leaves_loop=leaves_loop)

    def end_loop(self, has_else: bool, needs_break: bool = False) -> None:
        loop = self._stage.blocks[-1]
        if loop.has_break and has_else:
            self.unsupported("`else` after a loop with `break`", "note the break in a T.alloc_var")
        if needs_break and not loop.has_break:
            fail("this `while` never ends; give it a condition on the device, or a `break`")
        self._stage.end_block()

    def returned(self, value: Any) -> Any:
        for block in self._stage.blocks[self._depth :]:
            if block.kind != "kernel":
                fail(
                    f"cannot return from inside the device {block.kind} at line {block.line}; return after it"
                )
        return value

    def holds(self, value: Any, message: conditions.Thunk) -> Any:
        condition = conditions.on_device(value)
        if condition is None:
            return value
        if not self._stage.is_probe:
            builder = stage.in_kernel(f"`assert` on the run-time value {value}").emitter()
            _native.require(builder, condition, str(message()).encode(errors="replace").decode(), False)
        return True

    @staticmethod
    def unsupported(what: str, advice: str) -> NoReturn:
        fail(f"{what} is unsupported in a kernel; {advice}")
