"""The two declaration styles, and the memo."""

import concurrent.futures
import dataclasses
import math
import sys
import types

import numpy as np
import pytest

import tilewright
import tilewright.language as T
from support import assert_same, integers, refused
from tilewright import ArgumentError

STORED = 7
SETTINGS = types.SimpleNamespace(offset=0, table=[0])


def stored_value():
    return STORED + SETTINGS.offset + SETTINGS.table[0]


def constant_program(value):
    @T.prim_func
    def main(Out: T.Tensor((1,), "float32")):
        with T.Kernel(1):
            T.fill(Out, value)

    return main


@tilewright.jit
def scale(A, factor: T.float32, block=32, dtype=T.float32):
    rows, columns = T.const("rows columns")
    assert rows > 0
    Sum = T.empty(rows, columns, dtype=dtype)
    A: T.Tensor((rows, columns), dtype)
    Product = T.empty((rows, columns), A.dtype)
    with T.Kernel(rows, T.ceildiv(columns, block)) as (row, bx):
        for j in T.Parallel(block):
            Product[row, bx * block + j] = A[row, bx * block + j] * factor
            Sum[row, bx * block + j] = A[row, bx * block + j] + factor
    return Product, Sum


def test_eager_call_reads_sizes_and_returns_outputs_in_order():
    for shape, factor in [((3, 40), 2.0), ((5, 7), -1.5), ((3, 40), 3)]:
        a = integers(shape, "float32")
        product, total = scale(a, factor)
        assert_same(product, a * factor)
        assert_same(total, a + factor)
    a = integers((2, 9), "float16")
    assert_same(scale(factor=2, A=a, dtype="float16")[0], a * 2)


def test_eager_compile_takes_sizes_or_tensors():
    a = integers((3, 40), "float32")
    kernel = scale.compile(rows=3, columns=40)
    assert kernel is scale.compile(columns=40, rows=3, block=32) is scale.compile(a, 1.0)
    assert kernel is not scale.compile(rows=3, columns=41)
    assert_same(kernel(a, 2)[0], a * 2)
    assert "Product" in scale.get_tir(rows=3, columns=40).script()


def test_eager_sizes_are_python_numbers_inside_the_kernel():
    @tilewright.jit
    def main(A):
        n = T.const("n")
        if n % 2:
            raise ValueError("odd")
        A: T.Tensor((n,), "int32")
        with T.Kernel(1):
            T.fill(A, len(str(n)) if n > 9 else -1)

    a = np.zeros(120, np.int32)
    main(a)
    assert set(a) == {3}
    with pytest.raises(ValueError, match="odd"):
        main(a[:5])


def test_eager_dynamic_sizes_constant_strides_and_absent_tensors():
    @tilewright.jit
    def main(A, Bias=None):
        n = T.dynamic("n")
        stride = T.const("stride")
        A: T.StridedTensor((n,), (stride,), "int32")
        Bias: T.Tensor((n,), "int32")
        Out = T.empty((n,), "int32")
        with T.Kernel(T.ceildiv(n, 32)) as bx:
            for i in T.Parallel(32):
                Out[bx * 32 + i] = A[bx * 32 + i] + (0 if Bias is None else Bias[bx * 32 + i])
        return Out

    a = np.arange(100, dtype=np.int32)
    assert_same(main(a[::3]), a[::3])
    assert_same(main(a[::2], a[:50]), a[::2] + a[:50])
    assert main.compile(a[:10]) is main.compile(a[:70])


def test_eager_with_types_in_the_signature():
    @tilewright.jit
    def main(A: T.Tensor((4,), "int32"), step: int):
        with T.Kernel(1):
            for i in T.Parallel(4):
                A[i] += step

    a = np.zeros(4, np.int32)
    assert main(a, 2) is None
    main(a, step=5)
    assert_same(a, [7] * 4)


def test_eager_refusals():
    a = integers((3, 40), "float32")
    with refused("'A' must have rank 2", ArgumentError):
        scale(a[0], 1.0)
    with refused("'A'.*but got list", ArgumentError):
        scale([[1.0]], 1.0)
    with refused("missing.*factor", ArgumentError):
        scale(a)
    with refused("T.const has no value for columns"):
        scale.compile(rows=3)
    with refused("depth is neither a parameter", ArgumentError):
        scale.compile(rows=3, columns=4, depth=5)
    with refused("out_idx does not apply", ArgumentError):
        tilewright.jit(out_idx=-1)(scale.__wrapped__)
    with refused("no option 'targte'", ArgumentError):
        tilewright.jit(targte="sm_80")


def test_eager_size_needed_as_a_number_too_early():
    @tilewright.jit
    def main(A):
        n = T.const("n")
        root = math.sqrt(n)  # here
        A: T.Tensor((n,), "float32")

    with refused("numbers only below the parameters' annotations"):
        main(np.zeros(4, np.float32))


def test_eager_outputs_must_be_returned():
    @tilewright.jit
    def main(A):
        A: T.Tensor((4,), "int32")
        Out = T.empty((4,), "int32")
        with T.Kernel(1):
            T.copy(A, Out)
        return A

    with refused(r"must return each of its T.empty tensors.*\(Out\)"):
        main(np.zeros(4, np.int32))


def test_out_idx_picks_and_orders_outputs():
    @T.prim_func
    def main(First: T.Tensor((2,), "int8"), n: T.int32, Last: T.Tensor((3,), "bfloat16")):
        with T.Kernel(1):
            T.fill(First, n)
            T.fill(Last, -n)

    indices = [-1, 0]
    last, first = tilewright.compile(main, out_idx=indices)(5)
    assert (first.tolist(), last.tolist(), last.dtype.name, indices) == (
        [5, 5],
        [-5] * 3,
        "bfloat16",
        [-1, 0],
    )
    assert tilewright.jit(out_idx=0)(main)(6, last).tolist() == [6, 6]


def test_tilelangs_options_are_accepted():
    kernel = tilewright.compile(
        constant_program(1),
        out_idx=[0],
        target="cuda",
        execution_backend="cython",
        verbose=True,
        compile_flags=["-O3"],
        pass_configs={tilewright.PassConfigKey.TL_ENABLE_FAST_MATH: True, "tl.long_gone": 1},
    )
    assert kernel()[0] == 1


def test_factory_is_memoised_on_its_arguments():
    calls = []

    @tilewright.jit(out_idx=[0])
    def factory(value, unused=None):
        calls.append(value)
        return constant_program(value)

    first = factory(1)
    assert factory(2) is not first
    assert factory(value=1) is first is factory(1, None) is factory.compile(1)
    assert calls == [1, 2]
    assert isinstance(factory.get_tir(1), T.PrimFunc)


def test_equal_arguments_that_differ_are_told_apart():
    @tilewright.jit(out_idx=0)
    def factory(value):
        return constant_program(value if isinstance(value, float) else len(type(value).__name__))

    assert [factory(value)()[0] for value in (1, True, 1.0)] == [3, 4, 1]
    assert [np.signbit(factory(value)()[0]) for value in (0.0, -0.0)] == [False, True]


def test_memo_sees_changed_arguments():
    @dataclasses.dataclass
    class Record:
        value: int

    class Plain:
        value = 1

        def read(self):
            return self.inner[0]

    @tilewright.jit(out_idx=0)
    def factory(items, record, plain, function):
        return constant_program(items[0] + record.value + plain.value + plain.read() + function())

    captured = 0
    arguments = items, record, plain, _ = [0], Record(0), Plain(), lambda: captured
    plain.inner = np.zeros(1)
    assert factory(*arguments)()[0] == 1
    items[0] = 10
    assert factory(*arguments)()[0] == 11
    record.value = 100
    assert factory(*arguments)()[0] == 111
    Plain.value = 2
    assert factory(*arguments)()[0] == 112
    plain.value = 3
    assert factory(*arguments)()[0] == 113
    plain.inner[0] = 1000
    assert factory(*arguments)()[0] == 1113
    captured = 10000
    assert factory(*arguments)()[0] == 11113
    assert factory(*arguments) is factory(*arguments)


@pytest.mark.parametrize("style", ["factory", "eager"])
def test_memo_sees_changed_globals_and_closures(style, monkeypatch):
    captured = 0

    @T.macro
    def write(Out):
        T.fill(Out, stored_value() + captured)

    @tilewright.jit
    def eager():
        Out = T.empty((1,), "float32")
        with T.Kernel(1):
            write(Out)
        return Out

    @tilewright.jit(out_idx=0)
    def factory():
        return constant_program(stored_value() + captured)

    def run():
        return (eager() if style == "eager" else factory()())[0]

    assert run() == 7
    monkeypatch.setattr(sys.modules[__name__], "STORED", 8)
    assert run() == 8
    monkeypatch.setattr(SETTINGS, "offset", 10)
    monkeypatch.setattr(SETTINGS, "table", [0])
    assert run() == 18
    SETTINGS.table[0] = 100
    assert run() == 118
    captured = 1000
    assert run() == 1118


def test_function_that_reaches_too_much_is_built_anew():
    table = [[i] for i in range(10000)]
    factory = tilewright.jit(out_idx=0)(lambda: constant_program(table[5][0]))
    with pytest.warns(UserWarning, match="too many to watch"):
        assert factory()()[0] == 5
        table[5][0] = 6
        assert factory()()[0] == 6


def test_memo_follows_the_default_target(monkeypatch):
    factory = tilewright.jit(constant_program)
    monkeypatch.setenv("TILEWRIGHT_TARGET", "sm_80")
    assert factory(1).target == "sm_80"
    monkeypatch.setenv("TILEWRIGHT_TARGET", "sm_89")
    assert factory(1).target == "sm_89"


def test_threads_stage_and_run_at_once():
    factory = tilewright.jit(out_idx=0)(constant_program)
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda value: factory(value % 8)()[0], range(32))
    assert list(results) == [value % 8 for value in range(32)]


def test_factory_must_return_a_program():
    with refused("must return a @T.prim_func"):
        tilewright.jit(lambda: 3)()
