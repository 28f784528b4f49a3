"""The one part of TVM that tile programs use. Tilewright does not depend on TVM."""

from tilewright._dtypes import DType as DataType

__all__ = ["DataType"]
