"""Timing kernels, and checking them against a reference on made-up inputs."""

from __future__ import annotations

import enum
import importlib
import importlib.util
import statistics
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from tilewright import _arrays, _native
from tilewright._dtypes import DType
from tilewright._native import ArgumentError

__all__ = ["Profiler", "TensorSupplyType", "do_bench"]

_SUMMARIES: dict[str, Callable[[list[float]], float]] = {
    "min": min,
    "max": max,
    "mean": statistics.fmean,
    "median": statistics.median,
}
_BACKENDS = ("event", "cupti", "cudagraph")
_CPU_EXECUTORS = ("sim", "isa")
_MOST_CALLS = 1000


class TensorSupplyType(enum.Enum):
    """How a profiler fills the inputs that it makes."""

    Integer = 1
    Uniform = 2
    Normal = 3
    Randn = 4
    Zero = 5
    One = 6
    Auto = 7


def do_bench(
    fn: Callable[[], object],
    warmup: float = 25,
    rep: float = 100,
    _n_warmup: int = 0,
    _n_repeat: int = 0,
    quantiles: Sequence[float] | None = None,
    fast_flush: bool = True,
    backend: str = "event",
    return_mode: str = "mean",
    device: Any = None,
) -> Any:
    """Milliseconds that `fn()` takes: by GPU events with a cold L2 cache, or without a GPU by the clock.

    `warmup` and `rep` are budgets in milliseconds, which `_n_warmup` and `_n_repeat` replace by counts.
    With several `quantiles` the result is a list. Every `backend` times by events.
    """
    if return_mode not in _SUMMARIES:
        raise ArgumentError(f"return_mode is {return_mode!r}; use one of {', '.join(_SUMMARIES)}")
    if backend not in _BACKENDS:
        raise ArgumentError(f"backend is {backend!r}; use one of {', '.join(_BACKENDS)}")
    measure = _timer(fn, _device_index(device))
    fn()
    estimate = max(measure(1)[0], 1e-3)
    for _ in range(_n_warmup or min(int(warmup / estimate), _MOST_CALLS)):
        fn()
    times = measure(_n_repeat or min(max(int(rep / estimate), 1), _MOST_CALLS))
    if quantiles is None:
        return _SUMMARIES[return_mode](times)
    results = np.quantile(times, list(quantiles)).tolist()
    return results[0] if len(results) == 1 else results


def _device_index(device: Any) -> int:
    """A GPU's index, or -1 for the host."""
    if isinstance(device, int):
        return device
    kind, _, index = str(device).partition(":")
    if kind == "cpu" or _native.device_count() == 0:
        return -1
    return int(index) if index else _native.current_device()


def _timer(fn: Callable[[], object], gpu: int) -> Callable[[int], list[float]]:
    def by_clock() -> float:
        start = time.perf_counter()
        fn()
        return (time.perf_counter() - start) * 1e3

    if gpu < 0:
        return lambda repeats: [by_clock() for _ in range(repeats)]
    torch = sys.modules.get("torch")
    stream = torch.cuda.current_stream(gpu).cuda_stream if torch and torch.cuda.is_available() else 0
    return lambda repeats: _native.time_on_device(gpu, stream, repeats, fn)


class Profiler:
    """Runs a kernel on inputs that it makes: PyTorch tensors if there is a GPU or PyTorch is imported."""

    def __init__(self, kernel: _native.Kernel, supply_type: TensorSupplyType = TensorSupplyType.Auto) -> None:
        self.func = kernel
        self.supply_type = supply_type

    def __call__(self, *args: Any) -> Any:
        return self.func(*args)

    def do_bench(
        self,
        func: Callable[..., object] | None = None,
        warmup: float = 25,
        rep: float = 100,
        n_warmup: int = 0,
        n_repeat: int = 0,
        input_tensors: Sequence[Any] | None = None,
        backend: str = "event",
        quantiles: Sequence[float] | None = None,
        return_mode: str = "mean",
        dynamic_symbolic_constraints: Mapping[str, int] | None = None,
        device: Any = None,
    ) -> Any:
        """Milliseconds that the kernel, or `func`, takes on the inputs. See `profiler.do_bench`."""
        inputs = self._inputs(dynamic_symbolic_constraints) if input_tensors is None else input_tensors
        timed = func or self.func
        return do_bench(
            lambda: timed(*inputs),
            warmup,
            rep,
            n_warmup,
            n_repeat,
            quantiles,
            backend=backend,
            return_mode=return_mode,
            device=self._device_of(inputs) if device is None else device,
        )

    def assert_allclose(
        self,
        reference_program: Callable[..., Any],
        input_tensors: Sequence[Any] | None = None,
        atol: float = 1e-2,
        rtol: float = 1e-2,
        max_mismatched_ratio: float = 0.01,
    ) -> None:
        """Compares the kernel's outputs with the reference's. By default 1% of the elements may differ."""
        inputs = self._inputs() if input_tensors is None else input_tensors
        expected = _as_list(reference_program(*inputs))
        actual = _as_list(self.func(*inputs))
        if not actual or len(actual) != len(expected):
            raise AssertionError(
                f"the kernel returned {len(actual)} outputs and the reference {len(expected)}"
            )
        for index, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
            if theirs is not None:
                _compare(f"output {index}", ours, theirs, atol, rtol, max_mismatched_ratio)

    def _device_of(self, inputs: Sequence[Any]) -> int | None:
        arrays = [x for x in inputs if hasattr(x, "__dlpack__")]
        if self.func.executor in _CPU_EXECUTORS:
            return -1
        return _native.describe(arrays[0], "input_tensors").gpu if arrays else None

    def _inputs(self, sizes: Mapping[str, int] | None = None) -> list[Any]:
        random = np.random.default_rng(0)
        device = self._torch_device()
        inputs = []
        for name, dtype, shape, strides in self.func._signature(dict(sizes or {})):
            if shape is None or strides is None:
                raise ArgumentError(f"cannot make up the scalar {name!r}; pass input_tensors")
            if any(_native.as_integer(extent) is None for extent in shape):
                raise ArgumentError(
                    f"{name!r} has the dynamic shape {shape}; "
                    "pass input_tensors or dynamic_symbolic_constraints"
                )
            extents = [int(extent) for extent in shape]
            steps = _strides(extents, strides)
            count = 0 if 0 in extents else 1 + sum((n - 1) * s for n, s in zip(extents, steps, strict=True))
            values = _random_values(random, self.supply_type, DType(dtype), count)
            inputs.append(_as_array(values, DType(dtype), extents, steps, device))
        return inputs

    def _torch_device(self) -> str | None:
        on_gpu = self.func.executor not in _CPU_EXECUTORS and _native.device_count() > 0
        if on_gpu and importlib.util.find_spec("torch"):
            return "cuda" if importlib.import_module("torch").cuda.is_available() else "cpu"
        return "cpu" if "torch" in sys.modules else None


def _strides(shape: list[int], declared: list[_native.Expr]) -> list[int]:
    """The declared strides, with each dynamic one as small as the axes after it allow."""
    strides: list[int] = []
    span = 1
    for extent, stride in zip(reversed(shape), reversed(declared), strict=True):
        known = _native.as_integer(stride)
        strides.insert(0, span if known is None else known)
        span = max(span, strides[0] * extent)
    return strides


def _random_values(random: np.random.Generator, supply: TensorSupplyType, dtype: DType, count: int) -> Any:
    if supply in (TensorSupplyType.Zero, TensorSupplyType.One):
        return np.full(count, supply is TensorSupplyType.One, np.float32)
    if supply is TensorSupplyType.Integer or not _native.is_float(dtype):
        low, high = (0, 1) if dtype == "bool" else (0, 2) if dtype.startswith("uint") else (-2, 2)
        return random.integers(low, high, count, np.int8, endpoint=True)
    if supply in (TensorSupplyType.Normal, TensorSupplyType.Randn):
        return random.standard_normal(count, np.float32)
    return random.random(count, np.float32) * 2 - 1


def _as_array(values: Any, dtype: DType, shape: list[int], strides: list[int], device: str | None) -> Any:
    if device is None:
        flat = values.astype(dtype.as_numpy())
        return np.lib.stride_tricks.as_strided(flat, shape, [stride * flat.itemsize for stride in strides])
    flat = sys.modules["torch"].from_numpy(values).to(device).to(dtype.as_torch())
    return flat.as_strided(shape, strides)


def _as_list(outputs: Any) -> list[Any]:
    if outputs is None:
        return []
    return list(outputs) if isinstance(outputs, list | tuple) else [outputs]


def _compare(name: str, ours: Any, theirs: Any, atol: float, rtol: float, allowed: float) -> None:
    actual, expected = _arrays.to_float64(ours), _arrays.to_float64(theirs)
    if actual.shape != expected.shape:
        raise AssertionError(f"{name} has the shape {actual.shape}, but the reference has {expected.shape}")
    wrong = ~np.isclose(actual, expected, rtol=rtol, atol=atol, equal_nan=True)
    if wrong.sum() > allowed * wrong.size:
        first = tuple(np.argwhere(wrong)[0].tolist())
        raise AssertionError(
            f"{name}: {wrong.sum()} of {wrong.size} elements differ by more than atol={atol}, rtol={rtol}; "
            f"the first is at {first}: {actual[first]}, not {expected[first]}"
        )
