"""Building SYCL programs with the real compiler."""

import os
import subprocess
from pathlib import Path

import pytest

import tilewright
from tilewright import _native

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
    try:
        return Path(_native.icpx_path())
    except tilewright.ToolchainError as error:
        (pytest.fail if os.environ.get("TILEWRIGHT_REQUIRE_TOOLCHAINS") == "1" else pytest.skip)(str(error))


def run_icpx(*arguments):
    return subprocess.run([icpx(), *FLAGS, *arguments], capture_output=True, text=True, timeout=600)


def build_program(sources, output, *flags):
    result = run_icpx(*flags, *sources, "-o", output, f"-Wl,-rpath,{icpx().parents[1] / 'lib'}")
    assert result.returncode == 0, result.stderr[-6000:]
    return output


def write_header(folder):
    (folder / "tilewright_ptx.h").write_text(_native.sycl_header())
