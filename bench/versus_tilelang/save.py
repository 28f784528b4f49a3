"""Saves a kernel that TileLang compiled, with all that a launch needs. It runs in TileLang's Python."""

import json
import os
import shutil
from pathlib import Path
from typing import Any

import tilelang
from tilelang import tvm

MAKE_MAP = "__tvm_tensormap_create_tiled"


def host_calls(kernel: Any) -> tuple[list[list[Any]], dict[str, list[str]]]:
    """The calls that the host code makes, as names and numbers, and what each entry's last arguments mean."""
    with tvm.transform.PassContext(opt_level=3, config=kernel.pass_configs or {}), kernel.target:
        lowered = tilelang.lower(kernel.prim_func, target=kernel.target)
    entries = {
        str(function.attrs["global_symbol"]): list(map(str, function.attrs["tirx.kernel_launch_params"]))
        for function in lowered.device_mod.functions.values()
    }
    calls = []

    def visit(node: Any) -> None:
        is_packed = isinstance(node, tvm.tirx.Call) and node.op.name.endswith("call_packed")
        if is_packed and node.args[0].value in (MAKE_MAP, *entries):
            calls.append([word.name if isinstance(word, tvm.tirx.Var) else word.value for word in node.args])

    for function in lowered.host_mod.functions.values():
        tvm.tirx.stmt_functor.post_order_visit(function.body, visit)
    return calls, entries


def tensor_map(tensor: str, dtype: int, rank: int, numbers: list[int]) -> dict[str, Any]:
    """The arguments of cuTensorMapEncodeTiled."""
    shape, strides, box, steps = (numbers[part * rank : (part + 1) * rank] for part in range(4))
    lists = {"shape": shape, "strides": strides[1:], "box": box, "steps": steps, "modes": numbers[4 * rank :]}
    return {"tensor": tensor, "dtype": dtype, **lists}


def launch(entry: str, words: list[Any], tags: list[str]) -> dict[str, Any]:
    sizes = dict(zip(tags, words[-len(tags) :], strict=True))
    grid, block = ([sizes.pop(f"{kind}.{axis}", 1) for axis in "xyz"] for kind in ("blockIdx", "threadIdx"))
    shared = sizes.pop("tirx.use_dyn_shared_memory", 0)
    if sizes:
        raise ValueError(f"{entry} is launched with {list(sizes)}, which launch.py cannot repeat")
    return {"entry": entry, "arguments": words[: -len(tags)], "grid": grid, "block": block, "shared": shared}


def save(kernel: Any, stem: Path) -> None:
    cubins = Path(os.environ["TILELANG_CACHE_DIR"]).rglob("*.cubin")
    shutil.copyfile(max(cubins, key=os.path.getmtime), stem.with_suffix(".cubin"))
    stem.with_suffix(".cu").write_text(kernel.get_kernel_source())
    calls, entries = host_calls(kernel)
    buffers = [kernel.prim_func.buffer_map[parameter] for parameter in kernel.prim_func.params]
    plan = {
        "tilelang": tilelang.__version__,
        "tensors": [
            {"name": b.data.name, "dtype": str(b.dtype), "shape": list(map(int, b.shape))} for b in buffers
        ],
        "outputs": [buffers[index].data.name for index in kernel.out_idx],
        "maps": {c[1]: tensor_map(c[4], c[2], c[3], c[5:]) for c in calls if c[0] == MAKE_MAP},
        "launches": [launch(c[0], c[1:], entries[c[0]]) for c in calls if c[0] != MAKE_MAP],
    }
    stem.with_suffix(".json").write_text(json.dumps(plan))
