"""ops.grouped_matmul against one dense cuBLAS product of the same size, in bf16 on the GPU."""

import functools
import itertools
import random

import torch

from tilewright import ops
from timing import Inputs, input_sets, repeated_result, seconds_per_call

#: Groups, rows in all, N and K.
SHAPES = [(8, 16384, 4096, 4096), (8, 4096, 14336, 4096), (64, 32768, 2048, 2048), (32, 512, 4096, 4096)]


def uneven_counts(groups: int, rows: int, seed: int = 0) -> list[int]:
    cuts = sorted(random.Random(seed).choices(range(rows + 1), k=groups - 1))
    return [end - start for start, end in itertools.pairwise([0, *cuts, rows])]


def make_inputs(groups: int, rows: int, n: int, k: int) -> Inputs:
    normal = functools.partial(torch.randn, device="cuda", dtype=torch.bfloat16)
    return normal(rows, k), normal(groups, n, k), torch.tensor(uneven_counts(groups, rows)).int().cuda()


def measure(groups: int, rows: int, n: int, k: int) -> tuple[dict[str, float], float]:
    """Seconds, and the ratio of the largest errors against float64."""
    sets = input_sets(functools.partial(make_inputs, groups, rows, n, k))
    counts = uneven_counts(groups, rows)

    def each_group(a: torch.Tensor, b: torch.Tensor) -> list[torch.Tensor]:
        return [part @ matrix.T for part, matrix in zip(a.split(counts), b, strict=True)]

    contenders = {
        "dense": lambda a, b, _: a @ b[0].T,
        "each": lambda a, b, _: each_group(a, b),
        "ours": lambda a, b, on_device: ops.grouped_matmul(a, b.mT, on_device),
    }
    a, b, _ = sets[0]
    exact = torch.cat(each_group(a.double(), b.double()))
    results = repeated_result("ops.grouped_matmul", contenders["ours"], *sets[0]), torch.cat(each_group(a, b))
    ours, theirs = ((result - exact).abs().max().item() for result in results)
    return seconds_per_call(contenders, sets), ours / theirs


def main() -> None:
    torch.manual_seed(0)
    print(
        "| Groups, rows x N x K | Ours, us | Over one dense GEMM | Over one a group | Error, over cuBLAS's |"
    )
    print("|---" * 5 + "|")
    for groups, rows, n, k in SHAPES:
        seconds, error = measure(groups, rows, n, k)
        ratios = " | ".join(f"{seconds[name] / seconds['ours']:.3f}x" for name in ("dense", "each"))
        print(
            f"| {groups}, {rows} x {n} x {k} | {seconds['ours'] * 1e6:.1f} | {ratios} | {error:.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
