"""The autotuner's options, and its lists of configurations."""

import concurrent.futures
import dataclasses
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from tilewright._native import ArgumentError
from tilewright._supply import KernelParam, TensorSupplyType

Config = dict[str, Any]

#: Keys of a configuration that go to `compile`, unless the function has a parameter of that name.
COMPILE_KEYS = ("pass_configs", "schedule")
_IGNORED = frozenset(
    {
        "backend",
        "benchmark_devices",
        "benchmark_multi_gpu",
        "cache_input_tensors",
        "enable_grouped_compile",
        "group_compile_size",
        "use_pipeline",
    }
)


@dataclasses.dataclass(frozen=True)
class Settings:
    warmup: float = 25
    rep: float = 100
    timeout: float = 100
    supply_type: TensorSupplyType = TensorSupplyType.Auto
    ref_prog: Callable[..., Any] | None = None
    supply_prog: Callable[[list[KernelParam]], Sequence[Any]] | None = None
    rtol: float = 1e-2
    atol: float = 1e-2
    max_mismatched_ratio: float = 0.01
    skip_check: bool = False
    manual_check_prog: Callable[[list[Any], list[Any]], object] | None = None
    early_stop: bool = False
    early_stop_factor: float = 2.0
    executor: concurrent.futures.Executor | None = None

    def updated(self, options: Mapping[str, Any]) -> "Settings":
        names = [field.name for field in dataclasses.fields(self)]
        for name in options.keys() - _IGNORED - set(names):
            raise ArgumentError(f"the autotuner has no option {name!r}; its options are {', '.join(names)}")
        executor = options.get("executor")
        if executor is not None and not hasattr(executor, "submit"):
            raise ArgumentError(
                f"the autotuner's executor must be a concurrent.futures.Executor, not {executor!r}; "
                'give "sim" or "gpu" to jit or set_compile_args'
            )
        return dataclasses.replace(self, **{name: options[name] for name in names if name in options})


def list_configs(configs: Any) -> list[Config]:
    """From an iterable of dicts, or from a dict of lists, which stands for every combination."""
    found = configs
    if isinstance(configs, Mapping):
        choices = [
            value if isinstance(value, list | tuple | range) else [value] for value in configs.values()
        ]
        found = [dict(zip(configs, values, strict=True)) for values in itertools.product(*choices)]
    found = list(found) if isinstance(found, Iterable) else []
    if not found or not all(isinstance(config, Mapping) for config in found):
        raise ArgumentError(
            f"configs must hold at least one dict, such as [{{'block': 64}}], not {configs!r}"
        )
    return [dict(config) for config in found]
