"""Put a constant around a tensor, writing each element once."""

from functools import cache
from math import prod
from typing import Any

from numba import types

from opgold.fast.core.arguments import storage_type
from opgold.fast.core.tensor import Tensor
from opgold.fast.cpu.compiling import Kernel, kernel
from opgold.fast.cpu.descriptors import TABLE, offsets
from opgold.fast.cpu.machine import at
from opgold.fast.cpu.threads import in_parallel
from opgold.spec.dtypes import DType

ZERO: Any = None  # Bound by `specialise`.


def _pad(start: int, stop: int, sizes: Any, addresses: Any, lines: Any) -> None:
    """An item is a line of x, with the gap before it. `lines` has where each starts in a plane of the result."""
    (planes, plane_size, margin, width), count = sizes, len(lines)
    out, x, value = at(addresses[0], ZERO), at(addresses[1], ZERO), at(addresses[2], ZERO)[0]
    plane, line = divmod(start - 1, count)
    done = plane * plane_size + margin + lines[line] + width if start else 0
    for item in range(start, stop):
        plane, line = (plane, line + 1) if line + 1 < count else (plane + 1, 0)
        first = plane * plane_size + margin + lines[line]
        for i in range(first - done):
            out[done + i] = value
        for i in range(width):
            out[first + i] = x[item * width + i]
        done = first + width
    for i in range(done, planes * plane_size if stop == planes * count else 0):
        out[i] = value


@cache
def _kernel(dtype: DType) -> Kernel:
    arguments = types.UniTuple(types.int64, 4), types.UniTuple(types.int64, 3), TABLE
    return kernel(_pad, *arguments, ZERO=storage_type(dtype).type(0))


def pad(out: Tensor, x: Tensor, value: Tensor) -> None:
    """x is contiguous, and not empty."""
    first = next((axis for axis, n in enumerate(x.shape) if n != out.shape[axis]), x.ndim - 1)
    margin = (out.middle(x.shape).address - out.address) // out.itemsize
    planes, lines = prod(x.shape[:first]), offsets(x.shape[first:-1], out.strides[first:-1])
    sizes, addresses = (planes, out.size // planes, margin, x.shape[-1]), (out.address, x.address, value.address)
    in_parallel(_kernel(out.dtype), planes * len(lines), out.size, sizes, addresses, lines)
