"""Packing against NumPy on the CPU and a device copy on the GPU, and the product with a packed weight."""

import argparse
import functools
import time
from collections.abc import Callable, Mapping

import ml_dtypes
import numpy as np

from tilewright import ops, packing


def fastest(contenders: Mapping[str, Callable[[], object]], runs: int = 5) -> dict[str, float]:
    best = dict.fromkeys(contenders, float("inf"))
    for _ in range(runs):
        for name, work in contenders.items():
            start = time.perf_counter()
            work()
            best[name] = min(best[name], time.perf_counter() - start)
    return best


def numpy_pack(x: np.ndarray, role: str) -> np.ndarray:
    """gfx942's bfloat16 layouts. It moves uint16, which NumPy copies faster than bfloat16."""
    bits = x.view(np.uint16)
    if role == "lhs":
        bits = np.pad(bits, ((0, -len(x) % 128), (0, -x.shape[1] % 32)))
        # mt, um, r and kt, uk, g, e
        tiles = bits.reshape(len(bits) // 128, 8, 16, -1, 2, 4, 4).transpose(0, 3, 1, 5, 2, 4, 6)
    else:
        bits = np.pad(bits, ((0, -len(x) % 32), (0, -x.shape[1] % 128)))
        # kt, uk, g, e and nt, s, un, r
        tiles = bits.reshape(len(bits) // 32, 2, 4, 4, -1, 4, 2, 16).transpose(4, 0, 5, 6, 2, 7, 1, 3)
    return np.ascontiguousarray(tiles)


def on_cpu(size: int) -> None:
    plan = packing.plan("gfx942", "bfloat16")
    x = np.random.default_rng(0).integers(0, 2**16, (size, size), np.uint16).view(ml_dtypes.bfloat16)
    print(f"CPU, {size} x {size} bfloat16 for gfx942, into new arrays")
    for role in ("lhs", "rhs"):
        assert np.array_equal(plan.pack(x, role).view(np.uint16), numpy_pack(x, role))
        seconds = fastest(
            {"ours": functools.partial(plan.pack, x, role), "numpy": functools.partial(numpy_pack, x, role)}
        )
        ours, theirs = seconds["ours"], seconds["numpy"]
        print(f"  {role}: {ours * 1e3:.0f} ms, NumPy {theirs * 1e3:.0f} ms, {theirs / ours:.1f}x")


def against_copy(plan: packing.Plan, role: str, size: int, transposed: bool) -> str:
    import torch

    import timing

    def make() -> timing.Inputs:
        x = torch.randn(size, size, device="cuda").mul(30).to(getattr(torch, plan.dtype))
        x = x.T if transposed else x
        return x, plan.pack(x, role), torch.empty_like(x)

    sets = timing.input_sets(make)
    x, packed, _ = sets[0]
    assert torch.equal(packed.cpu(), plan.pack(x.cpu(), role))
    assert torch.equal(plan.unpack(packed, role), x)
    contenders = {
        "copy": lambda x, packed, out: out.copy_(x),
        "pack": lambda x, packed, out: plan.pack(x, role, out=packed),
        "unpack": lambda x, packed, out: plan.unpack(packed, role, out=out),
    }
    # Several calls to a graph, so that the time to launch it does not count.
    seconds = timing.seconds_per_call(contenders, sets * 8)
    return (
        f"pack {seconds['copy'] / seconds['pack']:.0%}, unpack {seconds['copy'] / seconds['unpack']:.0%} "
        f"of a copy's {2 * x.nbytes / seconds['copy'] / 1e9:.0f} GB/s"
    )


def against_plain_weight(plan: packing.Plan, m: int, size: int) -> str:
    import torch

    import timing

    def make() -> timing.Inputs:
        a, weight = (torch.randn(rows, size, device="cuda").bfloat16() for rows in (m, size))
        return a, weight.T, plan.pack(weight.T, "rhs"), torch.empty_like(a)

    sets = timing.input_sets(make)
    a, b, packed, _ = sets[0]
    torch.testing.assert_close(ops.matmul(a, packed), a @ b, rtol=0.02, atol=1.0)
    contenders = {
        "packed": lambda a, b, packed, out: ops.matmul(a, packed, out),
        "plain": lambda a, b, packed, out: ops.matmul(a, b, out),
        "torch": lambda a, b, packed, out: torch.matmul(a, b, out=out),
    }
    seconds = timing.seconds_per_call(contenders, sets * 4)
    return ", ".join(f"{name} {time * 1e6:.0f} us" for name, time in seconds.items())


def on_gpu(size: int) -> None:
    import torch

    torch.zeros(1, device="cuda")
    own = packing.target().name
    print(f"{torch.cuda.get_device_name()}, {size} x {size}")
    for target, dtype in (("gfx942", "bfloat16"), (own, "bfloat16"), ("gfx942", "int8"), (own, "int8")):
        for role, transposed in (("lhs", False), ("rhs", False), ("rhs", True)):
            result = against_copy(packing.plan(target, dtype), role, size, transposed)
            print(f"  {target} {dtype} {role}{', column-major' * transposed}: {result}")
    for m in (1, 16, 128, 4096):
        print(
            f"  {m} rows by a bfloat16 weight: {against_plain_weight(packing.plan(own, 'bfloat16'), m, size)}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("where", nargs="?", choices=["cpu", "gpu"], default="cpu")
    parser.add_argument("--size", type=int, default=8192)
    arguments = parser.parse_args()
    (on_gpu if arguments.where == "gpu" else on_cpu)(arguments.size)


if __name__ == "__main__":
    main()
