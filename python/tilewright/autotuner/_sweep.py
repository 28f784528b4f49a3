"""Trying every configuration."""

from __future__ import annotations

import copy
import dataclasses
import sys
from typing import Any

from tilewright import _native, _supply
from tilewright._compare import Tolerance, as_list, assert_all_close
from tilewright._compile import compile
from tilewright._kernel import JITKernel
from tilewright._staging.program import PrimFunc
from tilewright.autotuner._inputs import get_autotune_inputs
from tilewright.autotuner._settings import Config, Settings
from tilewright.autotuner._space import Space


@dataclasses.dataclass(frozen=True)
class AutotuneResult:
    """The fastest configuration. Latencies are in milliseconds."""

    kernel: JITKernel
    func: PrimFunc
    config: Config
    latency: float
    ref_latency: float | None

    def __post_init__(self) -> None:
        self.kernel.config, self.kernel.latency = self.config, self.latency
        self.kernel.ref_latency = self.ref_latency

    def for_space(self, space: Space) -> AutotuneResult:
        """The same configuration, built for other arguments."""
        func = space.trace(**space.values_of(self.config))
        return dataclasses.replace(self, func=func, kernel=compile(func, **space.options_of(self.config)))


def sweep(space: Space, settings: Settings) -> AutotuneResult:
    results: list[AutotuneResult] = []
    failure: Exception | None = None
    for config in space.configs:
        if len(results) == _native.limit_from_environment("TILEWRIGHT_TUNE_LIMIT"):
            break
        try:
            results.append(_measure(space, config, settings))
        except Exception as error:
            print(f"{space.name} {config}: {error}", file=sys.stderr)
            failure = failure or error
    if not results:
        raise _native.CompileError(f"no configuration of {space.name} works: {failure}") from failure
    return min(results, key=lambda result: result.latency)


def _measure(space: Space, config: Config, settings: Settings) -> AutotuneResult:
    func = space.trace(**space.values_of(config))
    kernel = compile(func, **space.options_of(config))
    profiler = kernel.get_profiler(settings.supply_type)
    inputs: Any = get_autotune_inputs()
    if inputs is None and settings.supply_prog:
        inputs = settings.supply_prog(_supply.parameters_of(kernel))
    if inputs is None and space.arguments and func.arguments.keys() <= space.arguments.keys():
        inputs = [space.arguments[name] for name in func.arguments]
    inputs = profiler._get_inputs() if inputs is None else _copies(inputs)
    ref_latency = None
    if settings.ref_prog:
        if not settings.skip_check:
            expected, actual = as_list(settings.ref_prog(*_copies(inputs))), as_list(kernel(*inputs))
            if settings.manual_check_prog:
                settings.manual_check_prog(actual, expected)
            else:
                tolerance = Tolerance(settings.atol, settings.rtol, settings.max_mismatched_ratio)
                assert_all_close(actual, expected, tolerance)
        ref_latency = profiler.do_bench(
            settings.ref_prog, settings.warmup, settings.rep, input_tensors=inputs
        )
    latency = profiler.do_bench(None, settings.warmup, settings.rep, input_tensors=inputs)
    return AutotuneResult(kernel, func, config, latency, ref_latency)


def _copies(inputs: list[Any]) -> list[Any]:
    return [x.detach().clone() if hasattr(x, "detach") else copy.deepcopy(x) for x in inputs]
