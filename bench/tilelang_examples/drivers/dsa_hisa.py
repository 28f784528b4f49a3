"""Scoring keys in blocks. These files check themselves, but end on a size that an H100 cannot hold."""

import torch

from ..driving import driver, expect, rand, randn
from .deepseek_v32 import FP8, FP8_TOLERANCE, index_scores

REASON = "its own reference needs over 80 GB"


def spans(queries, keys):
    """Each query's first key and the end of its keys, and the mask of the others."""
    starts, ends = (0.3 * keys * rand(queries)).int(), (keys - 0.6 * keys * rand(queries)).int()
    return starts, ends, (torch.arange(keys) < starts[:, None]) | (torch.arange(keys) >= ends[:, None])


def operands(queries, keys):
    """The queries, the keys, their scales and the heads' weights; and every score."""
    q, k = randn(queries, 64, 128, dtype=FP8), randn(keys, 128, dtype=FP8)
    scales, weights = rand(keys) + 0.5, randn(queries, 64)
    return q, k, scales, weights, index_scores(q, weights, k) * scales


@driver("dsa_hisa/block_sparse_mqa_fp8.py", REASON)
def chosen_blocks(example):
    (q, k, scales, weights, scores), (starts, ends, hidden) = operands(10, 2048), spans(10, 2048)
    for size in (64, 128, 256):
        blocks = rand(10, 2048 // size).topk(5).indices
        run = example.fp8_native_block_sparse_mqa_attn_return_logits_interface
        keys = (blocks[..., None] * size + torch.arange(size)).flatten(1)
        expected = scores.masked_fill(hidden, -torch.inf).gather(1, keys)
        expect("logits", run(q, k, scales, blocks, size, weights, starts, ends), expected, FP8_TOLERANCE)


@driver("dsa_hisa/pool_mqa_fp8.py", REASON)
def pooled_keys(example):
    (q, k, scales, weights, scores), (starts, ends, hidden) = operands(10, 1280), spans(10, 1280)
    logits = example.pool_mqa_attn_return_logits_fp8_interface(q, k, scales, weights, starts, ends)
    expect("logits", logits[~hidden], scores[~hidden], FP8_TOLERANCE)


@driver("dsa_hisa/clean_and_maintain_logits.py", REASON)
def clean(example):
    logits, (starts, ends, hidden) = randn(10, 9000), spans(10, 9000)
    expected = logits.masked_fill(hidden, -torch.inf)
    expected.scatter_(1, torch.stack([starts, ends - 1], 1).long(), torch.inf)
    expect("logits", example.clean_and_maintain_logits_interface(logits, starts, ends), expected, 0)
