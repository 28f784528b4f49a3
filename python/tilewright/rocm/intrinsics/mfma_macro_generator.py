"""MFMA instructions for per-thread code."""

from typing import Any

from tilewright._emitter import IntrinEmitter
from tilewright._native import Matrix, to_expr
from tilewright.backend.target import Target
from tilewright.language._arguments import flag
from tilewright.language._layouts import Fragment

__all__ = ["MatrixCoreIntrinEmitter", "MatrixCorePreshuffleIntrinEmitter"]


class MatrixCoreIntrinEmitter(IntrinEmitter):
    """For CDNA's waves of 64 lanes. A lane's four results of a tile are adjacent columns of one row."""

    mfma = IntrinEmitter._multiply

    def make_mfma_store_layout(self, local_buf: Any) -> Fragment:
        """The layout with which a fragment of the block's shape serves as the result of `mfma`."""
        shape = self.block_row_warps * self.warp_row_tiles, self.block_col_warps * self.warp_col_tiles
        return Fragment(shape, forward_fn=lambda i, j: self._product.holder(to_expr(i), to_expr(j)))

    def _target(self, given: str | None) -> Target:
        return self._require(given, "cdna", "gfx942")


class MatrixCorePreshuffleIntrinEmitter(MatrixCoreIntrinEmitter):
    """Also loads operands that are stored in tiles of `micro_size_x` by one step of K.

    Such an operand has the shape [tiles down, tiles across, rows, columns].
    """

    def __init__(
        self, *args: Any, a_preshuffle: bool | None = False, b_preshuffle: bool | None = False, **options: Any
    ) -> None:
        self.a_preshuffle = flag(a_preshuffle or False, "a_preshuffle")
        self.b_preshuffle = flag(b_preshuffle or False, "b_preshuffle")
        super().__init__(*args, **options)

    def ldmatrix_a(
        self, A_local_buf: Any, A_buf: Any, ki: Any, rk: Any = 0, pid_m: Any = None, pid_n: Any = None
    ) -> None:
        """With `pid_m`, a preshuffled `A_buf` is the whole matrix, and that block of its rows is loaded."""
        block = pid_m if self.a_preshuffle and pid_m is not None else 0
        self._load(Matrix.A, A_local_buf, A_buf, ki, rk, block * (self.block_row_warps * self.warp_row_tiles))

    def ldmatrix_b(
        self, B_local_buf: Any, B_buf: Any, ki: Any, rk: Any = 0, pid_m: Any = None, pid_n: Any = None
    ) -> None:
        """With `pid_n`, a preshuffled `B_buf` is the whole matrix, and that block of columns is loaded."""
        block = pid_n if self.b_preshuffle and pid_n is not None else 0
        self._load(Matrix.B, B_local_buf, B_buf, ki, rk, block * (self.block_col_warps * self.warp_col_tiles))
