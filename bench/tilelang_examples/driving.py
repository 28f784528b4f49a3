"""What a driver uses: it runs the kernels of a file that does not check itself, against a reference."""

import importlib.machinery
import importlib.util
import sys
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import torch
from torch.overrides import TorchFunctionMode

#: What the examples import for their own references. No driver uses them.
REFERENCE_PACKAGES = ("fla", "flash_attn", "flash_attn_interface", "mamba_ssm", "triton")


class Driver(NamedTuple):
    check: Callable[[types.ModuleType], None]
    reason: str
    target: str | None


DRIVERS: dict[str, Driver] = {}
#: Each comparison made in this process: its name, and its error as a share of its tolerance.
comparisons: list[tuple[str, float]] = []


def driver(file: str, reason: str, target: str | None = None) -> Callable[[Any], Any]:
    """Registers a function of the loaded `file`. `reason` says why the file's own check does not serve.

    With a `target`, the kernels are built for that AMD chip, and their code objects run on the CPU.
    """

    def register(check: Any) -> Any:
        DRIVERS[file] = Driver(check, reason, target)
        return check

    return register


def randn(*shape: int, dtype: torch.dtype = torch.float32, scale: float = 1.0) -> torch.Tensor:
    """The same values on a GPU as on a CPU."""
    return (torch.randn(shape, device="cpu") * scale).to(dtype).to(torch.get_default_device())


def rand(*shape: int) -> torch.Tensor:
    return torch.rand(shape, device="cpu").to(torch.get_default_device())


def expect(name: str, actual: torch.Tensor, expected: torch.Tensor, tolerance: float) -> None:
    """Every element is within `tolerance` times its own size plus the tensor's root mean square.

    So one wrong element fails, whatever the scale. Infinities must match, and a NaN never does.
    """
    assert actual.shape == expected.shape, f"{name} is {tuple(actual.shape)}, not {tuple(expected.shape)}"
    actual, expected = actual.detach().double(), expected.detach().double()
    finite = expected.isfinite()
    assert expected[finite].any(), f"the reference for {name} is all zeros"
    typical = expected[finite].square().mean().sqrt()
    error = ((actual - expected).abs() / (expected.abs() + typical)).nan_to_num(torch.inf)
    error = error.masked_fill(actual == expected, 0)
    worst = tuple(int(index) for index in torch.unravel_index(error.argmax(), error.shape))
    assert error[worst] <= tolerance, (
        f"{name}: {int((error > tolerance).sum())} of {error.numel()} are off; at {list(worst)} it is "
        f"{actual[worst]:.6g}, not {expected[worst]:.6g}: an error of {error[worst]:.2g}, past {tolerance:g}"
    )
    comparisons.append((name, float(error[worst]) / (tolerance or 1)))


def drive(path: Path, entry: Driver, on_gpu: bool) -> None:
    """Loads the file as a module and checks it. Run this in a process of its own."""
    if on_gpu:
        torch.set_default_device("cuda")
    else:
        _GpuIsCpu().__enter__()
    if entry.target:
        torch.cuda.is_available, torch.cuda.get_device_name = lambda: True, lambda: "AMD Instinct"
    elif not on_gpu:
        torch.cuda.get_device_name = lambda *_: "NVIDIA H100"
    # PyTorch's compiler would take a stand-in for the real Triton.
    torch.compile = lambda function=None, **_: function or torch.compile
    # This makes torch.empty, which every output comes from, fill with NaNs or the largest integer.
    torch._C._set_deterministic_algorithms(True, warn_only=True)
    sys.meta_path.append(_StandIns())
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = sys.modules[path.stem] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    torch.default_generator.manual_seed(0)
    entry.check(module)
    assert comparisons, "the driver compared nothing"


class _StandIns:
    """Lets a file import the reference packages that are not installed."""

    def find_spec(self, name: str, path: object, target: object = None) -> Any:
        if name.partition(".")[0] not in REFERENCE_PACKAGES:
            return None
        if not isinstance(sys.modules.get(name.rpartition(".")[0], mock.Mock()), mock.Mock):
            return None
        return importlib.machinery.ModuleSpec(name, self, is_package=True)

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> Any:
        return mock.MagicMock(__path__=[], __spec__=spec, __file__=spec.name, __version__="0.0.0")

    def exec_module(self, module: object) -> None:
        pass


class _GpuIsCpu(TorchFunctionMode):
    """Keeps on the CPU what a file's host code sends to "cuda"."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        def moved(value: Any) -> Any:
            return "cpu" if isinstance(value, str | torch.device) and str(value)[:4] == "cuda" else value

        if function is torch.Tensor.cuda:
            return args[0]
        return function(*map(moved, args), **{key: moved(value) for key, value in (kwargs or {}).items()})
