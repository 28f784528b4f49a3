"""What the intrinsic emitters of every vendor share. The work is done in C++."""

from collections.abc import Sequence
from typing import Any

from tilewright import _native
from tilewright._dtypes import DType
from tilewright._native import Matrix, to_expr
from tilewright._staging import stage
from tilewright._staging.location import fail, locating_errors
from tilewright._staging.values import Buffer, to_operand
from tilewright.backend.target import Target, determine_target
from tilewright.language._arguments import flag, integer

_TILE = 16


def _registers(array: Any) -> _native.BufferHandle:
    if not isinstance(array, Buffer):
        fail(f"an emitter takes a whole T.alloc_local array, but is given {array!r}")
    return array.usable()


def _builder() -> _native.Builder:
    return stage.in_kernel("an emitter's method").emitter()


def _tile_and_depth(shape: Sequence[int] | None) -> tuple[int, int]:
    if shape is None:
        return _TILE, 0
    if (
        not isinstance(shape, Sequence)
        or len(shape) != 3
        or shape[0] != shape[1]
        or integer(shape[2], "K") < 1
    ):
        fail(f"mfma_shape is an instruction's M, N and K, such as (32, 32, 16), but is {shape!r}")
    return integer(shape[0], "M"), integer(shape[2], "K")


class IntrinEmitter:
    """Made outside a kernel. Inside one, its methods add a warp's loads, matrix instructions and stores."""

    a_preshuffle = b_preshuffle = False

    def __init__(
        self,
        a_dtype: Any = "float16",
        b_dtype: Any = "float16",
        accum_dtype: Any = "float32",
        a_transposed: bool = False,
        b_transposed: bool = False,
        block_row_warps: int = 2,
        block_col_warps: int = 2,
        warp_row_tiles: int = _TILE,
        warp_col_tiles: int = _TILE,
        chunk: int = _TILE,
        *,
        k_pack: int | None = None,
        target: str | None = None,
        mfma_shape: Sequence[int] | None = None,
    ) -> None:
        """`warp_row_tiles` and `warp_col_tiles` count elements. `chunk` is the unit of the loads' `rk`."""
        self.block_row_warps = integer(block_row_warps, "block_row_warps")
        self.block_col_warps = integer(block_col_warps, "block_col_warps")
        self.warp_row_tiles = integer(warp_row_tiles, "warp_row_tiles")
        self.warp_col_tiles = integer(warp_col_tiles, "warp_col_tiles")
        self.chunk = integer(chunk, "chunk")
        self.k_pack = 1 if k_pack is None else integer(k_pack, "k_pack")
        tile, instruction_k = _tile_and_depth(mfma_shape)
        self.micro_size_x = self.micro_size_y = tile
        with locating_errors():
            self._product = _native.WarpProduct(
                target=self._target(target),
                a_type=DType(a_dtype),
                b_type=DType(b_dtype),
                accumulator_type=DType(accum_dtype),
                transpose_a=flag(a_transposed, "a_transposed"),
                transpose_b=flag(b_transposed, "b_transposed"),
                warps_m=self.block_row_warps,
                warps_n=self.block_col_warps,
                warp_tile_m=self.warp_row_tiles,
                warp_tile_n=self.warp_col_tiles,
                k_pack=self.k_pack,
                tile=tile,
                instruction_k=instruction_k,
                preshuffled_a=self.a_preshuffle,
                preshuffled_b=self.b_preshuffle,
            )
        self.instruction = self._product.instruction
        self.threads = self._product.threads
        self.micro_size_k = self._product.step_k // self.k_pack
        self.warp_rows, self.warp_cols = self.warp_row_tiles // tile, self.warp_col_tiles // tile
        self.local_size_a = self._product.slots(Matrix.A) // (self.warp_rows * self.k_pack)
        self.local_size_b = self._product.slots(Matrix.B) // (self.warp_cols * self.k_pack)
        self.local_size_out = self._product.slots(Matrix.C) // (self.warp_rows * self.warp_cols)

    def _target(self, given: str | None) -> Target:
        raise NotImplementedError

    def _require(self, given: str | None, family: str, example: str) -> Target:
        target = determine_target(given or "auto")
        if target.family != family:
            fail(
                f"{type(self).__name__} is for {family.upper()} targets, and {target} is not one; "
                f"pass target={example!r}, or set TILEWRIGHT_TARGET"
            )
        return target

    def ldmatrix_a(self, A_local_buf: Any, A_shared_buf: Any, ki: Any, rk: Any = 0) -> None:
        """Loads step `ki` of A, counted from element `rk * chunk` of K."""
        self._load(Matrix.A, A_local_buf, A_shared_buf, ki, rk)

    def ldmatrix_b(self, B_local_buf: Any, B_shared_buf: Any, ki: Any, rk: Any = 0) -> None:
        """Loads step `ki` of B, counted from element `rk * chunk` of K."""
        self._load(Matrix.B, B_local_buf, B_shared_buf, ki, rk)

    def stmatrix(self, C_local_buf: Any, C_buf: Any, pid_m: Any = None, pid_n: Any = None) -> None:
        """Converts and stores the result, as block (`pid_m`, `pid_n`) of `C_buf` if those are given."""
        if (pid_m is None) != (pid_n is None):
            fail("stmatrix takes both pid_m and pid_n, or neither")
        row = 0 if pid_m is None else pid_m * (self.block_row_warps * self.warp_row_tiles)
        column = 0 if pid_n is None else pid_n * (self.block_col_warps * self.warp_col_tiles)
        target = to_operand(C_buf, "stmatrix's target")
        self._product.store(_builder(), _registers(C_local_buf), target, to_expr(row), to_expr(column))

    def _load(self, matrix: Matrix, registers: Any, source: Any, ki: Any, rk: Any, outer: Any = 0) -> None:
        k = to_expr(rk * self.chunk + ki * self._product.step_k)
        operand = to_operand(source, "ldmatrix's source")
        self._product.load(_builder(), matrix, _registers(registers), operand, k, to_expr(outer))

    def _multiply(self, A_local_buf: Any, B_local_buf: Any, C_local_buf: Any, k_inner: Any = 0) -> None:
        """`C += A @ B`, for the step that was loaded last. `k_inner` is ignored."""
        self._product.multiply(_builder(), *map(_registers, (A_local_buf, B_local_buf, C_local_buf)))

    def _multiply_tile(
        self, A_local_buf: Any, B_local_buf: Any, C_local_buf: Any, i: Any, j: Any, k_inner: Any = 0
    ) -> None:
        """The same, for only the tile (i, j) of each warp's result."""
        a, b, c = map(_registers, (A_local_buf, B_local_buf, C_local_buf))
        self._product.multiply_tile(_builder(), a, b, c, to_expr(i), to_expr(j))
