"""Helpers for pytest files. The `requires_` marks go by the chosen target, since any can be simulated."""

import functools
import importlib
import importlib.util
import operator
import random
import sys
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from tilewright import _native
from tilewright._unsupported import other_names
from tilewright.backend.target import determine_target
from tilewright.utils.tensor import torch_assert_close

__all__ = [
    "main",
    "requires_cdna",
    "requires_cuda",
    "requires_cuda_compute_version",
    "requires_cuda_compute_version_eq",
    "requires_cuda_compute_version_ge",
    "requires_cuda_compute_version_gt",
    "requires_cuda_compute_version_le",
    "requires_cuda_compute_version_lt",
    "requires_cuda_or_cdna",
    "requires_gfx950",
    "requires_rdna",
    "requires_rocm",
    "set_random_seed",
    "torch_assert_close",
]

_COMPARISONS = ("eq", "ge", "gt", "le", "lt")


def main() -> NoReturn:
    """Runs the calling file under pytest, with the command line's arguments."""
    sys.exit(importlib.import_module("pytest").main([sys._getframe(1).f_code.co_filename, *sys.argv[1:]]))


def set_random_seed(seed: int = 42) -> None:
    """Seeds Python, NumPy and, if it is installed, PyTorch."""
    random.seed(seed)
    np.random.seed(seed)
    if importlib.util.find_spec("torch") is not None:
        importlib.import_module("torch").manual_seed(seed)


def _skip_unless(holds: bool, needed: str) -> Any:
    reason = f"needs {needed}, and the target is {determine_target()}; set TILEWRIGHT_TARGET"
    return importlib.import_module("pytest").mark.skipif(not holds, reason=reason)


def _requires(needed: str, *families: str) -> Callable[[Any], Any]:
    return lambda test: _skip_unless(determine_target().family in families, needed)(test)


requires_cuda = _requires("an NVIDIA target", "cuda")
requires_rocm = _requires("an AMD target", "cdna", "rdna")
requires_cdna = _requires("a CDNA target", "cdna")
requires_rdna = _requires("an RDNA target", "rdna")
requires_cuda_or_cdna = _requires("an NVIDIA or CDNA target", "cuda", "cdna")


def requires_gfx950(test: Any) -> Any:
    return _skip_unless(determine_target().startswith("gfx950"), "gfx950")(test)


def requires_cuda_compute_version(major_version: int, minor_version: int = 0, mode: str = "ge") -> Any:
    """Skips unless the target is NVIDIA's, and its compute capability compares so."""
    if mode not in _COMPARISONS:
        raise _native.ArgumentError(f"mode must be one of {', '.join(_COMPARISONS)}, but is {mode!r}")
    facts = _native.chosen_target("")
    holds = getattr(operator, mode)(facts.compute_capability, major_version * 10 + minor_version)
    return _skip_unless(
        holds and not facts.is_amd, f"compute capability {mode} {major_version}.{minor_version}"
    )


requires_cuda_compute_version_eq = functools.partial(requires_cuda_compute_version, mode="eq")
requires_cuda_compute_version_ge = functools.partial(requires_cuda_compute_version, mode="ge")
requires_cuda_compute_version_gt = functools.partial(requires_cuda_compute_version, mode="gt")
requires_cuda_compute_version_le = functools.partial(requires_cuda_compute_version, mode="le")
requires_cuda_compute_version_lt = functools.partial(requires_cuda_compute_version, mode="lt")

__getattr__ = other_names(__name__)
