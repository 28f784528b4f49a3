"""ops.attention against float64 NumPy."""

import ml_dtypes
import numpy as np
import pytest

import tilewright
from support import assert_same, bits, normal, poison
from tilewright import ops

#: Of the largest value in v. Weights and results are each rounded once to the operands' type.
TOLERANCES = {np.dtype("float16"): 2**-11, np.dtype(ml_dtypes.bfloat16): 2**-8}


def operands(queries, keys, dim, dtype="float16", batch=1, heads=1, key_heads=1, value_dim=None):
    q = normal((batch, heads, queries, dim), dtype, 1)
    k = normal((batch, key_heads, keys, dim), dtype, 2)
    return q, k, normal((batch, key_heads, keys, value_dim or dim), dtype, 3)


def reference(q, k, v, causal=False, scale=None):
    k, v = (np.repeat(x.astype(np.float64), q.shape[1] // k.shape[1], axis=1) for x in (k, v))
    scores = q.astype(np.float64) @ k.swapaxes(2, 3) * (q.shape[3] ** -0.5 if scale is None else scale)
    if causal:
        scores = np.where(np.tri(*scores.shape[2:], dtype=bool), scores, -np.inf)
    powers = np.exp(scores - scores.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True) @ v


def assert_close(out, q, k, v, **options):
    assert out.dtype == q.dtype
    bound = TOLERANCES[q.dtype] * np.abs(v.astype(np.float64)).max()
    np.testing.assert_allclose(out.astype(np.float64), reference(q, k, v, **options), atol=bound, rtol=0)


def attend(backend, q, k, v, out=None, **options):
    def call(q, k, v, out):
        return ops.attention(q, k, v, out=out, **backend.options, **options)

    return backend.call(call, q, k, v, out)


def verify(backend, q, k, v, **options):
    out = poison((*q.shape[:3], v.shape[3]), q.dtype)
    if backend.executor == "sim":
        ops.attention_kernel(q, k, v, out=out, **backend.options, **options).check(q, k, v, out)
    attend(backend, q, k, v, out, **options)
    assert_close(out, q, k, v, **options)


@pytest.mark.parametrize(
    ("dim", "dtype", "causal"), [(64, "bfloat16", True), (128, "float16", False), (256, "bfloat16", True)]
)
def test_head_sizes(anywhere, dim, dtype, causal):
    verify(anywhere, *operands(135, 141, dim, dtype), causal=causal)


@pytest.mark.parametrize("causal", [False, True])
def test_lengths_share_one_kernel(backend, causal):
    kernel = ops.attention_kernel(*operands(7, 9, 64), causal=causal, **backend.options)
    for queries, keys in [(1, 1), (1, 300), (300, 1), (128, 128), (200, 65), (66, 257), (390, 385)]:
        q, k, v = operands(queries, keys, 64)
        assert_close(backend.run(kernel, q, k, v, check=False), q, k, v, causal=causal)
        chosen = ops.attention_kernel(q, k, v, causal=causal, **backend.options)
        assert chosen.get_kernel_source() == kernel.get_kernel_source()


@pytest.mark.parametrize("key_heads", [1, 2])
def test_grouped_heads(backend, key_heads):
    verify(backend, *operands(20, 37, 64, batch=2, heads=6, key_heads=key_heads), causal=True)


@pytest.mark.parametrize(("dim", "value_dim"), [(80, 80), (192, 128), (5, 3)])
def test_other_head_sizes(backend, dim, value_dim):
    verify(backend, *operands(33, 140, dim, value_dim=value_dim))


@pytest.mark.parametrize("scale", [0.7, 0, -0.2])
def test_scales(hopper, scale):
    verify(hopper, *operands(140, 140, 64), causal=True, scale=scale)


def test_scores_far_from_zero_and_a_tile_of_minus_infinities(backend):
    q, k, v = operands(9, 300, 64)
    q[..., 0] = 64
    k[..., 0] -= 100
    k[:, :, :130, 0] = -np.inf
    assert_close(attend(backend, q, k, v), q, k, v)


def test_views(backend):
    fused = normal((2, 70, 3, 2, 64), "float16")
    q, k, v = (fused[:, :, part].swapaxes(1, 2) for part in range(3))
    whole = poison((2, 72, 2, 80), "float16")
    out = whole[:, 1:71, :, 8:72].swapaxes(1, 2)
    attend(backend, q, k, v, out, causal=True)
    assert_close(out, q, k, v, causal=True)
    assert np.isnan(whole).sum() == whole.size - out.size


def test_views_that_wide_loads_cannot_read(backend):
    q = normal((1, 2, 40, 128), "float16", 1)[..., ::2]
    k = normal((1, 2, 64, 150), "float16", 2).swapaxes(2, 3)
    v = np.broadcast_to(normal((1, 1, 150, 65), "float16", 3)[..., 1:], k.shape)
    verify(backend, q, k, v)


@pytest.mark.parametrize("shape", [(0, 2, 5, 7), (2, 0, 5, 7), (1, 2, 0, 7), (1, 2, 5, 0)])
def test_empty_sizes_give_zeros(backend, shape):
    batch, heads, queries, keys = shape
    q, k, v = operands(queries, keys, 64, batch=batch, heads=heads, key_heads=heads)
    out = poison(q.shape, "float16")
    attend(backend, q, k, v, out)
    assert_same(out, np.zeros(q.shape))


def test_results_repeat_whatever_block_computes_them(hopper):
    q, k, v = (np.tile(x, (1, 5, 1, 1)) for x in operands(260, 260, 128))
    first, second = (attend(hopper, q, k, v, causal=True) for _ in range(2))
    assert_close(first, q, k, v, causal=True)
    assert (bits(first) == bits(second)[:, :1]).all()


def test_hopper_needs_no_slow_path():
    for dim in (64, 128, 256):
        kernel = ops.attention_kernel(*operands(8, 8, dim), causal=True, target="sm_90a")
        assert not kernel.remarks()
        assert "wgmma.wait_group.sync.aligned 1" in kernel.get_kernel_source()


def zeros(*shape, dtype="float16"):
    return np.zeros(shape, dtype)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"q": zeros(4, 8, 64)}, r"'q' has shape \[4, 8, 64\]"),
        ({"q": zeros(1, 4, 8, 64, dtype="float32")}, "float16 or bfloat16, but 'q' has dtype float32"),
        ({"v": zeros(1, 2, 9, 64, dtype="bfloat16")}, "'v' has dtype bfloat16, but must have that of 'q'"),
        ({"k": zeros(1, 2, 9, 32)}, r"'k' must have .* \[1, 2, 9, 64\]"),
        ({"v": zeros(1, 2, 8, 64)}, r"'v' must have .* \[1, 2, 9, 64\]"),
        ({"v": zeros(1, 2, 9, 264)}, "head sizes from 1 to 256, but 'v' has 264"),
        ({"q": zeros(1, 3, 8, 64)}, "'k' has 2 and 'q' has 3"),
        ({"out": zeros(1, 4, 9, 64)}, r"'out' must have .* \[1, 4, 8, 64\]"),
        ({"scale": float("nan")}, "the scale must lie between"),
    ],
)
def test_refusals(changes, message):
    arguments = {"q": zeros(1, 4, 8, 64), "k": zeros(1, 2, 9, 64), "v": zeros(1, 2, 9, 64)}
    with pytest.raises(tilewright.ArgumentError, match=message):
        ops.attention(**arguments | changes)


@pytest.mark.parametrize("target", ["sm_80", "sm_90a", "gfx942"])
def test_out_must_not_be_the_keys(target):
    q, k, v = operands(8, 8, 64)
    with pytest.raises(tilewright.ArgumentError, match="share memory"):
        ops.attention(q, k, v, out=k, target=target)
