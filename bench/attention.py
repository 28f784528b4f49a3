"""ops.attention against cuDNN, on the GPU. A causal case counts half the work of a full one."""

import argparse
import statistics

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

from tilewright import ops
from timing import Inputs, input_sets, repeated_result, seconds_per_call

DTYPES = {"bf16": torch.bfloat16, "f16": torch.float16}
SHAPES = [(4, 32, 4096, 64), (4, 16, 4096, 128), (1, 16, 16384, 128), (16, 16, 1024, 128)]
#: Our error against float64, over cuDNN's.
MOST_ERROR = 1.5


def cudnn(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, causal: bool) -> torch.Tensor:
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
        return scaled_dot_product_attention(q, k, v, is_causal=causal)


def relative_error(inputs: Inputs, causal: bool) -> float:
    """Of root mean squares against float64, on the head where it is largest."""
    q, k, v = inputs
    ours, theirs = repeated_result("ops.attention", ops.attention, q, k, v, causal), cudnn(q, k, v, causal)
    ratios = []
    for *head, our, their in zip(*(x.flatten(0, 1) for x in (q, k, v, ours, theirs)), strict=True):
        exact = scaled_dot_product_attention(*(x.double() for x in head), is_causal=causal)
        ratios.append((our - exact).norm() / (their - exact).norm())
    return float(torch.stack(ratios).max())


def measure(shape: tuple[int, ...], causal: bool, dtype: torch.dtype) -> float:
    sets = input_sets(lambda: [torch.randn(shape, device="cuda", dtype=dtype) for _ in range(3)])
    error = relative_error(sets[0], causal)
    if not error <= MOST_ERROR:
        raise SystemExit(f"the error of ops.attention is {error:.3g} times cuDNN's for {shape}")
    contenders = {
        "theirs": lambda q, k, v: cudnn(q, k, v, causal),
        "ours": lambda q, k, v: ops.attention(q, k, v, causal),
    }
    theirs, ours = seconds_per_call(contenders, sets).values()
    batch, heads, length, dim = shape
    work = (2 if causal else 4) * batch * heads * length**2 * dim / 1e12
    print(
        f"| {', '.join(map(str, shape))} | {'causal' if causal else 'full'} | {work / theirs:.0f} "
        f"| {work / ours:.0f} | {theirs / ours:.3f} | {error:.2f} |",
        flush=True,
    )
    return theirs / ours


def shape(text: str) -> tuple[int, ...]:
    batch, heads, length, dim = map(int, text.split("x"))
    return batch, heads, length, dim


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", type=shape, default=SHAPES, metavar="BxHxSxD")
    parser.add_argument("--dtype", choices=DTYPES, default="bf16")
    options = parser.parse_args()
    if not torch.cuda.is_available():
        raise SystemExit("this benchmark needs an NVIDIA GPU, and PyTorch built for CUDA")
    torch.manual_seed(0)
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}\n")
    print("| Batch, heads, sequence, dim | Mask | cuDNN, TFLOP/s | ops.attention | x cuDNN | Error x cuDNN |")
    print("|---|---|---|---|---|---|")
    dtype = DTYPES[options.dtype]
    ratios = [measure(size, causal, dtype) for size in options.shapes for causal in (False, True)]
    print(f"\nGeometric mean: {statistics.geometric_mean(ratios):.3f}")


if __name__ == "__main__":
    main()
