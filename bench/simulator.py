"""The simulator's bfloat16 GEMM against NumPy's float32 matmul on the same cores, and its memory."""

import argparse
import concurrent.futures
import multiprocessing
import resource
import time
from collections.abc import Callable

import ml_dtypes
import numpy as np

from tilewright import ops


def fastest(work: Callable[[], object], runs: int) -> float:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6


def measure(target: str, size: int) -> str:
    random = np.random.default_rng(0)
    a, b = (random.standard_normal((size, size), np.float32).astype(ml_dtypes.bfloat16) for _ in range(2))
    out = np.full((size, size), np.nan, ml_dtypes.bfloat16)
    kernel = ops.matmul_kernel(a, b.T, out, target=target, executor="sim")
    simulated = fastest(lambda: kernel(a, b.T, out), runs=3)
    # The whole process's peak, so it includes Python and NumPy themselves.
    memory = peak_megabytes() - (a.nbytes + b.nbytes + out.nbytes) / 1e6

    wide_a, wide_b = a.astype(np.float32), b.astype(np.float32)
    native = fastest(lambda: wide_a @ wide_b.T, runs=20)
    np.testing.assert_allclose(out.astype(np.float32), wide_a @ wide_b.T, rtol=2**-7, atol=1e-2)
    return f"| {target} | {simulated:.2f} | {native * 1e3:.1f} | {simulated / native:.0f} | {memory:.0f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=1024)
    parser.add_argument("--targets", nargs="+", default=["sm_80", "sm_90a"])
    options = parser.parse_args()
    print("| target | simulator s | NumPy ms | ratio | peak MB beyond the operands |\n|---|---|---|---|---|")
    for target in options.targets:
        # A process for each, so that each has its own peak.
        with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            print(pool.submit(measure, target, options.size).result(), flush=True)


if __name__ == "__main__":
    main()
