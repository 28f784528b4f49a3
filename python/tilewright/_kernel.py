"""The compiled kernel."""

from typing import Any, NoReturn

from tilewright import _native
from tilewright._supply import KernelParam, parameters_of
from tilewright._unsupported import missing_attribute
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

    @property
    def params(self) -> list[KernelParam]:
        """Those that a call passes."""
        return parameters_of(self)

    @property
    def kernel_source(self) -> str:
        return self.get_kernel_source()

    def show_source(self) -> None:
        print(self.get_kernel_source())

    def get_tuner_result(self) -> dict[str, Any]:
        if self.tuning is None:
            raise _native.ArgumentError(f"{self.name} was not tuned, so it has no result")
        return {"latency": self.latency, "config": self.config, "ref_latency": self.ref_latency}

    def __getattr__(self, name: str) -> NoReturn:
        raise missing_attribute(f"JITKernel.{name}", " in Tilewright")

    def __repr__(self) -> str:
        return f"<JITKernel {self.name}>"
