"""`python -m tilewright run`: Python's own way of running a program, with `tilelang` resolving to us."""

import argparse
import builtins
import importlib.machinery
import os
import runpy
import sys
import types

from tilewright import compat


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tilewright")
    run = parser.add_subparsers(dest="command", required=True).add_parser(
        "run",
        help="run a TileLang program on Tilewright",
        usage="%(prog)s [-m] program [arguments ...]",
        description="Runs a program in which tilelang and tvm resolve to Tilewright.",
    )
    run.add_argument(
        "-m", dest="is_module", action="store_true", help="the program is a module, such as pytest"
    )
    run.add_argument("program", help="a Python file; the arguments after it are its own")
    ours = 3 if arguments[1:2] == ["-m"] else 2
    options = parser.parse_args(arguments[:ours])
    if not options.is_module and not os.path.isfile(options.program):
        run.error(f"cannot open {options.program!r}: it is not a file")
    options.argv = arguments[ours - 1 :]
    return options


def _run_file(program: str) -> None:
    path = os.path.abspath(program)
    if not (sys.flags.isolated or getattr(sys.flags, "safe_path", False)):
        sys.path[0] = os.path.dirname(os.path.realpath(path))
    loader = importlib.machinery.SourceFileLoader("__main__", path)
    module = sys.modules["__main__"] = types.ModuleType("__main__")
    vars(module).update(__file__=path, __loader__=loader, __cached__=None, __builtins__=builtins)
    exec(compile(loader.get_data(path), path, "exec", dont_inherit=True), vars(module))


def main() -> None:
    options = _parse(sys.argv[1:])
    sys.argv[:] = options.argv
    compat.install()
    try:
        if options.is_module:
            runpy.run_module(options.program, run_name="__main__", alter_sys=True)
        else:
            _run_file(options.program)
    except Exception as error:
        frames = error.__traceback__
        while frames is not None and frames.tb_frame.f_globals is globals():
            frames = frames.tb_next
        sys.excepthook(type(error), error.with_traceback(frames), frames)
        sys.exit(1)


if __name__ == "__main__":
    main()
