"""Training the indexer of sparse attention, on two sequences laid end to end."""

from unittest import mock

import torch

from ..driving import driver, expect, rand, randn
from .attention import causal_mask, scores_of, starts_of
from .deepseek_v32 import index_scores

TOP = 64
BF16 = torch.bfloat16


def own_keys(lengths):
    """[token, token]: the earlier tokens of the same sequence. Also where each token's sequence starts."""
    visible = torch.block_diag(*[causal_mask(length, length) for length in lengths])
    return visible, visible.int().argmax(-1, keepdim=True)


def random_choice(lengths):
    """Each token's chosen keys: as tokens, and as positions in its sequence with -1 for none."""
    visible, starts = own_keys(lengths)
    ranks, tokens = (rand(*visible.shape) + visible).topk(TOP)
    return tokens, torch.where(ranks >= 1, tokens - starts, -1).int()


def indexer_inputs(tokens, heads):
    return (
        randn(tokens, heads, 128, dtype=BF16),
        randn(tokens, heads, dtype=BF16),
        randn(tokens, 128, dtype=BF16),
    )


# The kernels round the scaled queries to bfloat16. A power of two keeps that exact.
SCALE = 0.125


@driver("dsa_sparse_finetune/indexer_topk_reducesum.py", "only prints")
def choose_keys(example):
    lengths = (200, 70)
    visible, starts = own_keys(lengths)
    q, weights, k = indexer_inputs(sum(lengths), 64)
    offsets = starts_of(lengths)
    indices, shares = torch.empty(len(q), TOP, dtype=torch.int32), torch.empty(len(q), TOP)
    kernel = example.tl_indexer_topk_reducesum_impl(64, 128, TOP, SCALE, dtype=example.BF16)
    kernel(q, weights, k, indices, shares, offsets, example.prepare_token_indices(offsets))
    scores = (index_scores(q, weights, k) * SCALE).masked_fill(~visible, -torch.inf)
    best = scores.topk(TOP).values
    chosen = scores.gather(1, (indices + starts).clamp(0)).masked_fill(indices < 0, -torch.inf)
    expect("the chosen keys' scores", chosen, best, 1e-5)
    expect("shares", shares, best.softmax(-1), 1e-4)


@driver("dsa_sparse_finetune/sparse_mla_topk_reducesum.py", "only prints")
def attention_shares(example):
    lengths = (90, 33)
    tokens, positions = random_choice(lengths)
    q, kv = randn(sum(lengths), 16, 576, dtype=BF16), randn(sum(lengths), 1, 576, dtype=BF16)
    scores = scores_of(q, kv).gather(2, tokens.expand(16, -1, -1)).masked_fill(positions < 0, -torch.inf)
    lse = scores.logsumexp(-1).T.float().contiguous()
    shares = example.sparse_mla_topk_reducesum_interface(
        q, kv, positions[:, None], lse, starts_of(lengths), 512
    )
    expect("shares", shares[:, 0], scores.softmax(-1).mean(0), 1e-4)


@driver("dsa_sparse_finetune/indexer_bwd.py", "only prints")
def indexer_backward(example):
    lengths = (90, 33)
    tokens, positions = random_choice(lengths)
    inputs = indexer_inputs(sum(lengths), 16)
    leaves = [x.double().requires_grad_() for x in inputs]
    wanted = randn(*tokens.shape).masked_fill(positions < 0, -torch.inf).softmax(-1)
    scores = (index_scores(*leaves) * SCALE).gather(1, tokens).masked_fill(positions < 0, -1e30)
    (-wanted * scores.log_softmax(-1)).sum().backward()
    offsets = starts_of(lengths)
    places = positions, offsets, example.prepare_token_indices(offsets)
    shares = scores.softmax(-1).detach().float()
    # The file adds into an output that it never clears, and so counts on being given fresh memory.
    with mock.patch("torch.empty", torch.zeros):
        gradients = example.tl_indexer_bwd_impl(*inputs, wanted, shares, *places, 16, 128, TOP, SCALE)
    # The keys' gradient is summed by atomics in bfloat16, which round at each of up to 90 steps.
    names = {"dQ": 2e-2, "dWeights": 5e-3, "dK": 8e-2}
    for (name, tolerance), gradient, leaf in zip(names.items(), gradients, leaves, strict=True):
        expect(name, gradient, leaf.grad, tolerance)
