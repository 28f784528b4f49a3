"""kernel.report, and how layouts show in notebooks."""

import copy
import ctypes
import json
import os
import pickle
import re
import shutil
import subprocess
import sys
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest

import tilewright
import tilewright.language as T
from kernels import attention, gemm
from support import normal
from tilewright import isa

MMA = "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"


class Page(HTMLParser):
    """Checks that tags nest, and keeps the text and the tables' rows."""

    def __init__(self, markup):
        super().__init__()
        self.markup, self.text, self.rows, self.tags, self.open = markup, "", [], set(), []
        self.feed(markup)
        assert self.open == []

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        assert not {name for name, _ in attributes} & {"src", "href", "onerror"}
        if tag != "meta":
            self.open.append(tag)
        if tag == "tr":
            self.rows.append([])
        if tag in ("td", "th"):
            self.rows[-1].append("")

    def handle_endtag(self, tag):
        assert self.open.pop() == tag

    def handle_data(self, data):
        self.text += data
        if {"td", "th"} & set(self.open):
            self.rows[-1][-1] += data

    def figure(self, name):
        return next(row[1] for row in self.rows if row[0] == name)

    def conflicts(self, kind):
        return [row[3].split()[0] for row in self.rows if len(row) == 4 and row[1] == kind]


@pytest.fixture
def report(tmp_path):
    def page_of(kernel):
        path = tmp_path / "a report.html"
        kernel.report(path)
        return Page(path.read_text(encoding="utf-8"))

    return page_of


def simulated(program, target="sm_80", **options):
    return tilewright.compile(program, target=target, executor="sim", **options)


def boxes(svg):
    """Each element's tooltip, with the element's place in its box."""
    found = {}
    for title in ElementTree.fromstring(svg).iterfind(".//{*}title"):
        ranges, tip = title.text.split(": ")
        rows, columns = ([int(end) for end in part.split("-")] for part in ranges.strip("[]").split(", "))
        cells = [(i, j) for i in range(rows[0], rows[-1] + 1) for j in range(columns[0], columns[-1] + 1)]
        found |= {cell: (tip, step) for step, cell in enumerate(cells)}
    return found


def holders(svg):
    parsed = {}
    for cell, (tip, step) in boxes(svg).items():
        if match := re.match(r"(?:lane|thread) ([\d,]+), slot (\d+)", tip):
            parsed[cell] = [int(thread) for thread in match[1].split(",")], int(match[2]) + step
    return parsed


def pictures(page, note):
    return [svg for svg in re.findall(r"<svg.*?</svg>", page.markup, re.DOTALL) if note in svg]


def column_reader(place, row_of=lambda thread, rows: thread):
    @T.prim_func
    def columns(A: T.Tensor((32, 32), "float32"), Rows: T.Tensor(32, "int32"), B: T.Tensor(32, "float32")):
        with T.Kernel(1, threads=32):
            tile = T.alloc_shared((32, 32), "float32")
            T.annotate_layout({tile: T.Layout((32, 32), place)})
            T.copy(A, tile)
            thread = T.get_thread_binding()
            B[thread] = tile[row_of(thread, Rows), 3]

    return columns


@pytest.mark.parametrize(
    ("place", "ways"),
    [
        (lambda i, j: i * 32 + j, 32),
        (lambda i, j: i * 36 + j, 4),
        (lambda i, j: i * 34 + j, 2),
        (lambda i, j: i * 33 + j, 1),
        (lambda i, j: i * 32 + (i ^ j), 1),
    ],
)
def test_a_tile_shows_its_banks_and_conflicts(report, place, ways):
    page = report(simulated(column_reader(place)))
    assert page.conflicts("read") == ["none" if ways == 1 else f"{ways}-way"]
    (picture,) = pictures(page, "bank")
    shown = boxes(picture)
    assert len(shown) == 16 * 32
    for (i, j), (tip, step) in shown.items():
        assert tip == f"byte {4 * (place(i, j) - step)}"
    labels = re.findall(r"byte (\d+)</title>.*?>(\d+)</text>", picture)
    assert labels and all(int(byte) // 4 % 32 == int(bank) for byte, bank in labels)


def test_conflicts_that_memory_decides_are_not_guessed(report):
    page = report(simulated(column_reader(lambda i, j: i * 32 + j, lambda thread, rows: rows[thread])))
    assert page.conflicts("read") == ["known"]
    page = report(
        simulated(column_reader(lambda i, j: i * 32 + j, lambda thread, rows: thread * rows[0] % 32))
    )
    assert page.conflicts("read") == ["known"]


def test_a_pipelines_stage_does_not_hide_conflicts(report):
    page = report(simulated(gemm(256, 256, 256, tile=(64, 64, 64), a_in_registers=True, stages=3), "sm_90a"))
    assert "TMA load" in page.text and set(page.conflicts("ldmatrix")) == {"none"}


@pytest.mark.parametrize("target", ["sm_80", "sm_90a", "gfx942", "gfx950", "gfx1100", "sycl"])
def test_a_gemms_report_agrees_with_its_profile(report, target):
    kernel = simulated(gemm(128, 128, 128, tile=(64, 64, 64), transpose_b=True), target, out_idx=[2])
    profile = kernel.profile(normal((128, 128), "float16"), normal((128, 128), "float16"))
    page = report(kernel)
    chosen = [row[1] for row in page.rows if len(row) == 5][1:]
    assert chosen == (list(profile["matrix_instructions"]) or ["none: fused multiply-adds"])
    assert (page.figure("Banks") == "no conflicts") == (profile["bank_conflict_cycles"] == 0)
    assert kernel.get_kernel_source() in page.text
    assert all(remark in page.text for remark in kernel.remarks())
    assert not page.tags & {"script", "link", "img", "iframe"}


def test_a_fragment_is_drawn_as_the_instruction_lays_it_out(report):
    page = report(simulated(gemm(16, 8, 16, tile=(16, 8, 16), threads=32)))
    picture = pictures(page, "thread:slots")[0]
    assert holders(picture) == {
        (i, j): ([i % 8 * 4 + j // 2], i // 8 * 2 + j % 2) for i in range(16) for j in range(8)
    }


def test_large_tiles_and_many_fragments_make_a_small_page(report):
    large = gemm(4096, 4096, 4096, tile=(256, 128, 64), threads=256, stages=4)
    for program in (large, attention(8, 1024, 128, causal=True)):
        assert len(report(simulated(program, "sm_90a")).markup) < 500_000


def test_registers_and_spills_are_those_that_nvidias_tool_reads(report, nvrtc, tmp_path):
    if not (cuobjdump := shutil.which("cuobjdump", path=f"{os.environ['PATH']}:/usr/local/cuda/bin")):
        pytest.skip("needs cuobjdump")
    for tile, spills in (((64, 64, 32), False), ((240, 32, 32), True)):
        kernel = simulated(gemm(256, 256, 64, tile=tile, threads=32 if spills else 128))
        (tmp_path / "kernel.cubin").write_bytes(kernel.binary())
        usage = subprocess.check_output([cuobjdump, "-res-usage", tmp_path / "kernel.cubin"], text=True)
        registers, stack = re.search(r"REG:(\d+) STACK:(\d+)", usage).groups()
        page = report(kernel)
        assert page.figure("Registers") == f"{registers} a thread"
        assert page.figure("Spills").startswith(f"{stack} bytes" if spills else "none")


@pytest.mark.parametrize("target", ["gfx942", "gfx1100"])
def test_registers_and_occupancy_are_those_that_clang_gives(report, llvm, target):
    kernel = simulated(gemm(256, 256, 256, tile=(128, 128, 16), threads=256), target)
    page = report(kernel)
    assert page.figure("Registers").split()[0] == re.search(r"\.vgpr_count: +(\d+)", kernel.assembly())[1]
    waves_on_a_simd = int(re.search(r"; Occupancy: (\d+)", kernel.assembly())[1])
    block = 4 if target == "gfx942" else 8
    assert f" {4 * waves_on_a_simd // block * block} of its" in page.figure("Occupancy")


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("tile", "threads", "stages"),
    [((32, 32, 16), 32, 1), ((64, 64, 32), 128, 2), ((128, 128, 32), 256, 3), ((128, 256, 64), 256, 4)],
)
def test_occupancy_is_what_the_driver_computes(report, h100, tile, threads, stages):
    import torch

    torch.zeros(1, device="cuda")
    kernel = h100("sm_90a").compile(gemm(1024, 1024, 1024, tile=tile, threads=threads, stages=stages))
    page = report(kernel)
    threads = int(re.search(r"(\d+) threads", page.figure("Launch"))[1])
    shared = int(page.figure("Shared memory").split()[0])
    cuda = ctypes.CDLL("libcuda.so.1")
    module, function, blocks = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_int()
    most_dynamic_shared_bytes = 8
    assert not cuda.cuModuleLoadData(ctypes.byref(module), kernel.binary())
    assert not cuda.cuModuleGetFunction(ctypes.byref(function), module, b"matmul_kernel")
    assert not cuda.cuFuncSetAttribute(function, most_dynamic_shared_bytes, shared)
    assert not cuda.cuOccupancyMaxActiveBlocksPerMultiprocessor(
        ctypes.byref(blocks), function, threads, ctypes.c_size_t(shared)
    )
    assert page.figure("Occupancy").startswith(f"{blocks.value} block")


def test_a_missing_toolchain_is_named(tmp_path):
    script = (
        "import sys, kernels, tilewright\n"
        "tilewright.compile(kernels.gemm(64, 64, 64), target='gfx942').report(sys.argv[1])"
    )
    paths = os.pathsep.join(map(os.path.abspath, sys.path))
    environment = os.environ | {"TILEWRIGHT_CLANG": str(tmp_path / "absent"), "PYTHONPATH": paths}
    subprocess.run([sys.executable, "-c", script, tmp_path / "page.html"], env=environment, check=True)
    page = Page((tmp_path / "page.html").read_text())
    assert re.match(r"unknown: .*absent", page.figure("Registers"))
    assert page.figure("Occupancy").startswith("at most")
    assert pictures(page, "bank") and pictures(page, "thread:slots")


def test_a_users_text_stays_text(report, tmp_path):
    name = '"><img src=x onerror=1>&amp; é'
    path = tmp_path / f"{name}.py"
    path.write_text(
        "import tilewright.language as T\n"
        "def main(A: T.Tensor((8, 8), 'float32')):\n"
        "    with T.Kernel(1, threads=32):\n"
        "        tile = T.alloc_shared((8, 8), 'float32')\n"
        "        T.annotate_layout({tile: T.Layout((8, 8), lambda i, j: (j, i))})\n"
        "        T.copy(A, tile)\n"
        "        T.copy(tile, A)\n"
        f"main.__name__ = {name!r}\n"
        "main = T.prim_func(main)\n",
        encoding="utf-8",
    )
    scope = {}
    exec(compile(path.read_text(encoding="utf-8"), str(path), "exec"), scope)
    page = report(simulated(scope["main"]))
    assert "img" not in page.tags
    assert f"{name} on sm_80" in page.text
    assert f"{name}.py:5: the layout" in page.text


def test_a_path_that_cannot_be_written_is_named(tmp_path):
    with pytest.raises(tilewright.ArgumentError, match=r"absent/page.html.*No such file"):
        simulated(gemm(64, 64, 32)).report(str(tmp_path / "absent" / "page.html"))


def test_a_kernel_shows_its_report_without_styling_the_notebook():
    page = Page(simulated(gemm(64, 64, 32))._repr_html_())
    assert MMA in page.text and not page.tags & {"html", "body"}
    rules = re.search(r"<style>(.*)</style>", page.markup, re.DOTALL)[1].strip().splitlines()
    assert all(
        part.strip().startswith(".tilewright") for rule in rules for part in rule.split("{")[0].split(",")
    )


def test_an_instructions_layout_is_a_list_that_draws_itself():
    layout = isa.instruction("v_wmma_f32_16x16x16_f16", "gfx1100").layout("A")
    plain = [[(lane % 16, k) for k in range(16)] for lane in range(32)]
    assert layout == plain and repr(layout) == repr(plain)
    assert pickle.loads(pickle.dumps(layout)) == copy.deepcopy(layout) == plain
    assert json.dumps(layout) == json.dumps(plain) and np.array(layout).shape == (32, 16, 2)
    assert holders(layout._repr_svg_()) == {(i, k): ([i, i + 16], k) for i in range(16) for k in range(16)}
    assert layout._repr_svg_() in layout._repr_html_()


def test_a_stated_layout_draws_itself():
    def place(i, j):
        return i * 64 + (j // 8 ^ i % 8) * 8 + j % 8

    shown = boxes(T.Layout((128, 64), place)._repr_svg_())
    assert len(shown) == 16 * 64
    assert all(tip.startswith(f"offset {place(*cell) - step}-") for cell, (tip, step) in shown.items())
    with pytest.raises(tilewright.Error, match="65536 x 65536"):
        T.Layout((65536, 65536), place)._repr_svg_()


def test_a_stated_fragment_draws_itself():
    cells = [(i, j) for i in range(8) for j in range(6)]
    both = T.Fragment((8, 6), lambda i, j: (j // 3 * 8 + i, 2 - j % 3))
    assert holders(both._repr_svg_()) == {(i, j): ([j // 3 * 8 + i], 2 - j % 3) for i, j in cells}
    copied = T.Fragment((8, 6), forward_thread_fn=lambda i, j, copy: i + 8 * copy, replicate=2)
    assert holders(copied._repr_svg_()) == {(i, j): ([i, i + 8], j) for i, j in cells}
