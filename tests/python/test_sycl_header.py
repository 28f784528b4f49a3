"""The PTX header, through the real SYCL compiler and device. One program runs every case."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

from sycl_support import build_program, run_icpx, write_header
from test_captures import read_captures
from tilewright import isa
from tilewright._dtypes import DType

# Under pytest-xdist, one worker builds the program.
pytestmark = pytest.mark.xdist_group("sycl_header")

PREFIX = "mma.sync.aligned."
#: sycl_header_cases.cc's Lane.
LANE = np.dtype(
    [
        ("operation", "<u4"),
        ("option", "<u4"),
        ("unused", "u1", 8),
        ("a", "u1", 64),
        *[(x, "u1", 32) for x in "bcd"],
    ]
)
MOVES = [(count, transposed) for transposed in (False, True) for count in (1, 2, 4)]
COPIES = [4, 8, 16]
CAPTURES = read_captures()
CAPTURED = [name for name in CAPTURES if name.startswith(PREFIX)]
UNCAPTURED = [
    x.name for x in isa.instructions("sm_90a") if x.name.startswith(PREFIX) and x.name not in CAPTURED
]


def is_integer(name):
    return name.endswith(".s32")


def variants(name):
    """An integer form has one mode."""
    if ".satfinite" in name:
        return ["Satfinite"]
    if is_integer(name):
        return ["Default"]
    # The modes share their lane maps, so one order of m8n8k4's operands is enough for the default.
    return ["Exact", "Default"] if ".row.col." in name else ["Exact"]


MMAS = [(name, variant) for name in CAPTURED for variant in variants(name)]
MMAS += [(name, variants(name)[0]) for name in UNCAPTURED]
OPERATIONS = [*MOVES, *COPIES, "movmatrix", "shuffle", *MMAS]


def form_of(name):
    return "ptx::" + name.removeprefix(PREFIX).replace(".satfinite", "").replace(".", "_")


def random_lines(name):
    """For a form with no capture, the simulator's results, which captures of its relatives confirm."""
    inst = isa.instruction(name, "sm_90a")
    random = np.random.default_rng(0)
    sizes = [32 * len(inst.layout(x)[0]) * t.bits // 8 for x, t in zip("ABD", types_of(inst), strict=True)]
    for mask in (0xFF, 0xBB):
        a, b, c = ((random.integers(0, 256, size, np.uint8) & mask).tobytes() for size in sizes)
        yield {"inputs": "bits", "a": a.hex(), "b": b.hex(), "c": c.hex(), "d": inst.execute(a, b, c).hex()}


def types_of(inst):
    return [DType(t) for t in (inst.a_type, inst.b_type, inst.d_type)]


def lines_of(name):
    return CAPTURES[name] if name in CAPTURED else list(random_lines(name))


def by_lane(text):
    return np.frombuffer(bytes.fromhex(text), np.uint8).reshape(32, -1)


def make_warps(operation):
    """Whatever the operation leaves alone holds random bytes."""
    lines = lines_of(operation[0]) if operation in MMAS else [None]
    random = np.random.default_rng(OPERATIONS.index(operation))
    warps = np.frombuffer(random.bytes(len(lines) * 2 * 32 * LANE.itemsize), LANE).reshape(-1, 2, 32).copy()
    warps["operation"] = OPERATIONS.index(operation)
    if operation in MMAS:
        warps["option"] = [[0], [1]]
        for pair, line in zip(warps, lines, strict=True):
            for key in "abc":
                pair[key][..., : by_lane(line[key]).shape[1]] = by_lane(line[key])
    elif operation in COPIES:
        warps["option"] = np.arange(32) % (operation + 1)
    elif operation == "shuffle":
        warps["option"] %= 64
    else:
        warps["option"] = [random.permutation(32), random.permutation(32)]
    return warps.reshape(-1, 32)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """For each operation, its warps before and after."""
    folder = tmp_path_factory.mktemp("header")
    write_header(folder)
    calls = " ".join(f"run_mma<{form_of(name)}, {variant}>(warps);" for name, variant in MMAS)
    (folder / "forms.h").write_text(f"#define FORMS {calls}\n")
    program = build_program(
        [Path(__file__).with_name("sycl_header_cases.cc")], folder / "cases", "-I", folder
    )
    before = np.concatenate([make_warps(operation) for operation in OPERATIONS])
    # Work-groups hold four warps, which so run different operations side by side.
    idle = np.frombuffer(b"\xff" * (-len(before) % 4 * 32 * LANE.itemsize), LANE).reshape(-1, 32)
    before = np.concatenate([before, idle])
    before.tofile(folder / "warps")
    subprocess.run([program, folder / "warps"], check=True, timeout=900)
    after = np.fromfile(folder / "warps", LANE).reshape(-1, 32)
    mine = {operation: before["operation"][:, 0] == i for i, operation in enumerate(OPERATIONS)}
    return {operation: (before[mask], after[mask]) for operation, mask in mine.items()}


def assert_only_changes(before, after, **fields):
    expected = before.copy()
    for key, values in fields.items():
        data = np.ascontiguousarray(values).view(np.uint8).reshape(32, -1)
        expected[key][:, : data.shape[1]] = data
    for key in LANE.names:
        np.testing.assert_array_equal(after[key], expected[key], err_msg=key)


@pytest.mark.parametrize(("name", "variant"), MMAS)
def test_mma_gives_the_hardwares_bits_and_changes_only_d(results, name, variant):
    before, after = (warps.reshape(-1, 2, 32) for warps in results[name, variant])
    exact = variant == "Exact" or is_integer(name)
    cases = [(i, line) for i, line in enumerate(lines_of(name)) if exact or line["inputs"] == "small"]
    assert cases
    for i, line in cases:
        assert_only_changes(before[i, 0], after[i, 0], d=by_lane(line["d"]))
        assert_only_changes(before[i, 1], after[i, 1], c=by_lane(line["d"]))


def fragment(matrix):
    """The PTX manual's: four lanes hold a row, two elements each."""
    return matrix.reshape(32, 2)


@pytest.mark.parametrize(("count", "transposed"), MOVES)
def test_ldmatrix_and_stmatrix(results, count, transposed):
    oriented = np.transpose if transposed else np.asarray
    for before, after in zip(*results[count, transposed], strict=True):
        rows = before["a"][:, :16].copy().view(np.uint16)
        named = before["option"][: 8 * count].reshape(count, 8)
        loaded = np.hstack([fragment(oriented(rows[indices])) for indices in named])
        for i, indices in enumerate(named):
            rows[indices] = oriented(before["b"][:, 4 * i : 4 * i + 4].copy().view(np.uint16).reshape(8, 8))
        assert_only_changes(before, after, d=loaded, c=rows)


def test_movmatrix_transposes(results):
    for before, after in zip(*results["movmatrix"], strict=True):
        matrix = before["a"][:, :4].copy().view(np.uint16).reshape(8, 8)
        assert_only_changes(before, after, d=fragment(matrix.T))


def test_shuffle(results):
    for before, after in zip(*results["shuffle"], strict=True):
        assert_only_changes(before, after, d=before["a"][before["option"] % 32, :8])


@pytest.mark.parametrize("size", COPIES)
def test_cp_async_fills_with_zeros(results, size):
    for before, after in zip(*results[size], strict=True):
        row = before["b"][:, :16].copy()
        row[:, :size] = np.where(np.arange(size) < before["option"][:, None], before["a"][:, :size], 0)
        assert_only_changes(before, after, d=row)


def test_what_does_not_exist_does_not_compile(tmp_path):
    write_header(tmp_path)
    refusals = {
        "mma<m16n8k16_row_col_f32_f16_bf16_f32>(f, a, b, f)": "m16n8k16_row_col_f32_f16_bf16_f32",
        "mma<m16n8k16_col_row_f32_f16_f16_f32>(f, a, b, f)": "m16n8k16_col_row_f32_f16_f16_f32",
        "mma<m16n8k8_row_col_f32_f16_f16_f32>(f, a, b, f)": "no matching function for call to 'mma'",
        "mma_satfinite<m16n8k16_row_col_f32_f16_f16_f32>(f, a, b, f)": "only integer forms",
        "ldmatrix<3>(three, a)": "ldmatrix has .x1, .x2 and .x4",
        "cp_async<12>(a, b)": "cp.async copies 4, 8 or 16 bytes",
    }
    (tmp_path / "bad.cpp").write_text(
        '#define TILEWRIGHT_EXACT_MMA\n#include "tilewright_ptx.h"\nusing namespace tilewright::ptx;\n'
        "static_assert(kDefaultMode == Mode::Exact);\nfloat f[4]; uint32_t a[4], b[2], three[3];\n"
        + "".join(f"void f{i}() {{ {call}; }}\n" for i, call in enumerate(refusals))
    )
    errors = run_icpx("-fsycl-device-only", "-fsyntax-only", tmp_path / "bad.cpp").stderr
    errors = [line for line in errors.splitlines() if "error:" in line]
    assert len(errors) == len(refusals), errors
    for words in refusals.values():
        assert any(words in error for error in errors), errors
