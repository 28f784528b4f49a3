"""Runs a kernel's function, which gives its program."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, NoReturn

from tilewright import _native
from tilewright._staging import source
from tilewright._staging.body import Body
from tilewright._staging.location import fail, locating_errors
from tilewright._staging.scope import Scope
from tilewright._staging.stage import ProbeFinished, Stage
from tilewright._staging.tensor_type import declare_parameter
from tilewright._staging.values import Buffer


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class PrimFunc:
    """A finished tile program, ready for `tilewright.compile`. It prints as its IR."""

    name: str
    program: _native.Program
    #: Each run-time parameter of the Python function, in its order, with its index in the program.
    arguments: dict[str, int]
    #: The indices of the outputs, in the order in which the function returns them.
    results: list[int]

    def script(self) -> str:
        return self.program.text()

    __repr__ = script

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise _native.ArgumentError(
            f"{self.name} is not compiled; call tilewright.compile({self.name}) first"
        )


class ConstantSource(NamedTuple):
    """Where a call's value of a T.const size is read."""

    parameter: str
    rank: int
    axis: int
    is_stride: bool
    dtype: str


class _Undeclared:
    """Stands for a run-time argument until its annotation has run."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __repr__(self) -> str:
        return f"the parameter {self._name}, which has no type yet"

    def _refuse(self, *args: Any) -> NoReturn:
        fail(f"{self._name} is used before its declaration, such as `{self._name}: T.Tensor(shape, dtype)`")

    __getitem__ = __setitem__ = __getattr__ = _refuse


def _index_of(value: object, items: list[Any]) -> int:
    return [id(item) for item in items].index(id(value))


class Tracer:
    """In its methods, `static` has the compile-time arguments, and `types` those that the signature types."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.body = Body(function)
        self.name = function.__name__
        self.annotated_in_body = source.annotated_in_body(self.body.definition)

    def trace(
        self, static: Mapping[str, Any], types: Mapping[str, Any], sizes: Mapping[str, int]
    ) -> PrimFunc:
        building = Stage(self.name, sizes)
        with building.active():
            scope = Scope(self.annotated_in_body - static.keys())
            results = self._results(building, self._run(scope, static, types))
            program = building.builder().finish()
        for name in sizes.keys() - building.constants.keys():
            raise _native.ArgumentError(
                f"{name} is neither a parameter of {self.name} nor one of its T.const sizes"
            )
        declared = [name for name in self.body.parameters if name in scope.declared]
        arguments = {name: _index_of(scope.declared[name], building.parameters) for name in declared}
        return PrimFunc(self.name, program, arguments, results)

    def find_constants(
        self, static: Mapping[str, Any], types: Mapping[str, Any]
    ) -> dict[str, ConstantSource]:
        """Runs the function as far as its last declaration, with symbols for its T.const sizes."""
        pending = self.annotated_in_body - static.keys()
        if not pending:
            return {}
        probe = Stage(self.name, None)
        try:
            with probe.active(), contextlib.suppress(ProbeFinished):
                scope = Scope(pending)
                self._run(scope, static, types)
        except _native.CompileError as error:
            if probe.constants:
                error.args = (f"{error} (T.const sizes are numbers only below the parameters' annotations)",)
            raise
        tensors = {name: value.handle for name, value in scope.declared.items() if isinstance(value, Buffer)}
        places = [
            (
                _native.cast(size, "int64"),
                ConstantSource(name, len(tensor.shape), axis, is_stride, tensor.dtype),
            )
            for is_stride in (True, False)
            for name, tensor in reversed(tensors.items())
            for axis, size in enumerate(tensor.strides if is_stride else tensor.shape)
        ]
        # The last match wins: a shape before a stride, and an earlier tensor before a later one.
        return {
            name: place
            for name, symbol in probe.constants.items()
            for size, place in places
            if _native.same(size, _native.cast(_native.to_expr(symbol), "int64"))
        }

    def _run(self, scope: Scope, static: Mapping[str, Any], types: Mapping[str, Any]) -> Any:
        values = {}
        for name in self.body.parameters:
            if name in static:
                values[name] = scope.define(name, static[name])
            elif name in self.annotated_in_body:
                values[name] = _Undeclared(name)
            elif name in types:
                values[name] = scope.declared[name] = declare_parameter(name, types[name])
            else:
                fail(f"the parameter {name} of {self.name} needs a type such as T.Tensor(shape, dtype)")
        return self.body.run(scope, values)

    def _results(self, building: Stage, returned: Any) -> list[int]:
        values = (
            [] if returned is None else list(returned) if isinstance(returned, tuple | list) else [returned]
        )
        if sorted(map(id, values)) != sorted(map(id, building.outputs)):
            outputs = ", ".join(output.name for output in building.outputs) or "it has none"
            fail(
                f"{self.name} must return each of its T.empty tensors once and nothing else ({outputs}), "
                f"but returns {returned!r}"
            )
        return [_index_of(value, building.parameters) for value in values]


def prim_func(function: Callable[..., Any]) -> PrimFunc:
    """Builds the program of a function whose parameters are all tensors and scalars."""
    with locating_errors():
        tracer = Tracer(function)
        return tracer.trace({}, tracer.body.annotations(), {})
