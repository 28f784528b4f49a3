"""Running a kernel on NumPy arrays, on the CPU or on a GPU, and making its inputs."""

import contextlib
import dataclasses
import inspect
import re
import sys

import numpy as np
import pytest

import tilewright

AMD_TARGETS = ("gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201")
OWN_BARRIERS = {tilewright.PassConfigKey.TL_DISABLE_THREAD_STORAGE_SYNC: True}

# M, K, N, and whether the case accumulates: IREE's end-to-end matmul shapes.
BOTH = (False, True)
SMALL_SHAPES = [
    *[(1, 1, 1, way) for way in BOTH],
    *[(n, n, n, True) for n in (2, 4, 8, 9)],
    (6, 13, 3, True),
    (15, 37, 7, False),
    (81, 19, 41, True),
    *[(1, 10, 10, way) for way in BOTH],
    (10, 1, 10, True),
    *[(10, 10, 1, way) for way in BOTH],
]
LARGE_SHAPES = [
    (457, 330, 512, False),
    (438, 331, 513, False),
    (540, 332, 516, False),
    (1000, 4, 512, False),
    (4, 1000, 512, False),
    (512, 1000, 4, False),
    (513, 128, 55, False),
    (7, 160, 31, False),
    (512, 330, 33, False),
    (1, 1000, 1000, True),
    *[(1000, 1000, 1, way) for way in BOTH],
    *[(512, 128, 512, way) for way in BOTH],
]
SHAPES = SMALL_SHAPES + LARGE_SHAPES


def integers(shape, dtype, seed=0, low=-3, high=3):
    """Small enough that sums of products are exact, whatever their order."""
    low = 0 if np.dtype(dtype).kind in "ub" else low
    return np.random.default_rng(seed).integers(low, high, shape, endpoint=True).astype(np.int8).astype(dtype)


def normal(shape, dtype="float32", seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32).astype(dtype)


def poison(shape, dtype="float32"):
    kind = np.dtype(dtype).kind
    return np.full(shape, 77 if kind in "iub" else np.nan, np.float32).astype(dtype)


def product(a, b):
    return a.astype(np.float64) @ b.astype(np.float64)


def bits(array):
    return array.view(f"uint{array.itemsize * 8}")


def assert_same(actual, expected):
    """Equal values once `expected` has `actual`'s type. NaN equals NaN."""
    expected = np.asarray(expected)
    assert actual.shape == expected.shape
    wide = actual.dtype if actual.dtype.kind in "iub" else np.float64
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(actual.astype(wide), expected.astype(actual.dtype).astype(wide))


@contextlib.contextmanager
def refused(pattern, error=tilewright.CompileError, marked_in=None):
    """The error must match `pattern`, and name the test's line that ends in `# here` if it has one."""
    caller = sys._getframe(2)
    with pytest.raises(error, match=pattern) as caught:
        yield
    lines, first = inspect.getsourcelines(marked_in or caller.f_code)
    marked = [first + i for i, line in enumerate(lines) if line.rstrip().endswith("# here")]
    if marked:
        assert any(
            str(caught.value).startswith(f"{caller.f_code.co_filename}:{line}: ") for line in marked
        ), caught.value


def check(program, *args, target="sm_90a", **options):
    tilewright.compile(program, target=target, executor="sim", **options).check(*args)


@contextlib.contextmanager
def found(pattern):
    """The report must match `pattern`, and name each of the test's lines that ends in `# here`."""
    test = sys._getframe(2).f_code
    lines, first = inspect.getsourcelines(test)
    with pytest.raises(tilewright.KernelError, match=pattern) as caught:
        yield
    marked = {first + i for i, line in enumerate(lines) if line.rstrip().endswith("# here")}
    named = {int(line) for line in re.findall(re.escape(test.co_filename) + r":(\d+)", str(caught.value))}
    assert marked and marked <= named, caught.value


def _owner(array):
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array


class GpuMirror:
    """Copies of whole allocations, so that views keep their strides, offsets and neighbours."""

    def __init__(self):
        self.copies = {}

    def view(self, array):
        import torch

        if not isinstance(array, np.ndarray):
            return array
        dtype = getattr(torch, array.dtype.name)
        if array.size == 0:
            return torch.empty(array.shape, dtype=dtype, device="cuda")
        owner = _owner(array)
        if id(owner) not in self.copies:
            memory = owner.ravel("K").view(np.uint8)
            self.copies[id(owner)] = memory, torch.from_numpy(memory).cuda()
        offset = (array.ctypes.data - owner.ctypes.data) // array.itemsize
        strides = [stride // array.itemsize for stride in array.strides]
        return self.copies[id(owner)][1].view(dtype).as_strided(array.shape, strides, offset)

    def copy_back(self):
        for memory, copy in self.copies.values():
            memory[:] = copy.cpu().numpy()


def to_numpy(result):
    import torch

    if result is None or isinstance(result, tuple):
        return result and tuple(map(to_numpy, result))
    raw = (
        result.contiguous().view(-1).view(torch.uint8).cpu().numpy()
        if result.numel()
        else np.empty(0, np.uint8)
    )
    return raw.view(str(result.dtype).removeprefix("torch.")).reshape(result.shape)


@dataclasses.dataclass
class Backend:
    target: str
    executor: str

    @property
    def options(self):
        return {"target": self.target, "executor": self.executor}

    @property
    def is_amd(self):
        return self.target in AMD_TARGETS

    def compile(self, func, **options):
        return tilewright.compile(func, **self.options, **options)

    def call(self, function, *args):
        if self.executor != "gpu":
            return function(*args)
        mirror = GpuMirror()
        result = function(*map(mirror.view, args))
        mirror.copy_back()
        return to_numpy(result)

    def run(self, func, *args, check=True, **options):
        """Compiles and calls. On the CPU, the checker must also find nothing."""
        kernel = func if isinstance(func, tilewright.JITKernel) else self.compile(func, **options)
        if check and self.executor != "gpu":
            kernel.check(*args)
        return self.call(kernel, *args)

    def matmul(self, *args, **options):
        return self.call(lambda *arrays: tilewright.ops.matmul(*arrays, **self.options, **options), *args)
