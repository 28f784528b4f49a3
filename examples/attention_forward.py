"""Causal attention that never stores its scores: a running softmax over one tile of keys at a time."""

import math

import numpy as np

import tilewright
import tilewright.language as T


@tilewright.jit(pass_configs={tilewright.PassConfigKey.TL_ENABLE_FAST_MATH: True})
def attention(Q, K, V, block_m=64, block_n=64):
    """Returns the result, and for each query the base-2 logarithm of its softmax's denominator."""
    heads, length = T.dynamic("heads, length")
    dim = T.const("dim")
    Q: T.Tensor((heads, length, dim), T.float16)
    K: T.Tensor((heads, length, dim), T.float16)
    V: T.Tensor((heads, length, dim), T.float16)
    Out = T.empty((heads, length, dim), T.float16)
    LogSum = T.empty((heads, length), T.float32)
    scale = math.log2(math.e) / math.sqrt(dim)
    by_rows = T.GemmWarpPolicy.FullRow

    with T.Kernel(T.ceildiv(length, block_m), heads, threads=128) as (bx, head):
        q = T.alloc_shared((block_m, dim), T.float16)
        k, v = (T.alloc_shared((block_n, dim), T.float16) for _ in range(2))
        scores = T.alloc_fragment((block_m, block_n), T.float32)
        weights = T.alloc_fragment((block_m, block_n), T.float16)
        out = T.alloc_fragment((block_m, dim), T.float32)
        peak, shrink, total, part = (T.alloc_fragment((block_m,), T.float32) for _ in range(4))
        T.copy(Q[head, bx * block_m, 0], q)
        T.fill(peak, -T.infinity(T.float32))
        T.clear(total)
        T.clear(out)
        for step in T.Pipelined(T.ceildiv((bx + 1) * block_m, block_n), num_stages=2):
            T.copy(K[head, step * block_n, 0], k)
            T.copy(V[head, step * block_n, 0], v)
            T.gemm(q, k, scores, transpose_B=True, policy=by_rows, clear_accum=True)
            for i, j in T.Parallel(block_m, block_n):
                if step * block_n + j > bx * block_m + i:
                    scores[i, j] = -T.infinity(T.float32)
            T.copy(peak, shrink)
            T.reduce_max(scores, peak, clear=False)
            for i, j in T.Parallel(block_m, block_n):
                scores[i, j] = T.exp2(scores[i, j] * scale - peak[i] * scale)
            T.reduce_sum(scores, part)
            for i in T.Parallel(block_m):
                shrink[i] = T.exp2((shrink[i] - peak[i]) * scale)
                total[i] = total[i] * shrink[i] + part[i]
            for i, j in T.Parallel(block_m, dim):
                out[i, j] *= shrink[i]
            T.copy(scores, weights)
            T.gemm(weights, v, out, policy=by_rows)
        for i, j in T.Parallel(block_m, dim):
            Out[head, bx * block_m + i, j] = out[i, j] / total[i]
        for i in T.Parallel(block_m):
            LogSum[head, bx * block_m + i] = T.log2(total[i]) + peak[i] * scale
    return Out, LogSum


def weights_of(q: np.ndarray, k: np.ndarray) -> np.ndarray:
    """The whole matrix of weights, in float64."""
    scores = q.astype(np.float64) @ k.swapaxes(1, 2) / math.sqrt(q.shape[-1])
    powers = np.tril(np.exp(scores))
    return powers / powers.sum(-1, keepdims=True)


def main() -> None:
    q, k, v = np.random.default_rng(0).standard_normal((3, 2, 200, 64)).astype(np.float16)
    np.testing.assert_allclose(attention(q, k, v)[0], weights_of(q, k) @ v, atol=2e-3)
    print("attention matches NumPy.")


if __name__ == "__main__":
    main()
