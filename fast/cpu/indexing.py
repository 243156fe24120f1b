"""Skeletons that follow indices."""

from functools import cache
from typing import Any

import numpy as np

from opgold.fast.core.arguments import Buffer, compiled_type, kind_of
from opgold.fast.core.tensor import Tensor
from opgold.fast.cpu.compiling import Kernel, kernel
from opgold.fast.cpu.machine import at, prefetch
from opgold.fast.cpu.threads import in_parallel

LONGEST_FETCH = 1 << 17  # Bytes, which stay in the second cache.


def _gather(start: int, stop: int, out: Any, x: Any, index: Any) -> None:
    _, length, inner = index.shape
    for outer in range(start // length, (stop - 1) // length + 1):
        lines = range(max(start - outer * length, 0), min(stop - outer * length, length))
        if inner == 1:
            # Scattered reads give the hardware no hint, so fetch the next row if most of its lines will be read.
            size = x.strides[0]
            for byte in range(size, 2 * size if size <= min(32 * length, LONGEST_FETCH) else 0, 64):
                prefetch(at(np.int64(x.ctypes.data) + outer * size, np.uint8(0)), byte)
            for j in lines:
                out[outer, np.uint64(j), 0] = x[outer, np.uint64(index[outer, np.uint64(j), 0]), 0]
            continue
        for j in lines:
            for i in range(inner):
                out[outer, j, i] = x[outer, np.uint64(index[outer, j, i]), i]


@cache
def _kernel(template: Any, kind: Any) -> Kernel:
    return kernel(template, *compiled_type(kind))


def gather(out: Tensor, x: Tensor, index: Tensor) -> None:
    buffers = Buffer(out.as_words(), True), Buffer(x.as_words(), False), Buffer(index, False)
    in_parallel(_kernel(_gather, kind_of(buffers)), index.shape[0] * index.shape[1], index.size, *buffers)
