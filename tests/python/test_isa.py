import numpy as np
import pytest

import tilewright
from kernels import gemm
from support import normal, poison
from tilewright import isa

IU8 = "v_wmma_i32_16x16x16_iu8"


def test_options_choose_among_rdnas_forms():
    default = isa.instruction(IU8, "gfx1201")
    assert (default.lanes, default.a_type, default.b_type) == (32, "int8", "int8")
    chosen = isa.instruction(IU8, "r9700", lanes=64, b_type=np.uint8)
    assert (chosen.lanes, chosen.a_type, chosen.b_type) == (64, "int8", "uint8")
    assert chosen.dot([0xFF] + [0] * 15, [0xFF] + [0] * 15, 1000) == 1000 - 255
    listed = isa.instructions("gfx1100", lanes=32, a_type="u8")
    assert [(inst.name, inst.b_type) for inst in listed] == [(IU8, "int8"), (IU8, "uint8")]


def test_a_form_that_does_not_exist_is_refused():
    with pytest.raises(tilewright.ArgumentError, match="on 32 lanes; it takes int8 x int8 on 64 lanes"):
        isa.instruction("v_mfma_i32_16x16x32_i8", "gfx942", lanes=32)
    with pytest.raises(tilewright.ArgumentError, match="unknown element type 'iu8'"):
        isa.instruction(IU8, "gfx1100", a_type="iu8")


def test_layouts_show_blocks_and_unused_slots():
    assert isa.instruction("v_mfma_f32_4x4x4_16b_f16", "gfx942").layout("D")[9][2] == (2, 1, 2)
    assert isa.instruction("v_wmma_f16_16x16x16_f16", "gfx1100").layout("D")[17][:3] == [(1, 1), None, (3, 1)]


# The calculator has no gfx950. With `run` elements in a lane, IREE gives k = lane // m * run + slot.
@pytest.mark.parametrize(
    ("name", "m", "run", "same_result_as"),
    [
        ("v_mfma_f32_16x16x32_f16", 16, 8, "v_mfma_f32_16x16x16_f16"),
        ("v_mfma_f32_32x32x16_f16", 32, 8, "v_mfma_f32_32x32x8_f16"),
        ("v_mfma_f32_16x16x32_bf16", 16, 8, "v_mfma_f32_16x16x16_bf16"),
        ("v_mfma_f32_32x32x16_bf16", 32, 8, "v_mfma_f32_32x32x8_bf16"),
        ("v_mfma_i32_16x16x64_i8", 16, 16, "v_mfma_i32_16x16x32_i8"),
        ("v_mfma_i32_32x32x32_i8", 32, 16, "v_mfma_i32_32x32x16_i8"),
    ],
)
def test_the_layouts_of_gfx950s_wider_forms(name, m, run, same_result_as):
    inst = isa.instruction(name, "gfx950")
    a = [[(lane % m, lane // m * run + slot) for slot in range(run)] for lane in range(64)]
    assert inst.layout("A") == a
    assert inst.layout("B") == [[(k, row) for row, k in lane] for lane in a]
    assert inst.layout("D") == isa.instruction(same_result_as, "gfx942").layout("D")


def test_a_gemm_does_not_choose_the_form_that_truncates_to_bfloat16():
    program = gemm(64, 64, 32, dtype="bfloat16", accum="bfloat16")
    kernel = tilewright.compile(program, target="gfx1201", executor="sim")
    a, b = normal((64, 32), "bfloat16", 1), normal((32, 64), "bfloat16", 2)
    profile = kernel.profile(a, b, poison((64, 64), "bfloat16"))
    assert list(profile["matrix_instructions"]) == ["v_wmma_f32_16x16x16_bf16"]
