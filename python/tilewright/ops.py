"""Library operators. Each is a tile program, compiled by the same passes as yours."""

from typing import Any

from tilewright import _native
from tilewright._dtypes import DType
from tilewright._kernel import JITKernel
from tilewright._packed import label_of, weight_kernel

__all__ = [
    "attention",
    "attention_kernel",
    "matmul",
    "matmul_kernel",
    "scaled_matmul",
    "scaled_matmul_kernel",
]


def matmul(
    a: Any,
    b: Any,
    out: Any = None,
    out_dtype: Any = None,
    accumulate: bool = False,
    tf32: bool = False,
    fast_accum: bool = False,
    target: str | None = None,
    executor: str | None = None,
    chip: str | None = None,
) -> Any:
    """Returns `a @ b`, for `a` [M, K] and `b` [K, N] with any strides. `b` may be a packed weight.

    The result goes to `out` if there is one; `accumulate` adds it to what `out` holds. By default int8
    gives int32, fp8 gives bfloat16 and the others their own type. `tf32` multiplies float32 on the matrix
    cores, with 10 fraction bits. `fast_accum` keeps fp8 sums in the matrix cores, which is faster and
    less accurate.
    """
    options = _options(out_dtype, accumulate, tf32, fast_accum, target, executor, chip)
    if weight := label_of(b):
        return _native.weight_matmul(a, b, weight.fields, out, options)
    return _native.matmul(a, b, out, options)


def matmul_kernel(
    a: Any,
    b: Any,
    out: Any = None,
    out_dtype: Any = None,
    accumulate: bool = False,
    tf32: bool = False,
    fast_accum: bool = False,
    target: str | None = None,
    executor: str | None = None,
    chip: str | None = None,
) -> JITKernel:
    """The kernel that `matmul` would use. It takes `(a, b)`, or `(a, b, out)` if given `out`."""
    options = _options(out_dtype, accumulate, tf32, fast_accum, target, executor, chip)
    if weight := label_of(b):
        return weight_kernel(a, b, weight, out, options)
    return JITKernel(_native.matmul_kernel(a, b, out, options))


def scaled_matmul(
    a: Any,
    b: Any,
    a_scale: Any,
    b_scale: Any,
    out: Any = None,
    out_dtype: Any = None,
    accumulate: bool = False,
    target: str | None = None,
    executor: str | None = None,
    chip: str | None = None,
) -> Any:
    """`matmul` of MXFP8 or MXFP4 operands: each element is times the float8_e8m0fnu scale of its 32 of K.

    The scales are [M, ceil(K / 32)] and [N, ceil(K / 32)], and may be uint8 with the same bits. A uint8
    operand holds pairs of float4_e2m1fn along K. The result is bfloat16 by default.
    """
    options = _options(out_dtype, accumulate, False, False, target, executor, chip)
    return _native.scaled_matmul(a, b, a_scale, b_scale, out, options)


def scaled_matmul_kernel(
    a: Any,
    b: Any,
    a_scale: Any,
    b_scale: Any,
    out: Any = None,
    out_dtype: Any = None,
    accumulate: bool = False,
    target: str | None = None,
    executor: str | None = None,
    chip: str | None = None,
) -> JITKernel:
    """The kernel that `scaled_matmul` would use. It takes `(a, b, a_scale, b_scale)`, then `out` if given."""
    options = _options(out_dtype, accumulate, False, False, target, executor, chip)
    return JITKernel(_native.scaled_matmul_kernel(a, b, a_scale, b_scale, out, options))


def attention(
    q: Any,
    k: Any,
    v: Any,
    causal: bool = False,
    scale: float | None = None,
    out: Any = None,
    target: str | None = None,
    executor: str | None = None,
    chip: str | None = None,
) -> Any:
    """Returns `softmax(scale * q @ k.mT) @ v`, for float16 or bfloat16 [batch, heads, sequence, dim] arrays.

    Each head of `k` and `v` serves an equal run of `q`'s. With `causal`, query i sees keys 0 to i. `scale`
    defaults to `dim ** -0.5`. The result goes to `out` if there is one.
    """
    return _native.attention(q, k, v, out, _attention_options(causal, scale, target, executor, chip))


def attention_kernel(
    q: Any,
    k: Any,
    v: Any,
    causal: bool = False,
    scale: float | None = None,
    out: Any = None,
    target: str | None = None,
    executor: str | None = None,
    chip: str | None = None,
) -> JITKernel:
    """The kernel that `attention` would use. It takes `(q, k, v)`, then `out` if given."""
    options = _attention_options(causal, scale, target, executor, chip)
    return JITKernel(_native.attention_kernel(q, k, v, out, options))


def _attention_options(
    causal: bool, scale: float | None, target: str | None, executor: str | None, chip: str | None
) -> _native.AttentionOptions:
    factor = None if scale is None else float(scale)
    return _native.AttentionOptions(bool(causal), factor, target or "", executor or "", chip or "")


def _options(
    out_dtype: Any,
    accumulate: bool,
    tf32: bool,
    fast_accum: bool,
    target: str | None,
    executor: str | None,
    chip: str | None,
) -> _native.MatmulOptions:
    dtype = None if out_dtype is None else DType(out_dtype)
    return _native.MatmulOptions(
        dtype, bool(accumulate), bool(tf32), bool(fast_accum), target or "", executor or "", chip or ""
    )
