"""Block-scaled products."""

from typing import Any

from tilewright._native import GemmWarpPolicy, Operand, as_integer, to_expr
from tilewright._staging import stage
from tilewright._staging.location import fail
from tilewright._staging.values import Buffer, Region, to_operand
from tilewright.language._arguments import flag, integer

_NAME = "T.gemm_blockscaled"
_BLOCK = 32


def gemm_blockscaled(
    A: Any,
    B: Any,
    C: Any,
    SFA: Any,
    SFB: Any,
    transpose_A: bool = False,
    transpose_B: bool = False,
    policy: GemmWarpPolicy = GemmWarpPolicy.Square,
    clear_accum: Any = False,
    *,
    k_start: Any = None,
    sf_a_granularity_k: int | None = None,
    sf_b_granularity_k: int | None = None,
    sf_layout: str | None = None,
    instruction: str | None = None,
) -> None:
    """`T.gemm` of fp8 or fp4 operands, each element times the float8_e8m0fnu scale of its block of K.

    SFA is [M, blocks] and SFB [N, blocks], whatever is transposed, and their columns divide K evenly. With
    `k_start` or a granularity, a column covers that granularity (32 unless given), and the product starts
    `k_start` elements into the scales. A tile of scales repeats along K, so it may hold one step or several.
    """
    if sf_layout not in (None, "rowmajor"):
        fail(f"scales are row-major with one in each byte, so sf_layout cannot be {sf_layout!r}")
    if not isinstance(policy, GemmWarpPolicy):
        fail(f"policy must be T.GemmWarpPolicy.Square, FullRow or FullCol, but is {policy!r}")
    transpose_a = flag(transpose_A, "transpose_A")

    def scales(given: Any, granularity: int | None, role: str) -> Operand:
        if (k_start is not None or granularity is not None) and _is_matrix(A) and _is_matrix(given):
            depth = integer(A.shape[-2 if transpose_a else -1], "K")
            block = _BLOCK if granularity is None else integer(granularity, "a granularity")
            given = _columns(given, to_expr(0 if k_start is None else k_start), depth, block)
        return to_operand(given, f"{_NAME}'s {role}")

    stage.in_kernel(_NAME).emitter().gemm(
        to_operand(A, f"{_NAME}'s A"),
        to_operand(B, f"{_NAME}'s B"),
        to_operand(C, f"{_NAME}'s C"),
        transpose_a=transpose_a,
        transpose_b=flag(transpose_B, "transpose_B"),
        policy=policy,
        clear_accum=to_expr(clear_accum),
        exact=False,
        k_pack=0,
        instruction=instruction or "",
        a_scale=scales(SFA, sf_a_granularity_k, "SFA"),
        b_scale=scales(SFB, sf_b_granularity_k, "SFB"),
    )


def _is_matrix(value: Any) -> bool:
    return isinstance(value, Buffer | Region) and len(value.shape) >= 2


def _columns(scales: Buffer | Region, k_start: Any, depth: int, block: int) -> Region:
    """Those that cover `depth` elements from `k_start`."""
    if block <= 0 or block % _BLOCK != 0 or max(depth, block) % min(depth, block) != 0:
        fail(
            f"a granularity must be a multiple of {_BLOCK}, and divide K = {depth} or be a multiple of it, "
            f"not {block}"
        )
    if as_integer(k_start % min(depth, block)) != 0:
        fail(
            f"k_start must be a known multiple of {min(depth, block)}, such as k * {depth}, but is {k_start}"
        )
    buffer, given = (scales.buffer, scales.subscripts) if isinstance(scales, Region) else (scales, [])
    subscripts = [*given, *((to_expr(0), to_expr(size)) for size in buffer.shape[len(given) :])]
    origin, _ = subscripts.pop()
    first, count = k_start // block, -(-depth // block)
    if not buffer.strides:
        width = integer(scales.shape[-1], "the width of a tile of scales")
        if width % count != 0 or as_integer(first % count) != 0:
            fail(
                f"{buffer.name} has {width} columns, so both that and k_start / {block} must be "
                f"multiples of the {count} that K = {depth} takes"
            )
        first %= width
    return Region(buffer, [*subscripts, (origin + first, origin + first + count)])
