"""TileLang's names for what is particular to NVIDIA."""
