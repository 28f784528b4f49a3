"""TileLang's names for helpers."""

from tilewright._supply import TensorSupplyType
from tilewright._unsupported import other_names
from tilewright.backend.target import determine_target
from tilewright.utils.tensor import torch_assert_close

__all__ = ["TensorSupplyType", "determine_target", "torch_assert_close"]

__getattr__ = other_names(__name__)
