"""The older name of `tirx`."""

from tilewright._unsupported import other_names
from tilewright.tvm.tirx import *  # noqa: F403

__getattr__ = other_names(__name__)
