"""Hooks that edit generated source. They can be imported, as programs do without using them."""

from typing import Any, NoReturn

from tilewright._native import CompileError
from tilewright._unsupported import other_names, unsupported

__all__ = ["register_cuda_postproc_callback"]


def register_cuda_postproc_callback(*args: Any, **kwargs: Any) -> NoReturn:
    raise CompileError(unsupported("register_cuda_postproc_callback", "; use T.import_source"))


__getattr__ = other_names(__name__)
