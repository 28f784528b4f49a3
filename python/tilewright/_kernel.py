"""The compiled kernel."""

from typing import Any

from tilewright import _native
from tilewright.profiler import Profiler, TensorSupplyType


class JITKernel(_native.Kernel):
    """A compiled program. Call it with every parameter that is not an output.

    It returns None, its one output, or a tuple of outputs. A GPU launch does not wait.
    """

    #: The autotuner sets these on the kernel that it chose. Latencies are in milliseconds.
    config: dict[str, Any] | None = None
    latency: float | None = None
    ref_latency: float | None = None
    #: Its AutotuneResult.
    tuning: Any = None

    def get_profiler(self, tensor_supply_type: TensorSupplyType = TensorSupplyType.Auto) -> Profiler:
        return Profiler(self, tensor_supply_type)

    def __repr__(self) -> str:
        return f"<JITKernel {self.name}>"
