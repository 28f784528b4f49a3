"""Tilewright compiles tile programs for GPU matrix cores, and simulates them on a CPU."""

import os
import sys

from tilewright import _native, amdgcn, isa, language, layout, ops, profiler
from tilewright._compile import compile
from tilewright._jit import jit
from tilewright._kernel import JITKernel
from tilewright._native import (
    ArgumentError,
    CompileError,
    Error,
    InternalError,
    KernelError,
    ToolchainError,
)
from tilewright._pass_config import PassConfigKey
from tilewright.language import ceildiv as cdiv
from tilewright.profiler import Profiler, TensorSupplyType

__version__: str = _native.version

__all__ = [
    "ArgumentError",
    "CompileError",
    "Error",
    "InternalError",
    "JITKernel",
    "KernelError",
    "PassConfigKey",
    "Profiler",
    "TensorSupplyType",
    "ToolchainError",
    "amdgcn",
    "cdiv",
    "compile",
    "isa",
    "jit",
    "language",
    "layout",
    "ops",
    "profiler",
]


def _offer_nvrtc_wheels() -> None:
    for entry in filter(os.path.isabs, map(str, sys.path)):
        for wheel in ("cu13", "cuda_nvrtc"):
            folder = os.path.join(entry, "nvidia", wheel, "lib")
            if os.path.isdir(folder):
                _native.add_nvrtc_folder(os.fsencode(folder))


_offer_nvrtc_wheels()
