"""Matrix products: BLAS for floats, and a loop for integers."""

from functools import cache
from typing import Any

import numba
import numpy as np
from numba import types

from opgold.fast.cpu.compiling import kernel
from opgold.fast.cpu.threads import in_parallel
from opgold.spec.dtypes import Array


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
def _integer_kernel(dtype: np.dtype[Any]) -> Any:
    out, operand = (types.Array(numba.from_dtype(dtype), 3, "C", readonly=readonly) for readonly in (False, True))
    return kernel(_integer_product, types.intp, types.intp, out, operand, operand)


def matmul(out: Array, a: Array, b: Array) -> None:
    if out.dtype.kind in "fc":
        with np.errstate(all="ignore"):
            np.matmul(a, b, out=out)
        return
    unsigned = np.dtype(f"u{out.itemsize}")  # Wrapping is the same for either sign.
    batch = out.size // (out.shape[-2] * out.shape[-1])
    arrays = [np.ascontiguousarray(x).view(unsigned).reshape(batch, *x.shape[-2:]) for x in (out, a, b)]
    in_parallel(_integer_kernel(unsigned), batch * out.shape[-2], out.size * a.shape[-1] // 4, *arrays)
