"""relu(A @ B.T + bias) in bfloat16: on the GPU if PyTorch finds one, and otherwise in the simulator."""

import importlib.util

import ml_dtypes
import numpy as np

import tilewright
import tilewright.language as T


@tilewright.jit
def gemm_bias_relu(A, B, Bias, block_m=128, block_n=256, block_k=64):
    M, N, K = T.const("M, N, K")
    A: T.Tensor((M, K), T.bfloat16)
    B: T.Tensor((N, K), T.bfloat16)
    Bias: T.Tensor((N,), T.bfloat16)
    C = T.empty((M, N), T.bfloat16)

    with T.Kernel(T.ceildiv(N, block_n), T.ceildiv(M, block_m), threads=256) as (bx, by):
        a = T.alloc_shared((block_m, block_k), T.bfloat16)
        b = T.alloc_shared((block_n, block_k), T.bfloat16)
        c = T.alloc_fragment((block_m, block_n), T.float32)
        T.clear(c)
        for k in T.Pipelined(T.ceildiv(K, block_k), num_stages=4):
            T.copy(A[by * block_m, k * block_k], a)
            T.copy(B[bx * block_n, k * block_k], b)
            T.gemm(a, b, c, transpose_B=True)
        for i, j in T.Parallel(block_m, block_n):
            c[i, j] = T.max(c[i, j] + Bias[bx * block_n + j], 0)
        T.copy(c, C[by * block_m, bx * block_n])
    return C


def run(*arrays: np.ndarray) -> tuple[np.ndarray, str]:
    """The kernel's result as float32, and where it ran."""
    if importlib.util.find_spec("torch"):
        import torch

        if torch.cuda.is_available():
            tensors = [torch.from_numpy(x.astype(np.float32)).cuda().bfloat16() for x in arrays]
            return gemm_bias_relu(*tensors).float().cpu().numpy(), torch.cuda.get_device_name()
    return gemm_bias_relu(*arrays).astype(np.float32), "the simulator"


def main() -> None:
    m, n, k = 300, 520, 256
    random = np.random.default_rng(0)
    a, b, bias = (random.standard_normal(shape).astype(ml_dtypes.bfloat16) for shape in [(m, k), (n, k), n])
    c, place = run(a, b, bias)
    expected = np.maximum(a.astype(np.float32) @ b.astype(np.float32).T + bias.astype(np.float32), 0)
    np.testing.assert_allclose(c, expected, rtol=2**-8, atol=1e-3)
    print(f"{m} x {n} x {k} on {place} matches NumPy.")


if __name__ == "__main__":
    main()
