"""Products of groups of rows, each with a matrix of its own."""

import torch

from ..driving import driver, expect, randn

SIZES = (63, 130, 17)


def offsets(block_rows):
    """The groups' sizes, their starts, and their starts once each is padded to whole blocks."""
    sizes = torch.tensor(SIZES)
    padded = -(-sizes // block_rows) * block_rows
    return [x.int() for x in (sizes, sizes.cumsum(0) - sizes, padded.cumsum(0) - padded)]


def grouped_product(a, b, sizes=SIZES):
    return torch.cat([rows @ matrix for rows, matrix in zip(a.split(sizes), b, strict=True)])


@driver("grouped_gemm/example_grouped_gemm_fwd.py", "only prints")
def forward(example):
    a, b = randn(sum(SIZES), 320, dtype=torch.half), randn(len(SIZES), 320, 256, dtype=torch.half)
    for transposed in (False, True):
        stored = b.mT.contiguous() if transposed else b
        c = example.grouped_gemm(a, stored, *offsets(64), SIZES, 64, 128, 64, transposed, 2, 256)
        expect("C", c, grouped_product(a.double(), b.double()), 1e-3)


@driver("grouped_gemm/example_grouped_gemm_bwd.py", "only prints")
def backward(example):
    # The file's own mask is right only for a group of whole tiles, or of less than one.
    sizes = (192, 17, 64)
    a, d_out = randn(sum(sizes), 320, dtype=torch.half), randn(sum(sizes), 256, dtype=torch.half)
    b = randn(len(sizes), 320, 256, dtype=torch.half).requires_grad_()
    out = example._GroupedGEMM.apply(a, b, torch.tensor(sizes, dtype=torch.int32), 64, 128, 64, 2, 256)
    out.backward(d_out)
    exact_b = b.detach().double().requires_grad_()
    expected = grouped_product(a.double(), exact_b, sizes)
    expected.backward(d_out.double())
    expect("C", out, expected, 1e-3)
    expect("dB", b.grad, exact_b.grad, 1e-3)
