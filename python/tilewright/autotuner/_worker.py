"""A worker process: `python -I -S _worker.py MODULE [NVRTC_FOLDER ...]`.

It loads the native module alone, so it starts in milliseconds and runs neither PyTorch nor the user's code.
"""

import importlib.util
import os
import sys


def main(module_path: str, *nvrtc_folders: str) -> None:
    spec = importlib.util.spec_from_file_location("_native", module_path)
    assert spec is not None and spec.loader is not None
    native = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(native)
    for folder in nvrtc_folders:
        native.add_nvrtc_folder(os.fsencode(folder))
    native.serve_tuning()


if __name__ == "__main__":
    main(*sys.argv[1:])
