"""Launches a saved TileLang kernel through the CUDA driver, on PyTorch's current stream."""

import ctypes
import json
from pathlib import Path
from typing import Any

import torch

MAX_DYNAMIC_SHARED_SIZE_BYTES = 8
MAP_BYTES = 128


def array(element: Any, values: list[int]) -> Any:
    return (element * len(values))(*values)


class SavedKernel:
    """Call it with the inputs; it returns a list of the outputs. PyTorch must have made its context."""

    def __init__(self, stem: Path) -> None:
        self._driver = ctypes.CDLL("libcuda.so.1")
        self._plan = json.loads(stem.with_suffix(".json").read_text())
        self.inputs = [
            tensor for tensor in self._plan["tensors"] if tensor["name"] not in self._plan["outputs"]
        ]
        module = ctypes.c_void_p()
        self._call("cuModuleLoadData", ctypes.byref(module), stem.with_suffix(".cubin").read_bytes())
        for launch in self._plan["launches"]:
            function = launch["function"] = ctypes.c_void_p()
            self._call("cuModuleGetFunction", ctypes.byref(function), module, launch["entry"].encode())
            self._call("cuFuncSetAttribute", function, MAX_DYNAMIC_SHARED_SIZE_BYTES, launch["shared"])

    def __call__(self, *inputs: torch.Tensor) -> list[torch.Tensor]:
        tensors = dict(zip((tensor["name"] for tensor in self.inputs), inputs, strict=True))
        for tensor in self._plan["tensors"]:
            if tensor["name"] not in tensors:
                dtype = getattr(torch, tensor["dtype"])
                tensors[tensor["name"]] = torch.empty(tensor["shape"], dtype=dtype, device="cuda")
        values: dict[str, Any] = {
            name: ctypes.c_void_p(tensor.data_ptr()) for name, tensor in tensors.items()
        }
        values |= {
            name: self._map(facts, values[facts["tensor"]]) for name, facts in self._plan["maps"].items()
        }
        stream = ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)
        for launch in self._plan["launches"]:
            arguments = array(
                ctypes.c_void_p, [ctypes.addressof(values[name]) for name in launch["arguments"]]
            )
            sizes = (*launch["grid"], *launch["block"], launch["shared"])
            self._call("cuLaunchKernel", launch["function"], *sizes, stream, arguments, None)
        return [tensors[name] for name in self._plan["outputs"]]

    def _map(self, facts: dict[str, Any], address: ctypes.c_void_p) -> Any:
        room = ctypes.create_string_buffer(2 * MAP_BYTES)
        aligned = (ctypes.c_char * MAP_BYTES).from_buffer(room, -ctypes.addressof(room) % MAP_BYTES)
        self._call(
            "cuTensorMapEncodeTiled",
            aligned,
            facts["dtype"],
            len(facts["shape"]),
            address,
            array(ctypes.c_uint64, facts["shape"]),
            # The driver wants an array here even when the rank is 1.
            array(ctypes.c_uint64, [*facts["strides"], 0]),
            array(ctypes.c_uint32, facts["box"]),
            array(ctypes.c_uint32, facts["steps"]),
            *facts["modes"],
        )
        return aligned

    def _call(self, name: str, *arguments: Any) -> None:
        if status := getattr(self._driver, name)(*arguments):
            raise RuntimeError(f"{name} failed with CUDA error {status}")
