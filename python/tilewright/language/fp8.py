"""Which fp8 types a target multiplies."""

from typing import Any

from tilewright import _native
from tilewright._dtypes import DType

__all__ = ["determine_fp8_type", "determine_torch_fp8_type"]

_TYPES = {"e4m3": ("float8_e4m3fn", "float8_e4m3fnuz"), "e5m2": ("float8_e5m2", "float8_e5m2fnuz")}


def determine_fp8_type(fp8_format: str = "e4m3") -> DType:
    """The FNUZ type if the chosen target's matrix instructions take that one, else the OCP type."""
    if fp8_format not in _TYPES:
        raise _native.ArgumentError(f"fp8_format must be 'e4m3' or 'e5m2', but is {fp8_format!r}")
    ocp, fnuz = _TYPES[fp8_format]
    return DType(fnuz if _native.chosen_target("").multiplies(fnuz) else ocp)


def determine_torch_fp8_type(fp8_format: str = "e4m3") -> Any:
    return determine_fp8_type(fp8_format).as_torch()
