import ml_dtypes  # noqa: F401
import numpy as np
import pytest

import tilewright
import tilewright.language as T
from support import assert_same, integers, poison, refused
from tilewright.backend.target import determine_target


def per_thread(backend, x, functions, dtype=None):
    """Row r of the result is functions[r](x[tx], tx)."""
    threads, dtype = len(x), dtype or x.dtype.name

    def store_all(Y, value, tx):
        for row, function in enumerate(functions):
            Y[row, tx] = function(value, tx)

    @T.prim_func
    def main(X: T.Tensor((threads,), x.dtype.name), Y: T.Tensor((len(functions), threads), dtype)):
        with T.Kernel(1, threads=threads):
            tx = T.get_thread_binding()
            store_all(Y, X[tx], tx)

    y = poison((len(functions), threads), dtype)
    backend.run(main, x, y)
    return y


def lanes_of(backend):
    return determine_target(backend.target).lanes


@pytest.mark.parametrize("dtype", ["int8", "bfloat16", "int64"])
def test_shuffles(anywhere_once, dtype):
    t = np.arange(128)
    cases = [
        (lambda x, tx: T.shfl_sync(x, 5), t // 32 * 32 + 5),
        (lambda x, tx: T.shfl_sync(x, tx * 3 + 1, width=8), t // 8 * 8 + (t * 3 + 1) % 8),
        (lambda x, tx: T.shfl_up(x, 3), np.where(t % 32 >= 3, t - 3, t)),
        (lambda x, tx: T.shfl_down(x, 5, 16), np.where(t % 16 < 11, t + 5, t)),
        (lambda x, tx: T.shfl_xor(x, 19), t ^ 19),
        (lambda x, tx: T.shfl_xor(x, 9, width=8), np.where(t & 8, t ^ 9, t)),
        (lambda x, tx: T.tvm_warp_shuffle(0xFFFFFFFF, x, 31 - tx % 32, 32, 32), t ^ 31),
        (lambda x, tx: T.tvm_warp_shuffle_down(0xFFFFFFFF, x, 1, 32, 32), np.where(t % 32 < 31, t + 1, t)),
    ]
    x = (np.random.default_rng(0).permutation(128) - 64).astype(dtype)
    if x.itemsize == 8:
        x = x * 0x123456789
    assert_same(per_thread(anywhere_once, x, [f for f, _ in cases]), [x[source] for _, source in cases])


def test_votes_and_places(anywhere_once):
    lanes, t = lanes_of(anywhere_once), np.arange(128)
    x = integers((128,), "int32", 0, 0, 5)
    x[64:] = 2

    def masks(holds, width):
        packed = (holds.reshape(-1, width).astype("uint64") << np.arange(width, dtype="uint64")).sum(1)
        return np.repeat(packed, width)

    functions = [
        lambda x, tx: T.ballot(x > 2),
        lambda x, tx: T.any_sync(x > 2),
        lambda x, tx: T.all_sync(x == 2),
        lambda x, tx: T.activemask(),
        lambda x, tx: T.match_any_sync(x),
        lambda x, tx: T.match_all_sync(x),
        lambda x, tx: T.get_lane_idx(),
        lambda x, tx: T.get_warp_idx(),
        lambda x, tx: T.get_warp_group_idx(16, 2),
        lambda x, tx: T.shuffle_elect(64),
        lambda x, tx: T.syncthreads_count(x == 2),
        lambda x, tx: T.syncthreads_count(True),
        lambda x, tx: T.syncthreads_and(x < 5) + 2 * T.syncthreads_and(x < 6),
        lambda x, tx: T.syncthreads_or(x == 5) + 2 * T.syncthreads_or(x == 6),
    ]
    expected = [
        masks(x > 2, lanes),
        t < 64,
        t >= 64,
        masks(t >= 0, lanes),
        [masks(x == x[i], 32)[i] for i in t],
        np.where(t >= 64, 0xFFFFFFFF, 0),
        t % lanes,
        t // lanes,
        t // 32,
        t % 64 == 0,
        *(np.full(128, count) for count in [(x == 2).sum(), 128, 2, 1]),
    ]
    assert_same(per_thread(anywhere_once, x, functions, "uint64"), [np.array(e, "uint64") for e in expected])


@pytest.mark.parametrize("threads", [128, 32, 83])
def test_reductions_cover_the_lanes_that_exist(anywhere_once, threads):
    names = {
        "sum": np.add,
        "max": np.maximum,
        "min": np.minimum,
        "bitand": np.bitwise_and,
        "bitor": np.bitwise_or,
    }
    x = np.random.default_rng(0).integers(-(2**20), 2**20, threads).astype("int32") & ~0x41 | 0x104
    functions = [lambda x, tx, name=name: getattr(T, f"warp_reduce_{name}")(x) for name in names]
    lanes = lanes_of(anywhere_once)
    expected = [f.reduceat(x, range(0, threads, lanes))[np.arange(threads) // lanes] for f in names.values()]
    assert_same(per_thread(anywhere_once, x, functions), expected)


def some_lanes(mask):
    @T.prim_func
    def main(Y: T.Tensor((2, 64), "int32")):
        with T.Kernel(1, threads=64):
            tx = T.get_thread_binding()
            S = T.alloc_shared((64,), "int32")
            if tx < 8:
                S[tx] = T.shfl_xor(tx * 10, 1, mask=mask)
                T.sync_warp(mask)
                Y[0, tx] = S[7 - tx]
                Y[1, tx] = T.activemask()

    return main


def test_a_mask_names_the_lanes_of_a_branch(anywhere_once):
    y = poison((2, 64), "int32")
    anywhere_once.run(some_lanes(0xFF), y)
    assert y[:, :9].tolist() == [[60, 70, 40, 50, 20, 30, 0, 10, 77], [255] * 8 + [77]]


@pytest.mark.parametrize(
    ("mask", "message"), [(0xFFFF, "names lane 8, which is not here"), (0xFE, "leaves it out")]
)
def test_the_simulator_finds_a_wrong_mask(mask, message):
    with pytest.raises(tilewright.KernelError, match=message):
        tilewright.compile(some_lanes(mask), executor="sim")(poison((2, 64), "int32"))


def test_a_shuffle_spans_a_wave_only_where_there_is_one():
    @T.prim_func
    def main(Y: T.Tensor((64,), "int32")):
        with T.Kernel(1, threads=64):
            tx = T.get_thread_binding()
            Y[tx] = T.shfl_xor(tx, 33, width=64)  # here

    y = poison(64, "int32")
    tilewright.compile(main, target="gfx942", executor="sim")(y)
    assert_same(y, np.arange(64) ^ 33)
    with refused("width of 64 is more than a warp: sm_80 has 32 lanes"):
        tilewright.compile(main, target="sm_80")


def test_two_halves_of_a_block_scan_behind_their_own_barriers(anywhere_once):
    @T.macro
    def scan(S, tx, barrier):
        carried = T.alloc_var("int32")
        for level in T.serial(7):
            carried = S[tx] + T.if_then_else(tx % 128 >= 1 << level, S[T.max(tx - (1 << level), 0)], 0)
            T.sync_threads(barrier, 128)
            S[tx] = carried
            T.sync_threads(barrier, 128)

    @T.prim_func
    def main(X: T.Tensor((256,), "int32")):
        with T.Kernel(1, threads=256):
            tx = T.get_thread_binding()
            S = T.alloc_shared((256,), "int32")
            T.copy(X, S)
            if tx < 128:
                scan(S, tx, 0)
            else:
                scan(S, tx, 2)
            T.copy(S, X)

    x = integers((256,), "int32")
    expected = x.reshape(2, 128).cumsum(1).ravel()
    anywhere_once.run(main, x)
    assert_same(x, expected)


def test_extents_and_indices_of_a_launch(hopper):
    n = T.dynamic("n")

    @T.prim_func
    def main(Y: T.Tensor((n, 2, 3, 8), "int32")):
        with T.Kernel(n, 2, threads=(8, 3)):
            (bx, by), (x, y, z) = T.get_block_bindings(), T.get_thread_bindings()
            Y[bx, by, y, x] = T.get_block_extent(0) * 1000 + T.get_thread_extent(1) * 100 + y * 10 + x + z

    out = poison((5, 2, 3, 8), "int32")
    hopper.run(main, out)
    assert_same(out, np.broadcast_to(5300 + np.arange(3)[:, None] * 10 + np.arange(8), out.shape))


def test_any_and_all_of_a_region(hopper):
    @T.prim_func
    def main(X: T.Tensor((64, 4), "int8"), Y: T.Tensor((2, 64), "bool")):
        with T.Kernel(1, threads=(16, 2)):
            for i in T.Parallel(64):
                Y[0, i] = T.any_of(X[i, 1:])
                Y[1, i] = T.all_of(X[i, 1:])

    x, y = integers((64, 4), "int8", 0, 0, 1), np.zeros((2, 64), "bool")
    hopper.run(main, x, y)
    assert_same(y, [x[:, 1:].any(1), x[:, 1:].all(1)])


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        (lambda: T.shfl_xor(1, 1, width=12), "power of two up to 64, not 12"),
        (lambda: T.shfl_sync(1, 0.5), "lane must be an integer"),
        (lambda: T.sync_threads(16, 32), "barriers 0 to 15, not 16"),
        (lambda: T.sync_threads(2, 256), "256 threads in a block of 128"),
        (lambda: T.sync_threads(2, 48), "48 threads are not a multiple of sm_90a's 32 lanes"),
    ],
)
def test_refusals(statement, message):
    def main(A: T.Tensor((8,), "float32")):
        with T.Kernel(1):
            statement()

    with refused(message):
        tilewright.compile(T.prim_func(main), target="sm_90a")
