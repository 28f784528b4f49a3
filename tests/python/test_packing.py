"""Plans, and where pack and unpack put each element."""

import copy
import dataclasses
import itertools
import pickle

import numpy as np
import pytest

from conftest import backends, make_backend, on_cpu
from support import AMD_TARGETS, bits, poison, refused
from tilewright import ArgumentError, isa, packing

ROLES = ("lhs", "rhs", "acc")
FNUZ = "float8_e4m3fnuz"


def noise(shape, dtype, seed=0):
    """Every bit pattern, NaNs included, since packing moves bits."""
    dtype = np.dtype(dtype)
    return (
        np.random.default_rng(seed).integers(0, 256, (*shape, dtype.itemsize), np.uint8).view(dtype)[..., 0]
    )


def dtype_of(plan, role):
    return plan.acc_dtype if role == "acc" else plan.dtype


def factors(plan):
    return plan.unroll_m, plan.unroll_n, plan.subgroups_n, plan.unroll_k


def gathered(source, rows, columns):
    """The source's bits at those places, and zeros beyond it."""
    padded = np.zeros((*source.shape[:-2], rows.max() + 1, columns.max() + 1), bits(source).dtype)
    padded[..., : source.shape[-2], : source.shape[-1]] = bits(source)
    return padded[..., rows, columns]


def by_iree_formulas(source, role, run, um, un, sn, uk, sm=1):
    """IREE's index maps for a 16 x 16 MFMA whose lanes hold `run` elements of K."""
    tile = {"m": 16 * um * sm, "n": 16 * un * sn, "k": 4 * run * uk}
    sides = {"lhs": "mk", "rhs": "kn", "acc": "mn"}[role]
    tiles = {side: -(-size // tile[side]) for side, size in zip(sides, source.shape[-2:], strict=True)}
    if role == "acc":
        inner = (sm, um, sn, un, 4, 16, 4)
        mt, nt, s, i, t, j, g, r, e = np.indices((tiles["m"], tiles["n"], *inner))
        places = mt * tile["m"] + 16 * (um * s + i) + 4 * g + e, nt * tile["n"] + 16 * (un * t + j) + r
    else:
        side, subgroups, unroll = ("m", sm, um) if role == "lhs" else ("n", sn, un)
        inner = (subgroups, unroll, 4, 16, uk, run)
        ot, kt, s, u, g, r, step, e = np.indices((tiles[side], tiles["k"], *inner))
        outer, k = ot * tile[side] + 16 * (unroll * s + u) + r, kt * tile["k"] + run * (4 * step + g) + e
        places = (outer, k) if role == "lhs" else (k, outer)
    expected = gathered(source, *places)
    return expected.reshape(*expected.shape[: source.ndim], *(size for size in inner if size != 1))


def by_lane_tables(source, role, plan):
    """From the instruction's [lane][slot] tables, with lanes that repeat others left out."""
    operand = {"lhs": "A", "rhs": "B", "acc": "D"}[role]
    forms = {} if plan.dtype == "float32" else {"a_type": plan.dtype, "b_type": plan.dtype}
    inst = isa.instruction(plan.instruction, plan.target, **forms)
    lanes = np.array(list(dict.fromkeys(tuple(map(tuple, lane)) for lane in inst.layout(operand))))
    along_m, along_n = plan.unroll_m * plan.subgroups_m, plan.unroll_n * plan.subgroups_n
    down, across, deep = {"lhs": (along_m, 1, plan.unroll_k), "rhs": (along_n, 1, plan.unroll_k)}.get(
        role, (along_m, along_n, 1)
    )
    height, width = {"lhs": (inst.m, inst.k), "rhs": (inst.n, inst.k), "acc": (inst.m, inst.n)}[role]
    if role == "rhs":
        source, lanes = source.swapaxes(-1, -2), lanes[..., ::-1]
    tiles = -(-source.shape[-2] // (height * down)), -(-source.shape[-1] // (width * across * deep))
    ti, tj, i, j, lane, step, slot = np.indices((*tiles, down, across, len(lanes), deep, lanes.shape[1]))
    rows = (ti * down + i) * height + lanes[lane, slot, 0]
    columns = ((tj * across + j) * deep + step) * width + lanes[lane, slot, 1]
    return gathered(source, rows, columns).reshape(*source.shape[:-2], *tiles, *plan.inner_shape(role))


def assert_bits(actual, expected):
    np.testing.assert_array_equal(np.asarray(bits(actual)), bits(expected), strict=True)


def check_against_iree(plan, run, *expected_factors, sm=1):
    assert (*factors(plan), plan.subgroups_m) == (*expected_factors, sm)
    for role in ROLES:
        source = noise((255, 513), dtype_of(plan, role))
        packed = plan.pack(source, role)
        assert packed.dtype == source.dtype
        assert_bits(packed, by_iree_formulas(source, role, run, *expected_factors, sm))
        assert_bits(plan.unpack(packed, role, source.shape), source)


@pytest.mark.parametrize(
    ("dtype", "instruction", "run", "unroll_k", "lhs", "rhs"),
    [
        ("bfloat16", "v_mfma_f32_16x16x16_bf16", 4, 2, (8, 4, 16, 2, 4), (4, 2, 4, 16, 2, 4)),
        ("float16", "v_mfma_f32_16x16x16_f16", 4, 2, (8, 4, 16, 2, 4), (4, 2, 4, 16, 2, 4)),
        ("float32", "v_mfma_f32_16x16x4_f32", 1, 4, (8, 4, 16, 4), (4, 2, 4, 16, 4)),
        ("int8", "v_mfma_i32_16x16x32_i8", 8, 2, (8, 4, 16, 2, 8), (4, 2, 4, 16, 2, 8)),
        (FNUZ, "v_mfma_f32_16x16x32_fp8_fp8", 8, 2, (8, 4, 16, 2, 8), (4, 2, 4, 16, 2, 8)),
    ],
)
def test_gfx942_has_irees_layouts(dtype, instruction, run, unroll_k, lhs, rhs):
    plan = packing.plan("gfx942", dtype)
    assert plan.instruction == instruction
    assert [plan.inner_shape(role) for role in ROLES] == [lhs, rhs, (8, 4, 2, 4, 16, 4)]
    check_against_iree(plan, run, 8, 2, 4, unroll_k)


def test_a_lanes_load_feeds_two_instructions():
    k = np.tile(np.arange(32, dtype="float32"), (128, 1)).astype("bfloat16")
    packed = packing.plan("gfx942", "bfloat16").pack(k, "lhs")
    assert packed[0, 0, 3, 1, 5].ravel().tolist() == [4, 5, 6, 7, 20, 21, 22, 23]


@pytest.mark.parametrize(
    ("dtype", "role", "shape"),
    [
        ("float32", "lhs", (2, 33, 8, 4, 16, 4)),
        ("int8", "lhs", (2, 9, 8, 4, 16, 2, 8)),
        ("int8", "rhs", (5, 4, 4, 2, 4, 16, 2, 8)),
        ("int8", "acc", (2, 5, 8, 4, 2, 4, 16, 4)),
    ],
)
def test_irees_packed_shapes(dtype, role, shape):
    assert packing.plan("gfx942", dtype).packed_shape(role, (255, 513)) == shape


@pytest.mark.parametrize(
    ("figure", "expected"),
    [
        ({"load_bits": 64}, (8, 2, 4, 1)),
        ({"load_bits": 256}, (8, 2, 4, 4)),
        ({"simds": 1}, (8, 8, 1, 2)),
        ({"register_bits": 4096}, (4, 1, 4, 2)),
        ({"register_bits": 8192}, (4, 2, 4, 2)),
        ({"register_bits": 32768}, (8, 4, 4, 2)),
    ],
    ids=str,
)
def test_one_figure_changed(figure, expected):
    assert packing.target("mi300x") == packing.Target("gfx942", load_bits=128, simds=4, register_bits=16384)
    altered = dataclasses.replace(packing.target("gfx942"), **figure)
    assert altered == packing.target("gfx942", **figure)
    check_against_iree(packing.plan(altered, "int8"), 8, *expected)


def test_narrow_problems():
    def plan(**sizes):
        return packing.plan("gfx942", "float32", **sizes)

    assert plan(m=1).inner_shape("lhs") == plan(n=1).inner_shape("rhs") == (4, 16, 4)
    check_against_iree(plan(m=1), 1, 1, 2, 4, 4)
    check_against_iree(plan(m=33), 1, 3, 2, 4, 4)
    check_against_iree(plan(n=1), 1, 2, 1, 1, 4, sm=4)
    check_against_iree(plan(m=1000, n=33), 1, 2, 3, 1, 4, sm=4)
    assert plan(m=4, n=8) == plan(m=4, n=4) == plan(m=0) == plan(m=16)
    assert plan(m=4096, n=128) == plan()


def plans_of(target):
    for dtype in ("bfloat16", "float32", "float64", "int8", "uint8", "float8_e4m3fn", "float8_e5m2fnuz"):
        try:
            yield packing.plan(target, dtype)
        except ArgumentError as error:
            assert "no matrix instruction" in str(error) and dtype not in ("bfloat16", "int8")
    yield packing.plan(target, "float16", n=20)


@pytest.mark.parametrize("target", ["sm_80", "sm_89", "sm_90a", *AMD_TARGETS])
def test_every_target_packs_in_the_order_of_its_lanes(target):
    for plan, role in itertools.product(plans_of(target), ROLES):
        source = noise((2, 131, 150), dtype_of(plan, role))
        packed = plan.pack(source, role)
        assert_bits(packed, by_lane_tables(source, role, plan))
        assert_bits(plan.unpack(packed, role), source)


VIEWS = {
    "whole": lambda x: x[0, 0],
    "transposed": lambda x: x[0, 1].T,
    "ragged batch": lambda x: x[1, :, 1:134, 3:40],
    "stepped": lambda x: x[:, 0, ::2, ::3],
    "two batch axes": lambda x: x[..., :20, :32],
    "batch axes that do not merge": lambda x: x.swapaxes(0, 1)[..., :20, :32],
    "a row": lambda x: x[0, 0, :1],
    "a column": lambda x: x[0, 0, :, :1],
    "no rows": lambda x: x[0, 0, :0],
    "no batch": lambda x: x[0, :0],
}


def check_view(call, plan, role, view, **options):
    whole = noise((2, 3, 144, 160), dtype_of(plan, role))
    source = view(whole)
    packed = noise(plan.packed_shape(role, source.shape), source.dtype, 1).copy()
    call(lambda x, out: plan.pack(x, role, out=out, **options), source, packed)
    if source.size:
        assert_bits(packed, by_lane_tables(source, role, plan))

    around = noise(whole.shape, source.dtype, 2)
    expected = around.copy()
    view(expected)[...] = source
    call(lambda x, out: plan.unpack(x, role, out=out, **options), packed, view(around))
    assert_bits(around, expected)


@pytest.mark.parametrize("role", ROLES)
@pytest.mark.parametrize(
    "view", [*VIEWS.values(), lambda x: x[0, ::-1, ::-1, ::-1]], ids=[*VIEWS, "reversed"]
)
def test_views_on_the_cpu(role, view):
    for target, dtype in (("gfx942", "bfloat16"), ("sm_90a", "int8")):
        check_view(lambda function, *args: function(*args), packing.plan(target, dtype), role, view)


@pytest.mark.parametrize("role", ROLES)
def test_many_threads_share_a_large_matrix(role):
    plan = packing.plan("gfx942", "float16")
    source = np.broadcast_to(noise((1100, 1030), dtype_of(plan, role)), (2, 1100, 1030))
    packed = plan.pack(source, role)
    assert_bits(packed, by_iree_formulas(source, role, 4, 8, 2, 4, 2))
    assert_bits(plan.unpack(packed, role), source)


@pytest.mark.parametrize("view", VIEWS)
def test_views_in_the_kernels(hopper, view):
    check_view(hopper.call, packing.plan("sm_90a", "bfloat16"), "rhs", VIEWS[view], executor=hopper.executor)


@pytest.mark.parametrize(("role", "view"), [("lhs", "whole"), ("rhs", "transposed"), ("acc", "ragged batch")])
@pytest.mark.parametrize("where", backends("sm_80") + on_cpu("sim", *AMD_TARGETS) + on_cpu("isa", "gfx942"))
def test_kernels_on_every_target(where, role, view):
    backend = make_backend(*where)
    plan = packing.plan(backend.target, "int8" if role == "rhs" else "bfloat16")
    check_view(backend.call, plan, role, VIEWS[view], executor=backend.executor)


@pytest.mark.parametrize("role", ROLES)
def test_a_gpu_packs_for_any_plan(hopper, role):
    for plan in (packing.plan("gfx942", "float64", n=40), packing.plan("gfx950", "float8_e5m2", m=100)):
        check_view(hopper.call, plan, role, VIEWS["whole"], executor=hopper.executor)


def test_labels():
    plan = packing.plan("gfx942", "int8")
    source = noise((5, 70), "int8")
    packed = plan.pack(source, "rhs")
    assert isinstance(packed, np.ndarray)
    assert packed.packing == packing.Label(plan, "rhs", (5, 70))
    assert pickle.loads(pickle.dumps(packed)).packing == packed.packing
    assert type(packed + 1) is np.ndarray and packed.T.packing is None
    assert copy.deepcopy(plan) == plan != packing.plan("gfx942", "int8", m=1)
    assert plan.label(np.array(packed), "rhs", (5, 70)).packing == packed.packing
    # A narrow M changes nothing about an rhs.
    assert_bits(packing.plan("gfx942", "int8", m=1).unpack(packed, "rhs"), source)


def test_torch_tensors_stay_torch_tensors():
    torch = pytest.importorskip("torch")
    plan = packing.plan("gfx942", torch.bfloat16)
    source = torch.randn(40, 50).bfloat16()
    packed = plan.pack(source.T, "rhs")
    assert type(packed) is torch.Tensor and packed.packing.shape == (50, 40)
    assert torch.equal(plan.unpack(packed, "rhs"), source.T)


PLAN = packing.plan("gfx942", "int8")
SOURCE = noise((128, 64), "int8")
PACKED = PLAN.pack(SOURCE, "lhs")
PLAIN = np.array(PACKED)


@pytest.mark.parametrize(
    ("message", "attempt"),
    [
        ("unknown target 'gfx9'", lambda: packing.plan("gfx9", "int8")),
        ("a name or a record", lambda: packing.plan(942, "int8")),
        ("gfx942 has no .* float8_e4m3fn for.*e4m3fnuz", lambda: packing.plan("gfx942", "float8_e4m3fn")),
        ("gfx1100 has no .* float32", lambda: packing.plan("gfx1100", "float32")),
        ("gfx950 has no .* float4_e2m1fn", lambda: packing.plan("gfx950", "float4_e2m1fn")),
        ("has dtype int4", lambda: PLAN.pack(SOURCE.astype("int4"), "lhs")),
        ("m cannot be -1", lambda: packing.plan("gfx942", "int8", m=-1)),
        ("n must be an integer", lambda: packing.plan("gfx942", "int8", n=2.5)),
        (
            "simds must be from 1 to 16, not 0",
            lambda: packing.plan(packing.target("gfx942", simds=0), "int8"),
        ),
        ("no figure 'lanes'", lambda: packing.target("gfx942", lanes=32)),
        ("unknown role 'A'", lambda: PLAN.pack(SOURCE, "A")),
        ("unknown executor", lambda: PLAN.pack(SOURCE, "lhs", executor="cpu")),
        ("dtype int8, but an acc is int32", lambda: PLAN.pack(SOURCE, "acc")),
        (r"cannot have shape \[64\]", lambda: PLAN.pack(SOURCE[0], "lhs")),
        ("expected a NumPy array", lambda: PLAN.pack([[1]], "lhs")),
        ("packed already", lambda: PLAN.pack(PACKED, "lhs")),
        ("sizes from 0 to", lambda: PLAN.packed_shape("lhs", (1, 2**31))),
        ("no memory can hold", lambda: PLAN.packed_shape("lhs", (2**30,) * 3)),
        (r"packs to \[1, 1, 8, 4, 16, 2, 8\]", lambda: PLAN.pack(SOURCE, "lhs", out=poison((8192,), "int8"))),
        ("shares memory", lambda: PLAN.pack(SOURCE, "lhs", out=SOURCE.reshape(PACKED.shape))),
        ("read-only", lambda: PLAN.unpack(PACKED, "lhs", out=np.broadcast_to(SOURCE, SOURCE.shape))),
        ("is contiguous", lambda: PLAN.unpack(PLAIN[..., ::-1], "lhs", (128, 64))),
        (r"\[129, 64\] packs to \[2, 1,", lambda: PLAN.unpack(PACKED, "lhs", (129, 64))),
        ("a sequence of sizes, not 3", lambda: PLAN.unpack(PLAIN, "lhs", 3)),
        ("pass shape", lambda: PLAN.unpack(PLAIN, "lhs")),
        ("but 'out' has shape", lambda: PLAN.unpack(PACKED, "lhs", (128, 63), out=SOURCE.copy())),
        ("packed as lhs .* does not match rhs", lambda: PLAN.unpack(PACKED, "rhs")),
        ("does not match lhs under .gfx950", lambda: packing.plan("gfx950", "int8").unpack(PACKED, "lhs")),
        (r"packs to \(2, 1,", lambda: PLAN.label(PLAIN, "lhs", (129, 64))),
    ],
)
def test_refusals(message, attempt):
    with refused(message, ArgumentError):
        attempt()
