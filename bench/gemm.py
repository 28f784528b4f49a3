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
from tilewright import ops
from timing import Inputs, input_sets, seconds_per_call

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
#: The largest error allowed, over the largest value of the float32 product.
TOLERANCES = {"bf16": 2**-7, "f16": 2**-9, "fp8": 2**-5, "int8": 0}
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


def check(contenders: Contenders, inputs: Inputs, bias: torch.Tensor, dtype: str) -> None:
    wide = torch.float64 if dtype == "int8" else torch.float32
    product = inputs[0].to(wide) @ inputs[1].to(wide).T
    for name, contender in contenders.items():
        expected = torch.relu(product + bias) if name == FUSED else product
        error = ((contender(*inputs).to(wide) - expected).abs().max() / product.abs().max()).item()
        if not error <= TOLERANCES[dtype]:
            raise SystemExit(f"{name} is wrong for {dtype}: its relative error is {error:.3g}")


def measure(m: int, n: int, k: int, dtype: str, fused: bool) -> dict[str, float]:
    sets = input_sets(functools.partial(make_inputs, m, n, k, dtype))
    bias = torch.randn(n, device="cuda", dtype=torch.bfloat16)
    contenders = contenders_for(dtype, bias, fused)
    check(contenders, sets[0], bias, dtype)
    return seconds_per_call(contenders, sets)


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_table(shapes: list[Shape], dtype: str, fused: bool) -> None:
    ratios: dict[str, list[float]] = {}
    for m, n, k in shapes:
        if dtype == "int8" and m < LEAST_INT8_ROWS:
            continue
        seconds = measure(m, n, k, dtype, fused)
        baseline = seconds.pop("cuBLAS")
        if not ratios:
            print()
            print_row(dtype, "cuBLAS, us", "TFLOP/s", *seconds)
            print("|---" * (3 + len(seconds)) + "|")
        for name, time in seconds.items():
            ratios.setdefault(name, []).append(baseline / time)
        rate = 2 * m * n * k / baseline / 1e12
        latest = (f"{column[-1]:.3f}x" for column in ratios.values())
        print_row(f"{m} x {n} x {k}", f"{baseline * 1e6:.1f}", f"{rate:.0f}", *latest)
    if ratios:
        for label, summary in [("Geometric mean", statistics.geometric_mean), ("Least", min)]:
            print_row(label, "", "", *(f"{summary(column):.3f}x" for column in ratios.values()))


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
    options = parser.parse_args()
    if not torch.cuda.is_available():
        raise SystemExit("this benchmark needs an NVIDIA GPU, and PyTorch built for CUDA")
    torch.manual_seed(0)
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    everything = options.shapes is None and options.random is None
    listed = SHAPES if everything else options.shapes or []
    drawn = random_shapes(30 if everything else options.random or 0, options.seed)
    for dtype in options.dtypes or ["bf16", "fp8", "int8"]:
        print_table(listed, dtype, options.fused)
    for dtype in options.dtypes or ["bf16"]:
        print_table(drawn, dtype, options.fused)


if __name__ == "__main__":
    main()
