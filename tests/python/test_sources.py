"""Wherever a kernel's source lives, and however its annotations are evaluated."""

import importlib
import linecache
import runpy
import sys

import numpy as np
import pytest

from support import assert_same, refused

PROGRAM = '''\
import tilewright
import tilewright.language as T

def outer(dtype):
    def lazy(n):
        only_in_annotations = (n,)
        @T.prim_func
        def main(A: T.Tensor(only_in_annotations, dtype), step: T.int32):
            """Text that starts
in the first column, and is not ASCII: \u00e9."""
            with T.Kernel(1):
                for i in T.Parallel(A.shape[0]):
                    bump(A[i], step)
        return main
    return lazy(8)

@T.macro
def bump(x: T.Ref, step):
    x += step + 7

def make_eager(dtype):
    @tilewright.jit
    def eager(A, step: T.int32, block: int = 8):
        n = T.const("n")
        A: T.Tensor((n,), dtype)
        with T.Kernel(T.ceildiv(n, block)) as bx:
            for i in T.Parallel(block):
                bump(A[bx * block + i], step)
    return eager

kernels = [tilewright.compile(outer("int16")), make_eager("int16")]
'''
FUTURE = "from __future__ import annotations\n"


def assert_adds(kernels, amount):
    for kernel in kernels:
        a = np.arange(8, dtype=np.int16)
        kernel(a, 100)
        assert_same(a, np.arange(8) + 100 + amount)


@pytest.mark.parametrize(
    "text",
    [PROGRAM, FUTURE + PROGRAM, "\ufeff" + PROGRAM.replace("\n", "\r\n"), PROGRAM.replace("    ", "\t")],
    ids=["plain", "postponed annotations", "BOM and CRLF", "tabs"],
)
def test_files(tmp_path, text):
    path = tmp_path / 'a "kernel" file.py'
    path.write_bytes(text.encode())
    assert_adds(runpy.run_path(str(path))["kernels"], 7)


def test_notebook_cell(monkeypatch):
    name = "<ipython-input-3-5a1c>"
    monkeypatch.setitem(linecache.cache, name, (len(PROGRAM), None, PROGRAM.splitlines(keepends=True), name))
    namespace = {"__name__": "__main__"}
    exec(compile(PROGRAM, name, "exec"), namespace)
    assert_adds(namespace["kernels"], 7)


def test_source_that_is_gone():
    with refused("cannot read the source of bump"):
        exec(compile(PROGRAM, "<nowhere>", "exec"), {})


def test_reloading_an_edited_module(tmp_path, monkeypatch):
    path = tmp_path / "edited_kernels.py"
    path.write_text(PROGRAM, encoding="utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module("edited_kernels")
    try:
        assert_adds(module.kernels, 7)
        path.write_text(PROGRAM.replace("+ 7", "+ 80"), encoding="utf-8")
        assert_adds(importlib.reload(module).kernels, 80)
    finally:
        del sys.modules["edited_kernels"]
