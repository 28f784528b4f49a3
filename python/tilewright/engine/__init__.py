"""TileLang's names for parts of its compiler."""

from tilewright._unsupported import other_names

__getattr__ = other_names(__name__)
