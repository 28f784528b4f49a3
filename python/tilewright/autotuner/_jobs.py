"""Starting workers, here or through an executor."""

import concurrent.futures
import os
import sys
from collections.abc import Callable, Sequence

from tilewright import _native
from tilewright._nvrtc import wheel_folders


def worker_command() -> list[bytes]:
    script = os.path.join(os.path.dirname(__file__), "_worker.py")
    return [
        os.fsencode(word) for word in (sys.executable, "-I", "-S", script, _native.__file__, *wheel_folders())
    ]


def run_job(job: bytes, load: bytes) -> bytes:
    """What an executor calls. The candidates run in its children, so none can take it down."""
    return _native.run_tuning_job(job, load, worker_command())


def distribute(
    executor: concurrent.futures.Executor, load: bytes, jobs: Sequence[bytes], done: Callable[[bytes], None]
) -> None:
    futures = {executor.submit(run_job, job, load) for job in jobs}
    try:
        for future in concurrent.futures.as_completed(futures):
            futures.remove(future)
            done(future.result())
    finally:
        for future in futures:
            future.cancel()
