"""Packed tensors as safetensors files."""

import json
import os
import resource
import signal
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest

from support import assert_same, bits, integers, product, refused
from tilewright import ArgumentError, ops, packing

FIXTURE = Path(__file__).parents[1] / "data" / "packed_v1.safetensors"
PLAN = packing.plan("gfx942", "bfloat16", n=5)
SOURCE = (np.arange(37 * 5).reshape(37, 5) - 90).astype("bfloat16")
PACKED = PLAN.pack(SOURCE, "rhs")


def split(contents):
    (length,) = struct.unpack("<Q", contents[:8])
    return json.loads(contents[8 : 8 + length]), contents[8 + length :]


def joined(header, data=b""):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def with_metadata(**changes):
    header, data = split(FIXTURE.read_bytes())
    header["__metadata__"] |= changes
    return joined(header, data)


def with_plan(**changes):
    header, _ = split(FIXTURE.read_bytes())
    return with_metadata(plan=json.dumps(json.loads(header["__metadata__"]["plan"]) | changes))


def with_tensor(**changes):
    header, data = split(FIXTURE.read_bytes())
    header["packed"] |= changes
    return joined(header, data)


def test_version_1_is_still_read_and_written(tmp_path):
    loaded = packing.load(FIXTURE, PLAN)
    assert loaded.packing == packing.Label(PLAN, "rhs", (37, 5))
    assert_same(PLAN.unpack(loaded, "rhs"), SOURCE)
    a = integers((3, 37), "bfloat16")
    assert_same(ops.matmul(a, loaded, out_dtype="float32"), product(a, SOURCE))
    packing.save(tmp_path / "again", PACKED)
    assert (tmp_path / "again").read_bytes() == FIXTURE.read_bytes()


def test_the_metadata_is_enough_to_unpack_by():
    header, data = split(FIXTURE.read_bytes())
    metadata = header["__metadata__"]
    assert (metadata["format_version"], metadata["role"], metadata["shape"]) == ("1", "rhs", "[37,5]")
    assert int(metadata["crc32"], 16) == zlib.crc32(data)
    tile = np.frombuffer(data, "bfloat16").reshape(2, -1)[0]
    place, rest = np.zeros((2, tile.size), int), np.arange(tile.size)
    for extent, axis, stride in json.loads(metadata["layout"]):
        place[axis] += rest % extent * stride
        rest //= extent
    assert_same(tile, np.pad(SOURCE, ((0, 0), (0, 11)))[tuple(place)])


CASES = [
    ("gfx942", "bfloat16", "lhs", (2, 130, 33)),
    ("gfx942", "float8_e4m3fnuz", "rhs", (70, 9)),
    ("gfx950", "float8_e5m2", "rhs", (70, 9)),
    ("sm_90a", "float8_e4m3fn", "lhs", (3, 3)),
    ("sm_80", "float64", "lhs", (3, 3)),
    ("gfx1100", "int8", "acc", (65, 3)),
    ("gfx1201", "float16", "rhs", (0, 3)),
]


def packed_case(target, dtype, role, shape):
    plan = packing.plan(target, dtype)
    return plan.pack(integers(shape, plan.acc_dtype if role == "acc" else dtype), role)


def assert_same_packed(actual, expected):
    assert actual.packing == expected.packing and actual.dtype == expected.dtype
    np.testing.assert_array_equal(bits(actual), bits(expected), strict=True)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_round_trip(tmp_path, case):
    path, packed = tmp_path / "a weight é.safetensors", packed_case(*case)
    packing.save(str(path), packed)
    assert_same_packed(packing.load(path), packed)
    assert os.listdir(tmp_path) == [path.name]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_the_safetensors_package_reads_and_writes_them(tmp_path, case):
    safetensors = pytest.importorskip("safetensors")
    from safetensors.numpy import save_file

    packed = packed_case(*case)
    packing.save(tmp_path / "ours", packed)
    ((name, tensor),) = safetensors.deserialize((tmp_path / "ours").read_bytes())
    assert (name, tuple(tensor["shape"]), tensor["data"]) == ("packed", packed.shape, packed.tobytes())
    with safetensors.safe_open(tmp_path / "ours", "numpy") as file:
        metadata = file.metadata()
    stored = np.asarray(packed).view("uint8" if "fnuz" in case[1] else packed.dtype)
    save_file({"packed": stored}, tmp_path / "theirs", metadata | {"note": "more keys do no harm"})
    assert_same_packed(packing.load(tmp_path / "theirs", packed.packing.plan), packed)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_torch_tensors(tmp_path, device):
    torch = pytest.importorskip("torch")
    source = torch.from_numpy(SOURCE.astype("float32")).to(device, torch.bfloat16)
    packing.save(tmp_path / "file", PLAN.pack(source, "rhs"))
    assert (tmp_path / "file").read_bytes() == FIXTURE.read_bytes()
    assert torch.equal(PLAN.unpack(packing.load(FIXTURE, like=source), "rhs"), source)


@pytest.mark.parametrize(
    "other",
    [
        packing.plan("gfx942", "bfloat16"),
        packing.plan("gfx942", "float16", n=5),
        packing.plan("gfx90a", "bfloat16", n=5),
        packing.plan(packing.target("gfx942", load_bits=64), "bfloat16", n=5),
    ],
    ids=str,
)
def test_another_plan_is_refused(other):
    with pytest.raises(ArgumentError, match="does not match") as caught:
        packing.load(FIXTURE, other)
    assert all(str(part) in str(caught.value) for part in (FIXTURE, PLAN, other))


DAMAGE = [
    ("truncated: its header's length has 0 of 8", lambda: b""),
    ("truncated: its header has 92 of", lambda: FIXTURE.read_bytes()[:100]),
    ("truncated: its tensor has 2047 of 2048", lambda: FIXTURE.read_bytes()[:-1]),
    ("1 bytes follow", lambda: FIXTURE.read_bytes() + b"\0"),
    ("does not match its checksum", lambda: FIXTURE.read_bytes()[:-1] + b"\1"),
    (f"header of {2**64 - 1} bytes, and the limit", lambda: b"\xff" * 100),
    ("the limit is 1048576", lambda: joined(b" " * (2**20 + 1))),
    ("header is not valid JSON", lambda: joined(b'{"\xff')),
    ("nests deeper", lambda: joined(b"[" * 500_000)),
    ("not a packed tensor", lambda: joined([1])),
    (
        "not a packed tensor",
        lambda: joined({"w": {"dtype": "U8", "shape": [1], "data_offsets": [0, 1]}}, b"x"),
    ),
    ("format version, 2, is newer than 1; upgrade", lambda: with_metadata(format_version="2", plan="?")),
    ("no format version 0", lambda: with_metadata(format_version="0")),
    ("no text for 'role'", lambda: with_metadata(role=None)),
    ("unknown role 'B'", lambda: with_metadata(role="B")),
    ("plan is not valid JSON", lambda: with_metadata(plan="{")),
    ("shape has -5 in place of a count", lambda: with_metadata(shape="[37,-5]")),
    ("no memory can hold", lambda: with_metadata(shape=str([2**30] * 4))),
    ("should hold only the tensor", lambda: with_metadata(shape="[370,5]")),
    ("should hold only the tensor", lambda: with_tensor(dtype="F16")),
    ("should hold only the tensor", lambda: with_tensor(data_offsets=[8, 2056])),
    ("layout is not that of its plan", lambda: with_metadata(layout="[[512,0,1]]")),
    ("unknown target 'gfx2000'", lambda: with_plan(target="gfx2000")),
    ("not for 'v_new'", lambda: with_plan(instruction="v_new")),
    ("each factor is from 1 to 64", lambda: with_plan(unroll_k=0)),
    ("unroll_m has 1e.30 in place", lambda: with_plan(unroll_m=1e30)),
]


@pytest.mark.parametrize(("message", "contents"), DAMAGE)
def test_damaged_files(tmp_path, message, contents):
    (tmp_path / "file").write_bytes(contents())
    with refused(f"cannot load '{tmp_path}/file': .*{message}", ArgumentError):
        packing.load(tmp_path / "file")


def test_any_changed_byte_is_refused_or_harmless(tmp_path):
    contents, rng = FIXTURE.read_bytes(), np.random.default_rng(0)
    for place in range(len(contents) - PACKED.nbytes + 8):
        (tmp_path / "file").write_bytes(contents[:place] + rng.bytes(1) + contents[place + 1 :])
        try:
            loaded = packing.load(tmp_path / "file", PLAN)
        except ArgumentError:
            continue
        np.testing.assert_array_equal(bits(loaded), bits(PACKED))


def test_paths_that_will_not_do(tmp_path):
    for message, attempt in [
        ("cannot load .*No such file", lambda: packing.load(tmp_path / "absent")),
        (r"cannot load .*\\xff", lambda: packing.load(tmp_path / os.fsdecode(b"\xff"))),
        ("cannot load .*Is a directory", lambda: packing.load(tmp_path)),
        ("cannot write .*No such file", lambda: packing.save(tmp_path / "absent" / "file", PACKED)),
        ("not a regular file", lambda: packing.save(tmp_path, PACKED, overwrite=True)),
        ("has no label", lambda: packing.save(tmp_path / "file", np.array(PACKED))),
    ]:
        with refused(message, ArgumentError):
            attempt()
    assert os.listdir(tmp_path) == []


def test_a_file_is_replaced_only_when_asked(tmp_path):
    path, link = tmp_path / "file", tmp_path / "link"
    path.write_text("precious")
    path.chmod(0o600)
    link.symlink_to(path)
    with refused("exists already", ArgumentError):
        packing.save(path, PACKED)
    assert path.read_text() == "precious"
    packing.save(link, PACKED, overwrite=True)
    assert path.read_bytes() == FIXTURE.read_bytes()
    assert link.is_symlink() and path.stat().st_mode & 0o777 == 0o600


def test_a_failed_save_leaves_the_old_file(tmp_path):
    path = tmp_path / "file"
    path.write_text("precious")
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(ArgumentError, match="File too large"):
            packing.save(path, PACKED, overwrite=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert path.read_text() == "precious" and os.listdir(tmp_path) == ["file"]
