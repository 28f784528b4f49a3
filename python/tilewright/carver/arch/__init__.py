"""TileLang's names for facts about the hardware."""

from tilewright._unsupported import other_names

__getattr__ = other_names(__name__)
