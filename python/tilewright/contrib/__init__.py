"""TileLang's names for the vendors' tools."""

from tilewright._unsupported import other_names

__getattr__ = other_names(__name__)
