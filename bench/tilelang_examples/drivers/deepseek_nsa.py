"""Native sparse attention: each token attends to its own choice of blocks, which a group of heads shares."""

import math

import torch

from ..driving import driver, expect, rand, randn

KV_HEADS, GROUP, BLOCK = 2, 16, 32
OPTIONS = {"is_causal": True, "block_size": BLOCK, "groups": GROUP}
TOLERANCE = 5e-3


def tensors(batch, length, width):
    heads = KV_HEADS * GROUP, KV_HEADS, KV_HEADS
    return [randn(batch, length, count, width, dtype=torch.half) for count in heads]


def chosen_blocks(batch, length):
    """Slot i holds block i or a block past the end. A token's own block is always chosen."""
    blocks = torch.arange(math.ceil(length / BLOCK))
    own = blocks == (torch.arange(length) // BLOCK)[:, None, None]
    return torch.where(own | (rand(batch, length, KV_HEADS, len(blocks)) < 0.6), blocks, length).int()


def shuffled(indices):
    return indices.gather(-1, rand(*indices.shape).argsort(-1))


def attention(q, k, v, indices, scale):
    """The output, and the logarithm of each softmax's sum."""
    position = torch.arange(q.shape[1])
    seen = (indices[..., None] == position // BLOCK).any(-2) & (position <= position[:, None, None])
    k, v, seen = (x.repeat_interleave(GROUP, 2) for x in (k.double(), v.double(), seen))
    scores = (scale * torch.einsum("bihd,bjhd->bihj", q.double(), k)).masked_fill(~seen, -torch.inf)
    return torch.einsum("bihj,bjhd->bihd", scores.softmax(-1), v), scores.logsumexp(-1)


@driver("deepseek_nsa/benchmark/benchmark_nsa_fwd.py", "needs fla")
def forward(example):
    q, k, v = tensors(2, 96, 128)
    indices = shuffled(chosen_blocks(2, 96))
    tiles = {"block_T": 128, "num_stages": 2, "threads": 32}
    o = example.tilelang_sparse_attention(
        q, k, v, indices, dim=128, scale=0.1, selected_blocks=3, **OPTIONS, **tiles
    )
    expect("Output", o, attention(q, k, v, indices, 0.1)[0], TOLERANCE)


@driver("deepseek_nsa/example_tilelang_nsa_fwd_varlen.py", "needs fla")
def forward_of_unequal_lengths(example):
    lengths = (83, 45)
    inputs = tensors(1, sum(lengths), 64)
    indices = torch.cat([shuffled(chosen_blocks(1, 96))[:, :length] for length in lengths], 1)
    # The kernel reads every sequence's counts from the first's, so they are all alike, as in its main().
    counts = torch.full(indices.shape[:-1], 3)
    offsets = torch.tensor([0, *lengths]).cumsum(0)
    places = torch.tensor([(n, token) for n, length in enumerate(lengths) for token in range(length)])
    example.D = 64  # A global that its main() sets.
    o = example.parallel_nsa_fwd(*inputs, indices, counts, BLOCK, 0, None, offsets, places)
    sequences = zip(*(x.split(lengths, 1) for x in (*inputs, indices)), strict=True)
    expect("O", o, torch.cat([attention(*each, 64**-0.5)[0] for each in sequences], 1), TOLERANCE)


@driver("deepseek_nsa/example_tilelang_nsa_bwd.py", "needs fla")
def backward(example):
    q, k, v = inputs = tensors(2, 96, 32)
    do = randn(*q.shape, dtype=torch.half)
    # The file's mask goes by slot, not by block, so the two must agree, as they do in its main().
    indices = chosen_blocks(2, 96)
    counts = torch.full(indices.shape[:-1], 3).int()
    example.H, example.block_counts = KV_HEADS, counts  # Globals that its main() sets.
    leaves = [x.double().requires_grad_() for x in inputs]
    expected_o, expected_lse = attention(*leaves, indices, 32**-0.5)
    expected_o.backward(do.double())
    options = OPTIONS | {"dim": 32, "selected_blocks": 3}

    o, lse = example.tilelang_kernel_fwd(q, k, v, indices, **options)
    expect("O", o, expected_o, TOLERANCE)
    expect("LSE", lse, expected_lse / math.log(2), 1e-4)
    delta = example.tilelang_kernel_preprocess(o, do)
    expect("Delta", delta, (o.double() * do).sum(-1), TOLERANCE)
    mask = example.tilelang_kernel_block_mask(indices, counts, BLOCK)
    expect("BlockMask", mask, indices * BLOCK <= torch.arange(96)[:, None, None], 0)

    dq, dk, dv = torch.zeros_like(q), torch.empty_like(k), torch.empty_like(v)
    example.tilelang_kernel_bwd_dqkv(q, k, v, lse, delta, do, dq[None], dk[None], dv, mask, **options)
    for name, actual, leaf in zip("QKV", (dq, dk, dv), leaves, strict=True):
        expect(f"d{name}", actual, leaf.grad, 2 * TOLERANCE)

    dk, dv = torch.empty_like(k), torch.empty_like(v)
    example.tilelang_kernel_bwd_dkv(q, k, v, lse, delta, do, dk[None], dv, mask, **options)
    expect("dK alone", dk, leaves[1].grad, 2 * TOLERANCE)
    expect("dV alone", dv, leaves[2].grad, 2 * TOLERANCE)
