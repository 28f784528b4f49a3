"""Attention for one new token: masked, block-sparse, paged and latent."""

import torch

from ..driving import driver, expect, rand, randn
from .attention import attention, halves, scores_of, starts_of

BATCH, HEADS, KV_HEADS, KEYS, DIM, SPLITS = 2, 8, 2, 1024, 128, 2
LENGTHS = (1000, 650)


def cache():
    return halves((BATCH, HEADS, DIM), *[(BATCH, KEYS, KV_HEADS, DIM)] * 2)


def decode(q, k, v, visible=None):
    """`visible` is [batch, key head, key]."""
    if visible is not None:
        visible = visible.repeat_interleave(q.shape[1] // k.shape[2], 1)[:, :, None]
    return attention(q[:, None], k, v, visible)[:, 0]


def sparsity(block):
    """The lengths; the chosen blocks, as a mask and as descending indices; and the keys that these leave."""
    lengths = torch.tensor(LENGTHS, dtype=torch.int32)
    numbers, last = torch.arange(KEYS // block), (lengths[:, None, None] - 1) // block
    chosen = (rand(BATCH, KV_HEADS, len(numbers)) < 0.6) & (numbers < last) | (numbers == last)
    indices = torch.where(chosen, numbers, -1).sort(descending=True).values.int()
    visible = chosen.repeat_interleave(block, -1) & (torch.arange(KEYS) < lengths[:, None, None])
    return lengths, chosen, indices[..., : int(chosen.sum(-1).max())].contiguous(), visible


def partial_results(heads=HEADS, dim=DIM, splits=SPLITS, dtype=torch.float32):
    return torch.empty(BATCH, heads, splits, dtype=dtype), torch.empty(BATCH, heads, splits, dim, dtype=dtype)


@driver("blocksparse_attention/example_tilelang_sparse_gqa_decode_varlen_indice.py", "needs flash_attn")
def by_indices(example):
    (q, k, v), (lengths, _, indices, visible) = cache(), sparsity(32)
    kernel = example.flashattn(BATCH, HEADS, KV_HEADS, DIM, DIM, 32, 64, 2, 128)
    expect("output", kernel(q, k, v, indices, lengths, *partial_results()), decode(q, k, v, visible), 2e-3)


@driver("blocksparse_attention/example_tilelang_sparse_gqa_decode_varlen_mask.py", "needs flash_attn")
def by_mask(example):
    (q, k, v), (lengths, chosen, _, visible) = cache(), sparsity(32)
    kernel = example.flashattn(BATCH, HEADS, KV_HEADS, DIM, DIM, 32, 64, 2, 128)
    expect("output", kernel(q, k, v, chosen, lengths, *partial_results()), decode(q, k, v, visible), 2e-3)


@driver("blocksparse_attention/example_tilelang_sparse_gqa_decode_paged.py", "needs flash_attn")
def paged(example):
    (q, k, v), (lengths, _, indices, visible) = cache(), sparsity(64)
    count = BATCH * KEYS // 256
    order = rand(count).argsort()
    pages = [x.view(count, 256, KV_HEADS, DIM)[order] for x in (k, v)]
    table = order.argsort().view(BATCH, -1).int()
    kernel = example.flashattn(BATCH, HEADS, KV_HEADS, DIM, DIM, 64, 64, 256, 2, 128, count)
    out = kernel(q, *pages, indices, lengths, table, *partial_results())
    expect("output", out, decode(q, k, v, visible), 2e-3)


@driver("flash_decoding/example_gqa_decode.py", "only prints")
def masked(example):
    q, k, v = cache()
    mask = rand(BATCH, KEYS, KV_HEADS) < 0.5
    # With splits, the file keeps each one's logarithm of a sum in float16.
    for splits, tolerance in ((1, 2e-3), (2, 2e-2)):
        tiles = {"block_N": 128, "block_H": 64, "num_split": splits, "num_stages": 2, "threads": 128}
        out = example.flashattn(BATCH, HEADS, KV_HEADS, KEYS, DIM, **tiles)(q, k, v, mask.byte())
        expect("output", out, decode(q, k, v, mask.mT), tolerance)


@driver("flash_decoding/example_gqa_decode_varlen_logits.py", "only times")
def with_peaks(example):
    q, k, v = halves((BATCH, HEADS, DIM), *[(sum(LENGTHS), KV_HEADS, DIM)] * 2)
    kernel = example.flashattn(BATCH, HEADS, KV_HEADS, max(LENGTHS), len(k), DIM, False)
    out, peaks = kernel(q, k, v, starts_of(LENGTHS), torch.zeros(HEADS))
    for row, (keys, values) in enumerate(zip(k.split(LENGTHS), v.split(LENGTHS), strict=True)):
        expect("output", out[row], attention(q[row, None], keys, values)[0], 2e-3)
        shares = scores_of(q[row, None], keys)[:, 0].softmax(-1)
        expected = torch.stack([block.amax(-1) for block in shares.split(128, -1)], -1)
        expect("each block's largest share", peaks[row, :, : expected.shape[1]], expected, 1e-3)
    # Its sinks only approximate the real thing, so they get the file's own check, which its program skips.
    example.main()


def latent_problem(heads, keys, latent_type):
    """The inputs and the output. A key is the latent vector and a positional part; a value is the former."""
    q, q_position, k_position = halves((BATCH, heads, 512), (BATCH, heads, 64), (BATCH, keys, 1, 64))
    latent = randn(BATCH, keys, 1, 512, dtype=latent_type)
    k = torch.cat([latent.half(), k_position], -1)
    return (q, q_position, latent, k_position), decode(torch.cat([q, q_position], -1), k, latent.half())


@driver("deepseek_mla/experimental/example_mla_decode_kv_fp8.py", "only times")
def latent_in_fp8(example):
    inputs, expected = latent_problem(128, 320, torch.float8_e4m3fn)
    expect("output", example.flashattn(BATCH, 128, 1, 320, 512, 64, 64, 64)(*inputs), expected, 2e-3)


@driver("deepseek_mla/amd/benchmark_mla_decode_amd_tilelang.py", "needs an AMD card", "gfx942")
def latent_on_amd(example):
    inputs, expected = latent_problem(64, 256, torch.half)
    for splits, tolerance in ((1, 2e-3), (4, 1e-2)):
        kernel = example.flashmla_decode(BATCH, 64, 1, 256, 512, 64, 32, 64, splits, threads=128)
        expect("output", kernel(*inputs, *partial_results(64, 512, splits, torch.half)), expected, tolerance)
