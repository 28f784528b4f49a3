"""What kernel.check costs beside a plain simulated call, and how long a report takes."""

import concurrent.futures
import multiprocessing
import pathlib
import tempfile

import ml_dtypes
import numpy as np

import tilewright
import tilewright.language as T
from simulator import fastest, peak_megabytes
from tilewright import ops


def gemm() -> tuple[tilewright.JITKernel, list[np.ndarray]]:
    random = np.random.default_rng(0)
    a, b = (random.standard_normal((512, 512), np.float32).astype(ml_dtypes.bfloat16) for _ in range(2))
    return ops.matmul_kernel(a, b.T, target="sm_90a", executor="sim"), [a, b.T]


def doubling() -> tuple[tilewright.JITKernel, list[np.ndarray]]:
    size, block = 1 << 24, 4096

    @T.prim_func
    def double(A: T.Tensor((size,), "float32"), B: T.Tensor((size,), "float32")):
        with T.Kernel(size // block, threads=256) as bx:
            for i in T.Parallel(block):
                B[bx * block + i] = A[bx * block + i] * 2

    return tilewright.compile(double, out_idx=[1], executor="sim"), [np.ones(size, np.float32)]


CASES = {"bfloat16 GEMM, 512 cubed": gemm, "doubling 64 MiB of float32": doubling}


def measure(name: str) -> str:
    kernel, arguments = CASES[name]()
    # Like check, profile works on copies of the arguments.
    kernel.profile(*arguments)
    before = peak_megabytes()
    checked = fastest(lambda: kernel.check(*arguments), runs=2)
    memory = peak_megabytes() - before
    plain = fastest(lambda: kernel(*arguments), runs=2)
    with tempfile.TemporaryDirectory() as folder:
        page = pathlib.Path(folder, "report.html")
        report = fastest(lambda: kernel.report(page), runs=2)
        size = page.stat().st_size
    return f"| {name} | {plain:.2f} | {checked:.2f} | {memory:.0f} | {report * 1e3:.0f} | {size / 1e3:.0f} |"


def main() -> None:
    print("| kernel | call s | check s | checker's MB | report ms | report KB |\n|---|---|---|---|---|---|")
    for name in CASES:
        # A process for each, so that each has its own peak.
        with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            print(pool.submit(measure, name).result(), flush=True)


if __name__ == "__main__":
    main()
