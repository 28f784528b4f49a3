"""The tiles that ops.matmul picks where TMA and wgmma allow any width, and products of few rows."""

import random
import re

import numpy as np
import pytest

from support import assert_same, integers, poison, product
from tilewright import ops


def operands(m, n, k, dtype="bfloat16", layouts="CF"):
    a, b = integers((m, k), dtype, 1), integers((k, n), dtype, 2)
    return np.array(a, order=layouts[0]), np.array(b, order=layouts[1])


def source_for(m, n, k):
    a, b = np.zeros((m, k), np.float16), np.zeros((n, k), np.float16)
    return ops.matmul_kernel(a, b.T, target="sm_90a", executor="sim").get_kernel_source()


def width_for(m, n, k):
    return int(re.search(r"m64n(\d+)", source_for(m, n, k))[1])


def test_a_width_that_fills_the_last_wave_is_taken():
    assert width_for(2048, 2048, 2048) == 256
    assert width_for(2052, 2064, 2048) % 64 != 0


def test_a_tile_that_fills_shared_memory_saves_a_second_wave(hopper):
    m, n, k = 1720, 3128, 192
    assert f"right[stage * {224 * 64}]" in source_for(m, n, 8192)
    # The kernel takes any sizes, so a short product can check the one chosen for a long one.
    long = [np.zeros(shape, np.float16) for shape in [(m, 8192), (n, 8192)]]
    kernel = ops.matmul_kernel(long[0], long[1].T, **hopper.options)
    a, b = operands(m, n, k, "float16")
    assert_same(hopper.run(kernel, a, b, check=False), product(a, b))
    # Fewer tiles for the checker, and enough steps to refill the stages that the results leave through.
    a, b = operands(300, 456, 392, "float16")
    assert_same(hopper.run(kernel, a, b), product(a, b))
    assert kernel.remarks() == []


@pytest.mark.parametrize("rows", [1, 8, 16])
def test_few_rows_become_the_instructions_width(rows):
    assert width_for(rows, 8192, 2048) <= 32


def test_neighbouring_sizes_share_kernels():
    assert len({source_for(m, 2048, 1024) for m in range(1025, 1153)}) <= 4


@pytest.mark.parametrize(
    ("shape", "dtype", "layouts"),
    [
        ((1, 1048, 272), "bfloat16", "CF"),
        ((13, 9000, 144), "float16", "CC"),
        ((24, 2056, 400), "int8", "CF"),
        ((137, 9000, 80), "bfloat16", "CF"),
        ((1350, 1432, 80), "bfloat16", "CF"),
        ((1360, 1432, 72), "float16", "FC"),
        ((2052, 2064, 48), "int8", "CF"),
    ],
    ids=str,
)
def test_results(hopper, shape, dtype, layouts):
    a, b = operands(*shape, dtype, layouts)
    expected = product(a, b)
    assert_same(hopper.matmul(a, b), expected)
    out = np.asfortranarray(poison(shape[:2], "int32" if dtype == "int8" else "float32"))
    hopper.matmul(a, b, out)
    assert_same(out, expected)


@pytest.mark.parametrize("shape", [(5, 1048, 272), (1350, 1432, 80)], ids=str)
def test_accumulating_from_operands_that_tma_cannot_load(hopper, shape):
    m, n, k = shape
    a, b = operands(m, n, k + 1)
    out = integers((m, n), "float32", 3)
    expected = out + product(a[:, 1:], b[1:])
    hopper.matmul(a[:, 1:], b[1:], out, accumulate=True)
    assert_same(out, expected)


def test_a_large_batch_of_small_matrices_takes_whole_tiles():
    a = np.zeros((512, 128, 256), np.float16)
    assert "m64n128" in ops.matmul_kernel(a, a.swapaxes(1, 2), target="sm_90a").get_kernel_source()
    assert width_for(128, 128, 256) < 128


def random_call(seed, most_products):
    """Arguments and options for ops.matmul, of any layout, and the exact result."""
    source = random.Random(seed)
    m = n = k = most_products
    while m * n * k > most_products or m * n > 2**23:
        m = round(2 ** source.uniform(0, 13))
        n, k = (16 * round(2 ** source.uniform(2, 10)) for _ in range(2))
    dtype = source.choice(["bfloat16", "bfloat16", "float16", "int8", "float8_e4m3fn"])
    a, b = operands(m, n, k, dtype, source.choice(["CF", "CF", "CC", "FF"]) if "16" in dtype else "CF")
    # Small integers keep float32 exact here, and it is far quicker.
    expected = a.astype(np.float32) @ b.astype(np.float32)
    out_dtype = "int32" if dtype == "int8" else source.choice(["float32", "bfloat16"])
    accumulate = out_dtype != "bfloat16" and source.random() < 0.25
    out = integers((m, n), out_dtype, 3) if accumulate else poison((m, n), out_dtype)
    out = np.array(out, order=source.choice("CCCF"))
    return (a, b, out), {"accumulate": accumulate}, expected + out if accumulate else expected


@pytest.mark.parametrize("seed", range(60))
def test_whatever_schedule_is_chosen(hopper, seed):
    arguments, options, expected = random_call(seed, 2**36 if hopper.executor == "gpu" else 2**29)
    hopper.matmul(*arguments, **options)
    assert_same(arguments[2], expected)


def test_a_few_tiles_with_a_long_loop_are_shared_among_blocks():
    assert "barrier.cluster" in source_for(64, 512, 16384)
    assert "barrier.cluster" not in source_for(64, 512, 64)


def test_every_height_of_a_weight_needs_few_kernels():
    assert len({source_for(m, 4096, 4096) for m in range(1, 2049, 7)}) <= 32
