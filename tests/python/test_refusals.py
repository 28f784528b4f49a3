"""A broken rule names its cause, and the line marked `# here`."""

import contextlib

import pytest

import tilewright
import tilewright.language as T
from kernels import gemm
from support import refused

Ints = T.Tensor((64,), "int32")
Floats = T.Tensor((64, 64), "float32")


def walrus(A, F):
    A[0] = (x := A[1]) + x  # here


def unknown_name(A, F):
    T.atomic_frobnicate(A[0], 1)  # here


def misspelt_name(A, F):
    T.alloc_shard((4,), "int32")  # here


def loop_over_list(A, F):
    for i in [1, 2]:  # here
        A[i] = 0


def loop_over_buffer(A, F):
    a, b = A  # here


def device_loop_in_comprehension(A, F):
    return [A[i] for i in T.serial(4)]  # here


def too_few_loop_names(A, F):
    for i, j in T.Parallel(2, 2, 2):  # here
        pass


def integer_true_division(A, F):
    A[0] = A[1] / 2  # here


def division_by_zero(A, F):
    A[0] = A[1] // 0  # here


def bits_of_a_float(A, F):
    A[0] = F[0, 0] & 1  # here


def device_bool_in_plain_python(A, F):
    def plain(x):
        return 1 if x > 0 else 2  # here

    A[0] = plain(A[1])


def device_value_as_list_index(A, F):
    A[0] = [1, 2][A[1]]  # here


def value_after_its_loop(A, F):
    for i in range(4):
        x = A[i]
    A[0] = x  # here


def variable_after_its_branch(A, F):
    if A[0] > 0:
        v = T.alloc_var("int32", 5)
    A[1] = v  # here


def index_after_its_loop(A, F):
    for i in range(4):
        A[i] = 0
    A[i] = 1  # here


def python_value_chosen_by_device_branch(A, F):
    x = 0
    if A[0] > 0:
        x = 1
    A[1] = x  # here


def buffer_chosen_by_device_branch(A, F):
    target = F
    if A[0] > 0:
        target = A
    target[0] = 1  # here


def load_overtaken_by_a_store(A, F):
    loads = [A[0]]
    A[0] = 1
    A[1] = loads[0]  # here


def return_from_device_branch(A, F):
    if A[0] > 0:
        return 1  # here


def effect_under_conditional_expression(A, F):
    def bump():
        A[1] = 1  # here
        return 1

    A[2] = bump() if A[0] > 0 else 0


def arithmetic_on_a_buffer(A, F):
    A += 1  # here


def buffer_as_a_value(A, F):
    A[0] = F[1]  # here


def store_to_a_slice(A, F):
    A[0:4] = 1  # here


def slice_with_a_step(A, F):
    T.clear(A[0:8:2])  # here


def too_many_indices(A, F):
    A[0, 1] = 1  # here


def too_few_indices(A, F):
    F[0] = 1  # here


def float_index(A, F):
    A[F[0, 0]] = 1  # here


def unknown_dtype(A, F):
    T.alloc_shared((4,), "float17")  # here


def run_time_tile_size(A, F):
    T.alloc_shared((A[0],), "int32")  # here


def run_time_stage_count(A, F):
    for k in T.Pipelined(4, num_stages=A[0]):  # here
        pass


def zero_step(A, F):
    for i in range(0, 4, 0):  # here
        pass


def nested_kernel(A, F):
    with T.Kernel(1):  # here
        pass


def output_inside_kernel(A, F):
    T.empty((4,), "int32")  # here


def copy_of_another_shape(A, F):
    tile = T.alloc_shared((32, 64), "float32")
    T.copy(F, tile)  # here


def copy_of_a_number(A, F):
    T.copy(3, A)  # here


def copy_inside_parallel(A, F):
    tile = T.alloc_shared((64,), "int32")
    for i in T.Parallel(4):
        T.copy(A, tile)  # here


def dependent_parallel_iterations(A, F):
    for i in T.Parallel(64):
        A[0] += A[i]  # here


def gemm_from_global(A, F):
    c = T.alloc_fragment((64, 64), "float32")
    T.gemm(F, F, c)  # here


def gemm_shapes(A, F):
    a = T.alloc_shared((64, 32), "float16")
    c = T.alloc_fragment((64, 64), "float32")
    T.gemm(a, a, c)  # here


def gemm_precision(A, F):
    T.gemm(F, F, F, precision="high")  # here


def reduction_shape(A, F):
    a, out = T.alloc_fragment((64, 32), "float32"), T.alloc_fragment((32,), "float32")
    T.reduce_sum(a, out, dim=1)  # here


def reference_to_a_value(A, F):
    @T.macro
    def bump(x: T.Ref):
        x += 1

    bump(A[0] + 1)  # here


CASES = {
    walrus: "`:=` is unsupported",
    unknown_name: "T.atomic_frobnicate is unsupported",
    misspelt_name: "did you mean T.alloc_shared",
    loop_over_list: "takes range.*not a list",
    loop_over_buffer: "cannot iterate over the buffer A",
    device_loop_in_comprehension: "needs a `for` statement",
    too_few_loop_names: "3 indices, but names 2",
    integer_true_division: "integer operands.*use `//`",
    division_by_zero: "divided by zero",
    bits_of_a_float: "takes integers, not float32",
    device_bool_in_plain_python: "as a bool.*T.if_then_else",
    device_value_as_list_index: "Python needs an integer",
    value_after_its_loop: "x was assigned inside the loop.*T.alloc_var",
    variable_after_its_branch: "v was assigned inside the branch",
    index_after_its_loop: "i was assigned inside the loop",
    python_value_chosen_by_device_branch: "x was assigned inside the branch",
    buffer_chosen_by_device_branch: "target was assigned inside the branch",
    load_overtaken_by_a_store: "element of 'A'.*before line",
    return_from_device_branch: "cannot return from inside the device branch",
    effect_under_conditional_expression: "whatever the condition",
    arithmetic_on_a_buffer: "single elements, not all of A",
    buffer_as_a_value: r"expected a number.*F\[1\]",
    store_to_a_slice: "slice of A; use T.copy",
    slice_with_a_step: "step 2",
    too_many_indices: "A has 1 axes, but is given 2",
    too_few_indices: "takes 2 indices, not 1",
    float_index: "must be an integer",
    unknown_dtype: "float17",
    run_time_tile_size: "positive constants",
    run_time_stage_count: "num_stages must be an integer",
    zero_step: "step must be a constant other than 0",
    nested_kernel: "cannot nest",
    output_inside_kernel: "T.empty declares an output",
    copy_of_another_shape: r"'F' gives \[64, 64\] and 'tile' gives \[32, 64\]",
    copy_of_a_number: "source must be a buffer",
    copy_inside_parallel: "inside a Parallel loop",
    dependent_parallel_iterations: "must be independent",
    gemm_from_global: "'F' is neither",
    gemm_shapes: r"'a' is \[64, 32\]",
    gemm_precision: "precision must be",
    reduction_shape: r"gives \[64\], but 'out' is \[32\]",
    reference_to_a_value: "is a T.Ref",
}


@pytest.mark.parametrize("body", CASES)
def test_statement(body):
    with refused(CASES[body], marked_in=body):

        @T.prim_func
        def main(A: Ints, F: Floats):
            with T.Kernel(1):
                T.macro(body)(A, F)


def test_unknown_names_are_also_attribute_errors():
    assert not hasattr(T, "atomic_frobnicate")


def test_parameter_without_a_type():
    with refused("parameter B of main needs a type"):

        @T.prim_func
        def main(A: Ints, B):
            pass


def test_function_without_a_kernel():
    with refused("has no Kernel block"):

        @T.prim_func
        def main(A: Ints):
            pass


def test_statement_outside_the_kernel():
    with refused("inside `with T.Kernel"):

        @T.prim_func
        def main(A: Ints):
            T.clear(A)  # here


def test_language_outside_any_function():
    with refused("T.Kernel can only be used while"):
        T.Kernel(1)  # here


def test_exception_caught_outside_its_device_loop():
    with refused("an exception left the device loop"):

        @T.prim_func
        def main(A: Ints):
            with T.Kernel(1), contextlib.suppress(KeyError):
                for i in range(4):
                    raise KeyError


def test_too_many_threads():
    with refused("1024 threads, not 2048"):

        @T.prim_func
        def main(A: Ints):
            with T.Kernel(1, threads=(1024, 2)):  # here
                pass


def test_size_that_no_tensor_gives():
    with refused("'n' is not defined"):

        @T.prim_func
        def main(A: Ints):
            with T.Kernel(T.dynamic("n")):  # here
                pass


def test_buffer_of_another_program():
    kept = []

    @T.prim_func
    def first(A: Ints):
        kept.append(A)
        with T.Kernel(1):
            pass

    with refused("A belongs to another program"):

        @T.prim_func
        def second(B: Ints):
            with T.Kernel(1):
                B[0] = kept[0][0]  # here


@pytest.mark.parametrize("target", ["sm_80", "sm_89", "sm_90a"])
def test_tile_too_large_for_the_target(target):
    with refused(rf"(?s)(?=.*shared memory)(?=.*{target})(?=.*a_shared)"):
        tilewright.compile(gemm(512, 512, 2048, tile=(128, 128, 512)), target=target)


@pytest.mark.parametrize(
    ("options", "pattern"),
    [
        ({"target": "sm_1"}, "sm_1.*sm_80"),
        ({"executor": "tpu"}, "tpu"),
        ({"chip": "z80"}, "z80"),
        ({"out_idx": [3]}, r"out_idx is \[3\].*A, B, C"),
        ({"out_idx": "C"}, "out_idx is 'C'"),
        ({"out_idx": [2, -1]}, "C twice"),
        ({"schedule": {"unroll": True}}, "unknown schedule key 'unroll'"),
        ({"schedule": {"cluster": "2"}}, "must be int"),
    ],
)
def test_compile_options(options, pattern):
    with refused(pattern, tilewright.ArgumentError):
        tilewright.compile(gemm(64, 64, 64), **options)


def test_errors_share_a_base():
    names = ["CompileError", "ArgumentError", "KernelError", "ToolchainError", "InternalError"]
    assert all(issubclass(getattr(tilewright, name), tilewright.Error) for name in names)
