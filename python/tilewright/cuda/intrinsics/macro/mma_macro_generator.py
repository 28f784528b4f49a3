"""mma.sync instructions for per-thread code."""

from tilewright._emitter import IntrinEmitter
from tilewright.backend.target import Target

__all__ = ["TensorCoreIntrinEmitter"]


class TensorCoreIntrinEmitter(IntrinEmitter):
    """For NVIDIA's warps of 32 lanes. A 16 x 16 tile takes two instructions."""

    mma = IntrinEmitter._multiply
    mma_atom = IntrinEmitter._multiply_tile

    @property
    def mma_num_inst_m(self) -> int:
        return self.warp_rows

    @property
    def mma_num_inst_n(self) -> int:
        return self.warp_cols

    def _target(self, given: str | None) -> Target:
        # The newest target has every mma.sync. Compiling refuses one that the kernel's own target lacks.
        return self._require(given or "sm_90a", "cuda", "sm_90a")
