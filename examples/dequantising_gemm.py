"""float16 activations times 4-bit weights, two to a byte, with a scale for each group of K."""

import numpy as np

import tilewright
import tilewright.language as T

GROUP = 64


@tilewright.jit
def dequantising_gemm(X, Codes, Scales, block_m=32, block_n=64):
    M = T.dynamic("M")
    N, groups = T.const("N, groups")
    X: T.Tensor((M, groups * GROUP), T.float16)
    Codes: T.Tensor((N, groups * GROUP // 2), T.uint8)
    Scales: T.Tensor((N, groups), T.float16)
    Y = T.empty((M, N), T.float16)

    with T.Kernel(T.ceildiv(N, block_n), T.ceildiv(M, block_m), threads=128) as (bx, by):
        x = T.alloc_shared((block_m, GROUP), T.float16)
        codes = T.alloc_shared((block_n, GROUP // 2), T.uint8)
        weights = T.alloc_fragment((block_n, GROUP), T.float16)
        # The product is transposed, so that the weights are the operand that may stay in registers.
        y = T.alloc_fragment((block_n, block_m), T.float32)
        T.clear(y)
        for group in T.Pipelined(groups, num_stages=3):
            T.copy(X[by * block_m, group * GROUP], x)
            T.copy(Codes[bx * block_n, group * GROUP // 2], codes)
            for n, k in T.Parallel(block_n, GROUP):
                code = codes[n, k // 2] >> k % 2 * 4 & 15
                weights[n, k] = (T.float16(code) - 8) * Scales[bx * block_n + n, group]
            T.gemm(weights, x, y, transpose_B=True)
        for n, m in T.Parallel(block_n, block_m):
            Y[by * block_m + m, bx * block_n + n] = y[n, m]
    return Y


def main() -> None:
    m, n, k = 20, 150, 5 * GROUP
    random = np.random.default_rng(0)
    x = random.standard_normal((m, k)).astype(np.float16)
    codes = random.integers(0, 16, (n, k), np.uint8)
    scales = random.uniform(0.01, 0.1, (n, k // GROUP)).astype(np.float16)
    weights = (codes.astype(np.float16) - 8) * scales.repeat(GROUP, 1)
    y = dequantising_gemm(x, codes[:, 0::2] | codes[:, 1::2] << 4, scales)
    np.testing.assert_allclose(y, x.astype(np.float64) @ weights.T, rtol=1e-3, atol=1e-4)
    print("the dequantising GEMM matches NumPy.")


if __name__ == "__main__":
    main()
