"""The options of tile operations."""

from tilewright._native import GemmWarpPolicy
from tilewright._unsupported import other_names

__all__ = ["GemmWarpPolicy"]

__getattr__ = other_names(__name__)
