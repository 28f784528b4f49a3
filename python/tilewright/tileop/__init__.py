"""TileLang's names for the options of tile operations."""

from tilewright._unsupported import other_names

__getattr__ = other_names(__name__)
