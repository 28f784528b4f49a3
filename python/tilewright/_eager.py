"""A `@jit` function that is itself the kernel: calling it with tensors compiles and launches."""

from __future__ import annotations

import ast
import functools
import inspect
import math
import types
from collections.abc import Callable, Mapping
from typing import Any

from tilewright import _native
from tilewright._compile import compile
from tilewright._dtypes import DType
from tilewright._kernel import JITKernel
from tilewright._memo import Memo
from tilewright._native import ArgumentError
from tilewright._staging import source
from tilewright._staging.program import ConstantSource, PrimFunc, Tracer
from tilewright._staging.tensor_type import Tensor

_TENSOR_TYPES = frozenset({"Tensor()", "Tensor[]", "Buffer()", "StridedTensor()"})


def is_eager(function: Callable[..., Any]) -> bool:
    """Whether the function's own statements, rather than those of one that it defines, make a kernel."""
    if not isinstance(function, types.FunctionType) or function.__name__ == "<lambda>":
        return False
    if not source.is_available(function):
        return "Kernel" in function.__code__.co_names
    definition = source.definition(function)
    return (
        bool(source.annotated_in_body(definition))
        or any(
            _last_name(parameter.annotation) in _TENSOR_TYPES for parameter in source.parameters(definition)
        )
        or any(_last_name(node) == "Kernel()" for node in source.own_nodes(definition))
    )


def _last_name(node: ast.AST | None) -> str:
    if isinstance(node, ast.Call):
        return _last_name(node.func) + "()"
    if isinstance(node, ast.Subscript):
        return _last_name(node.value) + "[]"
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "")


class _Specialisation:
    """The kernels for one set of compile-time arguments, by the values of their T.const sizes."""

    def __init__(self) -> None:
        self.sources: dict[str, ConstantSource] | None = None
        self.kernels: dict[tuple[tuple[str, int], ...], tuple[JITKernel, list[str]]] = {}


class EagerKernel:
    __wrapped__: Callable[..., Any]

    def __init__(self, function: types.FunctionType, options: Mapping[str, Any]) -> None:
        functools.update_wrapper(self, function)
        self._tracer = Tracer(function)
        self.options = options
        self._signature = inspect.signature(function)
        self._names = list(self._signature.parameters)
        parameters = self._signature.parameters.values()
        self._defaults = {p.name: p.default for p in parameters if p.default is not p.empty}
        self._plain = all(p.kind is p.POSITIONAL_OR_KEYWORD for p in parameters)
        self._types = {
            name: annotation
            for name, annotation in self._tracer.body.annotations().items()
            if isinstance(annotation, Tensor | DType)
        }
        self.run_time = self._tracer.annotated_in_body | self._types.keys()
        self._specialisations: Memo[_Specialisation] = Memo(function)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        values = self._bind(args, kwargs)
        kernel, arguments = self._kernel(values, {})
        return kernel(*[values[name] for name in arguments])

    def compile(self, /, *args: Any, **kwargs: Any) -> JITKernel:
        """The kernel, which takes the run-time arguments only. Give tensors, or T.const sizes by keyword."""
        return self._kernel(*self._bind_without_tensors(args, kwargs))[0]

    def get_tir(self, /, *args: Any, **kwargs: Any) -> PrimFunc:
        """The program that `compile` would compile."""
        values, sizes = self._bind_without_tensors(args, kwargs)
        return self._trace(values, self._sizes(_Specialisation(), values, sizes))

    def get_kernel_source(self, /, *args: Any, **kwargs: Any) -> str:
        return self.compile(*args, **kwargs).get_kernel_source()

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def _bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        if self._plain and len(args) <= len(self._names):
            values = {**self._defaults, **dict(zip(self._names, args, strict=False)), **kwargs}
            rest = self._names[len(args) :]
            if len(values) == len(self._names) and all(name in rest for name in kwargs):
                return values
        return self._bind_by(self._signature.bind, args, kwargs)

    def _bind_by(self, bind: Callable[..., inspect.BoundArguments], args: Any, kwargs: Any) -> dict[str, Any]:
        try:
            bound = bind(*args, **kwargs)
        except TypeError as error:
            raise ArgumentError(f"{self._tracer.name}{self._signature}: {error}") from None
        bound.apply_defaults()
        return dict(bound.arguments)

    def _bind_without_tensors(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[dict[str, Any], dict[str, int]]:
        sizes = {name: kwargs.pop(name) for name in list(kwargs) if name not in self._names}
        for name, size in sizes.items():
            if not hasattr(size, "__index__"):
                raise ArgumentError(
                    f"{name}={size!r} is neither a parameter of {self._tracer.name} nor a size"
                )
        values = self._bind_by(self._signature.bind_partial, args, kwargs)
        for name in self._names:
            if name not in values and name not in self.run_time:
                raise ArgumentError(
                    f"{self._tracer.name} needs a value for the compile-time parameter {name!r}"
                )
        return values, {name: int(size) for name, size in sizes.items()}

    def _kernel(self, values: dict[str, Any], given: Mapping[str, int]) -> tuple[JITKernel, list[str]]:
        # Of a run-time argument, only whether it is None can change the program.
        key = [values.get(name, 0) is None if name in self.run_time else values[name] for name in self._names]
        specialisation = self._specialisations.get(key, _Specialisation)
        sizes = self._sizes(specialisation, values, given)
        entry = specialisation.kernels.get(tuple(sizes.items()))
        if entry is None:
            func = self._trace(values, sizes)
            entry = compile(func, **self.options), list(func.arguments)
            specialisation.kernels[tuple(sizes.items())] = entry
            self._specialisations.accept_changes()
        return entry

    def _static(self, values: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in values.items() if name not in self.run_time or value is None}

    def _trace(self, values: dict[str, Any], sizes: dict[str, int]) -> PrimFunc:
        return self._tracer.trace(self._static(values), self._types, sizes)

    def _sizes(
        self, specialisation: _Specialisation, values: dict[str, Any], given: Mapping[str, int]
    ) -> dict[str, int]:
        if given and self.run_time.isdisjoint(values.keys() - self._defaults.keys()):
            return dict(sorted(given.items()))
        if specialisation.sources is None:
            found = self._tracer.find_constants(self._static(values), self._types)
            specialisation.sources = dict(sorted(found.items()))
        sizes = {
            name: _measure(values[place.parameter], place)
            for name, place in specialisation.sources.items()
            if place.parameter in values
        }
        return {**sizes, **given} if given else sizes


def _measure(array: Any, place: ConstantSource) -> int:
    is_packed = _native.dtype_bits(place.dtype) == 4
    if is_packed and str(getattr(array, "dtype", "")).endswith("int8"):
        # Bytes stand for pairs along the last axis.
        is_doubled = place.is_stride != (place.axis == place.rank - 1)
        return _measure(array, place._replace(dtype="uint8")) * (2 if is_doubled else 1)
    shape = None if place.is_stride or is_packed else getattr(array, "shape", None)
    if shape is not None and len(shape) == place.rank:
        return int(shape[place.axis])
    facts = _native.describe(array, place.parameter)
    if len(facts.shape) != place.rank:
        raise ArgumentError(
            f"argument '{place.parameter}' must have rank {place.rank}, but its shape is {facts.shape}"
        )
    if not place.is_stride:
        return facts.shape[place.axis]
    return facts.strides[place.axis] if facts.strides else math.prod(facts.shape[place.axis + 1 :])
