"""Layouts for `T.annotate_layout`."""

from typing import Any

from tilewright._unsupported import other_names
from tilewright.language._layouts import CompilersSwizzle, Fragment, Layout

__all__ = ["Fragment", "Layout", "make_linear_layout", "make_swizzled_layout", "make_wgmma_swizzled_layout"]


def make_swizzled_layout(buffer: Any, k_major: bool = True, allow_pad: bool = True) -> Layout:
    """The compiler's own swizzle, which a shared tile has by default. The keywords are ignored."""
    return CompilersSwizzle(buffer.shape)


def make_wgmma_swizzled_layout(buffer: Any, continuity: int | None = None, k_major: bool = True) -> Layout:
    """The same: the compiler's swizzle suits the instructions that read the tile."""
    return CompilersSwizzle(buffer.shape)


def make_linear_layout(buffer: Any) -> Layout:
    """Row-major, with no swizzle."""
    return Layout(buffer.shape, lambda *indices: indices)


__getattr__ = other_names(__name__)
