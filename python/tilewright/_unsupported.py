"""The error for a name that TileLang or TVM has and Tilewright lacks."""

import dis
import importlib
import importlib.util
import os
import sys
import types
from collections.abc import Callable
from typing import Any

from tilewright._native import CompileError
from tilewright._staging.location import UnsupportedName

_OURS = (os.path.dirname(__file__) + os.sep, os.path.dirname(importlib.__file__) + os.sep, "<frozen ")


class UnsupportedImport(CompileError, ModuleNotFoundError):
    """A module or name that cannot be imported. `except ImportError` still works."""


def unsupported(name: str, hint: str = "") -> str:
    """The message, which starts with the user's line."""
    frame = sys._getframe(1)
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_OURS):
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}: {name} is unsupported{hint}"


def missing_attribute(name: str, hint: str = "") -> CompileError:
    """What a `__getattr__` that calls this should raise."""
    user = sys._getframe(1).f_back
    # `from module import name` would replace an AttributeError's message with its own.
    importing = user is not None and dis.opname[user.f_code.co_code[user.f_lasti]] == "IMPORT_FROM"
    return (UnsupportedImport if importing else UnsupportedName)(unsupported(name, hint))


def import_guarded(name: str) -> types.ModuleType:
    """One of our modules, with `other_names` unless it has a `__getattr__` of its own."""
    module = importlib.import_module(name)
    vars(module).setdefault("__getattr__", other_names(name))
    return module


def other_names(module: str) -> Callable[[str], Any]:
    """A module's `__getattr__`: it imports a submodule on first use, and refuses any other name."""
    theirs = module.replace("tilewright.tvm", "tvm").replace("tilewright", "tilelang")

    def lookup(name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        is_package = "__path__" in vars(sys.modules[module])
        if is_package and name.isidentifier() and importlib.util.find_spec(f"{module}.{name}"):
            return import_guarded(f"{module}.{name}")
        raise missing_attribute(f"{theirs}.{name}", " in Tilewright")

    return lookup
