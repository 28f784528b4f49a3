"""ops.matmul and a user's fused GEMM against cuBLAS, on the GPU. A is [M, K] and B is [N, K].

With no arguments it prints ten shapes in bf16, fp8 and int8, and then 30 random ones in bf16.
"""

import argparse
import functools
import random
import statistics
from collections.abc import Callable

import torch

from example import gemm_bias_relu
from tables import print_row
from tilewright import ops
from timing import Inputs, input_sets, repeated_result, seconds_per_call

DTYPES = {"bf16": torch.bfloat16, "f16": torch.float16, "fp8": torch.float8_e4m3fn, "int8": torch.int8}
SHAPES = [
    (1024, 1024, 1024),
    (2048, 2048, 2048),
    (4096, 4096, 4096),
    (8192, 8192, 8192),
    (4096, 14336, 4096),
    (4096, 4096, 14336),
    (512, 4096, 4096),
    (128, 4096, 14336),
    (16, 14336, 4096),
    (4100, 4112, 4112),
]
#: torch._int_mm refuses fewer.
LEAST_INT8_ROWS = 17
#: Our error against float64, over cuBLAS's.
MOST_ERROR = 1.5
FUSED = "bias + ReLU"

Contenders = dict[str, Callable[..., torch.Tensor]]
Shape = tuple[int, int, int]


def random_shapes(count: int, seed: int) -> list[Shape]:
    """M is log-uniform, so that half of the shapes have at most 128 rows."""
    source = random.Random(seed)
    width = functools.partial(source.randrange, 512, 16384 + 1, 16)
    return [(round(2 ** source.uniform(0, 14)), width(), width()) for _ in range(count)]


def make_inputs(m: int, n: int, k: int, dtype: str) -> Inputs:
    scale = 16 if dtype == "int8" else 1
    a, b = ((torch.randn(rows, k, device="cuda") * scale).to(DTYPES[dtype]) for rows in (m, n))
    return a, b


def cublas(dtype: str) -> Callable[..., torch.Tensor]:
    if dtype == "int8":
        return lambda a, b: torch._int_mm(a, b.T)
    if dtype == "fp8":
        one = torch.ones((), device="cuda")
        return lambda a, b: torch._scaled_mm(a, b.T, one, one, out_dtype=torch.bfloat16, use_fast_accum=True)
    return lambda a, b: a @ b.T


def contenders_for(dtype: str, bias: torch.Tensor, fused: bool) -> Contenders:
    contenders = {
        "cuBLAS": cublas(dtype),
        "ops.matmul": lambda a, b: ops.matmul(a, b.T, fast_accum=dtype == "fp8"),
    }
    if fused and dtype == "bf16":
        contenders[FUSED] = lambda a, b: gemm_bias_relu(a, b, bias)
    return contenders


def relative_error(contenders: Contenders, inputs: Inputs, bias: torch.Tensor | float = 0) -> float:
    """The largest among our contenders of the root mean square against float64, over cuBLAS's."""
    product = inputs[0].double() @ inputs[1].double().T
    errors = {}
    for name, contender in contenders.items():
        result = contender(*inputs) if name == "cuBLAS" else repeated_result(name, contender, *inputs)
        errors[name] = (result - (torch.relu(product + bias) if name == FUSED else product)).norm().item()
    theirs = errors.pop("cuBLAS")
    for name, error in errors.items():
        if not error <= MOST_ERROR * theirs:
            raise SystemExit(f"the error of {name} is {error:.3g}, and that of cuBLAS {theirs:.3g}")
    return max(errors.values()) / theirs if theirs else 1


def measure(m: int, n: int, k: int, dtype: str, fused: bool) -> tuple[dict[str, float], float]:
    sets = input_sets(functools.partial(make_inputs, m, n, k, dtype))
    bias = torch.randn(n, device="cuda", dtype=torch.bfloat16)
    contenders = contenders_for(dtype, bias, fused)
    error = relative_error(contenders, sets[0], bias)
    return seconds_per_call(contenders, sets), error


def print_table(shapes: list[Shape], dtype: str, fused: bool) -> dict[Shape, float]:
    """Returns the speed of ops.matmul over cuBLAS's."""
    shapes = [shape for shape in shapes if dtype != "int8" or shape[0] >= LEAST_INT8_ROWS]
    ratios: dict[str, list[float]] = {}
    for m, n, k in shapes:
        seconds, error = measure(m, n, k, dtype, fused)
        baseline = seconds.pop("cuBLAS")
        if not ratios:
            print()
            print_row(dtype, "cuBLAS, us", "TFLOP/s", *seconds, "Error, over cuBLAS's")
            print("|---" * (4 + len(seconds)) + "|")
        for name, time in seconds.items():
            ratios.setdefault(name, []).append(baseline / time)
        rate = 2 * m * n * k / baseline / 1e12
        latest = (f"{column[-1]:.3f}x" for column in ratios.values())
        print_row(f"{m} x {n} x {k}", f"{baseline * 1e6:.1f}", f"{rate:.0f}", *latest, f"{error:.2f}")
    if not ratios:
        return {}
    for label, summary in [("Geometric mean", statistics.geometric_mean), ("Least", min)]:
        print_row(label, "", "", *(f"{summary(column):.3f}x" for column in ratios.values()), "")
    return dict(zip(shapes, ratios["ops.matmul"], strict=True))


def shape(text: str) -> Shape:
    m, n, k = map(int, text.split("x"))
    return m, n, k


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", type=shape, metavar="MxNxK")
    parser.add_argument("--random", type=int, metavar="COUNT", help="draw this many shapes")
    parser.add_argument("--seed", type=int, default=0, help="of the random shapes")
    parser.add_argument("--dtypes", nargs="+", choices=DTYPES)
    parser.add_argument("--fused", action="store_true", help="time the example's kernel too, in bf16")
    parser.add_argument("--chart", metavar="SVG", help="draw the first tables, with Matplotlib")
    options = parser.parse_args()
    if not torch.cuda.is_available():
        raise SystemExit("this benchmark needs an NVIDIA GPU, and PyTorch built for CUDA")
    torch.manual_seed(0)
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    everything = options.shapes is None and options.random is None
    listed = SHAPES if everything else options.shapes or []
    drawn = random_shapes(30 if everything else options.random or 0, options.seed)
    dtypes = options.dtypes or ["bf16", "fp8", "int8"]
    ratios = {dtype: print_table(listed, dtype, options.fused) for dtype in dtypes}
    if options.chart:
        from chart import draw

        draw(ratios, f"ops.matmul over cuBLAS, on an {torch.cuda.get_device_name()}", options.chart)
    for dtype in options.dtypes or ["bf16"]:
        print_table(drawn, dtype, options.fused)


if __name__ == "__main__":
    main()
