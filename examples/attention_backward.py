"""The gradients of causal attention. A block owns a tile of keys, and remakes later queries' weights."""

import math

import numpy as np
from attention_forward import attention, weights_of

import tilewright
import tilewright.language as T


@tilewright.jit(pass_configs={tilewright.PassConfigKey.TL_ENABLE_FAST_MATH: True})
def gradients(Q, K, V, Out, LogSum, dOut, block=64):
    heads, length = T.dynamic("heads, length")
    dim = T.const("dim")
    shape = (heads, length, dim)
    Q: T.Tensor(shape, T.float16)
    K: T.Tensor(shape, T.float16)
    V: T.Tensor(shape, T.float16)
    Out: T.Tensor(shape, T.float16)
    LogSum: T.Tensor((heads, length), T.float32)
    dOut: T.Tensor(shape, T.float16)
    dQ, dK, dV = (T.empty(shape, T.float32) for _ in range(3))
    Overlap = T.alloc_global((heads, length), T.float32)
    scale = 1 / math.sqrt(dim)
    by_rows = T.GemmWarpPolicy.FullRow

    with T.Kernel(T.ceildiv(length, block), heads, threads=128) as (bx, head):
        terms, overlap = T.alloc_fragment((block, dim), T.float32), T.alloc_fragment((block,), T.float32)
        for i, j in T.Parallel(block, dim):
            terms[i, j] = T.float32(Out[head, bx * block + i, j]) * dOut[head, bx * block + i, j]
            dQ[head, bx * block + i, j] = 0
        T.reduce_sum(terms, overlap)
        T.copy(overlap, Overlap[head, bx * block])

    with T.Kernel(T.ceildiv(length, block), heads, threads=128) as (bx, head):
        q, k, v, d_out = (T.alloc_shared((block, dim), T.float16) for _ in range(4))
        # These are [key, query], so that they feed the products for dK and dV from registers.
        weights, d_scores = (T.alloc_fragment((block, block), T.float32) for _ in range(2))
        narrow = T.alloc_fragment((block, block), T.float16)
        shared_d_scores = T.alloc_shared((block, block), T.float16)
        dq, dk, dv = (T.alloc_fragment((block, dim), T.float32) for _ in range(3))
        T.copy(K[head, bx * block, 0], k)
        T.copy(V[head, bx * block, 0], v)
        T.clear(dk)
        T.clear(dv)
        for step in T.Pipelined(bx, T.ceildiv(length, block), num_stages=2):
            T.copy(Q[head, step * block, 0], q)
            T.copy(dOut[head, step * block, 0], d_out)
            T.gemm(k, q, weights, transpose_B=True, policy=by_rows, clear_accum=True)
            T.gemm(v, d_out, d_scores, transpose_B=True, policy=by_rows, clear_accum=True)
            for key, i in T.Parallel(block, block):
                query = step * block + i
                weight = T.exp2(weights[key, i] * (scale * math.log2(math.e)) - LogSum[head, query])
                weights[key, i] = weight if bx * block + key <= query else 0
                d_scores[key, i] = weights[key, i] * (d_scores[key, i] - Overlap[head, query]) * scale
            T.copy(weights, narrow)
            T.gemm(narrow, d_out, dv, policy=by_rows)
            T.copy(d_scores, narrow)
            T.gemm(narrow, q, dk, policy=by_rows)
            T.copy(narrow, shared_d_scores)
            T.gemm(shared_d_scores, k, dq, transpose_A=True, clear_accum=True)
            T.atomic_add(dQ[head, step * block, 0], dq)
        T.copy(dk, dK[head, bx * block, 0])
        T.copy(dv, dV[head, bx * block, 0])
    return dQ, dK, dV


def main() -> None:
    q, k, v, d_out = np.random.default_rng(0).standard_normal((4, 2, 150, 64)).astype(np.float16)
    weights = weights_of(q, k)
    d_weights = d_out.astype(np.float64) @ v.swapaxes(1, 2)
    d_scores = weights * (d_weights - (weights * d_weights).sum(-1, keepdims=True)) / math.sqrt(q.shape[-1])
    expected = d_scores @ k, d_scores.swapaxes(1, 2) @ q, weights.swapaxes(1, 2) @ d_out
    np.testing.assert_allclose(gradients(q, k, v, *attention(q, k, v), d_out), expected, atol=4e-3)
    print("the gradients match NumPy.")


if __name__ == "__main__":
    main()
