"""Making up and comparing tensors."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tilewright import _compare, _supply
from tilewright._supply import KernelParam, TensorSupplyType
from tilewright._unsupported import other_names

__all__ = ["TensorSupplyType", "get_tensor_supply", "torch_assert_close"]


def get_tensor_supply(
    supply_type: TensorSupplyType = TensorSupplyType.Integer,
) -> Callable[[KernelParam], Any]:
    """A function that makes an array for a parameter, as a profiler would."""
    random = np.random.default_rng(0)
    return lambda param: _supply.make_array(param, supply_type, random, _supply.torch_device("auto"))


def torch_assert_close(
    tensor_a: Any,
    tensor_b: Any,
    rtol: float = 1e-2,
    atol: float = 1e-3,
    max_mismatched_ratio: float = 0.001,
    verbose: bool = False,
    equal_nan: bool = True,
    check_device: bool = True,
    check_dtype: bool = True,
    check_layout: bool = True,
    check_stride: bool = False,
    base_name: str = "LHS",
    ref_name: str = "RHS",
) -> bool:
    """Raises AssertionError if more than a share of the elements differ. `verbose` is ignored."""
    for name, checked in (("device", check_device), ("dtype", check_dtype), ("layout", check_layout)):
        ours, theirs = getattr(tensor_a, name, None), getattr(tensor_b, name, None)
        if checked and ours != theirs:
            raise AssertionError(f"{base_name} has the {name} {ours}, but {ref_name} has {theirs}")
    if check_stride and tensor_a.stride() != tensor_b.stride():
        raise AssertionError(
            f"{base_name} has the strides {tensor_a.stride()}, but {ref_name} has {tensor_b.stride()}"
        )
    tolerance = _compare.Tolerance(atol, rtol, max_mismatched_ratio, equal_nan)
    _compare.assert_close(base_name, tensor_a, tensor_b, tolerance)
    return True


__getattr__ = other_names(__name__)
