"""The chunked delta rule's inputs and formulas, which the gdn and kda families share.

Kernels hold tokens as [batch, token, head, width]. The formulas hold them as [batch, chunk, head, token,
width], in float64. A gate is the natural logarithm of the decay since its chunk began: one number for each
token in gdn, and one for each key channel in kda.
"""

import torch

from ..driving import expect, rand, randn

BATCH, CHUNKS, HEADS, CHUNK, WIDTH = 2, 3, 3, 64, 128
SIZES = {"B": BATCH, "S": CHUNKS * CHUNK, "H": HEADS, "chunk_size": CHUNK}
SCALE = WIDTH**-0.5
#: The tolerance for a few roundings to each type. Products of float32 tiles are taken in tfloat32.
BFLOAT16, FLOAT16, TFLOAT32 = 3e-2, 4e-3, 6e-3


def tokens(dtype=torch.bfloat16, width=WIDTH, scale=1.0):
    return randn(BATCH, CHUNKS * CHUNK, HEADS, width, dtype=dtype, scale=scale)


def keys(dtype=torch.bfloat16):
    """Of about unit length, which keeps the recurrence and the triangular solve well conditioned."""
    return tokens(dtype, scale=SCALE)


def betas(dtype=torch.bfloat16):
    return (0.25 + 0.75 * rand(BATCH, CHUNKS * CHUNK, HEADS)).to(dtype)


def gates(*width):
    """A chunk decays to about a third, so that the earliest token still shows in the last."""
    steps = -0.002 - 0.03 * rand(BATCH, CHUNKS, CHUNK, HEADS, *width)
    return steps.cumsum(2).flatten(1, 2)


def state(dtype=torch.bfloat16):
    return randn(BATCH, HEADS, WIDTH, WIDTH, dtype=dtype)


def states(dtype=torch.bfloat16, scale=1.0):
    return randn(BATCH, CHUNKS, HEADS, WIDTH, WIDTH, dtype=dtype, scale=scale)


def chunked(x):
    """A tensor with no width gets a width of one. The result is a leaf for autograd."""
    x = x.double().reshape(BATCH, CHUNKS, CHUNK, HEADS, -1)
    return x.transpose(2, 3).requires_grad_()


def unchunked(x):
    return x.detach().transpose(2, 3).flatten(1, 2).squeeze(-1).contiguous()


def gradients(loss, *leaves):
    return [unchunked(gradient) for gradient in torch.autograd.grad(loss, leaves, retain_graph=True)]


def scores(a, b, g):
    """a[i] . b[j], decayed from token j to token i, for j <= i."""
    return ((a * g.exp()) @ (b / g.exp()).mT).tril()


def interference(k, beta, g):
    """How much of each earlier token's write a token reads back, and so erases."""
    return scores(k * beta, k, g).tril(-1)


def solved(lower):
    return torch.linalg.inv(torch.eye(CHUNK) + lower)


def wy(a, k, v, beta, g):
    """The W and U for which a chunk writes the values U - W @ state."""
    return a @ (k * beta * g.exp()), a @ (v * beta)


def wy_loss(a, k, v, beta, g, dw, du):
    w, u = wy(a, k, v, beta, g)
    return (w * chunked(dw)).sum() + (u * chunked(du)).sum()


def decayed_to_end(k, g):
    return k * (g[..., -1:, :] - g).exp()


def next_state(h, decayed_k, v, g):
    return g[..., -1:, :].exp().mT * h + decayed_k.mT @ v


def recurrence(h, decayed_k, w, u, g):
    """The state before each chunk and after the last, and the values written."""
    history, values = [h], []
    for n in range(CHUNKS):
        values.append(u[:, n] - w[:, n] @ history[-1])
        history.append(next_state(history[-1], decayed_k[:, n], values[-1], g[:, n]))
    return history, torch.stack(values, 1)


def recurrence_forward(h0, decayed_k, w, u, g):
    history, values = recurrence(h0.double(), decayed_k, chunked(w), chunked(u), g)
    return {"h": torch.stack(history[:-1], 1), "final_state": history[-1], "V_new": unchunked(values)}


def recurrence_backward(h0, decayed_q, decayed_k, w, g, dht, do, dv):
    """The gradients of the state after each chunk, of the first state, and of the values."""
    u = chunked(tokens())
    history, values = recurrence(h0.double().requires_grad_(), decayed_k, chunked(w), u, g)
    o = SCALE * decayed_q @ torch.stack(history[:-1], 1)
    loss = (o * chunked(do)).sum() + (values * chunked(dv)).sum() + (history[-1] * dht).sum()
    du, dh0, *dh = torch.autograd.grad(loss, [u, *history])
    return {"dh": torch.stack(dh, 1), "dh0": dh0, "dv2": unchunked(du)}


def expect_all(outputs, expected, tolerance):
    for actual, (name, value) in zip(outputs, expected.items(), strict=True):
        expect(name, actual, value, tolerance)
