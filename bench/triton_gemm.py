"""A Triton GEMM, compiled for AMD with no GPU: a yardstick for ours, and code that we did not make."""

import re
from dataclasses import dataclass

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

# Triton's names for the inputs' type and the product's.
TYPES = {"float16": ("fp16", "fp32"), "bfloat16": ("bf16", "fp32"), "int8": ("i8", "i32")}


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
    for done in range(0, k, TILE_K):
        if MASKED:
            a_tile = tl.load(a + a_offsets, (rows < m) & (depth[None, :] < k - done), 0)
            b_tile = tl.load(b + b_offsets, (columns < n) & (depth[:, None] < k - done), 0)
        else:
            a_tile = tl.load(a + a_offsets)
            b_tile = tl.load(b + b_offsets)
        total = tl.dot(a_tile, b_tile, total, out_dtype=c.dtype.element_ty)
        a += TILE_K
        b += TILE_K if TRANSPOSE_B else TILE_K * n
    tl.store(c + rows * n + columns, total, (rows < m) & (columns < n) if MASKED else None)


@dataclass(frozen=True)
class Gemm:
    """The kernel `gemm(a, b, c, m, n, k, *scratch)`. C is float32, or int32 for int8."""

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
    **options: int,
) -> Gemm:
    """M, N and K must be multiples of the tile, or with `masked` of 16. B is N x K if `transpose_b`.

    `buffers` promises tensors under 2 GiB, as Triton's launcher does, which allows buffer instructions.
    `options` are Triton's own, such as `matrix_instr_nonkdim` and `kpack`.
    """
    inputs, product = TYPES[dtype]
    constants = dict(zip(("TILE_M", "TILE_N", "TILE_K"), tile, strict=True))
    constants |= {"TRANSPOSE_B": transpose_b, "MASKED": masked}
    signature = {"a": f"*{inputs}", "b": f"*{inputs}", "c": f"*{product}", "m": "i32", "n": "i32", "k": "i32"}
    promises = {(index,): [["tt.divisibility", 16]] for index in range(len(signature))}
    for index in range(3 if buffers else 0):
        promises[(index,)].append(["tt.pointer_range", 32])
    lanes = 64 if target.startswith("gfx9") else 32
    compiled = triton.compile(
        ASTSource(gemm, signature | dict.fromkeys(constants, "constexpr"), constants, promises),
        target=GPUTarget("hip", target, lanes),
        options={"num_warps": warps, "num_stages": stages, **options},
    )
    assembly = compiled.asm["amdgcn"]
    appended = len(re.findall(r"\.value_kind: +global_buffer", assembly)) - 3
    return Gemm(
        compiled.asm["hsaco"], assembly, tile, warps * lanes, compiled.metadata.shared, (None,) * appended
    )
