"""Trying every configuration."""

from __future__ import annotations

import dataclasses
from typing import NamedTuple

from tilewright import _native, env
from tilewright._compile import compile
from tilewright._kernel import JITKernel
from tilewright._staging.program import PrimFunc
from tilewright.autotuner._hooks import Hooks
from tilewright.autotuner._jobs import worker_command
from tilewright.autotuner._reference import tag_of
from tilewright.autotuner._settings import Config, Settings
from tilewright.autotuner._space import Space


class Trial(NamedTuple):
    """What became of one configuration."""

    config: Config
    #: "measured", "stopped_early", "refused", "wrong", "faulted" or "timed_out".
    verdict: str
    latency: float | None
    problem: str


@dataclasses.dataclass(frozen=True)
class AutotuneResult:
    """The fastest configuration. Latencies are in milliseconds."""

    kernel: JITKernel
    func: PrimFunc = dataclasses.field(repr=False)
    config: Config
    latency: float
    ref_latency: float | None
    #: The GPU's model; or "simulator", whose latencies are counted cycles at 1 GHz and only rank.
    device: str
    from_disk: bool
    trials: list[Trial] = dataclasses.field(repr=False)

    def __post_init__(self) -> None:
        self.kernel.config, self.kernel.latency = self.config, self.latency
        self.kernel.ref_latency, self.kernel.tuning = self.ref_latency, self

    def for_space(self, space: Space) -> AutotuneResult:
        """The same configuration, built for other arguments."""
        func = space.trace(**space.values_of(self.config))
        return dataclasses.replace(self, func=func, kernel=compile(func, **space.options_of(self.config)))


def sweep(space: Space, settings: Settings) -> AutotuneResult:
    hooks = Hooks(space, settings)
    tuning = _run(hooks, space, settings)
    func, config = hooks.programs[tuning.best.index], space.configs[tuning.best.index]
    assert tuning.best.milliseconds is not None
    return AutotuneResult(
        compile(func, **space.options_of(config)),
        func,
        dict(config),
        tuning.best.milliseconds,
        tuning.reference_milliseconds,
        tuning.device,
        tuning.from_disk,
        [Trial(dict(space.configs[t.index]), t.verdict, t.milliseconds, t.problem) for t in tuning.trials],
    )


def _run(hooks: Hooks, space: Space, settings: Settings) -> _native.Tuning:
    try:
        return _native.sweep(
            hooks,
            name=space.name,
            labels=[
                " ".join(f"{key}={value!r}" for key, value in config.items()) for config in space.configs
            ],
            command=worker_command(),
            warmup=settings.warmup,
            rep=settings.rep,
            timeout=settings.timeout,
            early_stop_factor=settings.early_stop_factor if settings.early_stop else 0,
            tag=tag_of(settings),
            use_disk=env.is_cache_enabled(),
            checks=settings.ref_prog is not None and not settings.skip_check,
            times_reference=settings.ref_prog is not None,
            distributes=settings.executor is not None,
        )
    except _native.CompileError as error:
        raise error from error.__cause__ or hooks.failure
