"""Attention over sequences of several lengths, and attention for AMD cards."""

import itertools

import torch

from ..driving import driver, expect, randn


def scores_of(q, k, visible=None):
    """[..., head, query, key], from tensors that are [..., position, head, channel]."""
    k = k.repeat_interleave(q.shape[-2] // k.shape[-2], -2)
    scores = torch.einsum("...qhd,...khd->...hqk", q.double(), k.double()) * q.shape[-1] ** -0.5
    return scores if visible is None else scores.masked_fill(~visible, -torch.inf)


def attention(q, k, v, visible=None):
    v = v.repeat_interleave(q.shape[-2] // v.shape[-2], -2)
    return torch.einsum("...hqk,...khd->...qhd", scores_of(q, k, visible).softmax(-1), v.double())


def causal_mask(queries, keys):
    """The last query sees the last key."""
    return torch.ones(queries, keys, dtype=torch.bool).tril(keys - queries)


def halves(*shapes):
    return [randn(*shape, dtype=torch.half) for shape in shapes]


def starts_of(lengths):
    return torch.tensor([0, *itertools.accumulate(lengths)], dtype=torch.int32)


def check_ragged(build, heads, kv_heads):
    q_lengths, kv_lengths = (150, 37, 128), (300, 37, 201)
    q, k, v = halves((sum(q_lengths), heads, 128), *[(sum(kv_lengths), kv_heads, 128)] * 2)
    for causal in (False, True):
        kernel = build(len(q_lengths), len(q), len(k), causal)
        out = kernel(q, k, v, starts_of(q_lengths), starts_of(kv_lengths), max(q_lengths))
        sequences = zip(q.split(q_lengths), k.split(kv_lengths), v.split(kv_lengths), strict=True)
        parts = [attention(a, b, c, causal_mask(len(a), len(b)) if causal else None) for a, b, c in sequences]
        expect("output", out, torch.cat(parts), 4e-3)


@driver("flash_attention/example_gqa_fwd_varlen.py", "needs flash_attn")
def grouped_ragged(example):
    def build(batch, queries, keys, causal):
        return example.flashattn(batch, 2, queries, keys, 4, 128, causal, 128, 128, 2, 256)

    check_ragged(build, 4, 2)


@driver("flash_attention/example_mha_fwd_varlen.py", "needs flash_attn")
def ragged(example):
    def build(batch, queries, keys, causal):
        tiles = {"block_M": 64, "block_N": 64, "num_stages": 1, "threads": 128}
        return example.flashattn(batch, queries, keys, 2, 128, causal, **tiles)

    check_ragged(build, 2, 2)


AMD_SIZES = (2, 4, 192, 64)
AMD_SHAPES = ((2, 192, 4, 64), (2, 192, 2, 64), (2, 192, 2, 64))


def amd_forward(example, causal):
    # Two blocks share three tiles of queries, so the file's while loop goes round twice.
    tiles = {"block_M": 64, "block_N": 64, "num_split_q": 2, "threads": 128, "num_stages": int(causal)}
    hints = {"enable_rasterization": True, "k_pack": 2, "panel_size": 7}
    widths = {"qk_coalesced_width": 8, "v_coalesced_width": 4}
    return example.fast_flashattn(*AMD_SIZES, causal, 2, **tiles, **hints, **widths)


@driver("amd/example_amd_flash_attn_fwd.py", "needs an AMD card", "gfx942")
def amd_attention(example):
    q, k, v = halves(*AMD_SHAPES)
    for visible in (None, causal_mask(192, 192)):
        out = amd_forward(example, visible is not None)(q, k, v)
        expect("output", out, attention(q, k, v, visible), 4e-3)


@driver("amd/example_amd_flash_attn_bwd.py", "needs an AMD card", "gfx942")
def amd_attention_backward(example):
    q, k, v, d_out = halves(*AMD_SHAPES, AMD_SHAPES[0])
    visible = causal_mask(192, 192)
    leaves = [x.double().requires_grad_() for x in (q, k, v)]
    expected = attention(*leaves, visible)
    expected.backward(d_out.double())

    out, lse = amd_forward(example, True)(q, k, v)
    expect("output", out, expected, 4e-3)
    expect("lse", lse, scores_of(q, k, visible).logsumexp(-1), 1e-5)
    delta = example.flashattn_bwd_preprocess(*AMD_SIZES)(out, d_out)
    expect("delta", delta, (out.double() * d_out).sum(-1).mT, 2e-3)
    dq, dk, dv = (torch.zeros(shape) for shape in AMD_SHAPES)
    tiles = {"block_M": 64, "block_N": 32, "num_stages": 1, "threads": 128}
    backward = example.flashattn_bwd(*AMD_SIZES, True, 2, **tiles, enable_rasterization=True, panel_size=7)
    backward(q, k, v, d_out, lse, delta, dq, dk, dv)
    dq = example.flashattn_bwd_postprocess(*AMD_SIZES)(dq)
    for name, gradient, leaf in zip(("dQ", "dK", "dV"), (dq, dk, dv), leaves, strict=True):
        expect(name, gradient, leaf.grad, 1e-2)
