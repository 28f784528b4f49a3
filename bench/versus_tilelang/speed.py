"""Runs the binaries that compile.py saved from TileLang against Tilewright's build of the same files.

It needs an H100 and PyTorch, but not TileLang. Both get the same inputs, and a ratio is given only where
every tensor agrees.
"""

import argparse
import statistics
import sys
from pathlib import Path
from typing import Any

import torch
from cases import CASES, Case, in_fork
from launch import SavedKernel

import tilewright

sys.path.append(str(Path(__file__).resolve().parents[1]))
import timing

#: Of the norm of the difference to the norm of TileLang's tensor.
MOST_DIFFERENCE = 0.01


def make_inputs(case: Case, tensors: list[dict[str, Any]]) -> list[torch.Tensor]:
    def make(name: str, dtype: str, shape: list[int]) -> torch.Tensor:
        values = torch.randn(shape, device="cuda")
        return (values.fill_(case.fills[name]) if name in case.fills else values).to(getattr(torch, dtype))

    return [make(**tensor) for tensor in tensors]


def tensors_after(kernel: Any, inputs: timing.Inputs) -> list[torch.Tensor]:
    copies = [tensor.clone() for tensor in inputs]
    outputs = kernel(*copies)
    return [*([outputs] if isinstance(outputs, torch.Tensor) else outputs or []), *copies]


def difference(ours: Any, theirs: Any, inputs: timing.Inputs) -> float:
    """The largest among the outputs and the arguments; NaN if either holds one."""
    pairs = zip(tensors_after(ours, inputs), tensors_after(theirs, inputs), strict=True)
    return torch.stack([(a.float() - b.float()).norm() / b.float().norm() for a, b in pairs]).max().item()


def run_case(name: str, examples: Path, saved: Path) -> dict[str, Any]:
    case = CASES[name]
    torch.manual_seed(0)
    torch.ones(1, device="cuda")
    theirs = SavedKernel(saved / name)
    sets = timing.input_sets(lambda: make_inputs(case, theirs.inputs))
    try:
        ours = case.load(examples).compile(**case.arguments)
    except tilewright.Error as error:
        return {**timing.seconds_per_call({"theirs": theirs}, sets), "error": " ".join(str(error).split())}
    gap = difference(ours, theirs, sets[0])
    result = {**timing.seconds_per_call({"theirs": theirs, "ours": ours}, sets), "difference": gap}
    return result if gap <= MOST_DIFFERENCE else {**result, "error": "the results differ"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("examples", type=Path, help="the examples folder of a TileLang checkout")
    parser.add_argument("saved", type=Path, help="the folder that compile.py filled")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    options = parser.parse_args()
    tilewright.compat.install()
    print("| example | TileLang us | Tilewright us | difference | ratio |\n" + "|---" * 5 + "|", flush=True)
    ratios = []
    for name in options.cases:
        result = in_fork(run_case, name, options.examples, options.saved, seconds=30)
        cells = [f"{result[who] * 1e6:.1f}" if who in result else "" for who in ("theirs", "ours")]
        cells.append(f"{result['difference']:.1e}" if "difference" in result else "")
        if "error" not in result:
            ratios.append(result["theirs"] / result["ours"])
        print(f"| {name} | {' | '.join(cells)} | {result.get('error') or f'{ratios[-1]:.2f}'} |", flush=True)
    if ratios:
        print(f"| geometric mean of {len(ratios)} | | | | {statistics.geometric_mean(ratios):.2f} |")


if __name__ == "__main__":
    main()
