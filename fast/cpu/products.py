"""The matrix products that the panels do not take: BLAS for complex numbers, and a loop for integers."""

from functools import cache
from math import prod
from typing import Any

import numba
import numpy as np
from numba import types

from opgold.fast.core.arguments import Buffer
from opgold.fast.core.device import Device
from opgold.fast.core.tensor import Tensor, collapse
from opgold.fast.cpu.c_api import inner_loop
from opgold.fast.cpu.compiling import Kernel, kernel
from opgold.fast.cpu.machine import call
from opgold.fast.cpu.threads import in_parallel
from opgold.spec.dtypes import DType


def _integer_product(start: int, stop: int, out: Any, a: Any, b: Any) -> None:
    for item in range(start, stop):
        batch, i = divmod(item, out.shape[1])
        row = out[batch, i]
        row[:] = 0
        for k in range(a.shape[2]):
            factor, terms = a[batch, i, k], b[batch, k]
            for j in range(len(row)):
                row[j] += factor * terms[j]


@cache
def _integer_kernel(dtype: DType) -> Kernel:
    return kernel(_integer_product, *[types.Array(numba.from_dtype(dtype.dtype), 3, "C")] * 3)


def _numpy_product(start: int, stop: int, loop: int, addresses: Any, batch: Any, extents: Any, steps: Any) -> None:
    """Each row of `batch` is an axis: its length, and each tensor's step along it."""
    places = np.empty(3, np.int64)
    for item in range(start, stop):
        for t in range(3):
            places[t], rest = addresses[t], item
            for axis in range(len(batch) - 1, -1, -1):
                rest, index = divmod(rest, batch[axis, 0])
                places[t] += index * batch[axis, 1 + t]
        call(loop, (places.ctypes.data, extents.ctypes.data, steps.ctypes.data, 0))
    places[0] = 0  # numba frees an array after its last use.


@cache
def _numpy_kernel() -> Kernel:
    vector = types.int64[::1]
    return kernel(_numpy_product, types.intp, types.UniTuple(types.int64, 3), types.int64[:, ::1], vector, vector)


def _multiply_by_numpy(out: Tensor, a: Tensor, b: Tensor) -> None:
    """`np.matmul`'s own loop, which chooses among BLAS's routines. As a launch, it can be part of a plan."""
    tensors, code, size = (a, b, out), out.dtype.dtype.char, out.itemsize
    shape, strides = collapse(out.shape[:-2], [x.strides[:-2] for x in tensors])
    batch = [[n, *(size * stride for stride in along)] for n, *along in zip(shape, *strides, strict=True)]
    extents = 1, *a.shape[-2:], b.shape[-1]
    steps = 0, 0, 0, *(size * stride for x in tensors for stride in x.strides[-2:])
    loop, tables = (
        inner_loop(np.matmul, f"{code}{code}->{code}"),
        (np.array(t, np.int64) for t in (batch, extents, steps)),
    )
    work = out.size * (a.shape[-1] + 16) // 16
    in_parallel(_numpy_kernel(), prod(shape), work, loop, tuple(x.address for x in tensors), *tables)


def matmul(device: Device, out: Tensor, a: Tensor, b: Tensor) -> None:
    if out.dtype.inexact:
        _multiply_by_numpy(out, a, b)
        return
    batch = prod(out.shape[:-2])
    # Wrapping is the same for either sign.
    stacks = [device.reshape(device.contiguous(x), (batch, *x.shape[-2:])).as_words() for x in (out, a, b)]
    buffers = (Buffer(x, True) for x in stacks)
    in_parallel(_integer_kernel(stacks[0].dtype), batch * out.shape[-2], out.size * a.shape[-1] // 4, *buffers)
