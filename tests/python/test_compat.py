"""Running programs that import tilelang and tvm."""

import importlib.util
import subprocess
import sys
import textwrap

import numpy as np
import pytest

import kernels
import tilewright
import tilewright.language as T
from support import assert_same, normal
from tilewright import layout, tvm
from tilewright.utils.tensor import torch_assert_close


def python(*arguments, cwd=None):
    package = tilewright.__path__[0].removesuffix("tilewright")
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        capture_output=True,
        text=True,
        cwd=cwd,
        env={"PYTHONPATH": package, "OPENBLAS_NUM_THREADS": "1"},
    )


def run(folder, source, *arguments):
    path = folder / "program.py"
    path.write_text(textwrap.dedent(source))
    return python("-m", "tilewright", "run", path, *arguments)


def test_a_program_sees_what_python_would_show_it(tmp_path):
    folder = tmp_path / "a folder"
    folder.mkdir()
    (folder / "beside.py").write_text("VALUE = 7\n")
    source = """
        import atexit, pickle, sys, beside
        class Mine: pass
        print(__name__, __file__, __spec__, sys.argv, sys.path, beside.VALUE)
        atexit.register(lambda: print(type(pickle.loads(pickle.dumps(Mine())))))
        sys.exit(3)
    """
    (folder / "program.py").write_bytes(textwrap.dedent(source).replace("\n", "\r\n").encode("utf-8-sig"))
    arguments = ("a folder/program.py", "--help", "--", "-m", "x y")
    ours, plain = (
        python("-m", "tilewright", "run", *arguments, cwd=tmp_path),
        python(*arguments, cwd=tmp_path),
    )
    assert "Mine" in plain.stdout
    assert (ours.returncode, ours.stdout, ours.stderr) == (3, plain.stdout, "")


def test_a_traceback_is_the_programs_own(tmp_path):
    ours = run(tmp_path, "def f():\n    raise ValueError('mine')\nf()\n")
    assert (ours.returncode, ours.stderr) == (1, python(tmp_path / "program.py").stderr)


def test_a_missing_program_is_named(tmp_path):
    result = python("-m", "tilewright", "run", tmp_path / "absent.py")
    assert result.returncode == 2
    assert "absent.py" in result.stderr


def test_a_module_can_be_run(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import sys, tilelang\nprint(tilelang.__name__, __name__, sys.argv[1:])"
    )
    result = python("-m", "tilewright", "run", "-m", "mine", "-q", cwd=tmp_path)
    assert result.stdout == "tilewright __main__ ['-q']\n"


def test_tilelangs_imports_resolve_and_a_kernel_runs(tmp_path):
    result = run(
        tmp_path,
        """
        import sys
        import numpy as np
        import tilelang, tilelang.language as T, tilelang.testing, tilewright, tvm.tirx
        from tilelang import tvm as inner
        from tilelang.autotuner import *
        from tilelang.carver.arch import driver
        from tilelang.contrib import nvcc
        from tilelang.engine.callback import register_cuda_postproc_callback
        from tilelang.jit import JITKernel
        from tilelang.language.fp8 import determine_torch_fp8_type
        from tilelang.profiler import do_bench
        from tilelang.tileop.base import GemmWarpPolicy
        from tilelang.utils.tensor import TensorSupplyType, get_tensor_supply
        from tvm import DataType, tir

        assert tilelang is tilewright and T is tilewright.language and inner is tvm
        assert T.__spec__.name == "tilewright.language" and "torch" not in sys.modules
        assert driver.get_num_sms() > 0 and float(nvcc.get_target_compute_version("sm_89")) == 8.9
        assert [tilelang.math.next_power_of_2(n) for n in (1, 2, 3, 64, 65)] == [1, 2, 4, 64, 128]
        tilelang.set_log_level("WARNING")
        tilelang.disable_cache()

        @autotune(configs=[{"block": 32}])
        @tilelang.jit
        def double(A, block=64):
            A: T.Tensor((100,), "float32")
            B = T.empty((100,), "float32")
            with T.Kernel(tilelang.cdiv(100, block)) as bx:
                for i in T.Parallel(block):
                    B[bx * block + i] = A[bx * block + i] * 2
            return B

        print(double(np.arange(100, dtype=np.float32)).sum())
        """,
    )
    assert (result.stdout, result.stderr) == ("9900.0\n", "")


def test_other_names_are_unsupported_at_their_line(tmp_path):
    uses = {
        "tilelang.lower": "tilelang.lower",
        "from tilelang import lower": "tilelang.lower",
        "import tilelang.tools.plot_layout": "tilelang.tools",
        "from tilelang.carver.template import MatmulTemplate": "tilelang.carver.template",
        "from tilelang.layout import make_volta_layout": "tilelang.layout.make_volta_layout",
        "tvm.tirx.IndexMap": "tvm.tirx.IndexMap",
        "from tvm.target import Target": "tvm.target",
        "T.tcgen05_gemm": "T.tcgen05_gemm",
        "from tilelang.language import alloc_tmem": "T.alloc_tmem",
        "tilelang.rocm.intrinsics.absent": "tilelang.rocm.intrinsics.absent",
        "from tilelang.env import CUDA_HOME": "tilelang.env.CUDA_HOME",
    }
    result = run(
        tmp_path,
        f"""
        import tilelang, tilelang.language as T, tvm
        assert not any(hasattr(module, "absent") for module in (tilelang, T, tvm, tilelang.utils.tensor))
        for use in {list(uses)}:
            try:
                exec(compile("\\n" + use, "user.py", "exec"))
            except (ImportError if "import" in use else AttributeError) as error:
                assert isinstance(error, tilelang.CompileError)
                print(error)
        """,
    )
    assert result.stderr == ""
    for line, name in zip(result.stdout.splitlines(), uses.values(), strict=True):
        assert line.startswith(f"user.py:2: {name} is unsupported")


def test_install_is_explicit_and_refuses_to_mix_with_the_real_package():
    result = python(
        "-c",
        "import sys, types, tilewright\n"
        "assert 'tilelang' not in sys.modules\n"
        "sys.modules['tilelang'] = types.ModuleType('tilelang')\n"
        "tilewright.compat.install()",
    )
    assert "Error: tilelang is imported already" in result.stderr
    assert "tilewright" not in str(importlib.util.find_spec("tilelang"))


def test_tvms_expressions_decode_a_nibble(backend):
    def decode(byte):
        assert isinstance(byte, tvm.tirx.PrimExpr)
        nibble = (byte >> tvm.tirx.const(4, "uint8")).astype("uint32")
        exponent = tvm.tirx.Min(nibble, tvm.tirx.const(9, T.uint32)) + tvm.tir.const(127, "uint32")
        power = tvm.tirx.reinterpret("float32", exponent << tvm.tirx.const(23, "uint32"))
        return tvm.tirx.Select(nibble == 0, tvm.tirx.const(0, "float32"), power)

    codes = np.arange(256, dtype=np.uint8)
    program = kernels.elementwise(decode, 256, ["uint8"], "float32")
    expected = np.where(codes < 16, 0, 2.0 ** np.minimum(codes >> 4, 9)).astype(np.float32)
    assert_same(backend.compile(program, out_idx=-1)(codes), expected)


def test_a_kernel_has_tilelangs_members_or_says_that_it_lacks_them():
    programs = [kernels.elementwise(lambda x: x, n, ["int8"], "int8") for n in (3, 5)]
    first, second = tilewright.par_compile(programs, -1, target={"kind": "cuda", "arch": "sm_80"})
    assert (first.target, first.params[0].shape, second.params[0].shape) == ("sm_80", [3], [5])
    assert first.kernel_source == first.get_kernel_source()
    assert tilewright.compile(programs[0], target="hip -mcpu=gfx950").target == "gfx950"
    assert not hasattr(first, "export_library")
    with pytest.raises(
        tilewright.CompileError, match=r"test_compat.py:\d+: JITKernel.get_host_source is unsup"
    ):
        first.get_host_source()


@pytest.mark.parametrize("make", [layout.make_linear_layout, layout.make_wgmma_swizzled_layout])
def test_named_layouts_keep_results(backend, make):
    @T.prim_func
    def flip(A: T.Tensor((32, 64), "float16"), B: T.Tensor((64, 32), "float16")):
        with T.Kernel(1):
            tile = T.alloc_shared((32, 64), "float16")
            T.annotate_layout({tile: make(tile)})
            T.copy(A, tile)
            for i, j in T.Parallel(64, 32):
                B[i, j] = tile[j, i]

    a = normal((32, 64), "float16")
    assert_same(backend.run(flip, a, out_idx=-1), a.T)


def test_torch_assert_close_allows_only_its_share():
    a, b = np.zeros((2, 1000), np.float32), np.zeros((2, 1000), np.float32)
    b[1, 3:5] = 1
    assert torch_assert_close(a, b)
    b[1, 5] = np.nan
    with pytest.raises(AssertionError, match=r"3 of 2000 elements differ.*at \(1, 3\)"):
        torch_assert_close(a, b)
    with pytest.raises(AssertionError, match="LHS has the dtype float32, but RHS has float16"):
        torch_assert_close(a, a.astype(np.float16))


def test_the_environment_caps_do_bench(monkeypatch):
    calls = []
    monkeypatch.setenv("TILEWRIGHT_BENCH_LIMIT", "3")
    tilewright.profiler.do_bench(lambda: calls.append(1), _n_warmup=50, _n_repeat=50, device="cpu")
    assert len(calls) == 2 + 3 + 3
    monkeypatch.setenv("TILEWRIGHT_BENCH_LIMIT", "few")
    with pytest.raises(tilewright.ArgumentError, match='TILEWRIGHT_BENCH_LIMIT is "few"'):
        tilewright.profiler.do_bench(lambda: None, device="cpu")
