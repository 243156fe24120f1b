"""List the true elements of a mask. Threads count those in their chunks, and then know where to put them."""

from typing import Any

import numpy as np

from opgold.fast.algorithms import scans
from opgold.fast.core.arguments import Stored
from opgold.fast.core.device import Device
from opgold.fast.core.tensor import Tensor
from opgold.fast.scalar.arithmetic import add
from opgold.fast.scalar.primitives import scalar, select
from opgold.spec.dtypes import I64, Shape


@scalar
def _count(chunk: int, counts: Any, mask: Any, length: int) -> None:
    count = 0
    for i in range(chunk * length, min((chunk + 1) * length, len(mask))):
        count += mask[np.uint64(i)] != 0
    counts[chunk] = count


@scalar
def _list_elements(chunk: int, out: Any, mask: Any, ends: Any, length: int, x: Any) -> None:
    """There is no branch to mispredict: what a false element leaves, the next true one overwrites."""
    row, end, i = ends[chunk - 1] if chunk else 0, ends[chunk], chunk * length
    while row < end:
        out[np.uint64(row)] = x[np.uint64(i)]
        row, i = row + (mask[np.uint64(i)] != 0), i + 1


@scalar
def _list_coordinates(chunk: int, out: Any, mask: Any, ends: Any, length: int, extents: Any) -> None:
    """As `_list_elements`, with flat positions in the last column. Those are then divided, an axis at a time."""
    first, end, last = ends[chunk - 1] if chunk else 0, ends[chunk], out.shape[1] - 1
    row, i = first, chunk * length
    while row < end:
        out[np.uint64(row), np.uint64(last)] = i
        row, i = row + (mask[np.uint64(i)] != 0), i + 1
    for axis in range(last, 0, -1):
        extent, own, outer = extents[axis], np.uint64(axis), np.uint64(axis - 1)
        inverse = 1 / extent  # The product with it has the right whole part, for positions below 2^50.
        for row in range(first, end):
            position = out[np.uint64(row), own]
            whole = np.int64((position + 0.5) * inverse)
            out[np.uint64(row), outer], out[np.uint64(row), own] = whole, position - whole * extent


@scalar
def _list_gaps(chunk: int, out: Any, mask: Any, ends: Any, length: int) -> None:
    """As `_list_elements`, with each position, which is then taken from the next."""
    first, end = ends[chunk - 1] if chunk else 0, ends[chunk]
    row, i = first, chunk * length
    while row < end:
        out[np.uint64(row)] = i
        row, i = row + (mask[np.uint64(i)] != 0), i + 1
    while first < end and i < len(mask) and not mask[np.uint64(i)]:
        i += 1
    for row in range(end - 1, first - 1, -1):
        out[np.uint64(row)], i = i - out[np.uint64(row)], out[np.uint64(row)]


@scalar
def _spread_elements(chunk: int, out: Any, mask: Any, ends: Any, length: int, source: Any) -> None:
    """The reverse of `_list_elements`."""
    row, end, i = ends[chunk - 1] if chunk else 0, ends[chunk], chunk * length
    while row < end:
        is_true = mask[np.uint64(i)] != 0
        out[np.uint64(i)] = select(is_true, source[np.uint64(row)], out[np.uint64(i)])
        row, i = row + is_true, i + 1


def _counted(device: Device, mask: Tensor) -> tuple[Stored, Tensor]:
    """The flat mask, and how many are true up to the end of each chunk."""
    flat = Stored(device.reshape(device.contiguous(mask), (mask.size,)))
    counts = device.empty((max(-(-mask.size // device.chunk), 1),), I64)
    device.each(_count, counts.size, [counts], flat, device.chunk, work=device.chunk // 8)
    return flat, scans.scan(device, add, counts, 0) if counts.size > 1 else counts


def _with_coordinates(device: Device, out: Tensor, flat: Stored, ends: Tensor, shape: Shape) -> Tensor:
    if out.size:
        extents = device.upload(np.array(shape, np.int64))
        device.each(_list_coordinates, ends.size, [out], flat, ends, device.chunk, extents, work=2 * device.chunk)
    return out


def true_count(device: Device, mask: Tensor) -> Tensor:
    return _counted(device, mask)[1].select(0, -1)


def true_positions(device: Device, mask: Tensor) -> Tensor:
    """Flat ones, for a kernel that goes on to use them."""
    flat, ends = _counted(device, mask)
    out = device.empty((device.download(ends.select(0, -1)).item(), 1), I64)
    return _with_coordinates(device, out, flat, ends, (mask.size,)).select(1, 0)


def true_coordinates(device: Device, mask: Tensor) -> Tensor:
    """A kernel's result, with a row for each true element."""
    flat, ends = _counted(device, mask)
    out = device.counted_result(ends.select(0, -1), mask.size, (mask.ndim,), I64)
    return _with_coordinates(device, out, flat, ends, mask.shape)


def chosen_elements(device: Device, x: Tensor, mask: Tensor) -> Tensor:
    """A kernel's result. Both tensors have one shape."""
    flat, ends = _counted(device, mask)
    out = device.counted_result(ends.select(0, -1), mask.size, (), x.dtype)
    if out.size:
        target, source = Stored(out.as_words()), Stored(device.reshape(x, (x.size,)).as_words())
        device.each(_list_elements, ends.size, [target], flat, ends, device.chunk, source, work=2 * device.chunk)
    return out


def spread_into(device: Device, out: Tensor, mask: Tensor, source: Tensor) -> None:
    """Where the mask is true, the contiguous `out` gets the source's elements in turn. There are enough of them."""
    if out.size and source.size:
        flat, ends = _counted(device, mask)
        target, values = (Stored(device.reshape(x, (x.size,)).as_words()) for x in (out, source))
        device.each(_spread_elements, ends.size, [target], flat, ends, device.chunk, values, work=2 * device.chunk)


def gaps(device: Device, mask: Tensor) -> Tensor:
    """A kernel's result: how far it is from each true element to the next, or to the end."""
    flat, ends = _counted(device, mask)
    out = device.counted_result(ends.select(0, -1), mask.size, (), I64)
    if out.size:
        device.each(_list_gaps, ends.size, [out], flat, ends, device.chunk, work=2 * device.chunk)
    return out
