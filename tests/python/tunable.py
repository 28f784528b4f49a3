"""A kernel whose configuration can make it slow, wrong, faulty or endless."""

import numpy as np

import tilewright.language as T
from tilewright import _native

N = 512
#: On a GPU they must outweigh a launch.
SLOW_ROUNDS = 5000 if _native.device_count() else 50


def shifted(way="right", block=128, n=N, shift=1):
    """B = A + shift, unless `way` says otherwise."""
    if way == "unbuildable":
        raise ValueError("no such tile")
    rounds = {"slow": SLOW_ROUNDS, "endless": 2**40}.get(way, 0)

    @T.prim_func
    def add(A: T.Tensor((n,), "int32"), B: T.Tensor((n,), "int32")):
        with T.Kernel(T.ceildiv(n, block), threads=32) as bx:
            tile = T.alloc_shared(2**20 if way == "too large" else block, "int32")
            T.copy(A[bx * block : (bx + 1) * block], tile[0:block])
            if rounds:
                for _ in T.serial(T.int64(rounds)):
                    for i in T.Parallel(block):
                        tile[i] = tile[i] * tile[i] + 1
                T.copy(tile, B[bx * block : (bx + 1) * block])
                T.copy(A[bx * block : (bx + 1) * block], tile)
            for i in T.Parallel(block):
                place = i + ((tile[i] & 1) + 1) * 2**18 if way == "faulty" else i
                if way != "lazy":
                    B[bx * block + i] = tile[place] + shift + (1 if way == "wrong" else 0)

    return add


def ways(*names):
    return [{"way": name} for name in names]


def values(n=N):
    return np.random.default_rng(1).integers(-20, 20, n, np.int32)


def plus_one(a):
    return a + 1


def verdicts(result):
    return [trial.verdict for trial in result.trials]
