"""Tile programs on the SYCL device. icpx takes seconds for each program, so each one tests much."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import kernels
import test_emitters
import test_named_instructions
import test_scalars
import test_vectors
import tilewright
import tilewright.language as T
from support import Backend, assert_same, bits, integers, normal, poison, product, refused
from tilewright import ops

SIMULATOR = Backend("sycl", "sim")
#: With odd rows, all of these run the same code.
RAGGED = [(15, 37, 7), (81, 131, 41), (3, 3, 3)]

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.mark.parametrize(
    ("a_type", "b_type"),
    [
        *[(name, name) for name in ("float16", "bfloat16", "float32", "float64")],
        ("int8", "uint8"),
        ("float8_e4m3fn", "float8_e5m2"),
        ("float8_e5m2fnuz", "float8_e4m3fnuz"),
    ],
)
def test_matmul_gives_numpys_results(sycl, a_type, b_type):
    limits = {"low": -128, "high": 127} if a_type == "int8" else {}
    for m, k, n in RAGGED:
        # Views that start at an odd element, within poison.
        a = integers((m, k + 2), a_type, 1, **limits)[:, 1:-1]
        b = integers((k, n + 2), b_type, 2, **limits)[:, 1:-1]
        whole = poison((m + 1, n + 2), "int32" if limits else "float64" if a_type == "float64" else "float32")
        expected = whole.copy()
        expected[:m, 1:-1] = product(a, b)
        sycl.matmul(a, b, whole[:m, 1:-1])
        assert_same(whole, expected)


def test_matmul_of_aligned_tiles_gives_the_simulators_bits(sycl):
    a, b = normal((200, 264), "float16", 1), normal((136, 264), "float16", 2).T
    result = sycl.matmul(a, b)
    np.testing.assert_allclose(result, product(a, b), 1e-3, 1e-3)
    np.testing.assert_array_equal(bits(result), bits(SIMULATOR.matmul(a, b)))


def softmax(rows, columns):
    @T.prim_func
    def main(X: T.Tensor((rows, columns), "float32"), Y: T.Tensor((rows, columns), "float32")):
        with T.Kernel(T.ceildiv(rows, 8), threads=128) as bx:
            tile = T.alloc_fragment((8, 256), "float32")
            peak, total = T.alloc_fragment(8, "float32"), T.alloc_fragment(8, "float32")
            for i, j in T.Parallel(8, 256):
                tile[i, j] = T.if_then_else(j < columns, X[bx * 8 + i, j], -T.infinity("float32"))
            T.reduce_max(tile, peak, dim=1)
            for i, j in T.Parallel(8, 256):
                tile[i, j] = T.exp(tile[i, j] - peak[i])
            T.reduce_sum(tile, total, dim=1)
            for i, j in T.Parallel(8, 256):
                Y[bx * 8 + i, j] = tile[i, j] / total[i]

    return main


def softmax_of(x):
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def test_softmax_gives_numpys_results(sycl):
    kernel = sycl.compile(softmax(T.dynamic("rows"), T.dynamic("columns")))
    for shape in [(37, 201), (1, 3), (100, 255)]:
        x, y = 4 * normal(shape), poison(shape)
        sycl.run(kernel, x, y)
        np.testing.assert_allclose(y, softmax_of(x.astype(np.float64)), 1e-5)


def test_attention(sycl):
    q, k, v = (normal((100, 2, 64), "float16", seed) for seed in range(3))
    out = poison(q.shape, "float16")
    sycl.run(kernels.attention(2, 100, 64, causal=False), q, k, v, out)
    q, k, v = (x.astype(np.float64).swapaxes(0, 1) for x in (q, k, v))
    np.testing.assert_allclose(out.swapaxes(0, 1), softmax_of(q @ k.swapaxes(1, 2) / 8) @ v, 1e-2, 1e-3)


@pytest.mark.parametrize("element", test_vectors.ELEMENTS)
def test_the_grid_of_vector_types(sycl, element):
    test_vectors.test_the_grid(sycl, element)


def test_a_named_instruction_rounds_as_on_an_h100(sycl):
    name = "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"
    program = test_named_instructions.named_gemm("float16", "float32", instruction=name)
    a, b = normal((100, 160), "float16", 1), normal((72, 160), "float16", 2)
    real, simulated = (backend.run(program, a, b, out_idx=-1) for backend in (sycl, Backend("sm_90a", "sim")))
    np.testing.assert_array_equal(bits(real), bits(simulated))


def test_an_intrinsic_emitter(sycl):
    source = test_emitters.check_gemm(
        sycl, "float16", (True, False), via="2-D", out_dtype="float16"
    ).get_kernel_source()
    assert "ldmatrix<4, true>" in source


NUMBERS = test_scalars.FLOATS + test_scalars.INTEGERS
FLOAT_OPERATIONS = [
    *[lambda x, y: x + y, lambda x, y: x / y, lambda x, y: x * y - x, lambda x, y: T.fma(x, y, -(x * y))],
    *[T.min, T.max, lambda x, y: T.sqrt(abs(x)), lambda x, y: T.floor(-x), lambda x, y: T.nearbyint(x)],
]


def operations_on(dtype):
    """Each gives a number from two of this type."""
    casts = [lambda x, y, target=target: T.cast(x, target) for target in NUMBERS]
    if dtype in test_scalars.FLOATS:
        return casts + (FLOAT_OPERATIONS if dtype not in test_scalars.FP8 else [])
    # Signed overflow is undefined, so arithmetic takes the high bits, and never divides by zero.
    spare = T.dtype(dtype).bits // 2 + 1 if dtype in ("int32", "int64") else 0
    return casts + [
        lambda x, y, operation=operation: T.cast(operation(x >> spare, (y >> spare) | 1), dtype)
        for operation, _ in test_scalars.INTEGER_OPERATIONS
    ]


def test_casts_and_arithmetic_give_the_simulators_bits(sycl):
    count, results = 1 << 14, []

    def store_all(Out, dtype, i, x, y):
        for operation in operations_on(dtype):
            value = operation(x, y)
            Out[len(results), i] = T.reinterpret(value, f"uint{value.dtype.bits}")
            results.append((dtype, str(value.dtype)))

    @T.macro
    def launch(Bits, Out, dtype):
        row, unsigned = NUMBERS.index(dtype), f"uint{T.dtype(dtype).bits}"
        with T.Kernel(count // 128, threads=128) as bx:
            for i in T.Parallel(128):
                x = T.reinterpret(T.cast(Bits[0, row, bx * 128 + i], unsigned), dtype)
                y = T.reinterpret(T.cast(Bits[1, row, bx * 128 + i], unsigned), dtype)
                store_all(Out, dtype, bx * 128 + i, x, y)

    rows = sum(len(operations_on(dtype)) for dtype in NUMBERS)

    @T.prim_func
    def main(Bits: T.Tensor((2, len(NUMBERS), count), "uint64"), Out: T.Tensor((rows, count), "uint64")):
        [launch(Bits, Out, dtype) for dtype in NUMBERS]

    random = np.random.default_rng(0)
    x = np.stack(
        [
            np.resize(random.permutation(bits(test_scalars.patterns(dtype))), count).astype(np.uint64)
            for dtype in NUMBERS
        ]
    )
    operands = np.stack([x, random.permuted(x, axis=1)])
    real, simulated = (backend.run(main, operands, out_idx=-1, check=False) for backend in (sycl, SIMULATOR))
    for row, (source, dtype) in enumerate(results):
        typed = (out[row].astype(f"uint{T.dtype(dtype).bits}").view(dtype) for out in (real, simulated))
        test_scalars.assert_same_bits(*typed, f"row {row}, {source} to {dtype}")


def stamping(value):
    """Two launches, a grid of three axes, a partial warp, scalars, and names that are macros in C."""

    @T.prim_func
    def main(
        errno: T.Tensor((2, 3, 4, 40), "float64"),
        EOF: T.Tensor((40,), "float64"),
        half: T.float16,
        flip: T.bool,
    ):
        with T.Kernel(1, threads=40):
            for i in T.Parallel(40):
                EOF[i] += value
        with T.Kernel(4, 3, 2, threads=40) as (x, y, z):
            tile = T.alloc_shared(40, "float64")
            T.copy(EOF, tile)
            for i in T.Parallel(40):
                errno[z, y, x, i] = tile[T.if_then_else(flip, 39 - i, i)] + half + 1000 * (x + 4 * y + 12 * z)

    return main


def check_stamp(kernel, value):
    out, row = poison((2, 3, 4, 40), "float64"), np.arange(40.0)
    kernel(out, row, 0.5, True)
    assert_same(row, np.arange(40) + value)
    assert_same(out.reshape(24, 40), row[::-1] + 0.5 + 1000 * np.arange(24)[:, None])


def workers():
    children = "".join(path.read_text() for path in Path("/proc/self/task").glob("*/children")).split()
    return [
        int(child) for child in children if Path(f"/proc/{child}/comm").read_text() == "tilewright-sycl\n"
    ]


@pytest.mark.xdist_group("sycl_stamps")
class TestTheExecutor:
    def test_kernels_of_one_name_stay_apart_on_any_thread(self, sycl):
        stamps = {value: sycl.compile(stamping(value)) for value in (7, 8)}
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda value: check_stamp(stamps[value], value), [7, 8] * 6))

    def test_a_worker_that_has_died_is_replaced(self, sycl):
        kernel = sycl.compile(stamping(7))
        check_stamp(kernel, 7)
        (worker,) = workers()
        os.kill(worker, signal.SIGKILL)
        os.waitid(os.P_PID, worker, os.WEXITED | os.WNOWAIT)
        check_stamp(kernel, 7)

    def test_a_crash_is_an_error_and_changes_nothing(self, sycl):
        kernel = sycl.compile(stamping(7))
        check_stamp(kernel, 7)
        (worker,) = workers()
        out, row = poison((2, 3, 4, 40), "float64"), np.arange(40.0)
        # Stopped, it takes the call but cannot answer.
        os.kill(worker, signal.SIGSTOP)
        with ThreadPoolExecutor(1) as pool:
            call = pool.submit(kernel, out, row, 0.5, True)
            with pytest.raises(TimeoutError):
                call.result(2)
            os.kill(worker, signal.SIGKILL)
            with refused("main failed on .* ended with signal 9", tilewright.KernelError):
                call.result()
        assert_same(row, np.arange(40))
        assert np.isnan(out).all()
        check_stamp(kernel, 7)

    def test_another_process_needs_only_the_cache_and_a_device(self, sycl):
        check_stamp(sycl.compile(stamping(7)), 7)
        cache = Path(os.environ["TILEWRIGHT_CACHE_DIR"])
        entries = {path: path.stat().st_mtime_ns for path in cache.iterdir()}
        script = "from test_sycl import *; check_stamp(tilewright.compile(stamping(7), executor='sycl'), 7)"
        assert run_python(script).returncode == 0
        assert entries == {path: path.stat().st_mtime_ns for path in cache.iterdir()}
        failure = run_python(script, ONEAPI_DEVICE_SELECTOR="cuda:*")
        assert failure.returncode == 1
        assert "ToolchainError: cannot open a SYCL device" in failure.stderr


def run_python(script, **variables):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))} | variables
    return subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)


def test_without_icpx_the_error_says_how_to_install_it(tmp_path):
    script = "from test_sycl import *; check_stamp(SIMULATOR.compile(stamping(7)), 7); print('simulated')\n"
    result = run_python(
        script + "tilewright.compile(stamping(7), executor='sycl')", TILEWRIGHT_ICPX=str(tmp_path)
    )
    assert result.stdout == "simulated\n"
    installer = (Path(__file__).parents[2] / "scripts/install-sycl").read_text()
    packages = installer[installer.index("-c conda-forge") :].strip()
    assert f"`micromamba create -y -p ~/.local/share/tilewright/sycl {packages}`" in result.stderr


def test_executors_and_targets_must_agree():
    with refused('runs SYCL code, not sm_80 code; use the target "sycl"', tilewright.ArgumentError):
        tilewright.compile(stamping(7), target="sm_80", executor="sycl")
    a = normal((4, 4))
    with refused('not SYCL; use the executor "sycl"', tilewright.ArgumentError):
        ops.matmul(a, a, target="sycl", executor="gpu")


def test_a_gemm_says_that_it_runs_as_fmas():
    remarks = SIMULATOR.compile(kernels.gemm(64, 64, 64)).remarks()
    assert any("scalar FMAs: sycl has no matrix hardware" in remark for remark in remarks)
