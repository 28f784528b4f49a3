"""`while`, `break` and `continue`."""

import random
import runpy

import numpy as np
import pytest

import tilewright
import tilewright.language as T
from support import assert_same, integers, poison, product, refused


def test_each_thread_loops_for_as_long_as_it_needs(anywhere_once):
    @T.prim_func
    def main(Start: T.Tensor((96,), "int32"), Steps: T.Tensor((2, 96), "int32")):
        with T.Kernel(1, threads=96):
            tx = T.get_thread_binding()
            x, steps = T.alloc_var("int32", Start[tx]), T.alloc_var("int32")
            while x != 1:
                steps += 1
                if x % 2 == 0:
                    x //= 2
                    continue
                x = 3 * x + 1
            Steps[0, tx] = steps
            for i in T.Parallel(96):
                y = T.alloc_var("int32", Start[i])
                if y % 5 == 0:
                    continue
                while y > 9:
                    y //= 3
                Steps[1, i] = y

    def collatz(x):
        return 0 if x == 1 else 1 + collatz(x // 2 if x % 2 == 0 else 3 * x + 1)

    def shrunk(y):
        return shrunk(y // 3) if y > 9 else y

    start, steps = integers((96,), "int32", 0, 1, 120), poison((2, 96), "int32")
    anywhere_once.run(main, start, steps)
    assert steps.tolist() == [[collatz(x) for x in start], [shrunk(y) if y % 5 else 77 for y in start]]


def nested_jumps(X, Y, tx):
    for i in range(6):
        if X[tx, i] == 0:
            continue
        for j in range(i, 8):
            if X[tx, j] > 0:
                if X[tx, j] == 3:
                    break
                elif X[tx, j] == 2:
                    continue
                Y[tx] += 1
            Y[tx] = Y[tx] * 3 % 1009 + j
        if X[tx, i] == -3:
            break
            Y[tx] = 0
        Y[tx] += 100


def test_nested_jumps_mean_what_they_do_in_python(anywhere_once):
    @T.prim_func
    def main(X: T.Tensor((64, 8), "int32"), Y: T.Tensor((64,), "int32")):
        with T.Kernel(1, threads=64):
            T.macro(nested_jumps)(X, Y, T.get_thread_binding())

    x, y, expected = integers((64, 8), "int32"), np.ones(64, "int32"), np.ones(64, "int32")
    for tx in range(64):
        nested_jumps(x, expected, tx)
    anywhere_once.run(main, x, y)
    assert_same(y, expected)


def random_block(rng, depth, in_loop, names):
    """Lines of Python that branch on X[t, :] and update Y[t]."""
    lines = []
    for _ in range(rng.randint(1, 3)):
        kind = rng.choice(["update"] + ["if", "if", "for", "while"] * (depth > 0) + ["jump"] * in_loop)
        test = f"X[t, Y[t] % 8] > {rng.randint(-2, 1)}"
        name = f"v{next(names)}"
        heads = {
            "update": [f"Y[t] = (Y[t] * 7 + {rng.randint(1, 99)}) % 1009"],
            "jump": [f"if {test}:", "    " + rng.choice(["break", "continue"])],
            "if": [f"if {test}:"],
            "for": [f"for {name} in range(X[t, {rng.randrange(8)}] + 1):"],
            "while": [f"{name} = variable(0)", f"while {name} < 3:", f"    {name} += 1"],
        }
        lines += heads[kind]
        if kind not in ("update", "jump"):
            lines += ["    " + line for line in random_block(rng, depth - 1, in_loop or kind != "if", names)]
    return lines


@pytest.mark.parametrize("per_thread", [True, False])
@pytest.mark.parametrize("seed", range(12))
def test_random_jumps_agree_with_python(tmp_path, seed, per_thread):
    lines = random_block(random.Random(seed), 3, True, iter(range(999)))
    source = "def body(X, Y, t, variable):\n    for _ in range(3):\n" + "".join(
        f"        {line}\n" for line in lines
    )
    (tmp_path / "program.py").write_text(source)
    body = runpy.run_path(str(tmp_path / "program.py"))["body"]

    @T.prim_func
    def main(X: T.Tensor((96, 8), "int32"), Y: T.Tensor((96,), "int32")):
        with T.Kernel(1 if per_thread else 96, threads=96) as block:
            t = T.get_thread_binding() if per_thread else block
            T.macro(body)(X, Y, t, lambda start: T.alloc_var("int32", start))

    x, y, expected = integers((96, 8), "int32", seed), np.ones(96, "int32"), np.ones(96, "int32")
    for t in range(96):
        body(x, expected, t, int)
    tilewright.compile(main, executor="sim")(x, y)
    assert_same(y, expected)


@pytest.mark.parametrize("jump", ["break", "continue", "outer break", "while"])
def test_jumps_among_pipelined_tiles(anywhere_once, jump):
    @T.macro
    def step(A, B, F, k):
        As, Bs = T.alloc_shared((64, 32), "float16"), T.alloc_shared((32, 64), "float16")
        T.copy(A[0, k * 32], As)
        T.copy(B[k * 32, 0], Bs)
        T.gemm(As, Bs, F)

    @T.prim_func
    def main(
        Stop: T.Tensor((6,), "int32"),
        A: T.Tensor((64, 192), "float16"),
        B: T.Tensor((192, 64), "float16"),
        C: T.Tensor((64, 64), "float32"),
    ):
        with T.Kernel(1, threads=128):
            F = T.alloc_fragment((64, 64), "float32")
            T.clear(F)
            if jump == "break":
                for k in T.Pipelined(6, num_stages=3):
                    step(A, B, F, k)
                    if Stop[k] != 0:
                        T.loop_break()
            elif jump == "continue":
                As, Bs = T.alloc_shared((64, 32), "float16"), T.alloc_shared((32, 64), "float16")
                for k in T.Pipelined(6, num_stages=3):
                    T.copy(A[0, k * 32], As)
                    T.copy(B[k * 32, 0], Bs)
                    if Stop[k] != 0:
                        continue
                    T.gemm(As, Bs, F)
            elif jump == "outer break":
                for pair in T.serial(3):
                    for k in T.Pipelined(2, num_stages=2):
                        step(A, B, F, pair * 2 + k)
                    if Stop[pair * 2 + 1] != 0:
                        break
            else:
                done = T.alloc_var("int32")
                while done == 0 or Stop[done - 1] == 0:
                    for k in T.Pipelined(2, num_stages=2):
                        step(A, B, F, done + k)
                    done += 2
            T.copy(F, C)

    a, b, c = integers((64, 192), "float16", 1), integers((192, 64), "float16", 2), poison((64, 64))
    anywhere_once.run(main, np.array([0, 0, 0, 1, 0, 0], "int32"), a, b, c)
    kept = np.repeat([1, 1, 1, 0, 1, 1] if jump == "continue" else [1, 1, 1, 1, 0, 0], 32)
    assert_same(np.rint(c), product(a * kept, b))


def test_a_loop_reads_what_its_last_iteration_left_in_a_tile(anywhere_once):
    @T.prim_func
    def main(X: T.Tensor((128,), "int32")):
        with T.Kernel(1, threads=128):
            S, R = T.alloc_shared((128,), "int32"), T.alloc_shared((128,), "int32")
            T.copy(X, S)
            while S[0] != 70:
                for i in T.Parallel(128):
                    R[i] = S[(i + 35) % 128]
                T.copy(R, S)
            T.copy(S, X)

    x = np.arange(128, dtype="int32")
    anywhere_once.run(main, x)
    assert_same(x, np.roll(np.arange(128), -70))


def test_no_barrier_stands_under_a_mask(anywhere_once):
    @T.prim_func
    def main(X: T.Tensor((50,), "int32")):
        with T.Kernel(1, threads=128):
            tx = T.get_thread_binding()
            X[tx] = tx
            X[tx + 1] = tx + 100
            T.atomic_add(X[tx - 1], 1000)

    x = poison(50, "int32")
    anywhere_once.run(main, x)
    assert x.tolist() == [1000, *range(1100, 1149)]


def python_condition(A):
    i = 0
    while i < 4:  # here
        i += 1


def endless(A):
    while True:  # here
        A[0] = 1


def break_in_parallel(A):
    for i in T.Parallel(8):
        if A[i] > 0:
            break  # here


def break_in_grid(A):
    for _i, _j in T.grid(2, 4):
        break  # here


def break_outside(A):
    T.loop_break()  # here


def else_after_break(A):
    for i in range(8):  # here
        if A[i] > 0:
            break
    else:
        A[0] = 1


def tiles_after_some_threads_left(A):
    for i in range(8):  # here
        if T.get_thread_binding() == i:
            break
        T.fill(A, 1)


REFUSALS = {
    python_condition: "tests a Python value",
    endless: "never ends",
    break_in_parallel: "none can break",
    break_in_grid: "cannot break in T.grid",
    break_outside: "break must be inside a loop",
    else_after_break: "`else` after a loop with `break`",
    tiles_after_some_threads_left: "depends on the thread",
}


@pytest.mark.parametrize("body", REFUSALS, ids=lambda body: body.__name__)
def test_refusals(body):
    def main(A: T.Tensor((8,), "float32")):
        with T.Kernel(1):
            T.macro(body)(A)

    with refused(REFUSALS[body], marked_in=body):
        tilewright.compile(T.prim_func(main))
