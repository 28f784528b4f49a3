"""Emitters whose operands are stored in tiles, or whose result is a fragment."""

import itertools

import numpy as np
import pytest

import tilewright
import tilewright.language as T
from conftest import make_backend
from support import assert_same, integers, poison, product, refused
from tilewright.rocm.intrinsics import MatrixCorePreshuffleIntrinEmitter

M, N, K = 128, 192, 256
BLOCK = 64


def emitter(dtype="int8", transposes=(False, True), target="gfx942", **options):
    sum_type = "int32" if dtype == "int8" else "float32"
    options = {"a_preshuffle": True, "b_preshuffle": True, "target": target} | options
    return MatrixCorePreshuffleIntrinEmitter(dtype, dtype, sum_type, *transposes, 2, 2, 32, 32, **options)


def shuffled(matrix, side, depth, transposed):
    """`matrix` has K last."""
    tiles = matrix.reshape(-1, side, K // depth, depth).swapaxes(1, 2)
    return np.ascontiguousarray(tiles.transpose(1, 0, 3, 2) if transposed else tiles)


def check(backend, dtype, transposes=(False, True), result="stated", **options):
    """A goes through a shared tile, and B comes straight from its tensor."""
    e = emitter(dtype, transposes, backend.target, **options)
    side, depth = e.micro_size_x, e.micro_size_k * e.k_pack
    a, b = integers((M, K), dtype, 1), integers((K, N), dtype, 2)
    tiled_a, tiled_b = shuffled(a, side, depth, transposes[0]), shuffled(b.T, side, depth, not transposes[1])
    order, sum_type = -1 if transposes[0] else 1, "int32" if dtype == "int8" else "float32"

    @T.prim_func
    def main(
        A: T.Tensor(tiled_a.shape, dtype), B: T.Tensor(tiled_b.shape, dtype), C: T.Tensor((M, N), sum_type)
    ):
        with T.Kernel(N // BLOCK, M // BLOCK, threads=e.threads) as (bx, by):
            As = T.alloc_shared((BLOCK // side, 2)[::order] + tiled_a.shape[2:], dtype)
            a = T.alloc_local(e.warp_rows * e.local_size_a * e.k_pack, dtype)
            b = T.alloc_local(e.warp_cols * e.local_size_b * e.k_pack, dtype)
            if result == "array":
                c = T.alloc_local(e.warp_rows * e.warp_cols * e.local_size_out, sum_type)
            else:
                c = T.alloc_fragment((BLOCK, BLOCK), sum_type)
            if result == "stated":
                T.annotate_layout({c: e.make_mfma_store_layout(c)})
            T.fill(c, 5)
            for ko in T.Pipelined(K // depth // 2, num_stages=2):
                T.copy(A[(*(by * (BLOCK // side), ko * 2)[::order], 0, 0)], As)
                for ki in T.serial(2):
                    e.ldmatrix_a(a, As, ki)
                    e.ldmatrix_b(b, B, ko * 2 + ki, pid_m=by, pid_n=bx)
                    e.mfma(a, b, c, ki)
            if result == "stated":
                T.copy(c, C[by * BLOCK, bx * BLOCK])
            else:
                e.stmatrix(c, C, pid_m=by, pid_n=bx)

    kernel, c = backend.compile(main), poison((M, N), sum_type)
    backend.run(kernel, tiled_a, tiled_b, c)
    assert_same(c, product(a, b) + 5)
    return kernel, kernel.profile(tiled_a, tiled_b, c, blocks=1)


@pytest.mark.parametrize("transposes", list(itertools.product((False, True), repeat=2)), ids=str)
@pytest.mark.parametrize("result", ["stated", "unstated", "array"])
def test_transposes_and_results(transposes, result):
    check(make_backend("gfx942", "sim"), "float16", transposes, result)


def test_fp8_loads_16_bytes_and_keeps_its_fragment_in_registers():
    kernel, _ = check(make_backend("gfx942", "isa"), "float8_e4m3fnuz", k_pack=2)
    assert kernel.remarks() == []
    assert "global_load_dwordx4" in kernel.assembly() and "load_ubyte" not in kernel.assembly()


@pytest.mark.parametrize("shape", [(16, 16, 32), (16, 16, 64), (32, 32, 32)], ids=str)
def test_a_chosen_shape(shape):
    _, counts = check(make_backend("gfx950", "sim"), "int8", result="array", mfma_shape=shape, k_pack=2)
    name = "v_mfma_i32_{}x{}x{}_i8".format(*shape)
    assert counts["matrix_instructions"] == {name: BLOCK * BLOCK * K // np.prod(shape)}


def test_warp_partitions():
    square, rows, columns = T.GemmWarpPolicy.Square, T.GemmWarpPolicy.FullRow, T.GemmWarpPolicy.FullCol
    assert [policy.compute_warp_partition(64, 64, 4) for policy in (square, rows, columns)] == [
        (2, 2),
        (4, 1),
        (1, 4),
    ]
    assert square.compute_warp_partition(32, 128, 4) == (1, 4)
    assert rows.compute_warp_partition(32, 64, 4) == (2, 2)
    assert square.compute_warp_partition(16, 32, 4) == (1, 4)
    with refused("4 warps cannot share a 16 x 16 result", tilewright.ArgumentError):
        square.compute_warp_partition(16, 16, 4)


def test_refusals():
    with refused("gfx942 has no 16 x 16 x 64 instruction"):
        emitter(mfma_shape=(16, 16, 64))
    with refused("mfma_shape is an instruction's M, N and K"):
        emitter(mfma_shape=(16, 32, 32))
    e = emitter()

    def stage(use):
        @T.prim_func
        def main(B: T.Tensor((4, 4, 16, 64), "int8")):
            with T.Kernel(1, threads=256):
                use(T.alloc_local(16, "int8"), B, T.alloc_fragment((64, 64), "int32"))

    with refused(r"whole axes of \[tiles, tiles, 16, 32\], but 'B' gives \[4, 4, 16, 64\]"):
        stage(lambda b, B, c: e.ldmatrix_b(b, B, 0))

    def with_another_layout(b, B, c):
        T.annotate_layout({c: T.Fragment((64, 64), forward_fn=lambda i, j: (i * 4 + j // 16, j % 16))})
        e.mfma(b, b, c)

    with refused("the emitter's own layout or none"):
        stage(with_another_layout)
