"""Matrix products: BLAS for floats, and a loop for integers."""

from functools import cache
from math import prod
from typing import Any

import numba
import numpy as np
from numba import types

from opgold.fast.core.arguments import Buffer
from opgold.fast.core.device import Device
from opgold.fast.core.tensor import Tensor
from opgold.fast.cpu.compiling import Kernel, kernel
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


def matmul(device: Device, out: Tensor, a: Tensor, b: Tensor) -> None:
    if out.dtype.inexact:
        with np.errstate(all="ignore"):
            np.matmul(device.download(a), device.download(b), out=device.download(out))
        return
    batch = prod(out.shape[:-2])
    # Wrapping is the same for either sign.
    stacks = [device.reshape(device.contiguous(x), (batch, *x.shape[-2:])).as_words() for x in (out, a, b)]
    buffers = (Buffer(x, True) for x in stacks)
    in_parallel(_integer_kernel(stacks[0].dtype), batch * out.shape[-2], out.size * a.shape[-1] // 4, *buffers)
