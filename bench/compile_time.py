"""How long the example's kernel takes to compile, from an empty cache in a fresh process. It needs no GPU."""

import argparse
import concurrent.futures
import multiprocessing
import os
import statistics
import tempfile
import time

import tilewright


def compile_once(cache: str) -> dict[str, float]:
    # The CUDA driver keeps a cache of its own, which NVRTC also reads.
    os.environ.update(TILEWRIGHT_CACHE_DIR=cache, CUDA_CACHE_DISABLE="1")
    start = time.perf_counter()
    from example import gemm_bias_relu

    func = gemm_bias_relu.get_tir(M=4096, N=4096, K=4096)
    staged = time.perf_counter()
    kernel = tilewright.compile(func, target="sm_90a", executor="auto")
    kernel.get_kernel_source()
    printed = time.perf_counter()
    kernel.binary()
    built = time.perf_counter()
    return {
        "staging": staged - start,
        "passes and printing": printed - staged,
        "NVRTC, loading it included": built - printed,
        "total": built - start,
    }


def in_fresh_process() -> dict[str, float]:
    context = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as cache, concurrent.futures.ProcessPoolExecutor(1, context) as pool:
        return pool.submit(compile_once, cache).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    runs = [in_fresh_process() for _ in range(parser.parse_args().runs)]
    print("| step | median ms | slowest ms |\n|---|---|---|")
    for step in runs[0]:
        times = [run[step] * 1e3 for run in runs]
        print(f"| {step} | {statistics.median(times):.0f} | {max(times):.0f} |")


if __name__ == "__main__":
    main()
