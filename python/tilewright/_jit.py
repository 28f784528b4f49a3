"""`jit`, for both of TileLang's declaration styles."""

from __future__ import annotations

import functools
import inspect
import types
from collections.abc import Callable, Mapping
from typing import Any

from tilewright._compile import compile
from tilewright._eager import EagerKernel, is_eager
from tilewright._kernel import JITKernel
from tilewright._memo import Memo
from tilewright._native import ArgumentError, CompileError
from tilewright._staging.program import PrimFunc

_OPTIONS = list(inspect.signature(compile).parameters)[1:]


class KernelFactory:
    """A function of compile-time values that returns a `@T.prim_func`. Calling it gives the kernel."""

    __wrapped__: Callable[..., Any]

    def __init__(self, function: Callable[..., Any], options: Mapping[str, Any]) -> None:
        functools.update_wrapper(self, function)
        self._function = function
        self._signature = inspect.signature(function)
        self.options = options
        self._kernels: Memo[JITKernel] = Memo(function)

    def get_tir(self, /, *args: Any, **kwargs: Any) -> PrimFunc:
        """The program for these arguments, without compiling it."""
        func = self._function(*args, **kwargs)
        if not isinstance(func, PrimFunc):
            raise CompileError(
                f"{self._function!r} returned {func!r}; a @jit function must return a @T.prim_func, "
                "or itself hold `with T.Kernel(...)`"
            )
        return func

    def compile(self, /, *args: Any, **kwargs: Any) -> JITKernel:
        bound = self._signature.bind(*args, **kwargs)
        bound.apply_defaults()
        values = tuple(bound.arguments.values())
        return self._kernels.get(values, lambda: compile(self.get_tir(*args, **kwargs), **self.options))

    __call__ = compile

    def get_kernel_source(self, /, *args: Any, **kwargs: Any) -> str:
        return self.compile(*args, **kwargs).get_kernel_source()

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)


def jit(func: Any = None, /, *, debug_root_path: str | None = None, **options: Any) -> Any:
    """Compiles on first use, and again when an argument or a global that the function reads changes.

    It decorates either a function that returns a `@T.prim_func`, or the kernel itself. It takes
    `compile`'s options. `debug_root_path` is TileLang's, and is ignored.
    """
    for name in options:
        if name not in _OPTIONS:
            raise ArgumentError(f"jit has no option {name!r}; its options are {', '.join(_OPTIONS)}")
    if func is None:
        return functools.partial(jit, **options)
    if isinstance(func, PrimFunc):
        return compile(func, **options)
    if not callable(func):
        raise ArgumentError(f"jit decorates a function, but got {func!r}; give its options by keyword")
    if not is_eager(func):
        return KernelFactory(func, options)
    if options.get("out_idx") is not None:
        raise ArgumentError(
            f"{func.__name__} is itself the kernel, so out_idx does not apply; "
            "declare its outputs with T.empty and return them"
        )
    return EagerKernel(func, options)
