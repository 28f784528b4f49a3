"""Functions that are inlined into a kernel."""

from __future__ import annotations

import functools
import inspect
import types
from collections.abc import Callable
from typing import Any

from tilewright._staging import stage
from tilewright._staging.body import Body
from tilewright._staging.location import fail
from tilewright._staging.scope import Scope, hold
from tilewright._staging.values import Element, Ref


class Macro:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._body = Body(function)
        functools.update_wrapper(self, function)
        self._name = function.__name__
        self._signature = inspect.signature(function)
        self._references = {
            name for name, annotation in self._body.annotations().items() if annotation is Ref
        }

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        stage.current(f"the macro {self._name}")
        try:
            bound = self._signature.bind(*args, **kwargs)
        except TypeError as error:
            fail(f"the macro {self._name}: {error}")
        bound.apply_defaults()
        scope = Scope()
        values = {
            name: scope.define(
                name, self._place(name, value) if name in self._references else hold(name, value)
            )
            for name, value in bound.arguments.items()
        }
        return self._body.run(scope, values)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def _place(self, name: str, value: Any) -> Ref:
        place = value.place if isinstance(value, Element) else value
        if not isinstance(place, Ref):
            fail(f"{name} of the macro {self._name} is a T.Ref: give a variable or an element, not {value!r}")
        place.buffer.christen(name)
        return Ref(place.buffer, [hold(f"{name}_index", index) for index in place.indices])


def macro(function: Callable[..., Any]) -> Macro:
    """Makes a function that a kernel can call. Scalars pass by value, unless annotated `T.Ref`."""
    return Macro(function)
