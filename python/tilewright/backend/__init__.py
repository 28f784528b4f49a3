"""TileLang's names for choosing a target."""
