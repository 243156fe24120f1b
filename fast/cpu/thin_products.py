"""Products of a few rows with a large matrix, which is read once, in its own dtype and layout."""

from functools import cache
from typing import Any

from numba import types

from opgold.fast.core.arguments import storage_type
from opgold.fast.core.tensor import Tensor
from opgold.fast.cpu import loops
from opgold.fast.cpu.compiling import kernel
from opgold.fast.cpu.descriptors import TABLE, offsets
from opgold.fast.cpu.machine import at
from opgold.fast.cpu.threads import in_parallel
from opgold.fast.scalar.primitives import add_product
from opgold.spec.dtypes import DType

MOST_ROWS = 8
DOT_COLUMNS, SUM_COLUMNS = 64, 1024  # In one item of work.

ZERO: Any = None  # Bound by `specialise`: zero in the compute type,
STORED: Any = None  # zero as the matrix stores it,
DECODE: Any = None  # and the way from one to the other.


def _by_dots(start: int, stop: int, sizes: Any, addresses: Any, rights: Any) -> None:
    """For a matrix that is dense along its depth. Four columns at once share each load of the row."""
    rows, depth, columns, stride = sizes
    out, left, right = at(addresses[0], ZERO), at(addresses[1], ZERO), at(addresses[2], STORED)
    for item in range(start, stop):
        batch, block = divmod(item, -(-columns // DOT_COLUMNS))
        for j in range(block * DOT_COLUMNS, min((block + 1) * DOT_COLUMNS, columns), 4):
            j1, j2, j3 = min(j + 1, columns - 1), min(j + 2, columns - 1), min(j + 3, columns - 1)
            for row in range(batch * rows, (batch + 1) * rows):
                a = b = c = d = ZERO
                for k in range(depth):
                    factor, place = left[row * depth + k], rights[batch] + k
                    a = add_product(a, factor, DECODE(right[place + j * stride]))
                    b = add_product(b, factor, DECODE(right[place + j1 * stride]))
                    c = add_product(c, factor, DECODE(right[place + j2 * stride]))
                    d = add_product(d, factor, DECODE(right[place + j3 * stride]))
                line = row * columns
                out[line + j3], out[line + j2], out[line + j1], out[line + j] = d, c, b, a


def _by_sums(start: int, stop: int, sizes: Any, addresses: Any, rights: Any) -> None:
    """For a matrix that is dense along its columns. Four steps of depth at once share each load of the total."""
    rows, depth, columns, stride = sizes
    out, left, right = at(addresses[0], ZERO), at(addresses[1], ZERO), at(addresses[2], STORED)
    for item in range(start, stop):
        batch, block = divmod(item, -(-columns // SUM_COLUMNS))
        first, count = block * SUM_COLUMNS, min(SUM_COLUMNS, columns - block * SUM_COLUMNS)
        for row in range(batch * rows, (batch + 1) * rows):
            for j in range(count):
                out[row * columns + first + j] = ZERO
        for k in range(0, depth, 4):
            place = rights[batch] + k * stride + first
            for row in range(batch * rows, (batch + 1) * rows):
                line, own = row * columns + first, row * depth + k
                if k + 4 > depth:
                    for last in range(depth - k):
                        for j in range(count):
                            out[line + j] += left[own + last] * DECODE(right[place + last * stride + j])
                    continue
                a, b, c, d = left[own], left[own + 1], left[own + 2], left[own + 3]
                for j in range(count):
                    total = add_product(out[line + j], a, DECODE(right[place + j]))
                    total = add_product(total, b, DECODE(right[place + stride + j]))
                    total = add_product(total, c, DECODE(right[place + 2 * stride + j]))
                    out[line + j] = add_product(total, d, DECODE(right[place + 3 * stride + j]))


@cache
def _kernel(template: Any, dtype: DType) -> Any:
    arguments = types.UniTuple(types.int64, 4), types.UniTuple(types.int64, 3), TABLE
    zeros = {"ZERO": dtype.compute.dtype.type(0), "STORED": storage_type(dtype).type(0)}
    return kernel(template, *arguments, DECODE=loops.decoder(dtype), **zeros)


def suits(rows: int, right: Tensor) -> bool:
    return rows <= MOST_ROWS and any(
        n >= 32 and s == 1 for n, s in zip(right.shape[-2:], right.strides[-2:], strict=True)
    )


def multiply(out: Tensor, left: Tensor, right: Tensor) -> None:
    """`out` and `left` are contiguous, and in the compute type of `right`."""
    (rows, depth), columns, dots = left.shape[-2:], right.shape[-1], right.strides[-2] == 1
    rights = offsets(right.shape[:-2], right.strides[:-2])
    items = len(rights) * -(-columns // (DOT_COLUMNS if dots else SUM_COLUMNS))
    sizes, addresses = (
        (rows, depth, columns, right.strides[-1 if dots else -2]),
        (out.address, left.address, right.address),
    )
    in_parallel(_kernel(_by_dots if dots else _by_sums, right.dtype), items, right.size, sizes, addresses, rights)
