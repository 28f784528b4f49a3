"""ops.matmul as AMD machine code, against NumPy and against the simulator."""

import numpy as np
import pytest

import kernels
import tilewright
from support import SMALL_SHAPES, assert_same, bits, integers, normal, poison, product, refused
from tilewright import ArgumentError, ops

pytestmark = pytest.mark.usefixtures("llvm")

COMMON = ["float16", "bfloat16", "int8"]
OCP = ["float8_e4m3fn", "float8_e5m2"]
#: The operand types of each target's matrix instructions.
TYPES = {
    "gfx90a": [*COMMON, "float32", "float64"],
    "gfx942": [*COMMON, "float32", "float64", "tfloat32", "float8_e4m3fnuz", "float8_e5m2fnuz"],
    "gfx950": [*COMMON, "float32", "float64", *OCP],
    "gfx1100": COMMON,
    "gfx1201": [*COMMON, *OCP],
}


def misaligned(array):
    """A copy in the lowest alignment class, whatever its shape."""
    copy = np.empty(array.size + 1, array.dtype)[1:].reshape(array.shape)
    copy[...] = array
    return copy


def draw(shape, dtype, seed):
    return integers(shape, dtype, seed, -128, 127) if "int" in dtype else normal(shape, dtype, seed)


def operands(dtype, m, k, n, accumulate):
    stored = "float32" if dtype == "tfloat32" else dtype
    out_dtype = {"int8": "int32", "float64": "float64"}.get(dtype, "float32")
    start = draw((m, n), out_dtype, 3) if accumulate else poison((m, n), out_dtype)
    return draw((m, k), stored, 1), draw((k, n), stored, 2), start


def check_product(target, dtype, shape, model, place):
    """Runs the kernel that ops.matmul picks for the shape `model`. `place` copies each array."""
    _, k, _, accumulate = shape
    a, b, start = operands(dtype, *shape)
    real, simulated = place(start), place(start)
    for executor, out in [("isa", real), ("sim", simulated)]:
        options = {
            "accumulate": accumulate,
            "tf32": dtype == "tfloat32",
            "target": target,
            "executor": executor,
        }
        kernel = ops.matmul_kernel(*map(place, operands(dtype, *model, accumulate)), **options)
        kernel(place(a), place(b), out)
    np.testing.assert_array_equal(bits(real), bits(simulated), err_msg=str(shape))

    added = start if accumulate else 0
    magnitude = product(abs(a.astype(np.float64)), abs(b.astype(np.float64))) + abs(added)
    unit = {"int8": 0, "float64": 2**-52, "tfloat32": 2**-11}.get(dtype, 2**-23)
    # gfx90a flushes subnormal float16 operands, which are below 2^-14.
    flushed = 2**-11 if (target, dtype) == ("gfx90a", "float16") else 0
    error = abs(real - (product(a, b) + added))
    assert (error <= unit * (4 + np.sqrt(k)) * magnitude + flushed).all(), (shape, error.max())


@pytest.mark.parametrize(("target", "dtype"), [(t, dtype) for t, dtypes in TYPES.items() for dtype in dtypes])
def test_the_code_object_gives_the_product_and_the_simulators_bits(target, dtype):
    # Sizes are dynamic, so one kernel takes every shape. Compiling one for each would take minutes.
    for m, k, n in dict.fromkeys(shape[:3] for shape in [*SMALL_SHAPES, (513, 128, 55), (512, 330, 33)]):
        check_product(target, dtype, (m, k, n, True), (64, 64, 32), misaligned)
    check_product(target, dtype, (512, 128, 512, False), (512, 128, 512), np.copy)


def test_profile_and_check_run_the_code_object():
    a, b = integers((130, 96), "bfloat16", 1), integers((96, 140), "bfloat16", 2)
    real, simulated = (ops.matmul_kernel(a, b, target="mi300x", executor=name) for name in ("isa", "sim"))
    real.check(a, b)
    counts = real.profile(a, b)
    assert counts["matrix_instructions"] == simulated.profile(a, b)["matrix_instructions"] != {}
    assert counts["instructions"] != simulated.profile(a, b)["instructions"]
    assert real.profile(a, b, blocks=1)["blocks"] == 1
    assert real.binary().startswith(b"\x7fELF")
    assert all(name in real.assembly() for name in counts["matrix_instructions"])


def test_a_targets_features_reach_the_code_object():
    a = integers((16, 16), "float16")
    kernel = ops.matmul_kernel(a, a, target="gfx942:xnack-:sramecc+", executor="isa")
    assert b"gfx942:sramecc+:xnack-" in kernel.binary()
    assert_same(kernel(a, a), product(a, a))


def test_the_executor_takes_only_amd_targets():
    program = kernels.elementwise(lambda x: x, 32, ["float32"], "float32")
    assert tilewright.compile(program, executor="isa").target == "gfx942"
    with refused("AMD machine code, not sm_80", ArgumentError):
        tilewright.compile(program, target="sm_80", executor="isa")
