import importlib.util
import os

import pytest

from support import Backend
from tilewright import _native

HAS_GPU = _native.device_count() > 0 and importlib.util.find_spec("torch") is not None


def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("gpu") and not HAS_GPU:
            item.add_marker(pytest.mark.skip(reason="needs an NVIDIA GPU and PyTorch"))


@pytest.fixture(scope="session", autouse=True)
def private_settings(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TILEWRIGHT_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("TILEWRIGHT_TARGET", raising=False)
        patch.delenv("TILEWRIGHT_EXECUTOR", raising=False)
        yield


def backends(*targets):
    simulated = [pytest.param((target, "sim"), id=f"sim-{target}") for target in targets]
    real = [pytest.param((target, "gpu"), id=f"gpu-{target}", marks=pytest.mark.gpu) for target in targets]
    return simulated + real


def make_backend(target, executor):
    if executor == "gpu":
        import torch

        major, minor = torch.cuda.get_device_capability()
        wanted = int(target.removeprefix("sm_").removesuffix("a"))
        if major * 10 + minor < wanted or (target.endswith("a") and major * 10 + minor != wanted):
            pytest.skip(f"this GPU cannot run {target}")
    return Backend(target, executor)


@pytest.fixture(params=backends("sm_80", "sm_90a"))
def backend(request):
    return make_backend(*request.param)


@pytest.fixture(params=backends("sm_80", "sm_89", "sm_90a"))
def every_backend(request):
    return make_backend(*request.param)


@pytest.fixture(params=backends("sm_90a"))
def hopper(request):
    """Also for tests whose subject does not depend on the target."""
    return make_backend(*request.param)


@pytest.fixture(scope="session")
def nvrtc():
    import kernels
    import tilewright

    try:
        tilewright.compile(kernels.elementwise(lambda x: x, 32, ["float32"], "float32")).binary()
    except tilewright.ToolchainError as error:
        if os.environ.get("TILEWRIGHT_REQUIRE_TOOLCHAINS") == "1":
            raise
        pytest.skip(str(error))


@pytest.fixture
def h100():
    """Makes backends on the one chip whose rounding the simulator is known to reproduce."""
    make_backend("sm_90a", "gpu")
    return lambda target: Backend(target, "gpu")
