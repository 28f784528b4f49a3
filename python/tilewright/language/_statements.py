"""Jumps, printing, assertions, and calls of users' device code."""

from typing import Any

from tilewright import _native
from tilewright._dtypes import DType, Vector
from tilewright._native import to_expr
from tilewright._staging import stage
from tilewright._staging.location import fail
from tilewright._staging.loops import jump
from tilewright._staging.values import Buffer, Pointer, Region, to_operand
from tilewright.language._arguments import integer
from tilewright.language._pointers import access_ptr, address_of

# fmt: off
__all__ = [
    "access_ptr", "address_of", "assume", "call_extern", "call_pure_extern", "device_assert", "evaluate",
    "import_source", "loop_break", "print",
]
# fmt: on

_NO_RESULT = ("handle", "void", "")


def _text(value: Any) -> str:
    return str(value).encode(errors="backslashreplace").decode()


def loop_break() -> None:
    """`break`, which a macro or a plain function can use on its caller's loop."""
    jump(leaves_loop=True)


def evaluate(value: Any) -> None:
    """Does nothing: a call takes effect where it is made."""


def print(obj: Any = None, msg: str = "", warp_group_id: int = 0, warp_id: int = 0) -> None:
    """Prints a value or a message from each thread, or a tile's elements from the first of one warp."""
    builder = stage.in_kernel("T.print").emitter()
    if isinstance(obj, Buffer | Region):
        thread = 128 * integer(warp_group_id, "warp_group_id") + 32 * integer(warp_id, "warp_id")
        _native.print_elements(builder, _text(msg), to_operand(obj, "T.print's tile", vectors=True), thread)
    elif isinstance(obj, Vector):
        for lane in range(obj.dtype.lanes):
            print(obj[lane], f"{msg or 'vector'}[{lane}]")
    elif obj is None or isinstance(obj, str):
        _native.print_message(builder, _text(" ".join(str(part) for part in (msg, obj) if part)))
    else:
        _native.print_value(builder, _text(msg), to_expr(obj))


def device_assert(condition: Any, msg: str = "", no_stack_info: bool = False) -> None:
    """Ends the launch with an error unless the condition holds."""
    _native.require(stage.in_kernel("T.device_assert").emitter(), to_expr(condition), _text(msg), False)


def assume(cond: Any) -> None:
    """A promise, which the simulator checks inside a kernel. It changes no code."""
    building = stage.current("T.assume")
    if building.blocks:
        _native.require(building.emitter(), to_expr(cond), "", True)


def import_source(source: str | None = None) -> None:
    """Puts device code, in the target's language, before the kernel."""
    if source is not None:
        _native.import_source(stage.current("T.import_source").builder(), _text(source))


def _argument(value: Any) -> _native.CallArgument:
    if isinstance(value, Buffer | Region):
        value = address_of(value)
    if isinstance(value, Pointer):
        return _native.CallArgument(to_operand(value.element, "an address"), value.writes)
    return _native.CallArgument(to_expr(value))


def call_extern(*args: Any, dtype: Any = None) -> Any:
    """`call_extern(dtype, name, *arguments)` calls device code. "handle" or "void" means no result."""
    if dtype is None and args:
        dtype, args = args[0], args[1:]
    if not args or not isinstance(args[0], str):
        fail("T.call_extern takes the result's type and then the function's name, as in ('float32', 'f', x)")
    result = None if dtype in _NO_RESULT else DType(dtype)
    if result is not None and result.is_vector:
        fail(f"T.call_extern cannot return the vector type {result}; pass an address to write to")
    arguments = [_argument(value) for value in args[1:]]
    return _native.call(stage.in_kernel("T.call_extern").emitter(), result, _text(args[0]), arguments)


call_pure_extern = call_extern
