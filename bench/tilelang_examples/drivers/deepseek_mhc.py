"""The gradient of Sinkhorn's normalisation."""

import torch

from ..driving import driver, expect, rand, randn


@driver("deepseek_mhc/example_mhc_bwd.py", "only prints")
def sinkhorn_backward(example):
    logits, d_out = (4 * rand(40, 16, 16)).double().requires_grad_(), randn(40, 16, 16)
    matrices = logits.exp()
    for _ in range(100):
        matrices = matrices / matrices.sum(-2, keepdim=True)
        matrices = matrices / matrices.sum(-1, keepdim=True)
    (expected,) = torch.autograd.grad(matrices, logits, d_out.double())
    for tile, threads in ((1, 32), (8, 128)):
        kernel = example.sinkhorn_bwd_implicit_cg.compile(n_stream=16, tilesize=tile, threads=threads)
        expect("gradient", kernel(matrices.detach().float(), d_out), expected, 1e-4)
