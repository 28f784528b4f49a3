"""TileLang's names for facts about the hardware. Its recommender of tiles is unsupported."""

from tilewright._unsupported import other_names

__getattr__ = other_names(__name__)
