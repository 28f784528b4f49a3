"""The benchmarks' user kernel is the example's own."""

import runpy
from pathlib import Path

PATH = Path(__file__).resolve().parents[1] / "examples" / "gemm_bias_relu.py"

gemm_bias_relu = runpy.run_path(str(PATH))["gemm_bias_relu"]
