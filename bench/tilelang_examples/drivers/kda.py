"""The steps of Kimi Delta Attention. Types are those of each file's main(), and its gates are in base 2."""

import math

import torch

from ..driving import driver, expect
from . import delta_rule as rule
from .delta_rule import BFLOAT16, CHUNK, SCALE, SIZES, TFLOAT32, WIDTH, chunked, expect_all, unchunked

PART = 16
KEYED = SIZES | {"DK": WIDTH, "gate_dtype": "float32"}
PROBLEM = KEYED | {"DV": WIDTH}


def types(name):
    return {"input_dtype": name, "output_dtype": name, "accum_dtype": "float32"}


def gates():
    """As the kernels take them, and as the formulas do."""
    in_base_2 = rule.gates(WIDTH)
    return in_base_2, chunked(in_base_2.double() * math.log(2))


def parts_apart():
    """For each pair of a chunk's tokens, by how many parts the first follows the second."""
    part = torch.arange(CHUNK) // PART
    return part[:, None] - part


def diagonal_parts(square):
    return (square * (parts_apart() == 0)).unflatten(-1, (-1, PART)).sum(-2)


@driver("kda/chunk_intra_token_parallel.py", "asserts nothing")
def scores_within_parts(example):
    q, k, beta, (gate, g) = rule.tokens(), rule.keys(), rule.betas(), gates()
    kernel = example.tilelang_chunk_kda_fwd_intra_token_parallel(
        **KEYED, **types("bfloat16"), sub_chunk_size=PART, block_H=2, threads=128, num_stages=2
    )
    aqk, akk = rule.scores(chunked(q), chunked(k), g), rule.interference(chunked(k), chunked(beta), g)
    expected = {"Aqk": unchunked(aqk * (parts_apart() == 0)), "Akk": unchunked(diagonal_parts(akk))}
    expect_all(kernel(q, k, gate, beta), expected, BFLOAT16)


@driver("kda/chunk_inter_solve_fused.py", "only prints")
def scores_between_parts(example):
    q, k, beta, (gate, g) = rule.tokens(), rule.keys(), rule.betas(), gates()
    kernel = example.tilelang_chunk_kda_fwd_inter_fused(
        **KEYED, **types("bfloat16"), sub_chunk_size=PART, scale=SCALE
    )
    lower = rule.interference(chunked(k), chunked(beta), g)
    aqk, akk = map(chunked, kernel(q, k, gate, beta, unchunked(diagonal_parts(lower)).float()))
    # The kernel leaves the other parts of its outputs unwritten.
    below, on_or_below = parts_apart() > 0, parts_apart() >= 0
    expect("Aqk", aqk[..., below], SCALE * rule.scores(chunked(q), chunked(k), g)[..., below], 1e-2)
    expect("Akk", akk[..., on_or_below], rule.solved(lower)[..., on_or_below], 1e-2)


@driver("kda/chunk_bwd_intra.py", "only prints")
def scores_backward(example):
    inputs, (gate, g) = (rule.tokens(torch.float32), rule.tokens(torch.float32)), gates()
    strength, (daqk, dakk) = rule.betas(torch.float32), (rule.tokens(torch.float32, CHUNK) for _ in range(2))
    dq, dk, dg = (rule.tokens(torch.float32) for _ in range(3))
    kernel = example.tilelang_chunk_bwd_intra(
        **KEYED, **types("float32"), state_dtype="float32", block_DK=64, threads=128, num_stages=0
    )
    # Each block of 64 key channels has its own share of beta's gradient.
    q, k, beta = map(chunked, (*inputs, strength[..., None].expand(dq.shape)))
    loss = (rule.scores(q, k, g) * chunked(daqk) + rule.scores(k * beta, k, g) * chunked(dakk)).sum()
    more_dq, more_dk, dbeta, more_dg = rule.gradients(loss, q, k, beta, g)
    dbeta = dbeta.unflatten(-1, (-1, 64)).sum(-1).movedim(-1, 0)
    expected = {"dq": dq + more_dq, "dk": dk + more_dk, "db": dbeta, "dg": dg + more_dg}
    expect_all(kernel(*inputs, gate, strength, daqk, dakk, dq, dk, strength, dg), expected, 2 * TFLOAT32)


@driver("kda/wy_fast.py", "only prints")
def wy_forward(example):
    k, v, beta, a, (gate, g) = rule.keys(), rule.tokens(), rule.betas(), rule.tokens(width=CHUNK), gates()
    tiles = {"block_DK": 64, "block_DV": 32, "threads": 128, "num_stages": 3}
    kernel = example.tilelang_recompute_w_u_fwd(
        **PROBLEM, **types("bfloat16"), **tiles, use_qg=False, use_kg=True
    )
    w, u, _, kg = kernel(k, v, beta, gate, a)  # It never writes QG.
    expected = *rule.wy(*map(chunked, (a, k, v, beta)), g), rule.decayed_to_end(chunked(k), g)
    expect_all((w, u, kg), dict(zip(("W", "U", "KG"), map(unchunked, expected), strict=True)), BFLOAT16)


@driver("kda/wy_fast_bwd.py", "only prints")
def wy_backward(example):
    inputs = rule.tokens(torch.float32), rule.tokens(torch.float32), rule.betas(torch.float32)
    (gate, g), (dw, du, dk, dg) = gates(), (rule.tokens(torch.float32) for _ in range(4))
    lower = chunked(rule.tokens(width=CHUNK, scale=0.1))
    a = rule.solved(lower.tril(-1))
    tiles = {"block_DK": 32, "block_DV": 32, "threads": 128, "num_stages": 0}
    kernel = example.tilelang_wy_fast_bwd(**PROBLEM, **types("float32"), **tiles, state_dtype="float32")
    leaves = *map(chunked, inputs), g
    da, more_dk, dv, dbeta, more_dg = rule.gradients(rule.wy_loss(a, *leaves, dw, du), lower, *leaves)
    expected = {"dA": da, "dk": dk + more_dk, "dv": dv, "dbeta": dbeta, "dg": dg + more_dg}
    expect_all(kernel(*inputs, gate, unchunked(a).float(), dw, du, dk, dg), expected, 2 * TFLOAT32)


@driver("kda/chunk_delta_h_fwd.py", "only prints")
def states_forward(example):
    k, w, u, h0 = (
        rule.keys(torch.half),
        rule.keys(torch.half),
        rule.tokens(torch.half),
        rule.state(torch.half),
    )
    gate, g = gates()
    options = dict.fromkeys(("use_gk", "use_initial_state", "store_final_state", "save_new_value"), True)
    tiles = {"block_DK": 32, "block_DV": 32, "threads": 128, "num_stages": 2}
    kernel = example.tilelang_chunk_gated_delta_rule_fwd_h(
        **PROBLEM, **types("float16"), **options, **tiles, state_dtype="float32"
    )
    expect_all(kernel(k, w, u, gate, h0), rule.recurrence_forward(h0, chunked(k), w, u, g), rule.FLOAT16)


@driver("kda/chunk_delta_bwd.py", "only prints")
def states_backward(example):
    q, k, w, (gate, g) = rule.tokens(), rule.keys(), rule.keys(), gates()
    h0, dht, do, dv = rule.state(), rule.state(), rule.tokens(), rule.tokens()
    tiles = {"block_DV": 32, "threads": 128, "num_stages": 1}
    kernel = example.tilelang_chunk_gated_delta_rule_bwd_dhu(
        **PROBLEM, **types("bfloat16"), **tiles, state_dtype="float32", scale=SCALE
    )
    expected = rule.recurrence_backward(h0, chunked(q), chunked(k), w, g, dht, do, dv)
    expect_all(kernel(q, k, w, gate, h0, dht, do, dv), expected, BFLOAT16)


@driver("kda/chunk_o.py", "only prints")
def output_forward(example):
    q, v, a, h = rule.tokens(), rule.tokens(), rule.tokens(width=CHUNK, scale=0.2), rule.states()
    gate, g = gates()
    tiles = {"block_DK": 32, "block_DV": 32, "threads": 128, "num_stages": 1}
    kernel = example.tilelang_chunk_fwd_o(**PROBLEM, **types("bfloat16"), **tiles, scale=SCALE)
    expected = SCALE * (chunked(q) * g.exp()) @ h.double() + chunked(a).tril() @ chunked(v)
    expect("O", kernel(q, v, gate, a, h), unchunked(expected), BFLOAT16)


@driver("kda/chunk_bwd_dv.py", "only prints")
def output_backward_to_values(example):
    do, a = rule.tokens(torch.float32), rule.tokens(width=CHUNK)
    dtypes = {"input_dtype": "bfloat16", "output_dtype": "bfloat16", "do_dtype": "float32"}
    kernel = example.tilelang_chunk_bwd_kernel_dv_local(
        **SIZES, **dtypes, DV=WIDTH, block_DV=64, threads=128, num_stages=2
    )
    expect("dv", kernel(do, a), unchunked(chunked(a).tril().mT @ chunked(do)), 1e-2)


@driver("kda/chunk_bwd_gla_dA.py", "only prints")
def output_backward_to_scores(example):
    do, v = rule.tokens(), rule.tokens()
    dtypes = {"input_dtype": "bfloat16", "da_dtype": "float32", "do_dtype": "bfloat16"}
    kernel = example.tilelang_chunk_bwd_kernel_dv_local(
        **SIZES, **dtypes, DV=WIDTH, scale=SCALE, block_DV=64, threads=128, num_stages=2
    )
    expect("dA", kernel(do, v), unchunked(SCALE * (chunked(do) @ chunked(v).mT).tril()), 1e-4)


@driver("kda/chunk_bwd_dqkwg.py", "only prints")
def backward_through_states(example):
    *inputs, do, dv = (rule.tokens(torch.float32) for _ in range(5))
    h, dh, (gate, g) = rule.states(torch.float32), rule.states(torch.float32, SCALE), gates()
    tiles = {"block_DK": 32, "block_DV": 32, "threads": 128, "num_stages": 2}
    kernel = example.chunk_bwd_dqkwg(**PROBLEM, **tiles, scale=SCALE, input_dtype="float32")
    q, k, v, w = map(chunked, (*inputs, rule.keys()))
    loss = (SCALE * (q * g.exp()) @ h.double() * chunked(do) - w @ h.double() * chunked(dv)).sum()
    loss += (rule.next_state(h, rule.decayed_to_end(k, g), v, g) * dh).sum()
    expected = dict(zip(("dq", "dk", "dw", "dg"), rule.gradients(loss, q, k, w, g), strict=True))
    expect_all(kernel(*inputs, gate, h, dv, do, dh), expected, 2 * TFLOAT32)
