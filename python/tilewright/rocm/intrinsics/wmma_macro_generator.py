"""WMMA instructions for per-thread code."""

from tilewright._emitter import IntrinEmitter
from tilewright.backend.target import Target

__all__ = ["WMMAIntrinEmitter"]


class WMMAIntrinEmitter(IntrinEmitter):
    """For RDNA's waves of 32 lanes."""

    wmma = IntrinEmitter._multiply

    def _target(self, given: str | None) -> Target:
        return self._require(given, "rdna", "gfx1201")
