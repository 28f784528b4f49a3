"""A 2-D convolution as a product: each tile of the unfolded image is gathered as it is needed."""

import numpy as np

import tilewright
import tilewright.language as T


@tilewright.jit
def convolve(Image, Filters, stride, padding, block_m=64, block_n=64, block_k=32):
    batch, height, width, channels, size, count = T.const("batch, height, width, channels, size, count")
    Image: T.Tensor((batch, height, width, channels), T.float16)
    Filters: T.Tensor((size, size, channels, count), T.float16)
    rows, columns = ((extent + 2 * padding - size) // stride + 1 for extent in (height, width))
    Result = T.empty((batch, rows, columns, count), T.float32)
    pixels, taps = batch * rows * columns, size * size * channels

    with T.Kernel(T.ceildiv(count, block_n), T.ceildiv(pixels, block_m), threads=128) as (bx, by):
        patches = T.alloc_shared((block_m, block_k), T.float16)
        filters = T.alloc_shared((block_k, block_n), T.float16)
        result = T.alloc_fragment((block_m, block_n), T.float32)
        filter_matrix = T.reshape(Filters, (taps, count))
        result_matrix = T.reshape(Result, (pixels, count))
        T.clear(result)
        for k in T.Pipelined(T.ceildiv(taps, block_k), num_stages=2):
            T.im2col(Image, patches, by, k, size, stride, 1, padding)
            T.copy(filter_matrix[k * block_k, bx * block_n], filters)
            T.gemm(patches, filters, result)
        T.copy(result, result_matrix[by * block_m, bx * block_n])
    return Result


def main() -> None:
    random = np.random.default_rng(0)
    image, filters = (random.standard_normal(s).astype(np.float16) for s in [(2, 15, 12, 24), (3, 3, 24, 80)])
    padded = np.pad(image.astype(np.float64), [(0, 0), (1, 1), (1, 1), (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (1, 2))[:, ::2, ::2]
    expected = np.einsum("nhwcij,ijcf->nhwf", windows, filters)
    np.testing.assert_allclose(convolve(image, filters, stride=2, padding=1), expected, atol=1e-3)
    print("the convolution matches NumPy.")


if __name__ == "__main__":
    main()
