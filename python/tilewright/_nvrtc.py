"""Where pip puts NVRTC."""

import os
import sys


def wheel_folders() -> list[str]:
    folders = [
        os.path.join(entry, "nvidia", wheel, "lib")
        for entry in filter(os.path.isabs, map(str, sys.path))
        for wheel in ("cu13", "cuda_nvrtc")
    ]
    return list(filter(os.path.isdir, folders))
