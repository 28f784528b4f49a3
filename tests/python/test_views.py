"""Views, workspaces, tensors at an address, and annotations of tensors."""

import numpy as np
import pytest

import tilewright
import tilewright.language as T
from support import assert_same, bits, integers, normal, poison, product, refused

ALLOCATORS = {"shared": T.alloc_shared, "fragment": T.alloc_fragment}


@pytest.mark.parametrize("space", ALLOCATORS)
@pytest.mark.parametrize("shape", [(12, 4, 10), (480,), (20, 24), (3, 160)])
def test_a_reshaped_tile_is_the_same_memory(backend, space, shape):
    @T.prim_func
    def main(A: T.Tensor((12, 40)), W: T.Tensor(shape), B: T.Tensor(shape), C: T.Tensor((12, 40))):
        with T.Kernel(1, threads=64):
            tile = ALLOCATORS[space]((12, 40), "float32")
            seen = T.reshape(tile, shape)
            T.copy(A, tile)
            T.copy(seen, B)
            T.copy(W, seen)
            T.copy(tile, C)

    a, w, b, c = normal((12, 40)), normal(shape, seed=1), poison(shape), poison((12, 40))
    backend.run(main, a, w, b, c)
    assert_same(b, a.reshape(shape))
    assert_same(c, w.reshape(12, 40))


def test_a_reshaped_accumulator_stays_in_registers(backend):
    @T.prim_func
    def main(
        A: T.Tensor((64, 32), "float16"),
        B: T.Tensor((128, 32), "float16"),
        W: T.Tensor((4, 32)),
        S: T.Tensor((64, 4)),
    ):
        with T.Kernel(1, threads=128):
            a, b = T.alloc_shared((64, 32), "float16"), T.alloc_shared((128, 32), "float16")
            c, sums = T.alloc_fragment((64, 128), "float32"), T.alloc_fragment((64, 4), "float32")
            heads = T.reshape(c, (64, 4, 32))
            T.copy(A, a)
            T.copy(B, b)
            T.gemm(a, b, c, transpose_B=True, clear_accum=True, policy=T.GemmWarpPolicy.FullRow)
            for i, q, h in T.Parallel(64, 4, 32):
                heads[i, q, h] = T.max(heads[i, q, h], 0) * W[q, h]
            T.reduce_sum(heads, sums)
            T.copy(sums, S)

    a, b, w = (
        integers((64, 32), "float16"),
        integers((128, 32), "float16", 1),
        integers((4, 32), "float32", 2),
    )
    kernel, s = backend.compile(main), poison((64, 4))
    backend.run(kernel, a, b, w, s)
    assert_same(s, (np.maximum(product(a, b.T), 0).reshape(64, 4, 32) * w).sum(-1))
    assert not [remark for remark in kernel.remarks() if "goes through" in remark]


def test_gemm_takes_views_of_shared_tiles_and_fragments(backend):
    @T.prim_func
    def main(A: T.Tensor((2048,), "float16"), B: T.Tensor((32, 64), "float16"), C: T.Tensor((4096,))):
        with T.Kernel(1, threads=128):
            a, b = T.alloc_shared((2048,), "float16"), T.alloc_shared((32, 64), "float16")
            c = T.alloc_fragment((4096,), "float32")
            T.copy(A, a)
            T.copy(B, b)
            T.fill(c, 1)
            T.gemm(T.reshape(a, (64, 32)), b, T.reshape(c, (64, 64)))
            T.copy(c, C)

    a, b, c = integers(2048, "float16"), integers((32, 64), "float16", 1), poison(4096)
    backend.run(main, a, b, c)
    assert_same(c, product(a.reshape(64, 32), b).ravel() + 1)


@pytest.mark.parametrize("space", [*ALLOCATORS, "global"])
@pytest.mark.parametrize(
    ("own", "other"), [("float32", "uint8"), ("float16", "int64"), ("int32", "float32"), ("uint8", "uint16")]
)
def test_a_view_of_another_type_has_the_same_bits(anywhere, space, own, other):
    columns = 32 * np.dtype(own).itemsize // np.dtype(other).itemsize

    @T.prim_func
    def main(A: T.Tensor((6, 32), own), W: T.Tensor((6, columns), other), B: T.Tensor((6, columns), other)):
        with T.Kernel(1, threads=64):
            tile = A if space == "global" else ALLOCATORS[space]((6, 32), own)
            seen = T.view(tile, (6, columns), other)
            if space != "global":
                T.copy(A, tile)
            T.copy(seen, B)
            T.copy(W, seen)
            if space != "global":
                T.copy(tile, A)

    a, b = integers((6, 32), own, high=100), poison((6, columns), other)
    w = integers((6, 32), own, 1, high=100).view(other)
    before = a.copy()
    anywhere.run(main, a, w, b)
    assert_same(bits(b), bits(before.view(other)))
    assert_same(bits(a), bits(w.view(own)))


def test_a_view_of_a_threads_array(backend):
    @T.prim_func
    def main(A: T.Tensor((32, 4), "uint8"), B: T.Tensor((32,), "uint32")):
        with T.Kernel(1, threads=32):
            tx = T.get_thread_binding()
            word = T.alloc_local((1,), "uint32")
            parts = T.view(word, (4,), "uint8")
            for i in T.unroll(4):
                parts[i] = A[tx, i]
            B[tx] = word[0]

    a, b = integers((32, 4), "uint8", high=120), poison(32, "uint32")
    backend.run(main, a, b)
    assert_same(b, a.view("uint32").ravel())


@pytest.mark.parametrize("rows", [1, 5, 16])
def test_a_tensor_of_dynamic_size_is_flattened_with_masks(backend, rows):
    n = T.dynamic("n")

    @T.prim_func
    def main(A: T.Tensor((n, 3, 8), "float16"), B: T.Tensor((64, 8), "float16")):
        with T.Kernel(1):
            flat = T.Tensor((n * 3, 8), "float16", A)
            T.copy(flat[0, 0], B)

    a, b = normal((rows, 3, 8), "float16"), poison((64, 8), "float16")
    backend.run(main, a, b)
    assert_same(b, np.pad(a.reshape(-1, 8), ((0, 64 - 3 * rows), (0, 0))))


def test_views_that_cannot_be_are_refused():
    with refused(r"as many bits as 'A', which is float32 \[4, 6\], but float16 \[4, 6\]"):

        @T.prim_func
        def smaller(A: T.Tensor((4, 6))):
            T.view(A, dtype="float16")  # here

    with refused("needs a contiguous tensor"):

        @T.prim_func
        def strided(A: T.StridedTensor((4, 6), (8, 1))):
            T.reshape(A, (24,))  # here

    with refused("use uint8 in place of bool"):

        @T.prim_func
        def flags(A: T.Tensor((4,))):
            with T.Kernel(1):
                T.view(T.alloc_shared((4,), "int32"), (16,), "bool")  # here


def test_a_wider_view_refuses_a_tensor_that_is_not_aligned_for_it(hopper):
    @T.prim_func
    def main(A: T.Tensor((16,), "uint8"), B: T.Tensor((4,), "int32")):
        with T.Kernel(1):
            T.copy(T.view(A, (4,), "int32"), B)

    with pytest.raises(tilewright.CompileError, match="aligned to 4 bytes"):
        hopper.run(main, integers(17, "uint8")[1:], poison(4, "int32"))


def test_a_workspace_passes_data_between_kernels_and_is_not_returned(anywhere):
    n = T.dynamic("n")

    @T.prim_func
    def main(A: T.Tensor((n, 96)), S: T.Tensor((n,))):
        parts = T.alloc_global((n, 3), "float32")
        with T.Kernel(n, 3, threads=64) as (row, part):
            values, total = T.alloc_fragment((32,), "float32"), T.alloc_fragment((1,), "float32")
            T.copy(A[row, part * 32], values)
            T.reduce_sum(values, total)
            parts[row, part] = total[0]
        with T.Kernel(n, threads=64) as row:
            S[row] = parts[row, 0] + parts[row, 1] + parts[row, 2]

    a, s = integers((5, 96), "float32"), poison(5)
    assert anywhere.run(main, a, s) is None
    assert_same(s, a.sum(1))
    assert_same(anywhere.run(main, a, out_idx=[-1]), a.sum(1))


@pytest.mark.parametrize(
    ("place", "stored"),
    [
        (lambda i, h, d: [h, i, d], lambda a: a.transpose(1, 0, 2)),
        (lambda i, h, d: [i // 8, h, d % 2, i % 8 * 4 + d // 2],
         lambda a: a.reshape(3, 8, 2, 4, 2).transpose(0, 2, 4, 1, 3)),
    ],
)  # fmt: skip
def test_a_tensors_layout_rearranges_its_memory_in_that_kernel(backend, place, stored):
    @T.prim_func
    def main(A: T.Tensor((24, 2, 8)), Stored: T.Tensor((24, 2, 8)), Back: T.Tensor((32, 2, 8))):
        with T.Kernel(2, 2) as (bx, h):
            tile = T.alloc_shared((16, 8), "float32")
            T.annotate_layout({Stored: T.Layout(Stored.shape, place)})
            T.copy(A[bx * 16 : bx * 16 + 16, h, :], tile)
            T.copy(tile, Stored[bx * 16 : bx * 16 + 16, h, :])
        with T.Kernel(2) as h:
            T.annotate_layout({Stored: T.Layout(Stored.shape, place)})
            T.copy(Stored[0:32, h, :], Back[:, h, :])

    a, memory, back = normal((24, 2, 8)), poison((24, 2, 8)), poison((32, 2, 8))
    backend.run(main, a, memory, back)
    assert_same(memory.ravel(), stored(a).ravel())
    assert_same(back, np.pad(a, ((0, 8), (0, 0), (0, 0))))


def test_an_atomic_outside_a_tensor_with_a_layout_returns_zero(backend):
    @T.prim_func
    def main(A: T.Tensor((4, 8), "int32"), Old: T.Tensor((5, 8), "int32")):
        with T.Kernel(1):
            T.annotate_layout({A: T.Layout((4, 8), lambda i, j: (j // 4, i, j % 4))})
            for i, j in T.Parallel(5, 8):
                Old[i, j] = T.atomic_add(A[i, j], 1, return_prev=True)

    a, old = np.arange(1, 33, dtype="int32").reshape(4, 8), poison((5, 8), "int32")
    expected = np.pad(a.reshape(2, 4, 4).transpose(1, 0, 2).reshape(4, 8), ((0, 1), (0, 0)))
    backend.run(main, a, old)
    assert_same(old, expected)


def test_a_tensors_layout_must_fill_it():
    with refused("must fill a box of as many elements"):

        @T.prim_func
        def padded(A: T.Tensor((8, 8))):
            with T.Kernel(1):
                T.annotate_layout({A: T.Layout((8, 8), lambda i, j: i * 9 + j)})  # here


def test_a_safe_value_is_what_loads_outside_a_tensor_give(backend):
    @T.prim_func
    def main(A: T.Tensor((5, 20), "float16"), B: T.Tensor((8, 32), "float16")):
        with T.Kernel(1):
            tile = T.alloc_shared((8, 16), "float16")
            T.annotate_safe_value({A: -7})
            for k in T.Pipelined(2, num_stages=2):
                T.copy(A[0, k * 16], tile)
                T.copy(tile, B[0, k * 16])

    a, b = normal((5, 20), "float16"), poison((8, 32), "float16")
    backend.run(main, a, b)
    assert_same(b, np.pad(a, ((0, 3), (0, 12)), constant_values=-7))


@T.prim_func
def add_at_addresses(Sources: T.Tensor((3,), T.ptr), Sum: T.Tensor((4, 8))):
    with T.Kernel(1):
        total = T.alloc_fragment((4, 8), "float32")
        T.clear(total)
        for k in T.serial(3):
            source = T.make_tensor(Sources[k], (3, 8), "float32", strides=(1, 3))
            for i, j in T.Parallel(4, 8):
                total[i, j] += source[i, j]
        T.copy(total, Sum)


def test_tensors_at_addresses_keep_their_strides_and_masks(backend):
    arrays = [integers((8, 3), "float32", seed) for seed in range(3)]
    if backend.executor == "gpu":
        import torch

        held = [torch.from_numpy(array).cuda() for array in arrays]
        addresses = np.array([tensor.data_ptr() for tensor in held])
    else:
        addresses = np.array([array.ctypes.data for array in arrays])
    total = poison((4, 8))
    backend.run(add_at_addresses, addresses, total)
    assert_same(total, np.pad(sum(arrays).T, ((0, 1), (0, 0))))


def test_a_tensor_at_an_address_sees_what_was_stored_under_its_name():
    square = T.Tensor((64, 64), "float16")

    @T.prim_func
    def main(A: square, C: square, D: square, address: T.ptr):
        with T.Kernel(1):
            a, c = T.alloc_shared((64, 64), "float16"), T.alloc_fragment((64, 64), "float32")
            T.copy(A, a)
            T.gemm(a, a, c, clear_accum=True)
            T.copy(c, C)
            T.copy(T.make_tensor(address, (64, 64), "float16"), D)

    a, c, d = integers((64, 64), "float16"), poison((64, 64), "float16"), poison((64, 64), "float16")
    tilewright.compile(main, target="sm_90a", executor="sim")(a, c, d, c.ctypes.data)
    assert_same(d, product(a, a))


def test_the_simulator_refuses_an_address_where_there_is_no_memory():
    kernel = tilewright.compile(add_at_addresses, executor="sim")
    with pytest.raises(tilewright.KernelError, match="no memory"):
        kernel(np.array([64, 128, 256]), poison((4, 8)))
