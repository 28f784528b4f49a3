"""`autotune`, which stacks on `jit` in either style."""

from __future__ import annotations

import functools
import inspect
import types
from collections.abc import Sequence
from typing import Any

from tilewright._eager import EagerKernel
from tilewright._jit import KernelFactory
from tilewright._kernel import JITKernel
from tilewright._memo import Memo
from tilewright._native import ArgumentError
from tilewright.autotuner._settings import Config, Settings, list_configs
from tilewright.autotuner._space import Space
from tilewright.autotuner._sweep import AutotuneResult, sweep


class TunedFunction:
    """A `@jit` function that tunes on its first call with each set of compile-time values and shapes."""

    def __init__(
        self, jitted: KernelFactory | EagerKernel, configs: Any, settings: Settings, unkeyed: Sequence[str]
    ) -> None:
        self._function = jitted.__wrapped__
        functools.update_wrapper(self, self._function)
        self.get_tir = jitted.get_tir
        self._jitted = jitted
        self._signature = inspect.signature(self._function)
        self._configs = configs if callable(configs) else list_configs(configs)
        self._settings = settings
        self._unkeyed = frozenset(unkeyed)
        self._run_time = jitted.run_time if isinstance(jitted, EagerKernel) else frozenset()
        self._choices: Memo[list[AutotuneResult]] = Memo(self._function)
        self._results: Memo[AutotuneResult | None] = Memo(self._function)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if isinstance(self._jitted, KernelFactory):
            return self.compile(*args, **kwargs)
        given = self._bind(args, kwargs)
        result = self._result(given, args, kwargs)
        if result is None:
            return self._jitted(*args, **kwargs)
        values = self._with_defaults(given)
        for name in result.func.arguments.keys() - values.keys():
            raise ArgumentError(f"{self._function.__name__}{self._signature}: missing the argument {name!r}")
        return result.kernel(*[values[name] for name in result.func.arguments])

    def compile(self, /, *args: Any, **kwargs: Any) -> JITKernel:
        """The fastest kernel, with its `config` and `latency`."""
        result = self._result(self._bind(args, kwargs), args, kwargs)
        return self._jitted.compile(*args, **kwargs) if result is None else result.kernel

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def _bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        """By name. The keywords need not be parameters: they may be T.const sizes."""
        return {**self._signature.bind_partial(*args).arguments, **kwargs}

    def _with_defaults(self, given: dict[str, Any]) -> dict[str, Any]:
        parameters = self._signature.parameters.values()
        return {**{p.name: p.default for p in parameters if p.default is not p.empty}, **given}

    def _key(self, given: dict[str, Any], left_out: frozenset[str]) -> list[object]:
        return [
            (name, _form_of(value) if name in self._run_time else value)
            for name, value in sorted(given.items(), key=lambda item: item[0])
            if name not in left_out
        ]

    def _result(
        self, given: dict[str, Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> AutotuneResult | None:
        """None if the caller chose the configuration."""
        return self._results.get(self._key(given, frozenset()), lambda: self._tune(given, args, kwargs))

    def _tune(
        self, given: dict[str, Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> AutotuneResult | None:
        configs = list_configs(self._configs(*args, **kwargs)) if callable(self._configs) else self._configs
        tunable = {key for config in configs for key in config} & self._signature.parameters.keys()
        values = self._with_defaults(given)
        if tunable & given.keys() and tunable <= values.keys():
            return None
        space = Space(
            self._function,
            _without(configs, given),
            functools.partial(self._jitted.get_tir, *args, **kwargs),
            self._jitted.options,
            {name: value for name, value in values.items() if name in self._run_time},
        )
        if not self._unkeyed:
            return sweep(space, self._settings)
        earlier = self._choices.get(self._key(given, self._unkeyed), list)
        earlier.append(earlier[0].for_space(space) if earlier else sweep(space, self._settings))
        return earlier[-1]


def _form_of(value: Any) -> object:
    """What of a run-time argument can change the program or the best configuration."""
    if not hasattr(value, "shape"):
        return value is None
    strides = value.stride() if hasattr(value, "stride") else getattr(value, "strides", None)
    return tuple(value.shape), strides, str(value.dtype), str(getattr(value, "device", ""))


def _without(configs: list[Config], given: dict[str, Any]) -> list[Config]:
    """The distinct configurations that remain once the caller has fixed some values."""
    remaining: list[Config] = []
    for config in configs:
        rest = {key: value for key, value in config.items() if key not in given}
        if len(rest) == len(config) or rest not in remaining:
            remaining.append(rest)
    return remaining


def autotune(
    func: Any = None, /, *, configs: Any, do_not_specialize: Sequence[str] | None = None, **options: Any
) -> Any:
    """Makes a `@jit` function use the fastest of `configs`. Put it above `@jit`.

    `configs` is a list of dicts of keyword arguments, a dict of lists, or a function of the call's arguments
    that returns either. Arguments named in `do_not_specialize` share one tuning. docs/tuning.md lists
    the other options.
    """
    settings = Settings().updated(options)

    def decorate(jitted: Any) -> TunedFunction:
        if not isinstance(jitted, KernelFactory | EagerKernel):
            raise ArgumentError(f"autotune decorates a @jit function, but got {jitted!r}; put @jit below it")
        return TunedFunction(jitted, configs, settings, do_not_specialize or ())

    return decorate if func is None else decorate(func)
