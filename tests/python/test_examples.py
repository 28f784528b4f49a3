"""Each example checks itself against NumPy. Here one source runs on each kind of target."""

import runpy
import sys
from pathlib import Path

import pytest

from conftest import make_backend

EXAMPLES = Path(__file__).parents[2] / "examples"
#: Its tiles are sized for Hopper's shared memory, and it has a test of its own.
PORTABLE = sorted(path for path in EXAMPLES.glob("*.py") if path.stem != "gemm_bias_relu")
PLACES = [
    ("sm_90a", "sim"),
    ("gfx942", "isa"),
    ("gfx1100", "isa"),
    *(pytest.param(target, "gpu", marks=pytest.mark.gpu) for target in ("sm_80", "sm_90a")),
]


@pytest.mark.parametrize(("target", "executor"), PLACES)
@pytest.mark.parametrize("example", PORTABLE, ids=lambda path: path.stem)
def test_example(example, target, executor, monkeypatch, capsys):
    make_backend(target, executor)
    monkeypatch.setenv("TILEWRIGHT_TARGET", target)
    monkeypatch.setenv("TILEWRIGHT_EXECUTOR", executor)
    monkeypatch.syspath_prepend(EXAMPLES)
    # An example that another imports would keep the kernels that it made for the last target.
    monkeypatch.delitem(sys.modules, "attention_forward", raising=False)
    runpy.run_path(str(example), run_name="__main__")
    assert "match" in capsys.readouterr().out
