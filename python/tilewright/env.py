"""Settings of the process, under TileLang's names."""

import logging
import os
import sys
from typing import Any

from tilewright import _native
from tilewright._unsupported import missing_attribute

__all__ = ["disable_cache", "enable_cache", "is_cache_enabled", "set_log_level"]

_keeps_tunings = True


def disable_cache() -> None:
    """Tunings are neither read from disk nor written. Compiled code is still kept: it cannot be stale."""
    global _keeps_tunings
    _keeps_tunings = False


def enable_cache() -> None:
    global _keeps_tunings
    _keeps_tunings = True


def is_cache_enabled() -> bool:
    return _keeps_tunings and os.environ.get("TILELANG_DISABLE_CACHE", "").lower() not in ("1", "true")


def set_log_level(level: int | str) -> None:
    """Of the logger "tilewright". Above INFO, the autotuner shows no progress."""
    logging.getLogger("tilewright").setLevel(level.upper() if isinstance(level, str) else level)


def __getattr__(name: str) -> Any:
    if name == "TILELANG_CACHE_DIR":
        return os.fsdecode(_native.cache_folder())
    if name == "env":
        return sys.modules[__name__]
    raise missing_attribute(f"tilelang.env.{name}", " in Tilewright")
