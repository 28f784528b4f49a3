"""Running TileLang programs unedited."""

import importlib.machinery
import importlib.util
import sys
import types

import tilewright
from tilewright._unsupported import UnsupportedImport, import_guarded, unsupported

__all__ = ["install"]

_PACKAGES = {"tilelang": "tilewright", "tvm": "tilewright.tvm"}


def _our_name(name: str) -> str:
    package, dot, rest = name.partition(".")
    return _PACKAGES[package] + dot + rest


class _Aliases:
    """Finds and loads TileLang's modules as the very objects that ours are."""

    def find_spec(
        self, name: str, path: object, target: object = None
    ) -> importlib.machinery.ModuleSpec | None:
        if name.partition(".")[0] not in _PACKAGES:
            return None
        if importlib.util.find_spec(_our_name(name)) is None:
            raise UnsupportedImport(unsupported(name, " in Tilewright"))
        return importlib.machinery.ModuleSpec(name, self)  # type: ignore[arg-type]

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> None:
        return None

    def exec_module(self, module: types.ModuleType) -> None:
        sys.modules[module.__name__] = import_guarded(_our_name(module.__name__))


_ALIASES = _Aliases()


def install() -> None:
    """From now on, in this process, `tilelang`, `tvm` and their submodules import Tilewright's."""
    if _ALIASES in sys.meta_path:
        return
    for package, ours in _PACKAGES.items():
        if package in sys.modules and sys.modules[package] is not sys.modules.get(ours):
            raise tilewright.Error(
                f"{package} is imported already; call tilewright.compat.install() before importing it"
            )
    sys.meta_path.insert(0, _ALIASES)
    # It is a module as well as a function. Importing it in the usual way would hide the function.
    sys.modules["tilelang.jit"] = sys.modules["tilelang"] = tilewright
