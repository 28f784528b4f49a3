"""Scaled, fused and batched products against cuBLAS, on the GPU. A is [M, K] and B is [N, K].

Each cell gives cuBLAS's time over ours, and in brackets our error over cuBLAS's, against float64.
"""

import dataclasses
import functools
import statistics
from collections.abc import Callable, Mapping, Sequence

import torch

from tables import print_row
from tilewright import ops
from timing import Inputs, input_sets, repeated_result, seconds_per_call

Function = Callable[..., torch.Tensor]
Shape = tuple[int, ...]

BF16, FP8 = torch.bfloat16, torch.float8_e4m3fn
BLOCK = 128
SCALED_SHAPES = [
    (4096, 7168, 16384),
    (8192, 8192, 8192),
    (4096, 4096, 4096),
    (2048, 2048, 2048),
    (512, 4096, 4096),
    (128, 4096, 14336),
    (16, 14336, 4096),
]
FUSED_SHAPES = [(4096, 14336, 4096), (4096, 4096, 4096), (8192, 4096, 1024), (128, 14336, 4096)]
BATCHED_SHAPES = [(8, 2048, 2048, 2048), (32, 1024, 1024, 512), (128, 512, 512, 128), (512, 128, 128, 1024)]
#: A float64 product of all the rows would take longer than the timing.
CHECKED_ROWS = 256
MOST_ERROR_RATIO = 1.5


@dataclasses.dataclass
class Case:
    make: Callable[..., Inputs]
    ours: Function
    vendors: Function
    #: Of the first rows.
    exact: Function
    #: What to time ours against, if not the vendor's own version.
    baseline: Function | None = None


def normal(*shape: int, dtype: torch.dtype = BF16) -> torch.Tensor:
    return (torch.randn(shape, device="cuda") * (1 if dtype.is_floating_point else 16)).to(dtype)


def scales(*shape: int) -> torch.Tensor:
    return torch.rand(shape, device="cuda") + 0.5


def first_rows(a: torch.Tensor) -> torch.Tensor:
    return a[..., :CHECKED_ROWS, :].double()


def spread(scale: torch.Tensor, operand: torch.Tensor) -> torch.Tensor:
    for axis, count in enumerate(scale.shape):
        if count not in (1, operand.shape[axis]):
            scale = scale.repeat_interleave(BLOCK, axis)
    return operand.double() * scale


def scaled_case(
    make_scales: Callable[[int, int, int], Inputs], fast: bool = False, dtype: torch.dtype = FP8
) -> Case:
    def make(m: int, n: int, k: int) -> Inputs:
        return normal(m, k, dtype=dtype), normal(n, k, dtype=dtype).T, *make_scales(m, n, k)

    def vendors(a: torch.Tensor, b: torch.Tensor, *both: torch.Tensor) -> torch.Tensor:
        if dtype == FP8:
            return torch._scaled_mm(a, b, *both, out_dtype=BF16, use_fast_accum=fast)
        return (torch._int_mm(a, b) * both[0] * both[1]).to(BF16)

    def exact(a: torch.Tensor, b: torch.Tensor, left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
        return first_rows(spread(left, a)) @ spread(right, b)

    return Case(make, functools.partial(ops.scaled_matmul, fast_accum=fast), vendors, exact)


def tensor_scales(m: int, n: int, k: int) -> Inputs:
    return scales(), scales()


def row_scales(m: int, n: int, k: int) -> Inputs:
    return scales(m, 1), scales(1, n)


def integer_cases() -> dict[str, Case]:
    rows = scaled_case(row_scales, dtype=torch.int8)
    return {"Rows against plain": dataclasses.replace(rows, baseline=lambda a, b, *_: torch._int_mm(a, b))}


def scaled_cases() -> dict[str, Case]:
    one = torch.ones((), device="cuda")
    blocks = scaled_case(lambda m, n, k: (scales(k // BLOCK, m).T, scales(n // BLOCK, k // BLOCK).T))
    return {
        "Tensor": scaled_case(tensor_scales),
        "Tensor, fast": scaled_case(tensor_scales, fast=True),
        "Rows": scaled_case(row_scales),
        "Rows, fast": scaled_case(row_scales, fast=True),
        "Blocks": blocks,
        "Blocks against plain, fast": dataclasses.replace(
            blocks,
            baseline=lambda a, b, *_: torch._scaled_mm(a, b, one, one, out_dtype=BF16, use_fast_accum=True),
        ),
    }


def fused_case(activation: str | None, function: Function, vendors: Function | None = None) -> Case:
    """Timed against cuBLAS's plain product, unless cuBLAS fuses it too."""
    return Case(
        make=lambda m, n, k: (normal(m, k), normal(n, k).T * k**-0.5, normal(n)),
        ours=lambda a, b, bias: ops.matmul(a, b, bias=bias, activation=activation),
        vendors=vendors or (lambda a, b, bias: function(torch.addmm(bias, a, b))),
        exact=lambda a, b, bias: function(first_rows(a) @ b.double() + bias),
        baseline=None if vendors else lambda a, b, bias: a @ b,
    )


def fused_cases() -> dict[str, Case]:
    gelu_tanh = functools.partial(torch.nn.functional.gelu, approximate="tanh")
    fused = torch._addmm_activation
    return {
        "Bias": fused_case(None, lambda x: x, lambda a, b, bias: torch.addmm(bias, a, b)),
        "ReLU": fused_case("relu", torch.relu, lambda a, b, bias: fused(bias, a, b)),
        "GELU, tanh": fused_case("gelu_tanh", gelu_tanh, lambda a, b, bias: fused(bias, a, b, use_gelu=True)),
        "GELU against plain": fused_case("gelu", torch.nn.functional.gelu),
        "SiLU against plain": fused_case("silu", torch.nn.functional.silu),
    }


def batched_cases() -> dict[str, Case]:
    def make(batch: int, m: int, n: int, k: int) -> Inputs:
        return normal(batch, m, k), normal(batch, n, k).mT

    return {"ops.matmul": Case(make, ops.matmul, torch.bmm, lambda a, b: first_rows(a) @ b.double())}


def measure(case: Case, shape: Shape) -> tuple[float, float]:
    """The baseline's time over ours, and our error over the vendor's."""
    sets = input_sets(functools.partial(case.make, *shape))
    exact = case.exact(*sets[0])
    results = repeated_result(f"the product of {shape}", case.ours, *sets[0]), case.vendors(*sets[0])
    ours, theirs = ((first_rows(result) - exact).norm().item() for result in results)
    if not ours <= MOST_ERROR_RATIO * theirs:
        raise SystemExit(f"wrong for {shape}: the error is {ours:.3g}, where cuBLAS's is {theirs:.3g}")
    seconds = seconds_per_call({"baseline": case.baseline or case.vendors, "ours": case.ours}, sets)
    return seconds["baseline"] / seconds["ours"], ours / theirs


def print_table(title: str, cases: Mapping[str, Case], shapes: Sequence[Shape]) -> None:
    print()
    print_row(title, *cases)
    print("|---" * (1 + len(cases)) + "|")
    rows = []
    for shape in shapes:
        rows.append([measure(case, shape) for case in cases.values()])
        print_row(" x ".join(map(str, shape)), *(f"{speed:.3f}x ({error:.2f})" for speed, error in rows[-1]))
    columns = zip(*rows, strict=True)
    print_row(
        "Geometric mean", *(f"{statistics.geometric_mean(c[0] for c in cells):.3f}x" for cells in columns)
    )


def main() -> None:
    if not torch.cuda.is_available():
        raise SystemExit("this benchmark needs an NVIDIA GPU, and PyTorch built for CUDA")
    torch.manual_seed(0)
    print_table("fp8 with scales", scaled_cases(), SCALED_SHAPES)
    print_table("int8 with scales", integer_cases(), SCALED_SHAPES[:-1])
    print_table("bf16 with a bias", fused_cases(), FUSED_SHAPES)
    print_table("bf16, batch x M x N x K", batched_cases(), BATCHED_SHAPES)


if __name__ == "__main__":
    main()
