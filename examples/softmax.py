"""Softmax of rows of any length, in two passes: a running maximum and sum, and then the quotients."""

import numpy as np

import tilewright
import tilewright.language as T


@tilewright.jit
def softmax(X, block_m=4, block_n=512):
    M, N = T.dynamic("M, N")
    X: T.Tensor((M, N), T.float32)
    Y = T.empty((M, N), T.float32)

    with T.Kernel(T.ceildiv(M, block_m), threads=128) as bx:
        x = T.alloc_fragment((block_m, block_n), T.float32)
        peak, old_peak, total, part = (T.alloc_fragment((block_m,), T.float32) for _ in range(4))
        # Columns past the end must not count, and would if they were read as 0.
        T.annotate_safe_value({X: -T.infinity(T.float32)})
        T.fill(peak, np.finfo(np.float32).min)
        T.clear(total)
        for k in T.serial(T.ceildiv(N, block_n)):
            T.copy(X[bx * block_m, k * block_n], x)
            T.copy(peak, old_peak)
            T.reduce_max(x, peak, clear=False)
            for i, j in T.Parallel(block_m, block_n):
                x[i, j] = T.exp(x[i, j] - peak[i])
            T.reduce_sum(x, part)
            for i in T.Parallel(block_m):
                total[i] = total[i] * T.exp(old_peak[i] - peak[i]) + part[i]
        for k in T.serial(T.ceildiv(N, block_n)):
            T.copy(X[bx * block_m, k * block_n], x)
            for i, j in T.Parallel(block_m, block_n):
                x[i, j] = T.exp(x[i, j] - peak[i]) / total[i]
            T.copy(x, Y[bx * block_m, k * block_n])
    return Y


def main() -> None:
    x = np.random.default_rng(0).standard_normal((10, 1300), np.float32) * 4 - 50
    powers = np.exp(x.astype(np.float64) - x.max(1, keepdims=True))
    np.testing.assert_allclose(softmax(x), powers / powers.sum(1, keepdims=True), rtol=1e-5)
    print("softmax matches NumPy.")


if __name__ == "__main__":
    main()
