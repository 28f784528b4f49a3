"""The parts of a sweep that must be Python. The native tuner calls them."""

import logging
import sys
from collections.abc import Callable, Sequence
from typing import Any

from tilewright import _native, _supply
from tilewright._compile import compile, recipe
from tilewright._kernel import JITKernel
from tilewright._staging.program import PrimFunc
from tilewright.autotuner import _jobs
from tilewright.autotuner._inputs import get_autotune_inputs
from tilewright.autotuner._reference import Reference
from tilewright.autotuner._settings import Settings
from tilewright.autotuner._space import Space

_ADVICE = "tune inside `with set_autotune_inputs(...)`, or give supply_prog"


class Hooks:
    """`make` and `arguments` return a string to refuse their candidate."""

    _reference: Reference

    def __init__(self, space: Space, settings: Settings) -> None:
        self._space = space
        self._settings = settings
        self.programs: dict[int, PrimFunc] = {}
        #: The first exception from the user's function.
        self.failure: Exception | None = None

    def make(self, index: int) -> _native.Recipe | str:
        space, config = self._space, self._space.configs[index]
        try:
            self.programs[index] = space.trace(**space.values_of(config))
        except Exception as error:
            self.failure = self.failure or error
            problem = str(error) if isinstance(error, _native.Error) else repr(error)
            return problem.encode(errors="replace").decode()
        return recipe(self.programs[index], **space.options_of(config))

    def arguments(self, index: int) -> tuple[JITKernel, list[Any]] | str:
        func, options = self.programs[index], self._space.options_of(self._space.configs[index])
        try:
            kernel = compile(func, **{**options, "executor": "sim"})
        except (_native.CompileError, _native.InternalError) as error:
            return str(error)
        inputs = list(self._inputs(func, kernel, recipe(func, **options).executor))
        if self._settings.ref_prog is not None:
            self._reference = Reference(self._settings, inputs)
        return kernel, inputs

    def check(self, *tensors: list[Any]) -> str:
        return self._reference.problem(*tensors)

    def time_reference(self) -> float:
        return self._reference.milliseconds()

    def distribute(self, load: bytes, jobs: Sequence[bytes], done: Callable[[bytes], None]) -> None:
        assert self._settings.executor is not None
        _jobs.distribute(self._settings.executor, load, jobs, done)

    def log(self, line: str) -> None:
        if logging.getLogger("tilewright").level <= logging.INFO:
            print(line, file=sys.stderr, flush=True)

    def _inputs(self, func: PrimFunc, kernel: JITKernel, executor: str) -> Sequence[Any]:
        given, of_call = get_autotune_inputs(), self._space.arguments
        if given is not None:
            return given
        parameters = _supply.parameters_of(kernel)
        if self._settings.supply_prog is not None:
            return self._settings.supply_prog(parameters)
        if of_call and func.arguments.keys() <= of_call.keys():
            return [of_call[name] for name in func.arguments]
        return _supply.make_inputs(parameters, self._settings.supply_type, executor, _ADVICE)
