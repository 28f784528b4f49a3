"""Tuning by hand, without the decorator."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from tilewright._compile import compile
from tilewright._eager import EagerKernel
from tilewright._jit import KernelFactory, jit
from tilewright._native import ArgumentError
from tilewright.autotuner._settings import Settings, list_configs
from tilewright.autotuner._space import Space
from tilewright.autotuner._sweep import AutotuneResult, sweep


class AutoTuner:
    """Tunes a function that takes a configuration's values by keyword and returns a `@T.prim_func`."""

    def __init__(self, fn: Callable[..., Any], configs: Any) -> None:
        self._jitted = fn if isinstance(fn, KernelFactory | EagerKernel) else jit(fn)
        self._configs = list_configs(configs() if callable(configs) else configs)
        self._options = dict(self._jitted.options)
        self._settings = Settings()

    @classmethod
    def from_kernel(cls, kernel: Callable[..., Any], configs: Any) -> AutoTuner:
        return cls(kernel, configs)

    def set_compile_args(self, out_idx: Any = None, target: str | None = None, **options: Any) -> AutoTuner:
        """Takes the options of `compile`."""
        names = list(inspect.signature(compile).parameters)[1:]
        for name in options.keys() - set(names):
            raise ArgumentError(f"compile has no option {name!r}; its options are {', '.join(names)}")
        given = {"out_idx": out_idx, "target": target, **options}
        self._options.update({name: value for name, value in given.items() if value is not None})
        return self

    def set_profile_args(self, **options: Any) -> AutoTuner:
        """Takes the options of `autotune`."""
        self._settings = self._settings.updated(options)
        return self

    def run(
        self,
        warmup: float | None = None,
        rep: float | None = None,
        timeout: float | None = None,
        **options: Any,
    ) -> AutotuneResult:
        """Takes the options of `autotune`, for this run only."""
        budgets = {"warmup": warmup, "rep": rep, "timeout": timeout}
        options.update({name: value for name, value in budgets.items() if value is not None})
        space = Space(self._jitted.__wrapped__, self._configs, self._jitted.get_tir, self._options)
        return sweep(space, self._settings.updated(options))

    __call__ = run
