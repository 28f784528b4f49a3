"""ops.matmul and a user's fused GEMM against cuBLAS, on the GPU. A is [M, K] and B is [N, K]."""

import argparse
import functools
from collections.abc import Callable

import torch

from example import gemm_bias_relu
from tilewright import ops
from timing import Inputs, input_sets, seconds_per_call

DTYPES = {"bf16": torch.bfloat16, "f16": torch.float16, "fp8": torch.float8_e4m3fn, "int8": torch.int8}
SHAPES = [(4096, 4096, 4096), (8192, 8192, 8192), (4096, 14336, 4096)]
#: The largest error allowed, over the largest value of the float32 product.
TOLERANCES = {"bf16": 2**-7, "f16": 2**-9, "fp8": 2**-5, "int8": 0}
FUSED = "bias + ReLU"

Contenders = dict[str, Callable[..., torch.Tensor]]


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


def contenders_for(dtype: str, bias: torch.Tensor) -> Contenders:
    contenders = {
        "cuBLAS": cublas(dtype),
        "ops.matmul": lambda a, b: ops.matmul(a, b.T, fast_accum=dtype == "fp8"),
    }
    if dtype == "bf16":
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


def measure(m: int, n: int, k: int, dtype: str) -> None:
    sets = input_sets(functools.partial(make_inputs, m, n, k, dtype))
    bias = torch.randn(n, device="cuda", dtype=torch.bfloat16)
    contenders = contenders_for(dtype, bias)
    check(contenders, sets[0], bias, dtype)
    seconds = seconds_per_call(contenders, sets)
    for name, time in seconds.items():
        rate, ratio = 2 * m * n * k / time / 1e12, seconds["cuBLAS"] / time
        print(
            f"| {m} x {n} x {k} | {dtype} | {name} | {time * 1e6:.1f} | {rate:.0f} | {ratio:.3f} |",
            flush=True,
        )


def shape(text: str) -> tuple[int, int, int]:
    m, n, k = map(int, text.split("x"))
    return m, n, k


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", type=shape, default=SHAPES, metavar="MxNxK")
    parser.add_argument("--dtypes", nargs="+", choices=DTYPES, default=["bf16", "f16"])
    options = parser.parse_args()
    if not torch.cuda.is_available():
        raise SystemExit("this benchmark needs an NVIDIA GPU, and PyTorch built for CUDA")
    torch.manual_seed(0)
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}\n")
    print("| M x N x K | type | contender | us | TFLOP/s | x cuBLAS |\n|---|---|---|---|---|---|")
    for dtype in options.dtypes:
        for m, n, k in options.shapes:
            measure(m, n, k, dtype)


if __name__ == "__main__":
    main()
