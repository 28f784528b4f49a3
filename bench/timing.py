"""Times GPU contenders against one another. Only ratios from one run mean anything."""

import statistics
import time
from collections.abc import Callable, Mapping, Sequence

import torch

Inputs = Sequence[torch.Tensor]

ROTATED_BYTES = 200_000_000
MOST_SETS = 24
REST_SECONDS = 0.02
ROUNDS = 7


def input_sets(make: Callable[[], Inputs]) -> list[Inputs]:
    """Enough sets that none is still in the L2 cache when its turn comes again: 200 MB, or 24 sets."""
    sets = [make()]
    size = sum(tensor.nbytes for tensor in sets[0])
    while len(sets) < MOST_SETS and len(sets) * size < ROTATED_BYTES:
        sets.append(make())
    return sets


def repeated_result(name: str, function: Callable[..., torch.Tensor], *inputs: object) -> torch.Tensor:
    """Calls twice, and stops the benchmark if the two results differ."""
    result = function(*inputs)
    if not torch.equal(result, function(*inputs)):
        raise SystemExit(f"{name} does not repeat its result")
    return result


def _capture(contender: Callable[..., object], sets: Sequence[Inputs]) -> torch.cuda.CUDAGraph:
    contender(*sets[0])
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for inputs in sets:
            contender(*inputs)
    return graph


def _rest() -> None:
    """Idles the card, so that its power limit does not favour whoever goes first."""
    # After a sleep the host can queue the timed replay too late, and the card's wait for it would count.
    end = time.perf_counter() + REST_SECONDS
    while time.perf_counter() < end:
        pass


def _replay_seconds(graph: torch.cuda.CUDAGraph) -> float:
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    _rest()
    graph.replay()
    start.record()
    graph.replay()
    end.record()
    end.synchronize()
    return start.elapsed_time(end) / 1e3


def seconds_per_call(
    contenders: Mapping[str, Callable[..., object]], sets: Sequence[Inputs]
) -> dict[str, float]:
    """Captures each contender in a CUDA graph over all the sets, replays them in turn, and takes medians."""
    graphs = {name: _capture(contender, sets) for name, contender in contenders.items()}
    rounds = [{name: _replay_seconds(graph) for name, graph in graphs.items()} for _ in range(ROUNDS)]
    return {name: statistics.median(times[name] for times in rounds) / len(sets) for name in graphs}
