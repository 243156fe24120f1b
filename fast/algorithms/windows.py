"""Sliding windows on a device: as views of a padded copy, and added back onto what they cover."""

from collections.abc import Iterator, Sequence
from math import prod
from typing import Any

import numpy as np

from opgold.fast.core.device import Device, register_type
from opgold.fast.core.tensor import Tensor
from opgold.fast.scalar.arithmetic import add
from opgold.fast.scalar.primitives import like, scalar
from opgold.spec.windows import MOST_AXES, Slide, counts


def as_volume(device: Device, x: Tensor, rank: int) -> Tensor:
    """[planes, depth, height, width], so that one compiled loop serves every rank."""
    return device.reshape(x, (prod(x.shape[:-rank]), *(1,) * (MOST_AXES - rank), *x.shape[-rank:]))


def _borders(canvas: Tensor, slides: Sequence[Slide], mode: str) -> Iterator[tuple[Tensor, Tensor]]:
    """Pieces of the padding, each with the piece that it repeats. The last axis comes first."""
    for done, slide in enumerate(reversed(slides)):
        axis, margin, view = -1 - done, slide.padding, canvas
        for outer, other in enumerate(slides[:axis], -len(slides)):
            view = view.narrow(outer, other.padding, other.length)
        for side in (view, view.flip(axis)) if margin else ():
            border = side.narrow(axis, 0, margin)
            if mode == "reflect":
                yield border, side.narrow(axis, margin + 1, margin).flip(axis)
            elif mode == "circular":
                yield border, side.narrow(axis, slide.length, margin)
            else:
                yield from ((side.narrow(axis, i, 1), side.narrow(axis, margin, 1)) for i in range(margin))


def padded(device: Device, x: Tensor, margins: Sequence[int], value: Any) -> Tensor:
    shape = [n + 2 * margin for n, margin in zip(x.shape, margins, strict=True)]
    return device.produce(shape, x.dtype, device.pad_into, x, device.constant(value, x.dtype))


def windows_of(
    device: Device,
    x: Tensor,
    slides: Sequence[Slide],
    mode: str = "constant",
    value: Any = 0,
    channels_last: bool = False,
) -> Tensor:
    """A view [..., *taps, *windows]. With `channels_last`, it is dense along the axis before the taps."""
    rank, first, margins = len(slides), x.ndim - len(slides), [slide.padding for slide in slides]
    if channels_last:
        x = x.moveaxis(first - 1, -1)
        x = padded(device, x, [0] * (first - 1) + margins + [0], value) if any(margins) else device.contiguous(x)
        x = x.moveaxis(-1, first - 1)
    elif any(margins):
        x = padded(device, x, [0] * first + margins, value)
    for border, source in _borders(x, slides, mode) if mode != "constant" else ():
        device.assign(border, source)
    for axis, slide in enumerate(slides, first):
        x = x.windows(axis, slide.size, slide.stride, slide.dilation)
    return x.permute([*range(first), *range(first + rank, x.ndim), *range(first, first + rank)])


@scalar
def _window_reading(position: int, tap: int, slide: Any) -> int:
    """The window whose given tap falls on a position, or −1."""
    _, count, _, stride, padding, dilation = slide
    start = position + padding - tap * dilation
    return start // stride if start >= 0 and start % stride == 0 and start < count * stride else -1


@scalar
def _add_overlaps(at: Any, out: Any, columns: Any, deep: Any, high: Any, wide: Any) -> None:
    plane, z, y, x = at
    total = like(out[at], 0)
    for a in range(deep[2]):
        i = _window_reading(z, a, deep)
        for b in range(high[2] if i >= 0 else 0):
            j = _window_reading(y, b, high)
            for c in range(wide[2] if j >= 0 else 0):
                k = _window_reading(x, c, wide)
                if k >= 0:
                    total += columns[plane, (a * high[2] + b) * wide[2] + c, (i * high[1] + j) * wide[1] + k]
    out[at] = total


@scalar
def _windows_within(tap: int, slide: Any) -> Any:
    """The windows whose given tap falls on the axis, and where that of window 0 falls."""
    length, count, _, stride, padding, dilation = slide
    origin = tap * dilation - padding
    return range(max(-(origin // stride), 0), min(-((origin - length) // stride), count)), origin


@scalar
def _add_taps(plane: int, out: Any, columns: Any, deep: Any, high: Any, wide: Any) -> None:
    """The same sums in the same order, a tap at a time, which spares a CPU the divisions."""
    for tap in range(columns.shape[1]):
        layers, z = _windows_within(tap // (high[2] * wide[2]), deep)
        lines, y = _windows_within(tap // wide[2] % high[2], high)
        windows, x = _windows_within(tap % wide[2], wide)
        for i in layers:
            for j in lines:
                line, first = out[plane, z + i * deep[3], y + j * high[3]], (i * high[1] + j) * wide[1]
                for k in windows:
                    line[np.uint64(x + k * wide[3])] += columns[plane, tap, np.uint64(first + k)]


def overlap_add(device: Device, columns: Tensor, slides: Sequence[Slide], mode: str = "constant") -> Tensor:
    """Add [planes, taps, windows] onto the positions that the taps stand for: [planes, *lengths], unrounded."""
    if mode != "constant":
        whole = [slide._replace(length=slide.length + 2 * slide.padding, padding=0) for slide in slides]
        canvas = overlap_add(device, columns, whole)
        for border, source in reversed(list(_borders(canvas, slides, mode))):
            device.assign(source, device.map(add, source, border))
        return canvas.middle((columns.shape[0], *(slide.length for slide in slides)))
    taps = prod(slide.size for slide in slides)
    columns = device.reshape(columns, (columns.shape[0], taps, prod(counts(slides))))
    if tuned := device.overlapped(columns, slides):
        return tuned
    out = device.empty((columns.shape[0], *(slide.length for slide in slides)), register_type(columns.dtype))
    volume, axes = as_volume(device, out, len(slides)), [Slide(1, 1, 1)] * (MOST_AXES - len(slides)) + list(slides)
    if device.lanes > 1:
        device.fill(out, 0)
        device.each(_add_taps, volume.shape[0], [volume], columns, *axes, work=prod(columns.shape[1:]))
    else:
        device.each(_add_overlaps, volume.shape, [volume], columns, *axes, work=taps)
    return out
