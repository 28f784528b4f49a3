"""A Triton GEMM, compiled for AMD with no GPU: a yardstick for ours, and code that we did not make."""

import re
from dataclasses import dataclass
from typing import Any

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

# Triton's names for the inputs' type and the product's.
TYPES = {
    "float16": ("fp16", "fp32"),
    "bfloat16": ("bf16", "fp32"),
    "int8": ("i8", "i32"),
    "float8_e4m3fn": ("fp8e4nv", "fp32"),
    "float8_e5m2": ("fp8e5", "fp32"),
}
MX_FORMATS = {"float8_e4m3fn": "e4m3", "float8_e5m2": "e5m2", "float4_e2m1fn": "e2m1"}


@triton.jit
def gemm(  # type: ignore[no-untyped-def]
    a, b, c, m, n, k,
    TILE_M: tl.constexpr, TILE_N: tl.constexpr, TILE_K: tl.constexpr,
    TRANSPOSE_B: tl.constexpr, MASKED: tl.constexpr,
):  # fmt: skip
    rows = tl.program_id(1) * TILE_M + tl.arange(0, TILE_M)[:, None]
    columns = tl.program_id(0) * TILE_N + tl.arange(0, TILE_N)[None, :]
    depth = tl.arange(0, TILE_K)
    a_offsets = rows * k + depth[None, :]
    b_offsets = columns * k + depth[:, None] if TRANSPOSE_B else depth[:, None] * n + columns
    total = tl.zeros((TILE_M, TILE_N), c.dtype.element_ty)
    ZERO: tl.constexpr = 0.0 if c.dtype.element_ty.is_floating() else 0
    for done in range(0, k, TILE_K):
        if MASKED:
            a_tile = tl.load(a + a_offsets, (rows < m) & (depth[None, :] < k - done), ZERO)
            b_tile = tl.load(b + b_offsets, (columns < n) & (depth[:, None] < k - done), ZERO)
        else:
            a_tile = tl.load(a + a_offsets)
            b_tile = tl.load(b + b_offsets)
        total = tl.dot(a_tile, b_tile, total, out_dtype=c.dtype.element_ty)
        a += TILE_K
        b += TILE_K if TRANSPOSE_B else TILE_K * n
    tl.store(c + rows * n + columns, total, (rows < m) & (columns < n) if MASKED else None)


@triton.jit
def scaled_gemm(  # type: ignore[no-untyped-def]
    a, b, a_scale, b_scale, c, m, n, k,
    TILE_M: tl.constexpr, TILE_N: tl.constexpr, TILE_K: tl.constexpr,
    A_FORMAT: tl.constexpr, B_FORMAT: tl.constexpr,
):  # fmt: skip
    A_PAIR: tl.constexpr = 2 if A_FORMAT == "e2m1" else 1
    B_PAIR: tl.constexpr = 2 if B_FORMAT == "e2m1" else 1
    rows = tl.program_id(1) * TILE_M + tl.arange(0, TILE_M)
    columns = tl.program_id(0) * TILE_N + tl.arange(0, TILE_N)
    a_offsets = rows[:, None] * (k // A_PAIR) + tl.arange(0, TILE_K // A_PAIR)[None, :]
    b_offsets = columns[None, :] * (k // B_PAIR) + tl.arange(0, TILE_K // B_PAIR)[:, None]
    blocks = tl.arange(0, TILE_K // 32)[None, :]
    total = tl.zeros((TILE_M, TILE_N), tl.float32)
    for done in range(0, k, TILE_K):
        a_tile = tl.load(a + a_offsets + done // A_PAIR)
        b_tile = tl.load(b + b_offsets + done // B_PAIR)
        a_scales = tl.load(a_scale + rows[:, None] * (k // 32) + blocks + done // 32)
        b_scales = tl.load(b_scale + columns[:, None] * (k // 32) + blocks + done // 32)
        total = tl.dot_scaled(a_tile, a_scales, A_FORMAT, b_tile, b_scales, B_FORMAT, total)
    tl.store(c + rows[:, None] * n + columns[None, :], total)


@dataclass(frozen=True)
class Gemm:
    """The kernel `gemm(a, b, c, m, n, k, *scratch)`, or `scaled_gemm`. C is float32, or int32 for int8."""

    binary: bytes
    assembly: str
    tile: tuple[int, int, int]
    threads: int
    # Triton leaves all of its LDS to the launch.
    shared_bytes: int
    # Null pointers for the arguments that Triton appends.
    scratch: tuple[None, ...]

    def grid(self, m: int, n: int) -> tuple[int, int]:
        return -(-n // self.tile[1]), -(-m // self.tile[0])


def compile_gemm(
    target: str,
    dtype: str,
    tile: tuple[int, int, int] = (128, 128, 64),
    warps: int = 4,
    stages: int = 2,
    *,
    transpose_b: bool = True,
    masked: bool = False,
    buffers: bool = True,
    b_dtype: str | None = None,
    **options: int,
) -> Gemm:
    """M, N and K must be multiples of the tile, or with `masked` of 16. B is N x K if `transpose_b`.

    `buffers` promises tensors under 2 GiB, as Triton's launcher does, which allows buffer instructions.
    `options` are Triton's own, such as `matrix_instr_nonkdim` and `kpack`.
    """
    inputs, product = TYPES[dtype]
    tensors = {"a": inputs, "b": TYPES[b_dtype or dtype][0], "c": product}
    constants = {"TRANSPOSE_B": transpose_b, "MASKED": masked}
    return _compile(gemm, target, tensors, constants, tile, warps, buffers, {"num_stages": stages, **options})


def compile_scaled_gemm(
    target: str, a_dtype: str, b_dtype: str, tile: tuple[int, int, int], warps: int = 4, **options: int
) -> Gemm:
    """Every operand is bytes, with K innermost, and M, N and K are multiples of the tile."""
    tensors = dict.fromkeys(("a", "b", "a_scale", "b_scale"), "u8") | {"c": "fp32"}
    constants = {"A_FORMAT": MX_FORMATS[a_dtype], "B_FORMAT": MX_FORMATS[b_dtype]}
    return _compile(scaled_gemm, target, tensors, constants, tile, warps, True, options)


def _compile(
    kernel: Any,
    target: str,
    tensors: dict[str, str],
    constants: dict[str, Any],
    tile: tuple[int, int, int],
    warps: int,
    buffers: bool,
    options: dict[str, int],
) -> Gemm:
    constants = dict(zip(("TILE_M", "TILE_N", "TILE_K"), tile, strict=True)) | constants
    signature = {name: f"*{element}" for name, element in tensors.items()} | dict.fromkeys("mnk", "i32")
    promises = {(index,): [["tt.divisibility", 16]] for index in range(len(signature))}
    for index in range(len(tensors) if buffers else 0):
        promises[(index,)].append(["tt.pointer_range", 32])
    lanes = 64 if target.startswith("gfx9") else 32
    compiled = triton.compile(
        ASTSource(kernel, signature | dict.fromkeys(constants, "constexpr"), constants, promises),
        target=GPUTarget("hip", target, lanes),
        options={"num_warps": warps, **options},
    )
    assembly = compiled.asm["amdgcn"]
    appended = len(re.findall(r"\.value_kind: +global_buffer", assembly)) - len(tensors)
    return Gemm(
        compiled.asm["hsaco"], assembly, tile, warps * lanes, compiled.metadata.shared, (None,) * appended
    )
