"""Running `tilewright migrate`."""

import shutil
import subprocess
from pathlib import Path

import tilewright

ROOT = Path(__file__).parents[2]


def migrate(*arguments, cwd=None):
    built = Path(tilewright.__file__).parents[2] / "tilewright"
    command = built if built.is_file() else shutil.which("tilewright")
    return subprocess.run(
        [command, "migrate", *arguments], capture_output=True, cwd=cwd, timeout=60, text=True
    )
