"""gfx950's f8f6f4 instructions: their records, their arithmetic, and the gemms that choose them."""

import itertools

import ml_dtypes
import numpy as np
import pytest

import tilewright
from kernels import gemm
from support import assert_same, bits, integers, normal, poison, product, refused
from tilewright import ArgumentError, isa, ops

FP8 = ["float8_e4m3fn", "float8_e5m2"]
FORMATS = [*FP8, "float6_e2m3fn", "float6_e3m2fn", "float4_e2m1fn"]
SHAPES = [(16, 128), (32, 64)]


def instruction(m, k, a_type=None, b_type=None, scaled=True):
    name = f"v_mfma_{'scale_' if scaled else ''}f32_{m}x{m}x{k}_f8f6f4"
    return isa.instruction(name, "gfx950", a_type=a_type, b_type=b_type)


def k_of(m, k, dtype):
    """[lane][slot], as in composable_kernel's MX tests and rocjitsu: fp8 has 16 in each half of K."""
    group, slot = np.arange(64)[:, None] // m, np.arange(32)
    return 16 * group + slot % 16 + slot // 16 * (k // 2) if dtype in FP8 else 32 * group + slot


def registers(matrix, m, k):
    """Of an [m, k] matrix: each lane's elements from bit 0 up."""
    elements = bits(matrix)[np.arange(64)[:, None] % m, k_of(m, k, matrix.dtype.name)]
    digits = np.unpackbits(elements[..., None], axis=-1, bitorder="little")
    return np.packbits(digits[..., : ml_dtypes.finfo(matrix.dtype).bits], bitorder="little")


def result(inst, d):
    rows, columns = np.array(inst.layout("D")).reshape(-1, 2).T
    matrix = poison((inst.m, inst.n))
    matrix[rows, columns] = np.frombuffer(d, np.float32)
    return matrix


@pytest.mark.parametrize(("m", "k"), SHAPES)
def test_layouts(m, k):
    for a_type, b_type, scaled in itertools.product(FORMATS, FORMATS, (False, True)):
        inst = instruction(m, k, a_type, b_type, scaled)
        lanes = enumerate(k_of(m, k, a_type).tolist())
        assert inst.layout("A") == [[(lane % m, at) for at in row] for lane, row in lanes]
        lanes = enumerate(k_of(m, k, b_type).tolist())
        assert inst.layout("B") == [[(at, lane % m) for at in row] for lane, row in lanes]
        assert (inst.scale_block, inst.confirmed) == (32 if scaled else 0, False)
    default = instruction(m, k)
    assert (default.a_type, default.b_type) == ("float8_e4m3fn", "float8_e4m3fn")
    narrow = isa.instruction(f"v_mfma_f32_{m}x{m}x{k // 4}_fp8_fp8", "gfx942")
    assert default.layout("D") == narrow.layout("D")


@pytest.mark.parametrize(("m", "k"), SHAPES)
def test_every_pair_of_formats_multiplies_with_scales(m, k):
    for seed, (a_type, b_type) in enumerate(itertools.product(FORMATS, FORMATS)):
        a, b = (integers((m, k), "float32", seed + i).astype(t) for i, t in enumerate((a_type, b_type)))
        # [block][row], which is lane order.
        a_scale, b_scale = np.random.default_rng(seed).integers(125, 130, (2, k // 32, m), np.uint8)
        inst = instruction(m, k, a_type, b_type)
        operands = registers(a, m, k), registers(b, m, k), np.full(m * m, 0.5, np.float32)
        scaled = [x * 2.0 ** (s.T.repeat(32, 1) - 127.0) for x, s in ((a, a_scale), (b, b_scale))]
        assert_same(result(inst, inst.execute(*operands, a_scale, b_scale)), scaled[0] @ scaled[1].T + 0.5)
        plain = instruction(m, k, a_type, b_type, scaled=False)
        assert_same(result(plain, plain.execute(*operands)), product(a, b.T) + 0.5)
        assert inst.execute(*operands) == plain.execute(*operands)


def test_rounding_is_that_of_four_narrower_instructions():
    narrow = isa.instruction("v_mfma_f32_16x16x32_fp8_bf8", "gfx950")
    for seed in range(20):
        a, b = bits(normal(128, FP8[0], seed)).tolist(), bits(normal(128, FP8[1], seed + 50)).tolist()
        c = expected = int(bits(normal(1, seed=seed))[0])
        for first in range(0, 128, 32):
            expected = narrow.dot(a[first : first + 32], b[first : first + 32], expected)
        assert instruction(16, 128, *FP8, scaled=False).dot(a, b, c) == expected


def test_scales_span_their_whole_range():
    inst, one = instruction(32, 64), 0x38

    def dot(a_scale, b_scale):
        d = inst.dot([one] + [0] * 63, [one] * 64, 0, bytes(a_scale), bytes(b_scale))
        return np.uint32(d).view(np.float32)

    assert dot([0, 254], [254, 254]) == 1
    assert dot([0, 0], [120, 0]) == 2.0**-134
    assert dot([0, 0], [0, 0]) == 0
    assert dot([254, 0], [128, 0]) == np.inf
    assert np.isnan(dot([127, 255], [127, 127]))


def test_wrong_scales_are_refused():
    with refused("takes 4 bytes of scales for B here, but got 3", ArgumentError):
        instruction(16, 128).dot([0] * 128, [0] * 128, 0, bytes(4), bytes(3))
    with refused("takes no scales", ArgumentError):
        instruction(16, 128, scaled=False).execute(bytes(2048), bytes(2048), bytes(1024), bytes(64))
    with refused("it needs gfx950", ArgumentError):
        isa.instruction("v_mfma_f32_16x16x128_f8f6f4", "gfx942")


@pytest.mark.usefixtures("llvm")
@pytest.mark.parametrize(
    ("depth", "name", "a_type", "b_type", "options"),
    [
        (128, "v_mfma_f32_16x16x128_f8f6f4", FP8[0], FP8[0], {"transpose_b": True}),
        (256, "v_mfma_f32_16x16x128_f8f6f4", FP8[0], FP8[1], {"transpose_b": True}),
        (128, "v_mfma_f32_16x16x128_f8f6f4", FP8[1], FP8[0], {"a_in_registers": True}),
        (64, "v_mfma_f32_32x32x64_f8f6f4", FP8[1], FP8[0], {"transpose_b": True}),
        (32, "v_mfma_f32_16x16x32_bf8_bf8", FP8[1], FP8[1], {"transpose_a": True}),
    ],
)
def test_a_gemm_takes_the_deepest_that_fits(depth, name, a_type, b_type, options):
    m, n, k = 80, 96, 512
    program = gemm(m, n, k, tile=(64, 64, depth), dtype=a_type, b_dtype=b_type, **options)
    a, b = integers((m, k), a_type, 1), integers((k, n), b_type, 2)
    stored = a.T.copy() if options.get("transpose_a") else a, b.T.copy() if options.get("transpose_b") else b
    for executor in ("sim", "isa"):
        kernel = tilewright.compile(program, out_idx=[-1], target="gfx950", executor=executor)
        assert_same(kernel(*stored), product(a, b))
        assert list(kernel.profile(*stored, blocks=1)["matrix_instructions"]) == [name]


@pytest.mark.usefixtures("llvm")
def test_matmul_of_mixed_fp8_reads_sixteen_bytes_at_a_time():
    a, b = integers((128, 256), FP8[0], 1), integers((192, 256), FP8[1], 2).T
    kernel = ops.matmul_kernel(a, b, out_dtype="float32", target="gfx950", executor="isa")
    assert_same(kernel(a, b), product(a, b))
    counts = kernel.profile(a, b)
    assert list(counts["matrix_instructions"]) == ["v_mfma_f32_16x16x128_f8f6f4"]
    assert [name for name in counts["instructions"] if name.startswith("ds_read")] == ["ds_read_b128"]
