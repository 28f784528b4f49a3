"""MFMA instructions for per-thread code."""

from tilewright._emitter import IntrinEmitter
from tilewright.backend.target import Target

__all__ = ["MatrixCoreIntrinEmitter"]


class MatrixCoreIntrinEmitter(IntrinEmitter):
    """For CDNA's waves of 64 lanes. A lane's four results of a tile are adjacent columns of one row."""

    mfma = IntrinEmitter._multiply

    def _target(self, given: str | None) -> Target:
        return self._require(given, "cdna", "gfx942")
