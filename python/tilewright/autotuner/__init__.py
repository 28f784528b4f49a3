"""Choosing a kernel's fastest configuration."""

from tilewright._unsupported import other_names
from tilewright.autotuner._decorator import autotune
from tilewright.autotuner._inputs import get_autotune_inputs, set_autotune_inputs
from tilewright.autotuner._sweep import AutotuneResult
from tilewright.autotuner._tuner import AutoTuner

__all__ = ["AutoTuner", "AutotuneResult", "autotune", "get_autotune_inputs", "set_autotune_inputs"]

__getattr__ = other_names(__name__)
