"""Room for large results."""

import math
from mmap import ACCESS_COPY, mmap
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

_HUGE_BYTES = 2**22


def blank(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """`np.empty` without huge pages, which a virtual machine can take ten times as long to supply."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    return np.ndarray(shape, dtype, mmap(-1, size, access=ACCESS_COPY) if size >= _HUGE_BYTES else None)
