"""TileLang's names for transformations of programs."""

from typing import TypeVar

from tilewright._pass_config import PassConfigKey
from tilewright._unsupported import other_names

__all__ = ["PassConfigKey", "simplify_prim_func"]

_Factory = TypeVar("_Factory")


def simplify_prim_func(func: _Factory) -> _Factory:
    """Returns the factory as it is: expressions simplify as they are built."""
    return func


__getattr__ = other_names(__name__)
