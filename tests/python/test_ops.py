"""ops.matmul, and the instructions' Python face."""

import itertools

import numpy as np
import pytest

from support import SHAPES, SMALL_SHAPES, assert_same, bits, integers, normal, poison, product, refused
from tilewright import ArgumentError, isa, ops

RESULT_TYPES = {
    "float16": "float16",
    "bfloat16": "bfloat16",
    "float8_e4m3fn": "bfloat16",
    "float8_e5m2": "bfloat16",
    "int8": "int32",
    "float32": "float32",
}
LAYOUTS = ["CC", "CF", "FC", "FF"]
ROTATION = list(zip(SHAPES, itertools.cycle(RESULT_TYPES), itertools.cycle([*LAYOUTS, "CF"]), strict=False))


def operands(m, k, n, dtype, layouts="CC", make=integers):
    return np.array(make((m, k), dtype, 1), order=layouts[0]), np.array(
        make((k, n), dtype, 2), order=layouts[1]
    )


def check_into(backend, shape, dtype, layouts):
    m, k, n, accumulate = shape
    a, b = operands(m, k, n, dtype, layouts)
    out_dtype = "int32" if dtype == "int8" else "float32"
    out = integers((m, n), out_dtype, 3) if accumulate else poison((m, n), out_dtype)
    expected = product(a, b) + (out if accumulate else 0)
    backend.matmul(a, b, out, accumulate=accumulate)
    assert_same(out, expected)


@pytest.mark.parametrize(("shape", "dtype", "layouts"), ROTATION, ids=str)
def test_every_shape(backend, shape, dtype, layouts):
    check_into(backend, shape, dtype, layouts)


@pytest.mark.parametrize("dtype", RESULT_TYPES)
def test_small_shapes_in_every_type(backend, dtype):
    for shape in SMALL_SHAPES:
        check_into(backend, shape, dtype, "CC")


@pytest.mark.parametrize("dtype", RESULT_TYPES)
@pytest.mark.parametrize("layouts", LAYOUTS)
def test_every_type_and_layout(every_backend, dtype, layouts):
    a, b = operands(144, 208, 80, dtype, layouts)
    result = every_backend.matmul(a, b)
    assert result.dtype.name == RESULT_TYPES[dtype]
    assert_same(result, product(a, b))


def test_views(backend):
    big_a, big_b, big_out = (
        integers((150, 200), "float16", 1),
        integers((200, 150), "float16", 2),
        poison((100, 160)),
    )
    for a, b, place in [
        (big_a[8:72, 16:80], big_b[:64, 8:56], np.s_[4:68, 8:56]),
        (big_a[1:66, 3:50], big_b[5:52, 1:34], np.s_[1:66, 3:36]),
        (big_a[:80:2, :90:3], big_b[:60:2, :100:5], np.s_[:80:2, :60:3]),
    ]:
        out = big_out.copy()
        expected = out.copy()
        expected[place] = product(a, b)
        backend.matmul(a, b, out[place])
        assert_same(out, expected)


def test_column_major_output_and_broadcast_operand(backend):
    a, b = operands(72, 40, 56, "bfloat16")
    a, out = np.broadcast_to(a[:1], a.shape), poison((56, 72)).T
    backend.matmul(a, b, out)
    assert_same(out, product(a, b))


def test_reversed_views():
    a, b = operands(20, 30, 40, "float16")
    assert_same(ops.matmul(a[::-1], b[:, ::-1]), product(a, b)[::-1, ::-1])


@pytest.mark.parametrize("shape", [(0, 8, 8), (8, 8, 0), (128, 0, 128)], ids=str)
def test_empty(backend, shape):
    a, b = operands(*shape, "float16")
    assert_same(backend.matmul(a, b), product(a, b))


def test_accuracy_options(nvidia):
    def error(dtype, **options):
        a, b = operands(64, 2048, 64, dtype, "CF", normal)
        return np.abs(nvidia.matmul(a, b, out_dtype=np.float32, **options) - product(a, b)).max()

    assert error("float32") < 1e-3 < error("float32", tf32=True) < 0.3
    assert error("float8_e4m3fn") <= error("float8_e4m3fn", fast_accum=True) < 2
    assert error("float8_e4m3fn") < 0.1


def test_matmul_kernel(backend):
    a, b = operands(200, 136, 264, "bfloat16", "CF")
    kernel = ops.matmul_kernel(a, b, out_dtype="float32", **backend.options)
    assert_same(backend.run(kernel, a, b), product(a, b))
    assert kernel.profile(a, b, blocks=1)["matrix_instructions"]
    out = integers((200, 264), "float32")
    expected = out + product(a, b)
    backend.run(ops.matmul_kernel(a, b, out, accumulate=True, **backend.options), a, b, out)
    assert_same(out, expected)


def test_out_is_returned():
    a, b = operands(4, 5, 6, "float32")
    out = poison((4, 6))
    assert ops.matmul(a, b, out) is out


def test_refusals():
    a, b = operands(4, 5, 6, "float16")
    for pattern, arguments, options in [
        (r"\[4, 5\].*\[4, 5\]", (a, a), {}),
        ("float16.*int8", (a, b.astype(np.int8)), {}),
        (r"\b(rank|axes|matri)", (a[0], b), {}),
        (r"\[6, 4\]", (a, b, poison((6, 4))), {}),
        ("accumulat", (a, b), {"accumulate": True}),
        ("float17", (a, b), {"out_dtype": "float17"}),
        ("'b'.*but got NoneType", (a, None), {}),
    ]:
        with refused(pattern, ArgumentError):
            ops.matmul(*arguments, **options)


@pytest.mark.gpu
@pytest.mark.parametrize("target", ["sm_80", "sm_90a"])
@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float8_e4m3fn", "float32"])
def test_simulator_gives_the_gpus_bits(h100, target, dtype):
    a, b = operands(264, 528, 400, dtype, "CF", normal)
    simulated = ops.matmul(a, b, out_dtype="float32", target=target, executor="sim", chip="h100")
    np.testing.assert_array_equal(bits(simulated), bits(h100(target).matmul(a, b, out_dtype="float32")))


def test_instruction_runs_on_registers_placed_by_its_layouts():
    instruction = isa.instruction("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32", "sm_80")
    assert (instruction.m, instruction.n, instruction.k, instruction.lanes) == (16, 8, 16, 32)
    assert instruction.name in [other.name for other in isa.instructions("sm_80")]

    def registers(matrix, operand):
        return np.array([[matrix[place] for place in lane] for lane in instruction.layout(operand)])

    a, b, c = (
        integers((16, 16), "float16", 1),
        integers((16, 8), "float16", 2),
        integers((16, 8), "float32", 3),
    )
    d = (product(a, b) + c).astype(np.float32)
    assert (
        instruction.execute(registers(a, "A").tobytes(), registers(b, "B"), registers(c, "D"))
        == registers(d, "D").tobytes()
    )
    assert instruction.dot(bits(a)[2], bits(b)[:, 5], bits(c)[2, 5]) == bits(d)[2, 5]
    with refused("bit pattern", ArgumentError):
        instruction.dot([-1] * 16, [0] * 16, 0)
    with refused("must be bytes", ArgumentError):
        instruction.execute(512, b"", b"")
