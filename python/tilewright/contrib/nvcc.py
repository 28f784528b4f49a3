"""The compute capability of an NVIDIA target."""

from tilewright import _native
from tilewright._unsupported import other_names

__all__ = ["get_target_compute_version", "parse_compute_version"]


def get_target_compute_version(target: str | None = None) -> str:
    """Such as "9.0". The default is the target that kernels will be compiled for."""
    facts = _native.chosen_target(target or "")
    if not facts.compute_capability:
        raise _native.ArgumentError(f"{facts.name} has no compute capability; choose an NVIDIA target")
    return "{}.{}".format(*divmod(facts.compute_capability, 10))


def parse_compute_version(compute_version: str) -> tuple[int, int]:
    major, minor = compute_version.split(".")[:2]
    return int(major), int(minor)


__getattr__ = other_names(__name__)
