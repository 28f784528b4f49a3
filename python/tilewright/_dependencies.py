"""The globals, closure variables and attributes that a function can read, and whether they have changed."""

import contextlib
import dis
import functools
import operator
import sys
import types
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from tilewright._native import CompileError
from tilewright._staging import source

_MISSING = object()
_LIBRARIES = (sys.stdlib_module_names | {"tilewright", "numpy", "ml_dtypes", "torch"}) - {"__main__"}


def _is_library(module: object) -> bool:
    return isinstance(module, str) and module.partition(".")[0] in _LIBRARIES


def _nested_code(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _nested_code(constant)


def _names(function: types.FunctionType) -> tuple[set[str], set[str]]:
    """The globals and the attributes that `function` mentions."""
    codes = list(_nested_code(function.__code__))
    loads = ("LOAD_GLOBAL", "LOAD_NAME")
    variables = {op.argval for code in codes for op in dis.get_instructions(code) if op.opname in loads}
    attributes = {name for code in codes for name in code.co_names}
    if source.postpones_annotations(function):
        with contextlib.suppress(CompileError):
            annotated, of_objects = source.annotation_names(source.definition(function))
            variables |= annotated - {name for code in codes for name in code.co_varnames + code.co_cellvars}
            attributes |= of_objects
    return variables, attributes


def _cell_value(cell: types.CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return _MISSING


def _items(container: Any) -> list[object]:
    return [*container, *container.values()] if isinstance(container, dict) else list(container)


def _holds(container: Any, items: list[object]) -> bool:
    now = _items(container)
    return len(now) == len(items) and all(map(operator.is_, now, items))


class Dependencies:
    """A snapshot of everything reachable from `roots`, by the names that their code and `readers` use."""

    def __init__(self, roots: Iterable[object], readers: Iterable[object] = ()) -> None:
        self._entries: list[tuple[Mapping[str, object], str, object]] = []
        self._tests: list[Callable[[], bool]] = []
        self._seen: dict[int, object] = {}
        self._attributes = {"__call__", "__init__", "__getitem__"}
        self._owners: list[tuple[object, set[str]]] = []
        for root in (*readers, *roots):
            self._visit(root)
        while self._visit_attributes():
            pass

    def unchanged(self) -> bool:
        for mapping, name, value in self._entries:
            if mapping.get(name, _MISSING) is not value:
                return False
        return not self._tests or all(test() for test in self._tests)

    def _watch(self, mapping: Mapping[str, object], name: str) -> None:
        value = mapping.get(name, _MISSING)
        self._entries.append((mapping, name, value))
        self._visit(value)

    def _watch_reader(self, read: Callable[[], object]) -> None:
        value = read()
        self._tests.append(lambda: read() is value)
        self._visit(value)

    def _visit(self, value: Any) -> None:
        if id(value) in self._seen or isinstance(value, int | float | str | bytes):
            return
        self._seen[id(value)] = value
        if isinstance(value, types.FunctionType):
            self._visit_function(value)
        elif isinstance(value, list | dict | set):
            self._tests.append(functools.partial(_holds, value, _items(value)))
        elif isinstance(value, np.ndarray):
            contents = value.tobytes()
            self._tests.append(lambda: value.tobytes() == contents)
        elif _has_user_attributes(value):
            self._owners.append((value, set()))
        for part in _parts(value):
            self._visit(part)

    def _visit_function(self, function: types.FunctionType) -> None:
        if _is_library(function.__globals__.get("__name__")):
            return
        variables, attributes = _names(function)
        self._attributes |= attributes
        for name in variables:
            self._watch(function.__globals__, name)
        for cell in function.__closure__ or ():
            self._watch_reader(functools.partial(_cell_value, cell))
        self._visit((function.__defaults__, function.__kwdefaults__))

    def _visit_attributes(self) -> bool:
        """One round. The methods that it finds may mention more attributes."""
        progress = False
        for owner, done in list(self._owners):
            for name in self._attributes - done:
                done.add(name)
                progress = True
                if name in getattr(owner, "__dict__", ()):
                    self._watch(vars(owner), name)
                elif isinstance(getattr(type(owner), name, None), types.MemberDescriptorType):
                    self._watch_reader(functools.partial(getattr, owner, name, _MISSING))
        return progress


def _has_user_attributes(value: object) -> bool:
    if isinstance(value, types.ModuleType):
        return not _is_library(value.__name__)
    kind = value if isinstance(value, type) else type(value)
    return kind.__name__ in ("SimpleNamespace", "Namespace") or not _is_library(kind.__module__)


def _parts(value: Any) -> Iterable[object]:
    """What using `value` uses, whatever names the code mentions."""
    if isinstance(value, list | dict | set | tuple | frozenset):
        return _items(value)
    if isinstance(value, functools.partial):
        return value.func, value.args, value.keywords
    if isinstance(value, types.MethodType):
        return value.__func__, value.__self__
    if isinstance(value, staticmethod | classmethod):
        return (value.__func__,)
    if isinstance(value, property):
        return (value.fget,)
    if isinstance(value, type):
        return value.__bases__
    return type(value), getattr(value, "__dict__", {}).get("__wrapped__")
