"""Operands in the microscaling formats, and NumPy's reading of them."""

import numpy as np

from support import bits, integers

E4M3, E5M2, FP4, E8M0 = "float8_e4m3fn", "float8_e5m2", "float4_e2m1fn", "float8_e8m0fnu"


def mx_operand(rows, k, dtype, seed, block=32):
    """Elements [rows, k] and scales that vary along both axes. Their products add exactly in float32."""
    rng = np.random.default_rng(seed)
    scales = rng.integers(125, 130, (rows, -(-k // block)), np.uint8).view(E8M0)
    if dtype == FP4:
        return rng.integers(0, 16, (rows, k), np.uint8).view(FP4), scales
    return integers((rows, k), dtype, seed), scales


def dequantized(elements, scales, block=32):
    return elements.astype(np.float64) * scales.astype(np.float64).repeat(block, 1)[:, : elements.shape[1]]


def as_bytes(array):
    """4-bit elements go two to a byte along the last axis, the first in the low half."""
    if array.dtype.name not in (FP4, "int4", "uint4"):
        return bits(array)
    return bits(array)[..., ::2] & 15 | bits(array)[..., 1::2] << 4
