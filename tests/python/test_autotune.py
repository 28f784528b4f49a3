"""The autotuner's spellings, its checks and its isolation."""

import logging

import numpy as np
import pytest

import kernels
import tilewright
import tilewright.language as T
from support import assert_same, integers, poison, product
from tilewright import ArgumentError, PassConfigKey
from tilewright.autotuner import AutoTuner, autotune, set_autotune_inputs
from tilewright.cuda.intrinsics import TensorCoreIntrinEmitter
from tunable import N, plus_one, shifted, values, verdicts, ways


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_CACHE_DIR", str(tmp_path))


def tune(backend, configs, function=shifted, out_idx=-1, **options):
    tuner = AutoTuner.from_kernel(function, configs).set_compile_args(out_idx=out_idx, **backend.options)
    return tuner.run(**{"warmup": 1, "rep": 1, **options})


def test_bad_candidates_lose_and_leave_the_caller_working(hopper):
    configs = ways("faulty", "slow", "endless", "wrong", "lazy", "too large", "unbuildable", "right")
    result = tune(hopper, configs, ref_prog=plus_one, timeout=3)
    expected = ["faulted", "measured", "timed_out", "wrong", "wrong", "refused", "refused", "measured"]
    assert verdicts(result) == expected
    assert result.config == result.kernel.config == {"way": "right"}
    assert 0 < result.latency == result.kernel.latency < result.trials[1].latency
    assert result.ref_latency > 0
    assert "512 of 512 elements differ" in result.trials[3].problem
    assert "shared memory" in result.trials[5].problem
    assert "no such tile" in result.trials[6].problem
    assert_same(hopper.call(result.kernel, values()), values() + 1)


@pytest.mark.gpu
def test_early_stop_times_a_slow_candidate_no_further(h100):
    result = tune(h100("sm_90a"), ways("right", "slow"), early_stop=True, early_stop_factor=1.2)
    assert verdicts(result) == ["measured", "stopped_early"]
    assert "NVIDIA" in result.device


def test_tuning_leaves_the_callers_tensors_alone(backend):
    @autotune(configs={"block": [32, 64, 128, 256]}, warmup=1, rep=1)
    @tilewright.jit(**backend.options)
    def total(X, Sum, block=32):
        n = T.const("n")
        X: T.Tensor((n,), "float32")
        Sum: T.Tensor((1,), "float32")
        with T.Kernel(T.ceildiv(n, block), threads=32) as bx:
            for i in T.Parallel(block):
                T.atomic_add(Sum[0], X[bx * block + i])

    for n in (120, 77, 120):
        out = np.zeros(1, np.float32)
        backend.call(total, np.ones(n, np.float32), out)
        assert out[0] == n


@pytest.mark.parametrize("reference", ["returns", "writes"])
def test_a_kernel_that_writes_its_argument_is_checked_on_fresh_copies(hopper, reference):
    def ref_prog(a, b):
        b[:] = a + 1
        a[:] += 0 if reference == "writes" else 9
        return b if reference == "returns" else None

    a, b = values(), poison(N, "int32")
    with set_autotune_inputs(a, b):
        result = tune(hopper, ways("right", "lazy", "wrong"), out_idx=None, ref_prog=ref_prog)
    assert verdicts(result) == ["measured", "wrong", "wrong"]
    assert_same(a, values())
    assert_same(b, poison(N, "int32"))


def test_the_written_argument_need_not_be_last(hopper):
    def doubling(factor):
        @T.prim_func
        def scale(Out: T.Tensor((64,), "int32"), A: T.Tensor((64,), "int32")):
            with T.Kernel(1):
                for i in T.Parallel(64):
                    Out[i] = A[i] * factor

        return scale

    result = tune(hopper, {"factor": [3, 2]}, doubling, out_idx=None, ref_prog=lambda out, a: a * 2)
    assert verdicts(result) == ["wrong", "measured"]


def test_an_emitters_instruction_and_a_stated_layout_reach_the_worker():
    def by_hand(pad):
        emitter = TensorCoreIntrinEmitter(b_transposed=True, block_row_warps=1, block_col_warps=1)

        @T.prim_func
        def square(A: T.Tensor((16, 16), "float16"), C: T.Tensor((16, 16), "float32")):
            with T.Kernel(1, threads=32):
                tile = T.alloc_shared((16, 16), "float16")
                T.annotate_layout({tile: T.Layout((16, 16), lambda i, j: i * (16 + pad) + j)})
                a, b, c = (
                    T.alloc_local(8, "float16"),
                    T.alloc_local(8, "float16"),
                    T.alloc_local(8, "float32"),
                )
                T.copy(A, tile)
                T.clear(c)
                emitter.ldmatrix_a(a, tile, 0)
                emitter.ldmatrix_b(b, tile, 0)
                emitter.mma(a, b, c)
                emitter.stmatrix(c, C)

        return square

    tuner = AutoTuner(by_hand, {"pad": [48, 8]}).set_compile_args(-1, "sm_80", executor="sim")
    with set_autotune_inputs(integers((16, 16), "float16")):
        result = tuner.run(rep=1, ref_prog=lambda a: product(a, a.T), max_mismatched_ratio=0)
    assert verdicts(result) == ["measured"] * 2
    # Rows of 128 bytes all start in one bank.
    assert result.config == {"pad": 8}


def test_views_scalars_and_several_outputs_reach_the_check(hopper):
    def two(block):
        stride = T.dynamic("stride")

        @T.prim_func
        def both(
            Wide: T.Tensor((40,), "float32"),
            X: T.StridedTensor((40,), (stride,), "bfloat16"),
            shift: T.int32,
            Same: T.Tensor((40,), "bfloat16"),
        ):
            with T.Kernel(T.ceildiv(40, block), threads=32) as bx:
                for i in T.Parallel(block):
                    Wide[bx * block + i] = T.float32(X[bx * block + i]) + shift
                    Same[bx * block + i] = X[bx * block + i]

        return both

    x, seen = integers(200, "bfloat16")[1:121:3], []
    with set_autotune_inputs([x, 5]):
        tune(
            hopper,
            [{"block": 32}],
            two,
            out_idx=[3, 0],
            ref_prog=lambda x, shift: (x, None),
            manual_check_prog=lambda ours, theirs: seen.extend(ours),
        )
    assert_same(seen[0], x)
    assert_same(seen[1], x.astype(np.float32) + 5)


def test_four_bit_tensors_reach_the_check():
    def copy(rows):
        @T.prim_func
        def move(X: T.Tensor((4, 64), "float4_e2m1fn"), Y: T.Tensor((4, 64), "float4_e2m1fn")):
            with T.Kernel(rows, threads=32) as row:
                tile = T.alloc_shared((1, 64), "float4_e2m1fn")
                T.copy(X[row, 0], tile)
                T.copy(tile, Y[row, 0])

        return move

    tuner = AutoTuner(copy, {"rows": [3, 4]}).set_compile_args(-1, executor="sim")
    with set_autotune_inputs(integers((4, 64), "float4_e2m1fn")):
        assert verdicts(tuner.run(ref_prog=lambda x: x, rep=1)) == ["wrong", "measured"]


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_pytorch_callers_get_pytorch_tensors_in_their_checks(device):
    torch = pytest.importorskip("torch")
    a = torch.from_numpy(values()).to(device)
    tuner = AutoTuner(shifted, ways("faulty", "wrong", "right")).set_compile_args(-1)
    with set_autotune_inputs(a):
        result = tuner.run(1, 1, ref_prog=plus_one, manual_check_prog=torch.testing.assert_close)
    assert verdicts(result) == ["faulted", "wrong", "measured"]
    assert torch.equal(result.kernel(a), a + 1)


def test_inputs_follow_parameters_that_depend_on_the_configuration(hopper):
    shapes = []

    def supply_prog(parameters):
        shapes.append(parameters[0].shape)
        return [values(*parameters[0].shape)]

    configs = [{"n": n, "block": block} for block in (64, 128) for n in (256, 100)]
    result = tune(hopper, configs, supply_prog=supply_prog, ref_prog=plus_one)
    assert verdicts(result) == ["measured"] * 4
    assert shapes == [[256], [100]]


def test_a_gemm_is_tuned_by_the_decorator(anywhere):
    @tilewright.autotune(
        configs=lambda m, **_: [{"tile": 32}, {"tile": m}], ref_prog=product, warmup=1, rep=1
    )
    @tilewright.jit(out_idx=-1, **anywhere.options)
    def matmul(m, tile=16):
        return kernels.gemm(m, 64, 64, tile=(tile, 64, 32))

    with set_autotune_inputs(a := integers((64, 64), "float16"), b := integers((64, 64), "float16", seed=1)):
        kernel = matmul(64)
    assert verdicts(kernel.tuning) == ["measured"] * 2
    assert matmul(64) is kernel
    np.testing.assert_allclose(anywhere.call(kernel, a, b), product(a, b), atol=1e-3)


def test_a_value_given_by_the_caller_is_not_tuned():
    @autotune(configs={"way": ["slow", "right"], "block": [64, 128]})
    @tilewright.jit(out_idx=-1, executor="sim")
    def make(way, block=32):
        return shifted(way, block)

    assert make("right").config is None
    assert [trial.config for trial in make(block=256).tuning.trials] == ways("slow", "right")


def test_do_not_specialize_shares_the_choice_but_not_the_kernel(capsys):
    @autotune(configs=ways("slow", "right"), do_not_specialize=["shift"])
    @tilewright.jit(out_idx=-1, executor="sim")
    def make(shift, way="wrong"):
        return shifted(way, shift=shift)

    for shift in (3, 4):
        assert_same(make(shift)(values()), values() + shift)
    assert capsys.readouterr().err.count("chose") == 1


def test_a_configuration_may_hold_compile_options():
    @tilewright.jit(out_idx=-1, target="sm_90a", executor="sim")
    def matmul():
        return kernels.gemm(128, 128, 256, tile=(128, 128, 64), transpose_b=True, threads=256, stages=3)

    def tuned(*disabled):
        configs = [{"pass_configs": {PassConfigKey.TL_DISABLE_WARP_SPECIALIZED: way}} for way in disabled]
        return autotune(matmul, configs=configs)()

    assert "mbarrier" in tuned(False).get_kernel_source()
    assert "mbarrier" not in tuned(True).get_kernel_source()
    assert len({trial.latency for trial in tuned(True, False).tuning.trials}) == 2


def test_progress_says_that_the_simulator_only_ranks(capsys):
    tuner = AutoTuner(shifted, ways("right", "faulty")).set_compile_args(executor="sim")
    assert tuner.run().device == "simulator"
    lines = capsys.readouterr().err.splitlines()
    assert "2 candidates, on the simulator, which ranks by counted cycles" in lines[0]
    assert [line.split()[2] for line in lines[1:]] == ["1/2", "2/2", "chose"]

    tilewright.set_log_level("warning")
    try:
        tuner.run(timeout=50)
    finally:
        tilewright.set_log_level(logging.NOTSET)
    assert capsys.readouterr().err == ""


def test_the_environment_caps_the_candidates_that_compile(hopper, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_TUNE_LIMIT", "2")
    result = tune(hopper, ways("too large", "slow", "right", "endless"))
    assert verdicts(result) == ["refused", "measured", "measured"]


def test_if_nothing_works_the_error_gives_each_reason(hopper):
    with pytest.raises(tilewright.CompileError, match=r"(?s)none of the 2.*no such tile.*wrong") as caught:
        tune(hopper, ways("unbuildable", "wrong"), ref_prog=plus_one)
    assert isinstance(caught.value.__cause__, ValueError)


def test_an_error_in_the_reference_is_the_callers(hopper):
    with pytest.raises(ZeroDivisionError):
        tune(hopper, ways("right"), ref_prog=lambda a: 1 // 0)


@pytest.mark.parametrize(
    ("configs", "options", "message"),
    [
        ([], {}, "at least one dict"),
        ([{"tile": 1}], {}, "sets 'tile', but the parameters of shifted are way, block"),
        (ways("right"), {"repeats": 1}, "no option 'repeats'"),
        (ways("right"), {"timeout": 0}, "timeout is 0 s"),
        (ways("right"), {"executor": "sim"}, "concurrent.futures.Executor"),
    ],
)
def test_wrong_options_are_refused(configs, options, message):
    with pytest.raises(ArgumentError, match=message):
        AutoTuner(shifted, configs).run(**options)


def test_dynamic_shapes_need_inputs():
    with pytest.raises(ArgumentError, match=r"dynamic shape.*set_autotune_inputs"):
        AutoTuner(lambda: shifted(n=T.dynamic("n")), [{}]).run()
