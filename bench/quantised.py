"""ops.w4a16_matmul against cuBLAS on the dequantised weight, on the GPU. Groups have 128 rows."""

import functools

import torch

from tilewright import ops, packing
from timing import ROTATED_BYTES, repeated_result, seconds_per_call

GROUP = 128
#: N, K, and the values of M.
SHAPES = [
    (8192, 8192, (1, 16, 32, 64, 128, 512, 4096)),
    (4096, 4096, (1, 16, 128)),
    (14336, 4096, (1, 16, 128)),
    (4096, 14336, (1, 16, 128)),
]

Weights = list[tuple[packing.Int4Weight, torch.Tensor]]


def make_weights(n: int, k: int) -> Weights:
    """Copies of one weight, packed and as [N, K]: enough that even the packed ones leave the L2 cache."""
    codes = torch.randint(-8, 8, (k, n), dtype=torch.int8, device="cuda")
    scales = (torch.randn(k // GROUP, n, device="cuda") / 8).bfloat16()
    packed = packing.pack_int4(codes, scales, group_size=GROUP)
    dense = (codes * scales.repeat_interleave(GROUP, 0)).T.contiguous()
    return [(packed.map(torch.clone), dense.clone()) for _ in range(ROTATED_BYTES // packed.codes.nbytes + 1)]


def measure(m: int, weights: Weights) -> tuple[float, float, float]:
    """Seconds for cuBLAS and for ours, and the ratio of the largest errors against float64."""
    rows = functools.partial(torch.randn, m, weights[0][0].k, device="cuda", dtype=torch.bfloat16)
    sets = [(rows(), packed, dense) for packed, dense in weights]
    contenders = {
        "cuBLAS": lambda a, packed, dense: a @ dense.T,
        "ours": lambda a, packed, dense: ops.w4a16_matmul(a, packed),
    }
    exact = sets[0][0].double() @ sets[0][2].double().T
    results = (
        contenders["cuBLAS"](*sets[0]),
        repeated_result("ops.w4a16_matmul", contenders["ours"], *sets[0]),
    )
    theirs, ours = ((result - exact).abs().max().item() for result in results)
    seconds = seconds_per_call(contenders, sets)
    return seconds["cuBLAS"], seconds["ours"], ours / theirs


def main() -> None:
    torch.manual_seed(0)
    print("| W4A16, M x N x K | bf16 cuBLAS, us | ops.w4a16_matmul, us | Speed | Error, over cuBLAS's |")
    print("|---" * 5 + "|")
    for n, k, heights in SHAPES:
        weights = make_weights(n, k)
        for m in heights:
            theirs, ours, error = measure(m, weights)
            times = f"{theirs * 1e6:.1f} | {ours * 1e6:.1f}"
            print(f"| {m} x {n} x {k} | {times} | {theirs / ours:.2f}x | {error:.2f} |", flush=True)


if __name__ == "__main__":
    main()
