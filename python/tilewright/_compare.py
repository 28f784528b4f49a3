"""Comparing a kernel's outputs with a reference's."""

import math
import sys
from typing import Any, NamedTuple

import numpy as np

from tilewright import _arrays


class Tolerance(NamedTuple):
    atol: float
    rtol: float
    max_mismatched_ratio: float
    equal_nan: bool = True


def as_list(outputs: Any) -> list[Any]:
    if outputs is None:
        return []
    return list(outputs) if isinstance(outputs, list | tuple) else [outputs]


def assert_all_close(actual: list[Any], expected: list[Any], tolerance: Tolerance) -> None:
    """An output whose reference is None is not compared."""
    if not actual or len(actual) != len(expected):
        raise AssertionError(f"the kernel returned {len(actual)} outputs and the reference {len(expected)}")
    for index, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
        if theirs is not None:
            assert_close(f"output {index}", ours, theirs, tolerance)


def assert_close(name: str, ours: Any, theirs: Any, tolerance: Tolerance) -> None:
    atol, rtol, allowed, equal_nan = tolerance
    library, actual, expected = _widened(ours, theirs)
    shape, wanted = tuple(actual.shape), tuple(expected.shape)
    if shape != wanted:
        raise AssertionError(f"{name} has the shape {shape}, but the reference has {wanted}")
    wrong = ~library.isclose(actual, expected, rtol=rtol, atol=atol, equal_nan=equal_nan)
    count, size = int(wrong.sum()), math.prod(shape)
    if count > allowed * size:
        first = tuple(library.argwhere(wrong)[0].tolist())
        raise AssertionError(
            f"{name}: {count} of {size} elements differ by more than atol={atol}, rtol={rtol}; "
            f"the first is at {first}: {float(actual[first])}, not {float(expected[first])}"
        )


def _widened(ours: Any, theirs: Any) -> tuple[Any, Any, Any]:
    """A library, and both as its float64 arrays. PyTorch's stay on the GPU, which is far quicker."""
    if _arrays.is_torch(ours) and _arrays.is_torch(theirs):
        return sys.modules["torch"], ours.detach().to(theirs.device).double(), theirs.detach().double()
    return np, _arrays.to_float64(ours), _arrays.to_float64(theirs)
