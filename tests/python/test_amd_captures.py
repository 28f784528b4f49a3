"""AMD's instructions against its layout calculator and results captured from real cards.

The files belong to others (docs/numerics.md credits them), so they are read from TILEWRIGHT_REFERENCE_DATA.
"""

import gzip
import json
import os
from pathlib import Path

import numpy as np
import pytest

from tilewright import isa
from tilewright.language import dtype

TYPES = {"xf32": ["tf32"], "iu8": ["i8", "u8"], "iu4": ["i4", "u4"]}


def read_lines(name):
    folder = os.environ.get("TILEWRIGHT_REFERENCE_DATA")
    if not folder:
        pytest.skip(f"set TILEWRIGHT_REFERENCE_DATA to a folder with {name}")
    with (gzip.open if name.endswith(".gz") else open)(Path(folder) / name, "rt") as lines:
        return [json.loads(line) for line in lines]


def forms_of(line, target):
    a_types, b_types = (TYPES.get(line[key], [line[key]]) for key in ("a_type", "b_type"))
    options = [{"lanes": line["wave"], "a_type": a, "b_type": b} for a in a_types for b in b_types]
    return [isa.instruction(line["inst"], target, **option) for option in options]


def assert_layouts_match(inst, line):
    assert (inst.m, inst.n, inst.k, inst.blocks) == (line["m"], line["n"], line["k"], line["blocks"])
    assert inst.d_type == dtype(line["d_type"])
    for operand in "ABD":
        expected = [[slot and tuple(slot) for slot in lane] for lane in line[operand]]
        assert inst.layout(operand) == expected, (inst, operand)


def test_every_layout_of_the_calculator_is_matched():
    lines = read_lines("amd_layouts.jsonl.gz")
    assert len(lines) == 93
    for line in lines:
        for inst in forms_of(line, line["gfx"]):
            assert_layouts_match(inst, line)


def test_gfx950_inherits_gfx942s_layouts_with_ocp_fp8():
    lines = [x for x in read_lines("amd_layouts.jsonl.gz") if x["gfx"] == "gfx942" and x["a_type"] != "xf32"]
    assert len(lines) == 30
    for line in lines:
        line |= {key: line[key].removesuffix("fnuz") for key in ("a_type", "b_type")}
        assert_layouts_match(*forms_of(line, "gfx950"), line)


def matrix_captures():
    lines = [line for line in read_lines("amd_dot.jsonl") if "dot2" not in line["instruction"]]
    assert len(lines) == 73
    return [(isa.instruction(line["instruction"], line["target"]), line) for line in lines]


def test_dot_matches_the_hardware():
    for inst, line in matrix_captures():
        assert inst.confirmed
        assert inst.dot(line["a"], line["b"], line["c"]) == line["d"], line


def test_execute_matches_the_hardware():
    """Every row of A and column of B is the captured one, so every element of D is the captured result."""
    for inst, line in matrix_captures():
        element = f"<u{dtype(inst.a_type).bytes}"
        a = np.array(line["a"], element)[np.array(inst.layout("A"))[..., 1]]
        b = np.array(line["b"], element)[np.array(inst.layout("B"))[..., 0]]
        c = np.full(inst.m * inst.n * inst.blocks, line["c"], "<u4")
        assert set(np.frombuffer(inst.execute(a, b, c), "<u4")) == {line["d"]}, line
