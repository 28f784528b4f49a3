"""The target that kernels will be compiled for."""

from tilewright import _native
from tilewright._unsupported import other_names

__all__ = ["Target", "determine_target"]


class Target(str):
    """A target's name, which also answers questions about it."""

    __slots__ = ()

    @property
    def lanes(self) -> int:
        return _native.chosen_target(self).lanes

    @property
    def family(self) -> str:
        """One of "cuda", "cdna" and "rdna"."""
        if not _native.chosen_target(self).is_amd:
            return "cuda"
        return "cdna" if self.lanes == 64 else "rdna"


def determine_target(target: str = "auto", return_object: bool = False) -> Target:
    """By default TILEWRIGHT_TARGET, else the GPU in use, else sm_90a. The result is string and object."""
    facts = _native.chosen_target("" if target == "auto" else target)
    return Target(facts.offload_arch or facts.name)


__getattr__ = other_names(__name__)
