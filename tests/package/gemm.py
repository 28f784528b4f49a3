"""Run by .ci/check-packages with the Python of each fresh installation."""

import sys
from pathlib import Path

import numpy as np

import tilewright
from tilewright import ops

assert Path(tilewright.__file__).is_relative_to(sys.prefix), tilewright.__file__

random = np.random.default_rng(0)
a = random.integers(-4, 5, (100, 136)).astype(np.float16)
b = random.integers(-4, 5, (136, 72)).astype(np.float16)
np.testing.assert_array_equal(ops.matmul(a, b), a.astype(np.float64) @ b.astype(np.float64))
print("The package's product is right.")
