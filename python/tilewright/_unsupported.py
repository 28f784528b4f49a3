"""The error for a name that TileLang or TVM has and Tilewright lacks."""

import dis
import importlib
import importlib.util
import os
import sys
from collections.abc import Callable
from typing import Any

from tilewright._native import CompileError
from tilewright._staging.location import UnsupportedName

_OURS = (os.path.dirname(__file__) + os.sep, os.path.dirname(importlib.__file__) + os.sep, "<frozen ")


class UnsupportedImport(CompileError, ModuleNotFoundError):
    """A module or name that cannot be imported. `except ImportError` still works."""


def unsupported(name: str) -> str:
    """The message, which starts with the user's line."""
    frame = sys._getframe(1)
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_OURS):
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}: {name} is unsupported in Tilewright"


def other_names(module: str) -> Callable[[str], Any]:
    """A module's `__getattr__`: it imports a submodule on first use, and refuses any other name."""
    theirs = module.replace("tilewright.tvm", "tvm").replace("tilewright", "tilelang")

    def lookup(name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        is_package = "__path__" in vars(sys.modules[module])
        if is_package and name.isidentifier() and importlib.util.find_spec(f"{module}.{name}"):
            return importlib.import_module(f"{module}.{name}")
        caller = sys._getframe(1)
        # `from module import name` would replace an AttributeError's message with its own.
        importing = dis.opname[caller.f_code.co_code[caller.f_lasti]] == "IMPORT_FROM"
        raise (UnsupportedImport if importing else UnsupportedName)(unsupported(f"{theirs}.{name}"))

    return lookup
