"""Facts about the GPU, or with no GPU about the chosen target's chip."""

from tilewright import _native
from tilewright._unsupported import other_names

__all__ = ["get_device_name", "get_max_dynamic_shared_size_bytes", "get_num_sms"]


def get_device_name(device_id: int = 0) -> str:
    return _native.chip_facts(device_id)[0]


def get_num_sms(device_id: int = 0) -> int:
    return _native.chip_facts(device_id)[1]


def get_max_dynamic_shared_size_bytes(device_id: int = 0) -> int:
    return _native.chip_facts(device_id)[2]


__getattr__ = other_names(__name__)
