"""Operations on whole tiles."""

from collections.abc import Callable
from typing import Any

from tilewright._native import GemmWarpPolicy, Reduction, to_expr
from tilewright._staging import stage
from tilewright._staging.location import fail
from tilewright._staging.values import copy_operands, to_operand
from tilewright.language._arguments import flag, integer


def copy(
    src: Any,
    dst: Any,
    *,
    coalesced_width: Any = None,
    disable_tma: bool = False,
    eviction_policy: str | None = None,
    prefer_instruction: str | None = None,
    annotations: Any = None,
) -> None:
    """Copies and converts a tile. An element stands for the tile that starts there. Keywords are ignored."""
    stage.in_kernel("T.copy").emitter().copy(*copy_operands(src, dst))


def fill(buffer: Any, value: Any) -> None:
    stage.in_kernel("T.fill").emitter().fill(
        to_operand(buffer, "T.fill's target", vectors=True), to_expr(value)
    )


def clear(buffer: Any) -> None:
    stage.in_kernel("T.clear").emitter().fill(
        to_operand(buffer, "T.clear's target", vectors=True), to_expr(0)
    )


def gemm(
    A: Any,
    B: Any,
    C: Any,
    transpose_A: bool = False,
    transpose_B: bool = False,
    policy: GemmWarpPolicy = GemmWarpPolicy.Square,
    clear_accum: Any = False,
    k_pack: int | None = None,
    *,
    precision: str | None = None,
    instruction: str | None = None,
    annotations: Any = None,
) -> None:
    """`C += A @ B`, or `C = A @ B` where `clear_accum` holds. With `transpose_B`, B is stored [N, K].

    On NVIDIA, float32 operands run as tf32 unless `precision` is "exact". On AMD, `k_pack` is how many
    instructions' worth of K each load fetches. `instruction` names the matrix instruction to use.
    """
    if precision not in (None, "exact"):
        fail(f"precision must be None or 'exact', but is {precision!r}")
    if not isinstance(policy, GemmWarpPolicy):
        fail(f"policy must be T.GemmWarpPolicy.Square, FullRow or FullCol, but is {policy!r}")
    stage.in_kernel("T.gemm").emitter().gemm(
        to_operand(A, "T.gemm's A"),
        to_operand(B, "T.gemm's B"),
        to_operand(C, "T.gemm's C"),
        transpose_a=flag(transpose_A, "transpose_A"),
        transpose_b=flag(transpose_B, "transpose_B"),
        policy=policy,
        clear_accum=to_expr(clear_accum),
        exact=precision == "exact",
        k_pack=k_pack or 0,
        instruction=instruction or "",
    )


def _reduction(name: str, kind: Reduction) -> Callable[..., None]:
    def reduce(
        buffer: Any,
        out: Any,
        dim: int = -1,
        clear: bool = True,
        batch: int = 1,
        nan_propagate: bool = False,
        annotations: Any = None,
    ) -> None:
        """Reduces the axis `dim`, which `out` drops or keeps as 1. Without `clear`, `out` is folded in."""
        stage.in_kernel(f"T.{name}").emitter().reduce(
            kind,
            to_operand(buffer, f"T.{name}'s source"),
            to_operand(out, f"T.{name}'s target"),
            integer(dim, "dim"),
            flag(clear, "clear"),
            flag(nan_propagate, "nan_propagate"),
        )

    reduce.__name__ = reduce.__qualname__ = name
    return reduce


reduce_sum = _reduction("reduce_sum", Reduction.Sum)
reduce_max = _reduction("reduce_max", Reduction.Max)
reduce_min = _reduction("reduce_min", Reduction.Min)
reduce_abssum = _reduction("reduce_abssum", Reduction.AbsSum)
reduce_absmax = _reduction("reduce_absmax", Reduction.AbsMax)
reduce_bitand = _reduction("reduce_bitand", Reduction.BitAnd)
reduce_bitor = _reduction("reduce_bitor", Reduction.BitOr)
reduce_bitxor = _reduction("reduce_bitxor", Reduction.BitXor)


def reduce(buffer: Any, out: Any, reduce_type: str, *args: Any, **options: Any) -> None:
    """The reduction that `reduce_type` names, such as "sum"."""
    kinds = {name.lower(): kind for name, kind in Reduction.__members__.items()}
    if reduce_type not in kinds:
        fail(f"reduce_type must be one of {', '.join(kinds)}, but is {reduce_type!r}")
    _reduction("reduce", kinds[reduce_type])(buffer, out, *args, **options)
