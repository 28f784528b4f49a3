"""The steps of Gated DeltaNet. Types and tiles are those of each file's main()."""

import itertools

import torch

from ..driving import driver, expect, randn
from . import delta_rule as rule
from .delta_rule import BFLOAT16, SCALE, SIZES, WIDTH, chunked, expect_all, gradients, unchunked

TYPES = {"input_dtype": "bfloat16", "output_dtype": "bfloat16", "accum_dtype": "float32"}
PROBLEM = SIZES | TYPES | {"DK": WIDTH, "DV": WIDTH, "gate_dtype": "float32", "threads": 128}
WITH_STATE = PROBLEM | {"state_dtype": "float32"}


@driver("gdn/example_cumsum.py", "needs fla")
def cumulative_sum(example):
    g = randn(SIZES["B"], SIZES["S"], SIZES["H"])
    ones = torch.ones(rule.CHUNK, rule.CHUNK).double()
    for reverse, other_way in itertools.product((True, False), (False, True)):
        kernel = example.tilelang_chunk_local_cumsum_scalar(
            **SIZES, reverse=reverse, input_dtype="float32", head_first=other_way, use_fragment=other_way
        )
        sums = kernel(g.mT.contiguous()).mT if other_way else kernel(g)
        expect("G_new", sums, unchunked((ones.triu() if reverse else ones.tril()) @ chunked(g)), 1e-5)


@driver("gdn/example_chunk_scaled_dot_kkt.py", "needs fla")
def key_products(example):
    k, beta, g = rule.keys(), rule.betas(), rule.gates()
    kernel = example.tilelang_chunk_scaled_dot_kkt_fwd(**SIZES, **TYPES, DK=WIDTH, threads=128, num_stages=2)
    expected = rule.interference(*map(chunked, (k, beta, g)))
    expect("A", kernel(k, beta, g), unchunked(expected), BFLOAT16)


@driver("gdn/example_wy_fast.py", "needs fla")
def wy_forward(example):
    k, v, beta, g, a = rule.keys(), rule.tokens(), rule.betas(), rule.gates(), rule.tokens(width=rule.CHUNK)
    kernel = example.tilelang_recompute_w_u_fwd(**PROBLEM, block_DK=64, block_DV=32, num_stages=3)
    w, u = map(unchunked, rule.wy(*map(chunked, (a, k, v, beta, g))))
    expect_all(kernel(k, v, beta, g, a), {"W": w, "U": u}, BFLOAT16)


@driver("gdn/example_wy_fast_bwd_split.py", "needs fla")
def wy_backward(example):
    inputs = rule.keys(), rule.tokens(), rule.betas(), rule.gates()
    dw, du = rule.tokens(), rule.keys()
    k, v, beta, g = leaves = [chunked(x) for x in inputs]
    lower = rule.interference(k, beta, g)
    a = rule.solved(lower)
    arguments = *inputs, unchunked(a).bfloat16(), dw, du
    options = WITH_STATE | {"block_DK": 32, "block_DV": 32}

    # The first kernel takes A as given.
    given = a.detach().requires_grad_()
    direct = gradients(rule.wy_loss(given, *leaves, dw, du), given, *leaves)
    da, dk, dv, *_ = outputs = example.tilelang_wy_fast_bwd(**options)(*arguments)
    expect_all(outputs, dict(zip(("dA", "dk", "dv", "dbeta", "dg"), direct, strict=True)), BFLOAT16)

    # The second adds what flows through A. It leaves dg's part as terms to add by row and by column.
    loss = rule.wy_loss(a, *leaves, dw, du)
    whole_dk, whole_dbeta, dlower = gradients(loss, k, beta, lower)
    terms = chunked(dlower) * lower
    dbeta, by_row, by_column = torch.empty_like(inputs[2]), torch.empty(da.shape), torch.empty(da.shape)
    example.tilelang_wy_fast_bwd_split(**options)(*arguments, da, dk, dv, dbeta, by_row, by_column)
    expect("the whole dk", dk, whole_dk, BFLOAT16)
    expect("dbeta_k", dbeta, whole_dbeta - direct[3], BFLOAT16)
    expect("dg_A_positive", by_row, unchunked(terms), 2 * BFLOAT16)
    expect("dg_A_negative", by_column, unchunked(terms.mT), 2 * BFLOAT16)


@driver("gdn/example_chunk_delta_h.py", "needs fla")
def states_forward(example):
    k, w, u, g, h0 = rule.keys(), rule.keys(), rule.tokens(), rule.gates(), rule.state()
    options = WITH_STATE | {"use_g": True, "store_final_state": True, "save_new_value": True}
    options |= {"block_DK": 32, "block_DV": 32, "num_stages": 2}
    decayed_k = rule.decayed_to_end(chunked(k), chunked(g))
    kernel = example.tilelang_chunk_gated_delta_rule_fwd_h(**options, use_initial_state=True)
    expect_all(kernel(k, w, u, g, h0), rule.recurrence_forward(h0, decayed_k, w, u, chunked(g)), BFLOAT16)

    # main() gives no initial state. What shared memory then holds is chance, so the checker decides.
    kernel = example.tilelang_chunk_gated_delta_rule_fwd_h(**options, use_initial_state=False)
    kernel.check(*(x.cpu() for x in (k, w, u, g, h0)))
    expect_all(kernel(k, w, u, g, h0), rule.recurrence_forward(0 * h0, decayed_k, w, u, chunked(g)), BFLOAT16)


@driver("gdn/example_chunk_delta_bwd.py", "needs fla")
def states_backward(example):
    q, k, w, g = rule.tokens(), rule.keys(), rule.keys(), rule.gates()
    h0, dht, do, dv = rule.state(), rule.state(), rule.tokens(), rule.tokens()
    kernel = example.tilelang_chunk_gated_delta_rule_bwd_dhu(
        **WITH_STATE, scale=SCALE, block_DV=32, num_stages=1
    )
    gate = chunked(g)
    decayed = chunked(q) * gate.exp(), rule.decayed_to_end(chunked(k), gate)
    expected = rule.recurrence_backward(h0, *decayed, w, gate, dht, do, dv)
    expect_all(kernel(q, k, w, g, h0, dht, do, dv), expected, BFLOAT16)


def output(q, k, v, h, g):
    return SCALE * ((q * g.exp()) @ h.double() + rule.scores(q, k, g) @ v)


@driver("gdn/example_chunk_o.py", "needs fla")
def output_forward(example):
    q, k, v, h, g = rule.tokens(), rule.keys(), rule.tokens(), rule.states(scale=0.5), rule.gates()
    kernel = example.tilelang_chunk_fwd_o(
        **PROBLEM, scale=SCALE, use_g=True, block_DK=128, block_DV=128, num_stages=1
    )
    expected = output(chunked(q), chunked(k), chunked(v), h, chunked(g))
    expect("O", kernel(q, k, v, h, g), unchunked(expected), BFLOAT16)


@driver("gdn/example_chunk_o_bwd.py", "needs fla")
def output_backward(example):
    inputs = rule.tokens(), rule.keys(), rule.tokens()
    gate, h, dh = rule.gates(), rule.states(scale=0.5), rule.states(scale=0.5)
    do, dv, weights = rule.tokens(), rule.tokens(), rule.keys()
    q, k, v, w = map(chunked, (*inputs, weights))

    def run(use_g):
        kernel = example.tilelang_chunk_o_bwd_dqkwg(**WITH_STATE, scale=SCALE, use_g=use_g)
        return kernel(*inputs, h, gate, do, dh, dv, weights)

    def expected(g, through_state):
        loss = (output(q, k, v, h, g) * chunked(do)).sum() - (w @ h.double() * chunked(dv)).sum()
        if through_state:
            loss += (rule.next_state(h, rule.decayed_to_end(k, g), v, g) * dh).sum()
        return dict(zip(("dq", "dk", "dw", "dg"), gradients(loss, q, k, w, g), strict=True))

    ungated = expected(chunked(0 * gate), through_state=True)
    del ungated["dg"]
    expect_all(run(use_g=False)[:3], ungated, BFLOAT16)

    # With gates, the file stores the chunk's last gate in the wrong variable. First, what it then computes.
    g = chunked(gate)
    as_written = expected(g, through_state=False)
    *outputs, dg = run(use_g=True)
    last = g[..., -1:, :].expand_as(g)
    as_written["dg"] += len(dg) * unchunked(last * last.exp())
    expect_all([*outputs, dg.sum(0)], as_written, BFLOAT16)
    cause = "the file loads the last gate into dg_last_local_0, not G_last_local, so its dk is no gradient"
    expect(cause, outputs[1], expected(g, through_state=True)["dk"], BFLOAT16)
