"""The schedules split_k and stream_k, in which several blocks share one tile's pipelined loop."""

import itertools

import numpy as np
import pytest

import tilewright
import tilewright.language as T
from kernels import attention, gemm
from support import assert_same, bits, integers, normal, poison, product, refused
from tilewright.autotuner import AutoTuner
from tunable import verdicts

STREAM = {"stream_k": True}
BOTH = pytest.mark.parametrize("schedule", [{"split_k": 3}, STREAM], ids=["split", "stream"])


def schedule_id(value):
    return "-".join(f"{key}={item}" for key, item in value.items()) if isinstance(value, dict) else None


def shared(backend, func, schedule):
    """Compiles, and makes sure that the loop is shared."""
    kernel = backend.compile(func, schedule=schedule)
    assert ("workspace" if "stream_k" in schedule else "st.async") in kernel.get_kernel_source()
    assert not [remark for remark in kernel.remarks() if "not honoured" in remark]
    return kernel


def assert_multiplies(backend, kernel, m, n, k, dtype="float16", out="float32", transpose_b=False):
    a, b, c = integers((m, k), dtype, 1), integers((k, n), dtype, 2), poison((m, n), out)
    backend.run(kernel, a, b.T.copy() if transpose_b else b, c)
    assert_same(c, product(a, b))


@pytest.mark.parametrize(
    "schedule",
    [
        *({"split_k": blocks} for blocks in range(2, 9)),
        {"split_k": 3, "cluster": 2},
        {"split_k": 2, "cluster": 4, "cluster_width": 2},
        {"split_k": 5, "warp_specialize": False},
        STREAM,
        STREAM | {"cluster": 1},
        STREAM | {"warp_specialize": False},
    ],
    ids=schedule_id,
)
def test_any_sizes_with_one_kernel(hopper, schedule):
    kernel = shared(hopper, gemm(*T.dynamic("m, n, k"), tile=(128, 32, 32), threads=256), schedule)
    # Shares that are uneven, and shares that are empty.
    for m, n, k in [(130, 72, 616), (8, 8, 40), (5, 16, 0)]:
        assert_multiplies(hopper, kernel, m, n, k)


@BOTH
@pytest.mark.parametrize(
    "settings",
    [
        {"out": "bfloat16", "tile": (128, 128, 32), "threads": 256},
        {"tile": (64, 24, 32), "transpose_b": True},
        {"dtype": "int8", "accum": "int32", "transpose_b": True},
        {"accum": "float16"},
        {"a_in_registers": True},
        {"tile": (16, 8, 32)},
        {"tile": (20, 12, 32), "threads": 96},
        {"tile": (16, 16, 32), "threads": 32, "stages": 1},
    ],
    ids=schedule_id,
)
def test_kinds_of_accumulator(hopper, schedule, settings):
    kernel = shared(hopper, gemm(70, 136, 320, **settings), schedule)
    dtype, out = settings.get("dtype", "float16"), settings.get("out", settings.get("accum", "float32"))
    assert_multiplies(hopper, kernel, 70, 136, 320, dtype, out, "transpose_b" in settings)


@BOTH
def test_unaligned_operands(hopper, schedule):
    assert_multiplies(hopper, shared(hopper, gemm(67, 65, 333), schedule), 67, 65, 333)


@BOTH
def test_a_start_that_is_not_zero_counts_once(hopper, schedule):
    a, b, c = (
        integers((70, 320), "float16", 1),
        integers((320, 72), "float16", 2),
        integers((70, 72), "float32"),
    )
    kernel, expected = shared(hopper, gemm(70, 72, 320, accumulate=True), schedule), c + product(a, b)
    if hopper.executor == "sim":
        kernel.check(a, b, c.copy())
    hopper.call(kernel, a, b, c)
    assert_same(c, expected)


@pytest.mark.parametrize(
    ("schedule", "tiles"),
    [
        ({"split_k": 8, "persistent": True}, 50),
        *((STREAM | {"cluster": 1}, n) for n in (1, 131, 132, 133, 300)),
    ],
    ids=schedule_id,
)
def test_any_number_of_waves(hopper, schedule, tiles):
    kernel = shared(hopper, gemm(*T.dynamic("m, n, k"), tile=(64, 8, 16)), schedule)
    assert_multiplies(hopper, kernel, 64, 8 * tiles, 112)


@pytest.mark.parametrize("schedule", [{"split_k": 4, "persistent": True}, STREAM], ids=["split", "stream"])
def test_results_are_stored_during_the_next_share(hopper, schedule):
    tiles = 140 if "stream_k" in schedule else 40
    # With fewer stages a second block would fit, and nothing would be held.
    func = gemm(64, 128 * tiles, 80, tile=(64, 128, 16), stages=20)
    kernel = shared(hopper, func, schedule | {"cluster": 1})
    assert "store held results" in kernel.get_kernel_source()
    assert_multiplies(hopper, kernel, 64, 128 * tiles, 80)


def test_streaming_needs_no_clusters(nvidia):
    assert_multiplies(nvidia, shared(nvidia, gemm(130, 72, 616), STREAM), 130, 72, 616)


@pytest.mark.parametrize(
    ("schedule", "ends", "orders"),
    [({"split_k": 3}, (6, 11, 16), ["012", "012", "102", "201"]), (STREAM, (4, 8, 12, 16), ["0123"] * 4)],
    ids=["split", "stream"],
)
def test_each_warp_adds_the_shares_in_a_fixed_order(hopper, schedule, ends, orders):
    a, b, c = normal((64, 512), "float16", 1), normal((512, 64), "float16", 2), poison((64, 64))
    whole = hopper.compile(gemm(64, 64, T.dynamic("k")), out_idx=[2])
    depths = [slice(32 * start, 32 * end) for start, end in itertools.pairwise((0, *ends))]
    parts = [np.split(hopper.call(whole, a[:, depth].copy(), b[depth]), 4) for depth in depths]
    expected = np.vstack(
        [sum(parts[int(share)][warp] for share in order) for warp, order in enumerate(orders)]
    )
    hopper.run(shared(hopper, gemm(64, 64, 512), schedule), a, b, c)
    np.testing.assert_array_equal(bits(c), bits(expected))


def with_macros(step=None, before=None, after=None):
    """A product of 100 x 256 by 256 x 72, with room for more code."""

    @T.prim_func
    def program(
        A: T.Tensor((100, 256), "float16"),
        B: T.Tensor((256, 72), "float16"),
        X: T.Tensor((100, 72), "float32"),
        C: T.Tensor((100, 72), "float32"),
    ):
        with T.Kernel(2, 2, threads=128) as (bx, by):
            a = T.alloc_shared((64, 32), "float16")
            b = T.alloc_shared((32, 64), "float16")
            c = T.alloc_fragment((64, 64), "float32")
            other = T.alloc_fragment((64, 64), "float32")
            T.clear(c)
            T.fill(other, 1)
            if before is not None:
                before(c, X, C, by * 64, bx * 64)
            for k in T.Pipelined(8, num_stages=2):
                T.copy(A[by * 64, k * 32], a)
                T.copy(B[k * 32, bx * 64], b)
                if step is None:
                    T.gemm(a, b, c)
                else:
                    step(a, b, c, other, k, C)
            if after is None:
                T.copy(c, C[by * 64, bx * 64])
            else:
                after(c, other, X, C, by * 64, bx * 64)

    return program


def run_with_macros(backend, kernel):
    a, b, x = (
        integers((100, 256), "float16", 1),
        integers((256, 72), "float16", 2),
        integers((100, 72), "float32"),
    )
    c = poison((100, 72))
    backend.run(kernel, a, b, x, c)
    parts = [product(a[:, k : k + 32], b[k : k + 32]) for k in range(0, 256, 32)]
    return c, parts, x


@T.macro
def promoted(a, b, c, part, k, C):
    T.gemm(a, b, part, clear_accum=True)
    for i, j in T.Parallel(64, 64):
        c[i, j] += part[i, j] * (k + 1)


@T.macro
def overwriting_at_first(a, b, c, other, k, C):
    T.gemm(a, b, c, clear_accum=k == 0)


@T.macro
def preset(c, X, C, row, column):
    T.fill(c, 9)


@T.macro
def converted_by_threads(a, b, c, other, k, C):
    doubled = T.alloc_shared((64, 32), "float16")
    run = T.alloc_local(8, "float16")
    thread = T.get_thread_binding()
    for turn in T.serial(2):
        for v in T.vectorized(8):
            run[v] = a[turn * 32 + thread // 4, thread % 4 * 8 + v]
        for v in T.vectorized(8):
            doubled[turn * 32 + thread // 4, thread % 4 * 8 + v] = run[v] * 2
    T.gemm(doubled, b, c)


@T.macro
def two_sums(a, b, c, other, k, C):
    shifted = T.alloc_fragment((64, 32), "float16")
    for i, j in T.Parallel(64, 32):
        shifted[i, j] = a[i, j] * 3
    T.gemm(a, b, c)
    T.gemm(shifted, b, other)


@T.macro
def gated(c, other, X, C, row, column):
    for i, j in T.Parallel(64, 64):
        C[row + i, column + j] = T.max(c[i, j], 0) * other[i, j]


@T.macro
def with_residual(c, other, X, C, row, column):
    for i, j in T.Parallel(64, 64):
        c[i, j] = T.max(c[i, j] + X[row + i, column + j], 0)
    T.copy(c, C[row, column])


@T.macro
def through_shared_memory(c, other, X, C, row, column):
    tile = T.alloc_shared((64, 64), "float32")
    residual = T.alloc_shared((64, 64), "float32")
    T.copy(X[row, column], residual)
    T.copy(c, tile)
    for i, j in T.Parallel(64, 64):
        C[row + i, column + j] = tile[i, j] + residual[i, j]


@T.macro
def less_the_peak(c, other, X, C, row, column):
    peak = T.alloc_fragment(64, "float32")
    T.reduce_max(c, peak, dim=1)
    for i, j in T.Parallel(64, 64):
        C[row + i, column + j] = c[i, j] - peak[i]


def less_each_tiles_peak(parts, x):
    left, right = np.split(sum(parts), [64], axis=1)
    return np.hstack([left - left.max(1, keepdims=True), right - right.max(1, keepdims=True, initial=0)])


@BOTH
@pytest.mark.parametrize(
    ("macros", "reference", "by_warps"),
    [
        ({"step": promoted}, lambda parts, x: sum(p * (k + 1) for k, p in enumerate(parts)), True),
        ({"step": overwriting_at_first, "before": preset}, lambda parts, x: sum(parts), True),
        ({"step": converted_by_threads}, lambda parts, x: 2 * sum(parts), True),
        (
            {"step": two_sums, "after": gated},
            lambda parts, x: sum(parts).clip(0) * (3 * sum(parts) + 1),
            True,
        ),
        ({"after": with_residual}, lambda parts, x: (sum(parts) + x).clip(0), True),
        ({"after": through_shared_memory}, lambda parts, x: sum(parts) + x, False),
        ({"after": less_the_peak}, less_each_tiles_peak, False),
    ],
    ids=["promoted", "clear_accum", "threads", "two_sums", "residual", "shared", "reduction"],
)
def test_loops_and_epilogues(hopper, schedule, macros, reference, by_warps):
    kernel = shared(hopper, with_macros(**macros), schedule)
    assert ("step epilogue" in kernel.ir("spread_epilogue")) == by_warps
    c, parts, x = run_with_macros(hopper, kernel)
    assert_same(c, reference(parts, x))


@T.macro
def decaying(a, b, c, other, k, C):
    for i, j in T.Parallel(64, 64):
        c[i, j] *= -1
    T.gemm(a, b, c)


@T.macro
def summing_the_sums(a, b, c, other, k, C):
    T.gemm(a, b, other)
    for i, j in T.Parallel(64, 64):
        c[i, j] += other[i, j]


@T.macro
def restarting(a, b, c, other, k, C):
    T.gemm(a, b, c, clear_accum=k == 5)


@T.macro
def keeping_one_part(a, b, c, other, k, C):
    if k == 1:
        T.gemm(a, b, other, clear_accum=True)
    for i, j in T.Parallel(64, 64):
        c[i, j] += other[i, j]


@T.macro
def leaving_early(a, b, c, other, k, C):
    if k < 4:
        T.gemm(a, b, c)
    for i, j in T.Parallel(64, 64):
        other[i, j] = k


@T.macro
def writing_first(c, X, C, row, column):
    T.copy(c, C[row, column])


@BOTH
@pytest.mark.parametrize(
    ("macros", "reference", "reason"),
    [
        ({"step": decaying}, lambda p: sum(p[1::2]) - sum(p[::2]), "may carry 'c'"),
        ({"step": summing_the_sums}, lambda p: sum(np.cumsum(p, 0) + 1), "may carry 'other'"),
        ({"step": restarting}, lambda p: sum(p[5:]), "may carry 'c'"),
        ({"step": keeping_one_part}, lambda p: 1 + 7 * p[1], "may carry 'other'"),
        ({"step": leaving_early, "after": gated}, lambda p: sum(p[:4]).clip(0) * 7, "leaves in 'other'"),
        ({"before": writing_first}, sum, "before the loop writes 'C'"),
    ],
    ids=["decay", "prefix", "restart", "stale", "last", "store"],
)
def test_other_loops_stay_whole(hopper, schedule, macros, reference, reason):
    kernel = hopper.compile(with_macros(**macros), schedule=schedule)
    assert any("_k is not honoured" in remark and reason in remark for remark in kernel.remarks()), (
        kernel.remarks()
    )
    c, parts, _ = run_with_macros(hopper, kernel)
    assert_same(c, reference(parts))


@pytest.mark.parametrize("schedule", [{"split_k": 4}, {"split_k": 8, "persistent": True}], ids=schedule_id)
def test_tiles_of_their_own_length_under_a_branch(hopper, schedule):
    @T.prim_func
    def ragged(
        A: T.Tensor((40, 64, 96), "float16"),
        B: T.Tensor((96, 8), "float16"),
        Steps: T.Tensor((40,), "int32"),
        C: T.Tensor((40, 64, 8), "float32"),
    ):
        with T.Kernel(40, threads=128) as item:
            a = T.alloc_shared((64, 16), "float16")
            b = T.alloc_shared((16, 8), "float16")
            c = T.alloc_fragment((64, 8), "float32")
            steps = Steps[item]
            if steps >= 0:
                T.clear(c)
                for k in T.Pipelined(steps, num_stages=2):
                    T.copy(A[item, :, k * 16 : k * 16 + 16], a)
                    T.copy(B[k * 16, 0], b)
                    T.gemm(a, b, c)
                T.copy(c, C[item, :, :])

    a, b, c = integers((40, 64, 96), "float16", 1), integers((96, 8), "float16", 2), poison((40, 64, 8))
    steps = integers(40, "int32", 3, -2, 6)
    hopper.run(shared(hopper, ragged, schedule), a, b, steps, c)
    for item, depth in enumerate(16 * steps):
        assert_same(c[item], product(a[item, :, :depth], b[:depth]) if depth >= 0 else poison((64, 8)))
    assert "length must follow" in remarks_on(ragged, STREAM)


@BOTH
def test_a_sum_in_one_plane_of_a_fragment(hopper, schedule):
    @T.prim_func
    def planes(
        A: T.Tensor((16, 256), "float16"), B: T.Tensor((256, 16), "float16"), C: T.Tensor((16, 16), "float32")
    ):
        with T.Kernel(1, threads=64):
            a = T.alloc_shared((16, 16), "float16")
            b = T.alloc_shared((16, 16), "float16")
            c = T.alloc_fragment((2, 16, 16), "float32")
            T.clear(c[1, :, :])
            for k in T.Pipelined(16, num_stages=2):
                T.copy(A[0, k * 16], a)
                T.copy(B[k * 16, 0], b)
                T.gemm(a, b, c[1, :, :])
            T.copy(c[1, :, :], C)

    assert_multiplies(hopper, shared(hopper, planes, schedule), 16, 16, 256)


def remarks_on(func, schedule, target="sm_90a"):
    return "\n".join(tilewright.compile(func, target=target, schedule=schedule).remarks())


def test_remarks():
    small = gemm(128, 128, 256)
    assert "split_k is not honoured: this target" in remarks_on(small, {"split_k": 2}, "sm_80")
    assert "stream_k is not honoured: this target" in remarks_on(small, STREAM, "gfx942")
    assert "also has split_k" in remarks_on(small, STREAM | {"split_k": 2})
    assert "needs persistent blocks" in remarks_on(small, STREAM | {"persistent": False})
    assert "cluster is not honoured: with split_k" in remarks_on(small, {"split_k": 5, "cluster": 2})
    assert "split_k is not honoured: the loop may carry" in remarks_on(
        attention(1, 256, 64, causal=False), {"split_k": 2}
    )
    large = gemm(512, 512, 512, tile=(128, 256, 64), threads=256, stages=4)
    assert "not honoured" not in remarks_on(large, {"split_k": 8})
    assert "no room" in remarks_on(large, {"split_k": 8, "persistent": True})


@pytest.mark.parametrize("blocks", [0, 9])
def test_a_cluster_has_one_to_eight_blocks(blocks):
    with refused(f"split_k must be 1 to 8, not {blocks}"):
        remarks_on(gemm(64, 64, 64), {"split_k": blocks})


def test_the_autotuner_tries_them(hopper, tmp_path, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_CACHE_DIR", str(tmp_path))
    configs = [{"schedule": schedule} for schedule in ({"split_k": 3}, STREAM)]
    tuner = AutoTuner.from_kernel(lambda: gemm(64, 64, 512), configs)
    tuner.set_compile_args(out_idx=-1, **hopper.options)
    result = tuner.set_profile_args(ref_prog=lambda a, b: a @ b, rtol=0.05, atol=0.05).run(warmup=1, rep=1)
    assert verdicts(result) == ["measured", "measured"]
    assert ("workspace" in result.kernel.get_kernel_source()) == (result.config == configs[1])


@pytest.mark.gpu
@BOTH
def test_graphs_and_streams_that_overlap(h100, schedule):
    import torch

    kernel = shared(h100("sm_90a"), gemm(256, 512, 8192), schedule)
    # More streams than keep a workspace.
    streams = [torch.cuda.Stream() for _ in range(20)]
    inputs = [(torch.randn(256, 8192).half().cuda(), torch.randn(8192, 512).half().cuda()) for _ in streams]
    expected = torch.empty(len(streams), 256, 512, device="cuda")
    for (a, b), c in zip(inputs, expected, strict=True):
        kernel(a, b, c)
        torch.testing.assert_close(c.double(), a.double() @ b.double(), rtol=0, atol=0.05)

    results = torch.full((len(streams), 6, 256, 512), torch.nan, device="cuda")
    graphs = [torch.cuda.CUDAGraph() for _ in streams]
    for graph, operands, outputs in zip(graphs, inputs, results, strict=True):
        with torch.cuda.graph(graph):
            for c in outputs[:3]:
                kernel(*operands, c)
    for _ in range(5):
        results.fill_(torch.nan)
        torch.cuda.synchronize()
        for stream, graph, operands, outputs in zip(streams, graphs, inputs, results, strict=True):
            with torch.cuda.stream(stream):
                graph.replay()
                for c in outputs[3:]:
                    kernel(*operands, c)
        torch.cuda.synchronize()
        assert torch.equal(results, expected[:, None].expand_as(results))
