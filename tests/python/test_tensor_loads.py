"""Pipelined copies of tiles with more than two axes."""

import numpy as np
import pytest

import tilewright.language as T
from support import assert_same, integers, poison


@pytest.mark.parametrize("tile", [(3, 16, 128), (2, 2, 8, 24)], ids=str)
def test_tma_loads_a_tile_of_several_matrices(hopper, tile):
    # Every axis but the last ends inside a tile.
    shape = (*(2 * size - 1 for size in tile[:-2]), 3 * tile[-2] - 5, tile[-1])
    corner = tile[:-2]

    @T.prim_func
    def main(A: T.Tensor(shape, "float16"), B: T.Tensor((3, *tile), "float16")):
        with T.Kernel(1, threads=128):
            S = T.alloc_shared(tile, "float16")
            for step in T.Pipelined(3, num_stages=2):
                T.copy(A[(*corner, step * tile[-2], 0)], S)
                T.copy(S, B[(step, *(0,) * len(tile))])

    a, b = integers(shape, "float16", low=1, high=100), poison((3, *tile), "float16")
    kernel = hopper.compile(main)
    hopper.run(kernel, a, b)
    padded = np.pad(a, [*[(0, 1)] * len(corner), (0, 5), (0, 0)])[
        tuple(slice(start, None) for start in corner)
    ]
    assert_same(b, np.stack(np.split(padded, 3, axis=-2)))
    assert "tw_tensor_load" in kernel.get_kernel_source()
