"""Making up inputs for a kernel."""

from __future__ import annotations

import dataclasses
import enum
import importlib
import importlib.util
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from tilewright import _native
from tilewright._dtypes import DType
from tilewright._native import ArgumentError

CPU_EXECUTORS = ("sim", "isa", "sycl")


class TensorSupplyType(enum.Enum):
    """How a profiler fills the inputs that it makes."""

    Integer = 1
    Uniform = 2
    Normal = 3
    Randn = 4
    Zero = 5
    One = 6
    Auto = 7


@dataclasses.dataclass
class KernelParam:
    """A parameter that a call must pass. A scalar has no `strides`, and a dynamic size is an expression."""

    dtype: DType
    shape: list[Any]
    name: str = ""
    strides: list[Any] | None = None

    def is_scalar(self) -> bool:
        return not self.shape and self.strides is None

    def torch_dtype(self) -> Any:
        return DType(self.dtype).as_torch()


def parameters_of(kernel: _native.Kernel, sizes: Mapping[str, int] | None = None) -> list[KernelParam]:
    return [
        KernelParam(DType(dtype), _plain(shape or []), name, None if strides is None else _plain(strides))
        for name, dtype, shape, strides in kernel._signature(dict(sizes or {}))
    ]


def _plain(sizes: list[_native.Expr]) -> list[Any]:
    return [size if _native.as_integer(size) is None else int(size) for size in sizes]


def torch_device(executor: str) -> str | None:
    """Where made-up tensors go: PyTorch's if there is a GPU or it is imported. None means NumPy."""
    on_gpu = executor not in CPU_EXECUTORS and _native.device_count() > 0
    if on_gpu and importlib.util.find_spec("torch"):
        return "cuda" if importlib.import_module("torch").cuda.is_available() else "cpu"
    return "cpu" if "torch" in sys.modules else None


def make_inputs(
    parameters: list[KernelParam], supply: TensorSupplyType, executor: str, advice: str
) -> list[Any]:
    """Seeded arrays. `advice` says how to give those that cannot be made up."""
    for parameter in parameters:
        if parameter.is_scalar():
            raise ArgumentError(f"cannot make up the scalar {parameter.name!r}; {advice}")
        if not all(isinstance(extent, int) for extent in parameter.shape):
            raise ArgumentError(f"{parameter.name!r} has the dynamic shape {parameter.shape}; {advice}")
    random, device = np.random.default_rng(0), torch_device(executor)
    return [make_array(parameter, supply, random, device) for parameter in parameters]


def make_array(
    parameter: KernelParam, supply: TensorSupplyType, random: np.random.Generator, device: str | None
) -> Any:
    dtype, shape = DType(parameter.dtype), [int(extent) for extent in parameter.shape]
    strides = _strides(shape, parameter.strides or [None] * len(shape))
    count = 0 if 0 in shape else 1 + sum((n - 1) * s for n, s in zip(shape, strides, strict=True))
    values = _random_values(random, supply, dtype, count)
    if device is None:
        flat = values.astype(dtype.as_numpy())
        return np.lib.stride_tricks.as_strided(flat, shape, [stride * flat.itemsize for stride in strides])
    flat = sys.modules["torch"].from_numpy(values).to(device).to(dtype.as_torch())
    return flat.as_strided(shape, strides)


def _strides(shape: list[int], declared: list[Any]) -> list[int]:
    """The declared strides, with each dynamic one as small as the axes after it allow."""
    strides: list[int] = []
    span = 1
    for extent, stride in zip(reversed(shape), reversed(declared), strict=True):
        strides.insert(0, stride if isinstance(stride, int) else span)
        span = max(span, strides[0] * extent)
    return strides


def _random_values(random: np.random.Generator, supply: TensorSupplyType, dtype: DType, count: int) -> Any:
    if supply in (TensorSupplyType.Zero, TensorSupplyType.One):
        return np.full(count, supply is TensorSupplyType.One, np.float32)
    if supply is TensorSupplyType.Integer or not _native.is_float(dtype):
        low, high = (0, 1) if dtype == "bool" else (0, 2) if dtype.startswith("uint") else (-2, 2)
        return random.integers(low, high, count, np.int8, endpoint=True)
    if supply in (TensorSupplyType.Normal, TensorSupplyType.Randn):
        # TileLang's Normal has a mean of -1, and its programs' tolerances are set for that.
        return random.standard_normal(count, np.float32) - np.float32(supply is TensorSupplyType.Normal)
    return random.random(count, np.float32) * 2 - 1
