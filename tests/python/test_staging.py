"""What Python's constructs mean inside a kernel. Each kernel is compared with plain Python or NumPy."""

import dataclasses

import numpy as np
import pytest

import tilewright.language as T
from kernels import elementwise
from support import assert_same, integers, poison

Vector = T.Tensor((8,), "int32")
START = np.array([5, -3, 8, 0, -7, 2, 9, -1], np.int32)


def run_serially(backend, body):
    """Runs the macro `body(A, B)` on one thread."""

    @T.prim_func
    def main(A: Vector, B: Vector):
        with T.Kernel(1, threads=32):
            if T.get_thread_binding() == 0:
                body(A, B)

    a, b = START.copy(), poison(8, "int32")
    backend.run(main, a, b)
    return a.tolist(), b.tolist()


def branches(A, B):
    for i in range(8):
        if A[i] > 4:
            B[i] = 1
        elif A[i] < 0 and i % 2 == 1:
            B[i] = 2
        elif not A[i]:
            B[i] = 3
        else:
            B[i] = 4


def conditional_expressions(A, B):
    for i in range(8):
        B[i] = 100 // A[i] if A[i] != 0 and (i < 3 or A[i] < 5) else -A[i]


def chained_comparisons(A, B):
    for i in range(8):
        B[i] = 1 if -3 <= A[i] < 8 != i + 3 else 0


def ranges(A, B):
    for i in range(7, -1, -2):
        B[i] = i
    for i in range(0, 8, 4):
        for j in range(i, A[0]):
            A[j + 1] += j
    for i in range(A[7]):
        B[0] = -1


def swaps(A, B):
    A[0], A[1] = A[1], A[0]
    (x, y), *rest = (A[2], A[3]), A[4], 6
    A[2], A[3], A[4] = rest[0] + rest[1], x, y
    B[0] = A[5] = B[1] = A[5] + 1


def bound_values(A, B):
    x = A[0]
    pair = (A[1], A[2])
    A[0] = 0
    A[1] = 0
    x = x + pair[0]
    x *= pair[1]
    B[0] = x


def augmented_stores(A, B):
    A[0] += 2
    A[1] -= A[0]
    A[2] *= A[2]
    A[4] //= 2
    A[5] <<= 3
    A[6] %= 4
    A[7] ^= 12


def builtin_functions(A, B):
    B[0] = max(A[0], A[1], 3) + min([A[4], A[5]]) + abs(A[1]) + max(2, 1)
    B[1] = sum(A[i] * i for i in range(8))
    B[2] = A[0] ** 3 + 2 ** A[5] + (~A[1] & 6 | 8)
    B[-1] = A[-2]


@pytest.mark.parametrize(
    "body",
    [
        branches,
        conditional_expressions,
        chained_comparisons,
        ranges,
        swaps,
        bound_values,
        augmented_stores,
        builtin_functions,
    ],
)
def test_means_what_python_means(hopper, body):
    a, b = START.tolist(), [77] * 8
    body(a, b)
    assert run_serially(hopper, T.macro(body)) == (a, b)


def test_variables_carry_values_through_loops_and_branches(hopper):
    @T.macro
    def body(A, B):
        total = T.alloc_var("int32")
        largest = T.alloc_var(T.int32, -100)
        for i in T.serial(8):
            fresh = T.alloc_var("int32", init=i)
            fresh += 1
            total = total + A[i] * fresh
            if A[i] > largest:
                largest = A[i]
        before = total
        total, largest = largest, total
        B[0], B[1], B[2] = total, largest, before

    weighted = int((START * np.arange(1, 9)).sum())
    assert run_serially(hopper, body)[1][:3] == [9, weighted, weighted]


def test_variables_in_python_containers_are_stored_to(hopper):
    @dataclasses.dataclass
    class State:
        count: object

    @T.macro
    def body(A, B):
        sums = [T.alloc_var("int32") for _ in range(2)]
        state = State(T.alloc_var("int32"))
        for i in range(8):
            sums[0] = sums[0] + A[i]
            sums[1] += i
            if A[i] > 0:
                state.count = state.count + 1
        B[0], B[1], B[2] = sums[0], sums[1], state.count

    assert run_serially(hopper, body)[1][:3] == [START.sum(), 28, 4]


def test_macros_pass_by_value_unless_asked(hopper):
    @T.macro
    def by_value(A, x):
        A[0] = 100
        x += 1
        return x, x * 2

    @T.macro
    def by_reference(x: T.Ref, amount=10):
        x += amount

    @T.macro
    def body(A, B):
        B[0], B[1] = by_value(A, A[0])
        v = T.alloc_var("int32", 1)
        by_value(A, v)
        by_reference(v)
        by_reference(A[v - 9], amount=v)
        B[2] = v

    a, b = run_serially(hopper, body)
    assert (a[:3], b[:3]) == ([100, -3, 19], [6, 12, 11])


def test_macros_recurse_nest_and_are_methods(hopper):
    class Power:
        @T.macro
        def of(self, x, n):
            if n == 0:
                return 1
            return x * self.of(x, n - 1)

    @T.macro
    def body(A, B):
        count = T.alloc_var("int32")

        @T.macro
        def bump():
            nonlocal count
            count = count + 2

        for i in range(3):
            bump()
        B[0], B[1] = Power().of(A[1], 3), count

    assert run_serially(hopper, body)[1][:2] == [-27, 6]


def test_plain_functions_lambdas_and_dicts_work_on_device_values(hopper):
    def spread(target, values):
        for i, value in enumerate(values):
            target[i] = value

    @T.macro
    def body(A, B):
        for i in range(1):
            B[7] = i
        offsets = {A: 1, B: 2}
        spread(B, [(lambda x: x * offsets[B] + offsets[A])(A[i]) for i in range(4)])

    assert run_serially(hopper, body)[1][:4] == (START[:4] * 2 + 1).tolist()


def test_python_conditions_trace_only_the_taken_side():
    def explode():
        raise AssertionError("traced")

    bias = None

    @T.prim_func
    def main(A: Vector):
        with T.Kernel(1):
            if bias is not None and bias[0] > 0:
                while True:
                    explode()
            A[0] = explode() if bias else 41 + (bias or 1)
            assert bias is None or explode()

    assert "42" in main.script()


def test_python_assertions_are_checked_while_tracing():
    with pytest.raises(AssertionError, match="8 is odd"):

        @T.prim_func
        def main(A: Vector):
            assert A.shape[0] % 2 == 1, f"{A.shape[0]} is odd"


def test_a_value_that_a_loop_would_carry_warns():
    with pytest.warns(UserWarning, match=r"new offset.*T.alloc_var") as caught:

        @T.prim_func
        def main(A: Vector):
            with T.Kernel(1):
                offset = 0
                for i in range(8):
                    A[i] = offset
                    offset += 1

    assert caught[0].filename == __file__


def test_a_python_object_changed_under_a_device_branch_warns():
    with pytest.warns(UserWarning, match="changes a Python object once") as caught:

        @T.prim_func
        def main(A: Vector):
            with T.Kernel(1):
                flags = [0]
                if A[0] > 0:
                    own = [0]
                    own[0] = 1
                    flags[0] = own[0]

    assert len(caught) == 1


def test_buffers_and_values_take_their_python_names():
    @T.prim_func
    def main(Input: Vector):
        with T.Kernel(1):
            staged, spare = T.alloc_shared(8, "int32"), T.alloc_fragment((8,), "int32")
            alias = staged
            T.copy(Input, alias)
            for position in T.Parallel(8):
                doubled = staged[position] * 2
                spare[position] = doubled

    text = main.script()
    assert all(name in text for name in ("Input", "staged", "spare", "position", "doubled"))
    assert "alias" not in text


def test_attributes_of_buffers_and_values():
    n = T.dynamic("n")
    seen = {}

    @T.prim_func
    def main(A: T.Tensor[(n, 4), T.bfloat16]):
        with T.Kernel(n) as (row,):
            seen.update(shape=A.shape, dtype=A.dtype, strides=A.strides, region=A[row : row + 3, 1].shape)
            seen.update(cast=A[row, 0].astype("float32").dtype, sum=(A[row, 0] + 1.5).dtype)

    assert (str(seen.pop("shape")[0]), seen.pop("strides")) == ("n", (4, 1))
    assert seen == {"dtype": "bfloat16", "region": (3, 1), "cast": "float32", "sum": "float32"}


def test_numpy_scalars_are_numbers(hopper):
    a, out = integers(64, "float32"), poison(64)
    hopper.run(
        elementwise(lambda x: np.float32(2) * x + np.int64(3), np.int64(64), ["float32"], "float32"), a, out
    )
    assert_same(out, 2 * a + 3)


def test_thread_and_block_indices(backend):
    @T.prim_func
    def main(Out: T.Tensor((2, 3, 4, 16), "int32")):
        with T.Kernel(3, 2, threads=(16, 4)) as block:
            x, y = T.get_thread_binding(0), T.get_thread_binding(1)
            T.no_set_max_nreg()
            T.sync_threads()
            Out[block[1], T.get_block_binding(0), y, x] = ((block[1] * 3 + block[0]) * 4 + y) * 16 + x

    out = poison((2, 3, 4, 16), "int32")
    backend.run(main, out)
    assert_same(out, np.arange(out.size).reshape(out.shape))


def test_local_arrays_are_private_to_each_thread(backend):
    @T.prim_func
    def main(A: T.Tensor((64, 4), "int32"), B: T.Tensor((64, 4), "int32")):
        with T.Kernel(1, threads=64):
            row = T.alloc_local((4,), "int32")
            t = T.get_thread_binding()
            for j in T.unroll(4):
                row[3 - j] = A[t, j]
            for j in T.Serial(4):
                B[t, j] = row[j]

    a, b = integers((64, 4), "int32"), poison((64, 4), "int32")
    backend.run(main, a, b)
    assert_same(b, a[:, ::-1])


def test_kernel_blocks_run_in_order(backend):
    @T.prim_func
    def main(A: T.Tensor((256,), "int32"), B: T.Tensor((256,), "int32"), step: T.int32):
        with T.Kernel(2) as bx:
            for i in T.Parallel(128):
                A[bx * 128 + i] += step
        with T.Kernel(4) as bx:
            for i in T.Parallel(64):
                B[bx * 64 + i] = A[255 - bx * 64 - i]

    a, b = np.arange(256, dtype=np.int32), poison(256, "int32")
    backend.run(main, a, b, -5)
    assert_same(b, np.arange(256)[::-1] - 5)


def test_dtypes_behave_as_strings():
    assert T.float16 == "float16" and {"float16": 1}[T.float16] == 1
    assert (T.float, T.int, T.float8_e4m3) == ("float32", "int32", "float8_e4m3fn")
    assert (T.bfloat16.bits, T.bfloat16.bytes, T.bool.bytes) == (16, 2, 1)
    assert [T.dtype(x) for x in (np.int8, np.dtype("bfloat16"), float, "f16")] == [
        "int8",
        "bfloat16",
        "float32",
        "float16",
    ]
    assert T.float8_e5m2.as_numpy().itemsize == 1


def test_integer_functions_work_outside_kernels():
    assert [T.ceildiv(7, 2), T.ceildiv(7, -2), T.floordiv(-7, 2), T.floormod(-7, 2)] == [4, -3, -4, 1]
    assert [T.truncdiv(-7, 2), T.truncmod(-7, 2), T.min(3, 2), T.max(1, 5), T.clamp(9, 0, 4)] == [
        -3,
        -1,
        2,
        5,
        4,
    ]
    assert type(T.ceildiv(8, 2)) is int
