"""Linear attention, retention and Mamba-2's chunks, each against its plain quadratic form."""

import torch

from ..driving import driver, expect, rand, randn

BATCH, LENGTH, HEADS, WIDTH = 2, 192, 3, 128
TOLERANCE = 4e-3


def tokens(count):
    return [randn(BATCH, LENGTH, HEADS, WIDTH, dtype=torch.half) for _ in range(count)]


def attention(q, k, v, decay=1.0):
    scores = torch.einsum("bihd,bjhd->bhij", q.double(), k.double()) * WIDTH**-0.5
    return torch.einsum("bhij,bjhd->bihd", (scores * decay).tril(), v.double())


@driver("linear_attention/example_linear_attn_fwd.py", "needs fla")
def forward(example):
    q, k, v = tokens(3)
    o, state = example.tl_fused_chunk_fwd(q, k, v)
    expect("O", o, attention(q, k, v), TOLERANCE)
    expect("final_state", state, torch.einsum("bjhk,bjhv->bhkv", k.double(), v.double()), 1e-4)


@driver("linear_attention/example_linear_attn_bwd.py", "needs fla")
def backward(example):
    *inputs, do = tokens(4)
    leaves = [x.double().requires_grad_() for x in inputs]
    attention(*leaves).backward(do.double())
    for name, actual, leaf in zip("QKV", example.tl_fused_chunk_bwd(*inputs, do), leaves, strict=True):
        expect(f"d{name}", actual, leaf.grad, TOLERANCE)


@driver("linear_attention/example_retention_fwd.py", "asserts nothing")
def retention(example):
    q, k, v = tokens(3)
    rate = 1 - 2 ** (-5 - torch.arange(HEADS).double())
    distance = torch.arange(LENGTH)[:, None] - torch.arange(LENGTH)
    shares = example.chunk_retention_fwd_kernel(BATCH, LENGTH, HEADS, WIDTH, WIDTH)(q, k, v)
    for share, q_part, k_part in zip(shares, q.split(64, -1), k.split(64, -1), strict=True):
        expect("O", share, attention(q_part, k_part, v, rate[:, None, None] ** distance), TOLERANCE)


CHUNKS, CHUNK, GROUPS, MAMBA_HEADS, HEAD_WIDTH, STATE = 2, 256, 2, 4, 64, 128


def by_head(x):
    """From [batch, token, head or group, width] to [batch, head, chunk, token, width]."""
    x = x.double().repeat_interleave(MAMBA_HEADS // x.shape[2], 2)
    return x.transpose(1, 2).unflatten(2, (CHUNKS, CHUNK))


@driver("linear_attention/example_mamba_chunk_state.py", "its own reference needs more than 80 GB")
def mamba_state(example):
    x = randn(BATCH, CHUNKS * CHUNK, MAMBA_HEADS, HEAD_WIDTH, dtype=torch.half)
    b = randn(BATCH, CHUNKS * CHUNK, GROUPS, STATE, dtype=torch.half)
    dt = (0.1 + rand(BATCH, MAMBA_HEADS, CHUNKS, CHUNK)).half()
    decay = (-0.01 * dt.float()).cumsum(-1).half()
    tiles = {"block_M": 64, "block_N": 128, "block_K": 64, "num_stages": 4}
    weight = dt * (decay[..., -1:].double() - decay).exp()
    expected = (by_head(x) * weight[..., None]).mT @ by_head(b)
    expect("Output", example.chunk_state_fwd(b, x, dt, decay, **tiles), expected.transpose(1, 2), TOLERANCE)
