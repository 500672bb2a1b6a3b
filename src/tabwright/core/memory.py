"""Room for large results."""

import math
import mmap
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

_HUGE_BYTES = 2**22
_PRIVATE: dict[str, Any] = {"access": mmap.ACCESS_COPY}
if hasattr(mmap, "MAP_POPULATE"):  # Linux supplies all the pages at once sooner than one by one.
    _PRIVATE = {"flags": mmap.MAP_PRIVATE | mmap.MAP_POPULATE}


def blank(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """`np.empty` without huge pages, which a virtual machine can take ten times as long to supply."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    return np.ndarray(shape, dtype, mmap.mmap(-1, size, **_PRIVATE) if size >= _HUGE_BYTES else None)
