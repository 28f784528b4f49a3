"""The fp8 indexer, the selection of its best keys, and block quantisation."""

import torch

from ..driving import driver, expect, rand, randn

FP8 = torch.float8_e4m3fn
# Hopper's fp8 instructions keep about 14 bits of a sum.
FP8_TOLERANCE = 3e-3


def index_scores(q, weights, k):
    """[..., query, key]: over the heads, the weighted sum of each rectified product."""
    products = torch.einsum("...qhd,...kd->...qhk", q.double(), k.double())
    return (products.relu() * weights.double()[..., None]).sum(-2)


@driver("deepseek_v32/fp8_lighting_indexer.py", "only prints")
def indexer(example):
    q, k = randn(24, 32, 64, dtype=FP8), randn(1100, 64, dtype=FP8)
    weights, scales = randn(24, 32), rand(1100) + 0.5
    starts, ends = (300 * rand(24)).int(), (1100 - 700 * rand(24)).int()
    logits = example.mqa_attn_return_logits_interface(q, k, scales, weights, starts, ends)
    keys = torch.arange(1100)
    hidden = (keys < starts[:, None]) | (keys >= ends[:, None])
    expect(
        "logits",
        logits,
        (index_scores(q, weights, k) * scales).masked_fill(hidden, -torch.inf),
        FP8_TOLERANCE,
    )


@driver("deepseek_v32/topk_selector.py", "only prints")
def best_keys(example):
    scores, spans = randn(3, 9000), [(0, 9000), (123, 7001), (4000, 8999)]
    starts, ends = torch.tensor(spans, dtype=torch.int32).T.contiguous()
    chosen = example.tl_topk(scores, starts, ends, 512)
    expected = [
        row[start:end].topk(512).indices + start for row, (start, end) in zip(scores, spans, strict=True)
    ]
    expect("indices", chosen.sort().values, torch.stack(expected).sort().values, 0)


def check_quantisation(example):
    x = randn(70, 384, dtype=torch.bfloat16)
    groups = x.float().view(70, 3, 128)
    exact = groups.abs().amax(-1) * (1 / 448)
    for scale_format, expected in ((None, exact), ("ue8m0", 2 ** exact.double().log2().ceil())):
        y, scales = example.act_quant(x, scale_fmt=scale_format)
        expect("scales", scales, expected, 0)
        expect("values", y, (groups / scales[..., None]).clamp(-448, 448).to(FP8).view(x.shape), 0)


def check_scaled_product(example):
    a, b = randn(70, 768, dtype=FP8), randn(256, 768, dtype=FP8)
    a_scales, b_scales = rand(70, 6) + 0.5, rand(2, 6) + 0.5
    c = torch.empty(70, 256, dtype=torch.bfloat16)
    example.fp8_gemm_kernel(256, 768)(a, b, c, a_scales, b_scales)
    real_a = a.double() * a_scales.repeat_interleave(128, 1)
    real_b = b.double() * b_scales.repeat_interleave(128, 0).repeat_interleave(128, 1)
    expect("C", c, real_a @ real_b.T, 6e-3)


@driver("deepseek_v32/inference/kernel.py", "has no program")
def inference(example):
    check_quantisation(example)
    check_scaled_product(example)
    q, k = randn(2, 3, 64, 128, dtype=FP8), randn(2, 700, 128, dtype=FP8)
    weights, scales = randn(2, 3, 64), rand(2, 700) + 0.5
    expected = index_scores(q, weights, k) * scales[:, None]
    expect("index", example.fp8_index(q, weights, k, scales), expected, FP8_TOLERANCE)
