"""The description of a parameter that a `supply_prog` is given."""

from tilewright._supply import KernelParam
from tilewright._unsupported import other_names

__all__ = ["KernelParam"]

__getattr__ = other_names(__name__)
