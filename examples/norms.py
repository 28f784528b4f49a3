"""RMS norm and layer norm of float16 rows. Each block holds a few whole rows in its registers."""

import numpy as np

import tilewright
import tilewright.language as T

EPSILON = 1e-6


@tilewright.jit
def norm(X, Weight, centred, block_m=2):
    M = T.dynamic("M")
    N = T.const("N")
    X: T.Tensor((M, N), T.float16)
    Weight: T.Tensor((N,), T.float16)
    Y = T.empty((M, N), T.float16)

    with T.Kernel(T.ceildiv(M, block_m), threads=128) as bx:
        x = T.alloc_fragment((block_m, N), T.float32)
        squares = T.alloc_fragment((block_m, N), T.float32)
        total = T.alloc_fragment((block_m,), T.float32)
        T.copy(X[bx * block_m, 0], x)
        if centred:
            T.reduce_sum(x, total)
            for i, j in T.Parallel(block_m, N):
                x[i, j] -= total[i] / N
        for i, j in T.Parallel(block_m, N):
            squares[i, j] = x[i, j] * x[i, j]
        T.reduce_sum(squares, total)
        for i in T.Parallel(block_m):
            total[i] = T.rsqrt(total[i] / N + EPSILON)
        for i, j in T.Parallel(block_m, N):
            Y[bx * block_m + i, j] = x[i, j] * total[i] * Weight[j]
    return Y


def main() -> None:
    random = np.random.default_rng(0)
    x, weight = (random.normal(0.5, 2, shape).astype(np.float16) for shape in [(9, 1120), 1120])
    for name, centred in [("RMS norm", False), ("layer norm", True)]:
        rows = x - x.mean(1, np.float64, keepdims=True) * centred
        expected = rows / np.sqrt((rows**2).mean(1, keepdims=True) + EPSILON) * weight
        np.testing.assert_allclose(norm(x, weight, centred), expected, rtol=1e-3, atol=1e-5)
        print(f"{name} matches NumPy.")


if __name__ == "__main__":
    main()
