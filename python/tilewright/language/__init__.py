"""The tile language, in TileLang's spelling: `import tilewright.language as T`."""

import difflib
from typing import Any

from tilewright._dtypes import DType as dtype
from tilewright._native import GemmWarpPolicy
from tilewright._staging.macro import macro
from tilewright._staging.program import PrimFunc, prim_func
from tilewright._staging.tensor_type import StridedTensor, Tensor
from tilewright._staging.values import Ref
from tilewright._unsupported import missing_attribute as _missing_attribute
from tilewright.language import _arithmetic, _atomics, _blocks, _math, _places, _scaled, _statements, _warps
from tilewright.language._arithmetic import (
    Cast,
    abs,
    cast,
    ceildiv,
    clamp,
    floordiv,
    floormod,
    fma,
    if_then_else,
    infinity,
    max,
    min,
    reinterpret,
    sigmoid,
    truncdiv,
    truncmod,
)
from tilewright.language._blocks import (
    Kernel,
    Parallel,
    Pipelined,
    get_block_binding,
    get_thread_binding,
    serial,
    unroll,
    use_swizzle,
)
from tilewright.language._collectives import (
    Persistent,
    alloc_reducer,
    cummax,
    cumsum,
    finalize_reducer,
    im2col,
    index_to_coordinates,
    reducer_init,
    reducer_update,
    transpose,
)
from tilewright.language._hopper import (
    alloc_barrier,
    async_copy,
    cp_async_barrier_noinc,
    dec_max_nreg,
    fence_proxy_async,
    inc_max_nreg,
    mbarrier_arrive,
    mbarrier_arrive_expect_tx,
    mbarrier_expect_tx,
    mbarrier_wait_parity,
    ptx_commit_group,
    ptx_cp_async,
    ptx_wait_group,
    set_max_nreg,
    tma_copy,
    tma_store_wait,
    wait_wgmma,
    wgmma_gemm,
    ws,
)
from tilewright.language._layouts import Fragment, Layout, annotate_layout
from tilewright.language._memory import (
    alloc_fragment,
    alloc_local,
    alloc_shared,
    alloc_var,
    const,
    dynamic,
    empty,
)
from tilewright.language._threads import grid, parallel, thread_binding, vectorized
from tilewright.language._tiles import (
    clear,
    copy,
    fill,
    gemm,
    reduce,
    reduce_absmax,
    reduce_abssum,
    reduce_bitand,
    reduce_bitor,
    reduce_bitxor,
    reduce_max,
    reduce_min,
    reduce_sum,
)
from tilewright.language._views import TileType as _TileType
from tilewright.language._views import (
    alloc_buffer,
    alloc_global,
    annotate_safe_value,
    make_tensor,
    ptr,
    reshape,
    view,
)

# fmt: off
__all__ = [
    "Buffer", "Cast", "Fragment", "GemmWarpPolicy", "Kernel", "Layout", "Parallel", "Pipelined", "PrimFunc",
    "Ref", "Serial", "StridedTensor", "Tensor", "Unroll", "abs", "alloc_fragment", "alloc_local",
    "alloc_shared", "alloc_var", "annotate_layout", "cast", "cdiv", "ceildiv", "clamp", "clear", "const",
    "copy", "dtype", "dynamic", "empty", "fill", "floordiv", "floormod", "fma", "gemm", "get_block_binding",
    "get_thread_binding", "grid", "if_then_else", "infinity", "macro", "max", "min", "parallel", "prim_func",
    "reduce_absmax", "reduce_abssum", "reduce_max", "reduce_min", "reduce_sum", "reinterpret", "serial",
    "sigmoid", "symbolic", "thread_binding", "truncdiv", "truncmod", "unroll", "use_swizzle",
    "vectorized",
]
__all__ += [
    "FragmentBuffer", "LocalBuffer", "Persistent", "SharedBuffer", "alloc_buffer", "alloc_global",
    "alloc_reducer", "annotate_safe_value", "c2d_im2col", "cummax", "cumsum", "finalize_reducer", "im2col",
    "index_to_coordinates", "make_tensor", "ptr", "reduce", "reduce_bitand", "reduce_bitor", "reduce_bitxor",
    "reducer_init", "reducer_update", "reshape", "transpose", "view",
]
__all__ += [
    "WarpSpecialize", "alloc_barrier", "async_copy", "barrier_arrive", "barrier_wait",
    "cp_async_barrier_noinc", "dec_max_nreg", "fence_proxy_async", "inc_max_nreg", "mbarrier_arrive",
    "mbarrier_arrive_expect_tx", "mbarrier_expect_tx", "mbarrier_wait_parity", "ptx_commit_group",
    "ptx_cp_async", "ptx_wait_group", "set_max_nreg", "tma_copy", "tma_store_wait", "wait_wgmma",
    "wgmma_gemm", "ws",
]
_DTYPES = (
    "bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64", "int",
    "float8_e4m3", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz",
    "float16", "bfloat16", "tfloat32", "float32", "float64", "half", "float", "double", "float8_e8m0fnu",
)
_NIBBLES = ("int4", "uint4", "float4_e2m1fn")
_REGISTER_HINTS = (
    "disable_warp_group_reg_alloc", "no_set_max_nreg",
    "annotate_producer_reg_dealloc", "annotate_consumer_reg_alloc",
)
# fmt: on

Buffer = Tensor
Serial = serial
Unroll = unroll
cdiv = ceildiv
symbolic = dynamic
SharedBuffer = FragmentBuffer = LocalBuffer = _TileType
WarpSpecialize = ws
barrier_arrive = mbarrier_arrive
barrier_wait = mbarrier_wait_parity
c2d_im2col = im2col

_FAMILIES: dict[str, Any] = {
    **{name: dtype(name) for name in (*_DTYPES, *_NIBBLES)},
    **dict.fromkeys(("gemm_blockscaled", "mma_gemm_blockscaled"), _scaled.gemm_blockscaled),
    **{f"{name}x{lanes}": dtype(f"{name}x{lanes}") for name in _DTYPES for lanes in (1, 2, 4, 8, 16)},
    "Broadcast": _arithmetic.Broadcast,
    **dict.fromkeys(_REGISTER_HINTS, _blocks.ignored_hint),
    **_math.FUNCTIONS,
    **{
        name: getattr(part, name)
        for part in (_atomics, _places, _statements, _warps)
        for name in part.__all__
    },
}
globals().update(_FAMILIES)
__all__ += list(_FAMILIES)


def __getattr__(name: str) -> Any:
    close = difflib.get_close_matches(name, __all__, n=1, cutoff=0.8)
    hint = f"; did you mean T.{close[0]}?" if close else ""
    raise _missing_attribute(f"T.{name}", hint)
