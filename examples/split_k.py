"""A product with a long K and a small result: several blocks share each tile's K, and add up atomically."""

import numpy as np

import tilewright
import tilewright.language as T


@tilewright.jit
def add_product(A, B, C, splits=4, block_m=64, block_n=64, block_k=32):
    M, N, K = T.const("M, N, K")
    A: T.Tensor((M, K), T.float16)
    B: T.Tensor((K, N), T.float16)
    C: T.Tensor((M, N), T.float32)
    steps = T.ceildiv(K, block_k * splits)

    with T.Kernel(T.ceildiv(N, block_n), T.ceildiv(M, block_m), splits, threads=128) as (bx, by, split):
        a = T.alloc_shared((block_m, block_k), T.float16)
        b = T.alloc_shared((block_k, block_n), T.float16)
        c = T.alloc_fragment((block_m, block_n), T.float32)
        T.clear(c)
        for k in T.Pipelined(split * steps, (split + 1) * steps, num_stages=3):
            T.copy(A[by * block_m, k * block_k], a)
            T.copy(B[k * block_k, bx * block_n], b)
            T.gemm(a, b, c)
        T.atomic_add(C[by * block_m, bx * block_n], c)


def main() -> None:
    m, n, k = 70, 88, 1000
    random = np.random.default_rng(0)
    a, b = (random.standard_normal(shape).astype(np.float16) for shape in [(m, k), (k, n)])
    c = random.standard_normal((m, n), np.float32)
    expected = c + a.astype(np.float64) @ b.astype(np.float64)
    add_product(a, b, c)
    np.testing.assert_allclose(c, expected, atol=1e-3)
    print("split-K matches NumPy.")


if __name__ == "__main__":
    main()
