"""Ten of TileLang's example files, each with the configuration that the file itself runs."""

import dataclasses
import importlib.util
import multiprocessing
import runpy
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

#: The files import these for their references, which are not run here.
REFERENCE_PACKAGES = {
    "einops": [],
    "fla": ["fla.ops", "fla.ops.linear_attn", "fla.modules", "fla.modules.l2norm"],
}


@dataclasses.dataclass(frozen=True)
class Case:
    file: str
    function: str
    arguments: dict[str, Any]
    #: Inputs that hold one value, not random ones: those that the kernel adds to or overwrites.
    fills: dict[str, float] = dataclasses.field(default_factory=dict)

    def load(self, examples: Path) -> Any:
        """The file's `@jit` function, from whichever compiler `tilelang` names."""
        for package, modules in REFERENCE_PACKAGES.items():
            if package not in sys.modules and importlib.util.find_spec(package) is None:
                sys.modules.update(dict.fromkeys([package, *modules], mock.MagicMock()))
        return runpy.run_path(str(examples / self.file))[self.function]


def _arguments(names: str, *values: Any) -> dict[str, Any]:
    return dict(zip(names.split(), values, strict=True))


_GEMM = "M N K block_M block_N block_K"
_ATTENTION = "batch heads seq_len dim is_causal block_M block_N"

CASES = {
    "gemm": Case("gemm/example_gemm.py", "matmul", _arguments(_GEMM, 4096, 4096, 4096, 128, 128, 32)),
    "gemm_splitk": Case(
        "gemm_splitk/example_tilelang_gemm_splitk.py",
        "matmul",
        _arguments(f"{_GEMM} split_k", 4096, 4096, 4096, 128, 128, 32, 4),
        {"C": 0},
    ),
    "gemm_fp8": Case(
        "gemm_fp8/example_tilelang_gemm_fp8.py",
        "matmul",
        _arguments(f"{_GEMM} dtype", 4096, 4096, 4096, 128, 128, 64, "float8_e4m3fn"),
    ),
    "mha_forward": Case(
        "flash_attention/example_mha_fwd_bshd.py",
        "flashattn",
        _arguments(f"{_ATTENTION} num_stages threads", 8, 32, 4096, 128, False, 128, 128, 1, 128),
    ),
    "gqa_forward": Case(
        "flash_attention/example_gqa_fwd_bshd.py",
        "flashattn",
        _arguments(f"{_ATTENTION} num_stages threads groups", 1, 64, 4096, 128, False, 64, 64, 2, 128, 16),
    ),
    "mha_backward": Case(
        "flash_attention/example_mha_bwd_bshd.py",
        "flashattn_bwd",
        _arguments(_ATTENTION, 8, 32, 1024, 64, False, 64, 64),
        # About what the forward pass leaves in `lse` for such inputs.
        {"lse": 10.7, "dQ": 0, "dK": 0, "dV": 0},
    ),
    "mla_decode": Case(
        "deepseek_mla/example_mla_decode.py",
        "flashattn",
        _arguments(
            "batch heads kv_head_num seqlen_kv dim pe_dim block_N block_H num_split softmax_scale",
            *(132, 128, 1, 8192, 512, 64, 64, 64, 1, 576**-0.5),
        ),
    ),
    "linear_attention": Case(
        "linear_attention/example_linear_attn_fwd.py",
        "tl_fused_chunk_fwd_kernel",
        _arguments("B S H DK DV", 8, 1024, 32, 128, 128),
        {"O": 0},
    ),
    "mamba_chunk_scan": Case(
        "linear_attention/example_mamba_chunk_scan.py",
        "chunk_scan_fwd",
        _arguments("batch seqlen chunk_size ngroups nheads headdim dstate", 8, 4096, 256, 1, 80, 64, 128)
        | _arguments("block_M block_N block_K block_Dstate num_stages threads", 64, 64, 64, 128, 2, 128),
    ),
    "rms_norm": Case("norm/rms_norm.py", "rms_norm", _arguments("M N blk_m", 8192, 8192, 1)),
}


def in_fork(work: Callable[..., dict[str, Any]], *arguments: Any, seconds: float) -> dict[str, Any]:
    """What `work` returns in a fork of this process, or {"error": ...} if it fails, crashes or hangs."""
    context = multiprocessing.get_context("fork")
    reader, writer = context.Pipe(duplex=False)

    def child() -> None:
        try:
            writer.send(work(*arguments))
        except Exception as error:
            writer.send({"error": " ".join(str(error).split())[:300]})

    process = context.Process(target=child)
    process.start()
    writer.close()
    try:
        return reader.recv() if reader.poll(seconds) else {"error": f"no result in {seconds} s"}
    except EOFError:
        return {"error": "the process died"}
    finally:
        process.kill()
        process.join()
