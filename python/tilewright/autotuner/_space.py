"""A function and its configurations."""

import dataclasses
import inspect
from collections.abc import Callable, Mapping
from typing import Any

from tilewright._native import ArgumentError
from tilewright._staging.program import PrimFunc
from tilewright.autotuner._settings import COMPILE_KEYS, Config


@dataclasses.dataclass(frozen=True)
class Space:
    function: Callable[..., Any]
    configs: list[Config]
    #: Builds the program, given a configuration's values by keyword.
    trace: Callable[..., PrimFunc]
    #: For `compile`.
    options: Mapping[str, Any]
    #: The run-time arguments of the call that is being tuned, by name.
    arguments: Mapping[str, Any] = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        parameters = inspect.signature(self.function).parameters
        if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
            return
        for key in {key for config in self.configs for key in config} - {*parameters, *COMPILE_KEYS}:
            raise ArgumentError(
                f"a configuration sets {key!r}, but the parameters of {self.name} are {', '.join(parameters)}"
            )

    @property
    def name(self) -> str:
        return getattr(self.function, "__name__", "the kernel")

    def values_of(self, config: Config) -> Config:
        """The part of a configuration that goes to the function."""
        parameters = inspect.signature(self.function).parameters
        return {key: value for key, value in config.items() if key in parameters or key not in COMPILE_KEYS}

    def options_of(self, config: Config) -> dict[str, Any]:
        options = dict(self.options)
        for key in config.keys() - self.values_of(config).keys():
            options[key] = {**(options.get(key) or {}), **(config[key] or {})}
        return options
