"""Every result captured from Hopper is reproduced bit for bit. tests/data/README.md has the format."""

import gzip
import json
import os
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest

from tilewright import isa


def read_captures():
    own = Path(__file__).parents[1] / "data"
    folder = Path(os.environ.get("TILEWRIGHT_REFERENCE_DATA") or own)
    captures = defaultdict(list)
    for path in (folder / "nvidia_mma.jsonl.gz", *own.glob("nvidia_mma_*.jsonl.gz")):
        with gzip.open(path, "rt") as lines:
            for line in map(json.loads, lines):
                captures[line["instruction"]].append(line)
    return captures


#: Only the SYCL header has .satfinite, and a C of another type than D.
CAPTURES = {
    name: lines
    for name, lines in read_captures().items()
    if ".satfinite" not in name and not name.endswith(".f32.f16.f16.f16")
}


def unpack(data, count):
    """The bit patterns of `count` elements."""
    if len(data) < count:
        pairs = np.frombuffer(data, np.uint8)
        return np.stack([pairs & 15, pairs >> 4], axis=1).ravel()
    return np.frombuffer(data, f"<u{len(data) // count}")


def places(inst, operand):
    """The rows and the columns of an operand's elements, in register order."""
    return tuple(np.array(inst.layout(operand)).reshape(-1, 2).T)


def matrices(inst, line):
    """A (m x k), B (n x k), C and D, as bit patterns."""
    shapes = {"a": (inst.m, inst.k), "b": (inst.n, inst.k), "c": (inst.m, inst.n), "d": (inst.m, inst.n)}
    for (key, shape), operand in zip(shapes.items(), "ABDD", strict=True):
        elements = unpack(bytes.fromhex(line[key]), shape[0] * shape[1])
        matrix = elements.reshape(shape).copy()
        if line["order"] == "lanes":
            (matrix.T if operand == "B" else matrix)[places(inst, operand)] = elements
        yield matrix


def registers(inst, line):
    """A, B, C and D as `execute` takes and returns them."""
    if line["order"] == "lanes":
        return [bytes.fromhex(line[key]) for key in "abcd"]
    a, b, c, d = matrices(inst, line)
    accumulator = places(inst, "D")
    return [x.tobytes() for x in (a[places(inst, "A")], b, c[accumulator], d[accumulator])]


def test_no_capture_is_missing():
    assert len(CAPTURES) >= 37
    assert sum(map(len, CAPTURES.values())) >= 413


@pytest.mark.parametrize("name", CAPTURES)
def test_execute_matches_the_hardware(name):
    inst = isa.instruction(name, "sm_90a")
    for line in CAPTURES[name]:
        a, b, c, d = registers(inst, line)
        assert inst.execute(a, b, c) == d, line["inputs"]


@pytest.mark.parametrize("name", [name for name in CAPTURES if isa.instruction(name, "sm_90a").blocks == 1])
def test_dot_matches_the_hardware(name):
    inst = isa.instruction(name, "sm_90a")
    for line in CAPTURES[name]:
        a, b, c, d = (matrix.tolist() for matrix in matrices(inst, line))
        result = [[inst.dot(a[i], b[j], c[i][j]) for j in range(inst.n)] for i in range(inst.m)]
        assert result == d, line["inputs"]


def test_the_chip_decides_the_rounding():
    name = "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32"
    line = next(line for line in CAPTURES[name] if line["inputs"] == "normal")
    on_h100 = isa.instruction(name, "sm_80", chip="h100")
    a, b, c, d = registers(on_h100, line)
    assert on_h100.execute(a, b, c) == d
    assert isa.instruction(name, "sm_80").execute(a, b, c) != d
