"""Building SYCL programs with the real compiler."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

FLAGS = [
    "-fsycl",
    "-O2",
    "-fp-model=precise",
    "-ffp-contract=off",
    "-fno-strict-aliasing",
    "-fno-unroll-loops",
]


def icpx():
    """The compiler's path. Without one the test skips, or fails where toolchains are required."""
    found = os.environ.get("TILEWRIGHT_ICPX") or shutil.which("icpx")
    if not found:
        required = os.environ.get("TILEWRIGHT_REQUIRE_TOOLCHAINS") == "1"
        (pytest.fail if required else pytest.skip)("there is no icpx")
    return Path(found)


def run_icpx(*arguments):
    return subprocess.run([icpx(), *FLAGS, *arguments], capture_output=True, text=True, timeout=600)


def build_program(sources, output, *flags):
    result = run_icpx(*flags, *sources, "-o", output, f"-Wl,-rpath,{icpx().resolve().parents[1] / 'lib'}")
    assert result.returncode == 0, result.stderr[-6000:]
    return output
