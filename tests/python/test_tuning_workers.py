"""The tuner's processes, and executors."""

import concurrent.futures
import multiprocessing
import os
import pathlib
import signal
import subprocess
import sys
import threading
import time

import pytest

import tilewright
from tilewright.autotuner import AutoTuner, _jobs, _sweep
from tunable import plus_one, shifted, verdicts, ways

SCRIPT = """
import signal, sys, tilewright, tunable
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts by ignoring it.
print("started", flush=True)
tuner = tilewright.autotuner.AutoTuner(lambda way: tunable.shifted(way), tunable.ways(*sys.argv[1:]))
print(tuner.set_compile_args(executor="sim").run().config)
"""


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_CACHE_DIR", str(tmp_path))


def tune(configs, compile_options=None, **options):
    tuner = AutoTuner(shifted, configs).set_compile_args(-1, **(compile_options or {"executor": "sim"}))
    return tuner.run(warmup=1, rep=1, **options)


def start(tmp_path, *names):
    (tmp_path / "unguarded.py").write_text(SCRIPT)
    paths = [pathlib.Path(tilewright.__file__).parents[1], pathlib.Path(__file__).parent]
    return subprocess.Popen(
        [sys.executable, tmp_path / "unguarded.py", *names],
        env={**os.environ, "PYTHONPATH": os.pathsep.join(map(str, paths))},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def status(process):
    """Its state, parent and seconds of user time, or None once it has gone."""
    try:
        fields = pathlib.Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return None
    return None if fields[0] == "Z" else (int(fields[1]), int(fields[11]) / os.sysconf("SC_CLK_TCK"))


def eventually(look):
    for _ in range(3000):
        if found := look():
            return found
        time.sleep(0.02)
    raise AssertionError("it never happened")


def busy_worker(parent):
    def look():
        for process in filter(str.isdigit, os.listdir("/proc")):
            facts = status(process)
            is_busy = facts and facts[0] == parent and facts[1] > 0.3
            if is_busy and b"_worker.py" in pathlib.Path(f"/proc/{process}/cmdline").read_bytes():
                return int(process)

    return eventually(look)


def test_a_script_without_a_main_guard_runs_once(tmp_path):
    assert start(tmp_path, "slow", "right").communicate()[0] == "started\n{'way': 'right'}\n"


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_hung_worker_ends_with_its_tuner(tmp_path, how):
    with start(tmp_path, "endless") as tuner:
        worker = busy_worker(tuner.pid)
        tuner.send_signal(how)
        assert ("KeyboardInterrupt" in tuner.communicate()[1]) == (how == signal.SIGINT)
    eventually(lambda: status(worker) is None)


def test_a_worker_that_dies_fails_only_its_candidate():
    killer = threading.Thread(target=lambda: os.kill(busy_worker(os.getpid()), signal.SIGSEGV))
    killer.start()
    result = tune(ways("endless", "right", "right"))
    killer.join()
    assert verdicts(result) == ["faulted", "measured", "measured"]
    assert "signal 11" in result.trials[0].problem


def test_a_worker_that_cannot_start_is_a_toolchain_error(monkeypatch):
    monkeypatch.setattr(_sweep, "worker_command", lambda: [*_jobs.worker_command()[:4], b"absent.so"])
    with pytest.raises(tilewright.ToolchainError, match=r"(?s)worker.*ended with status 1.*absent\.so"):
        tune(ways("right"))


def check_sweep(executor, hopper):
    configs = ways("faulty", "wrong", "endless", "slow", "right")
    result = tune(configs, hopper.options, executor=executor, ref_prog=plus_one, timeout=3)
    assert verdicts(result) == ["faulted", "wrong", "timed_out", "measured", "measured"]
    assert result.config == {"way": "right"}


def test_a_process_pool_runs_the_sweep(hopper):
    with concurrent.futures.ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        check_sweep(pool, hopper)


def test_a_dask_cluster_runs_the_sweep(hopper, tmp_path):
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path)}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        workers = client.run(os.getpid)
        check_sweep(client.get_executor(), hopper)
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) >= 2
        assert client.run(os.getpid) == workers
