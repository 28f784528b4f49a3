"""The few names of TVM that tile programs use. Tilewright does not depend on TVM."""

from tilewright._dtypes import DType as DataType
from tilewright._unsupported import other_names

__all__ = ["DataType"]

__getattr__ = other_names(__name__)
