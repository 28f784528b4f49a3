"""What a kernel says about itself, its profiler, and that NVRTC takes the generated source."""

import runpy
from pathlib import Path

import numpy as np
import pytest

import tilewright
import tilewright.language as T
from kernels import attention, elementwise, gemm, reduction, tiled_copy
from support import integers, poison, refused
from tilewright import ArgumentError, TensorSupplyType

PROGRAMS = {
    "large tile": lambda: gemm(
        4096,
        4096,
        4096,
        tile=(128, 256, 64),
        threads=256,
        stages=2,
        transpose_b=True,
        dtype="bfloat16",
        out="bfloat16",
    ),
    "dynamic": lambda: gemm(*T.dynamic("m n k"), transpose_a=True, accumulate=True, panel=8),
    "ragged": lambda: gemm(81, 41, 19, a_in_registers=True),
    "fp8": lambda: gemm(128, 128, 128, dtype="float8_e4m3fn", transpose_b=True, out="float8_e5m2"),
    "int8": lambda: gemm(128, 128, 128, dtype="int8", accum="int32"),
    "tf32": lambda: gemm(128, 128, 128, dtype="float32", transpose_b=True),
    "attention": lambda: attention(2, 200, 64, causal=True),
    "copy": lambda: tiled_copy((70, 99), (24, 96), ["shared", "fragment"], "float8_e5m2fnuz", "bfloat16"),
    "reduction": lambda: reduction("absmax", (20, 192), 1, dtype="float16", nan_propagate=True),
    "math": lambda: elementwise(
        lambda x, y: T.erf(x) * T.exp(x) + y // 3 % y, 999, ["float16", "int64"], "uint8"
    ),
}


@pytest.mark.parametrize("target", ["sm_80", "sm_89", "sm_90a"])
@pytest.mark.parametrize("name", PROGRAMS)
def test_source_compiles(nvrtc, name, target):
    kernel = tilewright.compile(PROGRAMS[name](), target=target)
    assert kernel.binary().startswith(b"\x7fELF")
    assert f".target {target}" in kernel.assembly()
    assert "#include" not in kernel.get_kernel_source()


def test_users_names_cannot_break_the_source(nvrtc):
    @T.prim_func
    def main(float: T.Tensor((32,), "int32"), threadIdx: T.int32, größe: T.int32):
        with T.Kernel(1):
            __shared__ = T.alloc_shared((32,), "int32")
            for int in T.Parallel(32):
                asm = float[int] + threadIdx
                __shared__[int] = asm * größe
            T.copy(__shared__, float)

    assert tilewright.compile(main).binary()


def test_descriptions():
    kernel = tilewright.compile(gemm(128, 128, 64), target="sm_80", executor="sim")
    assert (kernel.name, kernel.target, kernel.executor) == ("matmul", "sm_80", "sim")
    assert "mma.sync" in kernel.get_kernel_source()
    assert "a_shared" in kernel.ir()
    with pytest.raises(ArgumentError, match="the passes are") as caught:
        kernel.ir("nonsense")
    first_pass = str(caught.value).split("the passes are ")[1].split(", ")[0]
    assert kernel.ir(after_pass=first_pass) != kernel.ir()


def test_a_slower_way_leaves_a_remark():
    assert tilewright.compile(gemm(64, 64, 64), target="sm_80", schedule={"cluster": 2}).remarks()


def test_profile_and_check_leave_the_arguments_alone():
    kernel = tilewright.compile(gemm(128, 128, 64), target="sm_80")
    arguments = integers((128, 64), "float16"), integers((64, 128), "float16"), poison((128, 128))
    whole, part = kernel.profile(*arguments), kernel.profile(*arguments, blocks=1)
    kernel.check(*arguments)
    assert (whole["blocks"], part["blocks"]) == (4, 1)
    assert whole["matrix_instructions"] == {name: 4 * n for name, n in part["matrix_instructions"].items()}
    assert np.isnan(arguments[2]).all()


@pytest.mark.parametrize("supply", TensorSupplyType)
def test_profiler_compares_with_a_reference(supply):
    kernel = tilewright.compile(elementwise(lambda x, y: x - y, 256, ["float32"] * 2, "float32"), out_idx=2)
    profiler = kernel.get_profiler(tensor_supply_type=supply)
    assert profiler.func is kernel
    profiler.assert_allclose(lambda a, b: a - b, atol=0, rtol=0, max_mismatched_ratio=0)
    with pytest.raises(AssertionError, match="256 of 256 elements differ"):
        profiler.assert_allclose(lambda a, b: a - b + 1)


def test_profiler_makes_inputs_of_dynamic_sizes():
    profiler = tilewright.compile(gemm(T.dynamic("m"), 16, 8), out_idx=2).get_profiler()
    shapes = set()
    profiler.do_bench(
        lambda a, b: shapes.add((*a.shape, *b.shape)), n_repeat=1, dynamic_symbolic_constraints={"m": 5}
    )
    assert shapes == {(5, 8, 8, 16)}
    with refused("'A' has the dynamic shape", ArgumentError):
        profiler.do_bench()


def test_do_bench_counts_and_summaries():
    calls = []
    low, high = tilewright.profiler.do_bench(
        lambda: calls.append(1), _n_warmup=2, _n_repeat=5, quantiles=[0, 1]
    )
    assert 0 <= low <= high
    assert len(calls) >= 7
    with refused("return_mode", ArgumentError):
        tilewright.profiler.do_bench(print, return_mode="mode")


def test_example(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "gemm_bias_relu.py"), run_name="__main__")
    assert "matches" in capsys.readouterr().out
