"""Runs TileLang's example files, unedited, and counts those that pass.

    python -m bench.tilelang_examples TILELANG [PART_OF_A_NAME ...]

A file with a driver (see drivers/) is checked against that driver's reference, on the GPU if there is one and
in the simulator if not. Any other runs as a program, on a GPU, and passes if it succeeds and has reached the
check that files.txt names. With --results, outcomes add up over runs and machines. Needs Python 3.12.
"""

import argparse
import collections
import contextlib
import importlib
import json
import os
import re
import runpy
import shutil
import signal
import sys
import tempfile
import time
import traceback
from pathlib import Path
from typing import Any

# The files' sweeps, timing loops and torch.compile would take hours, and check nothing.
os.environ.setdefault("TILEWRIGHT_TUNE_LIMIT", "1")
os.environ.setdefault("TILEWRIGHT_BENCH_LIMIT", "2")
os.environ.setdefault("TORCH_COMPILE_DISABLE", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")
# CUDA cannot be used after a fork if it was started before.
os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"

import torch

import tilewright.compat

from . import driving

HERE = Path(__file__).resolve().parent
OUT_OF_MEMORY = re.compile("out of memory|OUT_OF_MEMORY|ALLOC_FAILED")
Outcome = dict[str, Any]


def listed_files() -> dict[str, list[str]]:
    """Each file, with the line of its own last check and the arguments that lead there."""
    rows = [line.split() for line in (HERE / "files.txt").read_text().splitlines() if line[:1] != "#"]
    return {row[0]: row[1:] for row in rows}


def way_of(file: str, has_gpu: bool) -> str:
    entry = driving.DRIVERS.get(file)
    if entry is None:
        return "their own checks, on the GPU"
    if entry.target:
        return f"a reference, on {entry.target} code objects run on the CPU"
    return "a reference, on the GPU" if has_gpu else "a reference, in the simulator"


def watch_lines(path: Path) -> set[int]:
    """The set grows as lines of the file run."""
    reached: set[int] = set()
    monitoring, name = sys.monitoring, str(path)

    def note(code: Any, line: int) -> object:
        if code.co_filename == name:
            reached.add(line)
        return monitoring.DISABLE

    monitoring.use_tool_id(monitoring.COVERAGE_ID, "tilelang_examples")
    monitoring.register_callback(monitoring.COVERAGE_ID, monitoring.events.LINE, note)
    monitoring.set_events(monitoring.COVERAGE_ID, monitoring.events.LINE)
    return reached


def check_file(path: Path, file: str, has_gpu: bool) -> str:
    """Raises if the file fails. Returns a note on what was checked."""
    sys.argv[:] = [str(path)]
    sys.path.insert(0, str(path.parent))
    tilewright.compat.install()
    reached = watch_lines(path)
    entry = driving.DRIVERS.get(file)
    if entry is None:
        assert listed_files()[file], "it has no check of its own, and no driver"
        line, *sys.argv[1:] = listed_files()[file]
        try:
            runpy.run_path(str(path), run_name="__main__")
        except SystemExit as stop:
            assert not stop.code, f"it exited with {stop.code}"
        torch.cuda.synchronize()
        assert int(line) in reached, f"it did not reach its check, on line {line}"
        return ""
    if entry.target:
        os.environ.update(TILEWRIGHT_TARGET=entry.target, TILEWRIGHT_EXECUTOR="isa")
    driving.drive(path, entry, has_gpu and not entry.target)
    lines = enumerate(path.read_text().splitlines(), 1)
    unused = [
        number for number, text in lines if re.match(r"\s*with T.Kernel", text) and number not in reached
    ]
    name, share = max(driving.comparisons, key=lambda comparison: comparison[1])
    note = f"{entry.reason}; {len(driving.comparisons)} compared, {name} at {share:.0%} of its tolerance"
    return note + (f"; the kernels on lines {unused} did not run" if unused else "")


def start(file: str, folder: Path, options: argparse.Namespace) -> int:
    """Forks a process that leaves its output, and then its outcome, in `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "outcome.json").unlink(missing_ok=True)
    sys.stdout.flush()
    if process := os.fork():
        return process
    try:
        os.setpgid(0, 0)
        os.chdir(folder)
        log = os.open("output.txt", os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o644)
        os.dup2(log, 1)
        os.dup2(log, 2)
        signal.alarm(options.timeout)
        try:
            note = check_file(options.checkout / "examples" / file, file, options.has_gpu)
            outcome = {"passed": True, "note": note}
        except BaseException as error:
            traceback.print_exc()
            outcome = {"passed": False, "note": " ".join(f"{type(error).__name__}: {error}".split())[:400]}
        sys.stdout.flush()
        (folder / "outcome.json").write_text(json.dumps(outcome))
    finally:
        os._exit(0)


def outcome_of(folder: Path, status: int) -> Outcome:
    if status == 0:
        return json.loads((folder / "outcome.json").read_text())
    code = os.waitstatus_to_exitcode(status)
    return {
        "passed": False,
        "note": "it ran out of time" if code == -signal.SIGALRM else f"it died with {code}",
    }


def run_all(files: list[str], jobs: int, options: argparse.Namespace) -> dict[str, Outcome]:
    waiting, running, outcomes = collections.deque(files), {}, {}
    while waiting or running:
        if waiting and len(running) < jobs:
            file = waiting.popleft()
            folder = options.logs / file.removesuffix(".py")
            running[start(file, folder, options)] = file, folder, time.monotonic()
            continue
        process, status = os.wait()
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process, signal.SIGKILL)  # Its tuning workers, if it left any.
        file, folder, began = running.pop(process)
        outcome = outcomes[file] = outcome_of(folder, status) | {"way": way_of(file, options.has_gpu)}
        verdict = "pass" if outcome["passed"] else "MISS"
        print(f"{verdict} {time.monotonic() - began:3.0f} s  {file}  {outcome['note']}", flush=True)
    return outcomes


def can_run(file: str, has_gpu: bool) -> bool:
    entry = driving.DRIVERS.get(file)
    if entry is None:
        return has_gpu
    return not entry.target or any(shutil.which(name) for name in ("clang", "clang-22", "amdclang"))


def report(outcomes: dict[str, Outcome], total: int) -> None:
    ways = collections.Counter(outcome["way"] for outcome in outcomes.values() if outcome["passed"])
    print(f"\n{ways.total()} of {total} files pass; {total - len(outcomes)} were not run")
    for way, count in ways.most_common():
        print(f"  {count:3} by {way}")
    for file, outcome in sorted(outcomes.items()):
        if not outcome["passed"]:
            print(f"  miss: {file}: {outcome['note']}")


def parse() -> argparse.Namespace:
    def absolute(text: str) -> Path:
        return Path(text).resolve()

    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("checkout", type=absolute, help="TileLang, at commit a35008a4")
    parser.add_argument("names", nargs="*", help="run only the files whose paths hold one of these")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="files at a time")
    parser.add_argument("--timeout", type=int, default=90, help="seconds for each file")
    parser.add_argument("--results", type=absolute, help="a JSON file of earlier outcomes, to add to")
    parser.add_argument("--logs", type=absolute, help="a folder for each file's output")
    options = parser.parse_args()
    if not (options.checkout / "examples").is_dir():
        parser.error(f"{options.checkout} has no folder named examples")
    for name in options.names:
        if not any(name in file for file in listed_files()):
            parser.error(f"no path in files.txt holds {name!r}")
    options.logs = options.logs or Path(tempfile.mkdtemp(prefix="tilelang-examples-"))
    options.has_gpu = torch.cuda.is_available()
    return options


def main() -> None:
    options = parse()
    for family in sorted((HERE / "drivers").glob("*.py")):
        importlib.import_module(f".drivers.{family.stem}", __package__)
    listed = listed_files()
    chosen = [file for file in listed if any(name in file for name in options.names or [""])]
    outcomes = run_all([file for file in chosen if can_run(file, options.has_gpu)], options.jobs, options)
    crowded = [file for file, outcome in outcomes.items() if OUT_OF_MEMORY.search(outcome["note"])]
    outcomes |= run_all(crowded, 1, options)
    if options.results:
        if options.results.exists():
            outcomes = json.loads(options.results.read_text()) | outcomes
        options.results.write_text(json.dumps(outcomes, indent=1, sort_keys=True))
    report(outcomes, len(listed))
    print(f"Each file's output is under {options.logs}")
    sys.exit(not all(outcome["passed"] for outcome in outcomes.values()))


if __name__ == "__main__":
    main()
