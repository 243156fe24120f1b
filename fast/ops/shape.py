from itertools import accumulate
from math import prod

import numpy as np

from opgold.fast.algorithms.gathering import as_tensor, flattened, picked, repeated_positions, replaced_where
from opgold.fast.core.device import Device
from opgold.fast.core.tensor import Tensor
from opgold.spec.call import Call
from opgold.spec.dtypes import BOOL, Array, Shape
from opgold.spec.rules.ops.padding import pad_pairs
from opgold.spec.rules.shapes import with_extent

_WIDEST_LISTED = 1024  # Of a margin whose positions go in a table.


def reshape(device: Device, call: Call, x: Tensor) -> Tensor:
    return device.reshape(x, call.outputs[0].shape)


def expand(_: Device, call: Call, x: Tensor) -> Tensor:
    return x.broadcast_to(call.outputs[0].shape)


reshape_as = flatten = unflatten = squeeze = unsqueeze = atleast_1d = atleast_2d = atleast_3d = reshape
expand_as = broadcast_to = expand


def clone(device: Device, x: Tensor) -> Tensor:
    return device.copy(x)


def detach(_: Device, x: Tensor) -> Tensor:
    return x


def contiguous(device: Device, x: Tensor, force_copy: bool) -> Tensor:
    return device.copy(x) if force_copy else device.contiguous(x)


def transpose(_: Device, x: Tensor, dim0: int, dim1: int) -> Tensor:
    return x.swapaxes(dim0, dim1)


def permute(_: Device, x: Tensor, dims: Shape) -> Tensor:
    return x.permute(dims)


def flip(device: Device, x: Tensor, dims: Shape) -> Tensor:
    return device.copy(x.flip(*dims))


def fliplr(device: Device, x: Tensor) -> Tensor:
    return flip(device, x, (1,))


def flipud(device: Device, x: Tensor) -> Tensor:
    return flip(device, x, (0,))


def rot90(device: Device, x: Tensor, k: int, dims: Shape) -> Tensor:
    for _ in range(k % 4):
        x = x.flip(dims[1]).swapaxes(*dims)
    return device.copy(x)


def roll(device: Device, x: Tensor, shifts: Shape, dims: Shape) -> Tensor:
    y = x if dims else flattened(device, x)
    for shift, dim in zip(shifts, dims or (0,), strict=True):
        cut = -shift % max(y.shape[dim], 1)
        y = concat(device, [y.sliced(dim, cut), y.sliced(dim, 0, cut)], dim)
    return y


def select(_: Device, x: Tensor, dim: int, index: int) -> Tensor:
    return x.select(dim, index)


def narrow(_: Device, x: Tensor, dim: int, start: int, length: int) -> Tensor:
    return x.sliced(dim, start, start + length)


def slice_dim(_: Device, x: Tensor, dim: int, start: int, end: int, step: int) -> Tensor:
    return x.sliced(dim, start, end, step)


def slice(_: Device, x: Tensor, dim: Shape, start: Shape, end: Shape, step: Shape) -> Tensor:
    for cut in zip(dim, start, end, step, strict=True):
        x = x.sliced(*cut)
    return x


def _parts(x: Tensor, dim: int, sizes: list[int]) -> list[Tensor]:
    return [x.sliced(dim, end - size, end) for size, end in zip(sizes, accumulate(sizes), strict=True)]


def split_with_sizes(_: Device, call: Call, x: Tensor, dim: int) -> list[Tensor]:
    return _parts(x, dim, [part.shape[dim] for part in call.outputs])


chunk = split_by_size = split_with_sizes


def concat(device: Device, tensors: list[Tensor], dim: int) -> Tensor:
    sizes = [x.shape[dim] for x in tensors]
    out = device.empty(with_extent(tensors[0].shape, dim, sum(sizes)), tensors[0].dtype)
    for part, x in zip(_parts(out, dim, sizes), tensors, strict=True):
        device.assign(part, x)
    return out


def stack(device: Device, tensors: list[Tensor], dim: int) -> Tensor:
    return concat(device, [x.unsqueeze(dim) for x in tensors], dim)


def tile(device: Device, x: Tensor, dims: Shape) -> Tensor:
    x = x.broadcast_to((1,) * (len(dims) - x.ndim) + x.shape)
    axes = [
        axis
        for count, own in zip(dims, zip(x.shape, x.strides, strict=True), strict=True)
        for axis in ((count, 0), own)
    ]
    kept = [(n, stride) for n, stride in axes if n != 1]
    return device.copy(x.restrided([n for n, _ in kept], [stride for _, stride in kept]))


def repeat(device: Device, x: Tensor, sizes: Shape) -> Tensor:
    return tile(device, x, sizes)


def repeat_interleave(
    device: Device, x: Tensor, repeats: Tensor | int, dim: int | None, output_size: int | None
) -> Tensor:
    x, dim = (flattened(device, x), 0) if dim is None else (x, dim)
    if isinstance(repeats, Tensor):
        return picked(device, x, dim, repeated_positions(device, repeats.broadcast_to((x.shape[dim],)), output_size))
    spaced = x.unsqueeze(dim + 1)
    return device.copy(spaced.broadcast_to(with_extent(spaced.shape, dim + 1, repeats)))


def constant_pad(device: Device, call: Call, x: Tensor, pad: Shape, value: Tensor | complex) -> Tensor:
    inside = out = device.copy(as_tensor(device, value, x.dtype).broadcast_to(call.outputs[0].shape))
    for axis, before, _ in pad_pairs(x.ndim, pad):
        inside, x = inside.sliced(axis, max(before, 0)), x.sliced(axis, max(-before, 0))
        shared = min(inside.shape[axis], x.shape[axis])
        inside, x = inside.narrow(axis, 0, shared), x.narrow(axis, 0, shared)
    device.assign(inside, x)
    return out


def _lead_in(x: Tensor, axis: int, count: int, mode: str) -> Tensor:
    """The elements that go before an axis."""
    if mode == "replicate":
        return x.sliced(axis, 0, 1).broadcast_to(with_extent(x.shape, axis, count))
    return x.sliced(axis, count, 0, -1) if mode == "reflect" else x.sliced(axis, x.shape[axis] - count)


def _sources(n: int, before: int, after: int, mode: str) -> tuple[Array, Array]:
    """The positions of the elements that go before an axis, and after it."""
    beyond = np.arange(-before, 0), np.arange(n, n + after)
    if mode == "reflect":
        return -beyond[0], 2 * n - 2 - beyond[1]
    return (beyond[0] + n, beyond[1] - n) if mode == "circular" else (beyond[0] * 0, beyond[1] * 0 + n - 1)


def _framed(device: Device, x: Tensor, pairs: list[tuple[int, int, int]], mode: str) -> Tensor:
    """x goes in the middle, and each axis in turn gets margins from what is there so far. No amount is negative."""
    shape, amounts = x.shape, {axis: (before, after) for axis, before, after in pairs}
    if amounts and x.size and max(map(max, amounts.values())) <= _WIDEST_LISTED:
        sources = [_sources(shape[axis], *amounts.get(axis, (0, 0)), mode) for axis in range(min(amounts), x.ndim)]
        if extended := device.extended(x, sources):
            return extended
    for axis, before, after in pairs:
        shape = with_extent(shape, axis, before + shape[axis] + after)
    filled = out = device.empty(shape, x.dtype)
    for axis, before, _ in pairs:
        filled = filled.narrow(axis, before, x.shape[axis])
    device.assign(filled, x)
    for axis, before, after in pairs:
        wider = filled.narrow(axis, -before, shape[axis])
        device.assign(wider.narrow(axis, 0, before), _lead_in(filled, axis, before, mode))
        device.assign(
            wider.sliced(axis, shape[axis] - after), _lead_in(filled.flip(axis), axis, after, mode).flip(axis)
        )
        filled = wider
    return out


def _without_spare_copies(n: int, before: int, after: int) -> tuple[int, int]:
    """One end may gain any number of copies, which the other crops again. Those are not made."""
    spare = max(-min(before, after) - n, 0)
    return (before - spare, after + spare) if before > 0 else (before + spare, after - spare)


def _extended(device: Device, x: Tensor, pad: Shape, mode: str) -> Tensor:
    """A circular pad crops first. The others crop last, which may pass through x into what the other end gains."""
    pairs = pad_pairs(x.ndim, pad)
    if mode == "replicate":
        pairs = [(axis, *_without_spare_copies(x.shape[axis], before, after)) for axis, before, after in pairs]

    def cropped(y: Tensor) -> Tensor:
        for axis, before, after in pairs:
            y = y.sliced(axis, max(-before, 0), max(y.shape[axis] + min(after, 0), 0))
        return y

    gains = [(axis, max(before, 0), max(after, 0)) for axis, before, after in pairs]
    if mode == "circular":
        return _framed(device, cropped(x), gains, mode)
    return device.contiguous(cropped(_framed(device, x, gains, mode)))


def pad(device: Device, call: Call, x: Tensor, pad: Shape, mode: str, value: Tensor | complex) -> Tensor:
    return constant_pad(device, call, x, pad, value) if mode == "constant" else _extended(device, x, pad, mode)


def reflect_pad(device: Device, x: Tensor, pad: Shape) -> Tensor:
    return _extended(device, x, pad, "reflect")


def replicate_pad(device: Device, x: Tensor, pad: Shape) -> Tensor:
    return _extended(device, x, pad, "replicate")


def circular_pad(device: Device, x: Tensor, pad: Shape) -> Tensor:
    return _extended(device, x, pad, "circular")


def diagonal(_: Device, x: Tensor, offset: int, dim1: int, dim2: int) -> Tensor:
    return x.diagonal(offset, dim1, dim2)


def diag_embed(device: Device, call: Call, x: Tensor, offset: int, dim1: int, dim2: int) -> Tensor:
    out = device.full(call.outputs[0].shape, 0, x.dtype)
    device.assign(out.diagonal(offset, dim1, dim2), x)
    return out


def diag(device: Device, call: Call, x: Tensor, diagonal: int) -> Tensor:
    return diag_embed(device, call, x, diagonal, 0, 1) if x.ndim == 1 else device.copy(x.diagonal(diagonal, 0, 1))


def _zeroed(device: Device, x: Tensor, start: int, stop: int) -> Tensor:
    """Zero the diagonals from start to before stop. The mask holds one flag for each diagonal."""
    if not x.size:
        return device.copy(x)
    rows, columns = x.shape[-2:]
    flags = device.full((rows + columns - 1,), False, BOOL)
    device.fill(flags.sliced(0, max(start + rows - 1, 0), max(stop + rows - 1, 0)), True)
    return replaced_where(device, x, flags.restrided((rows, columns), (-1, 1), rows - 1), 0)


def tril(device: Device, x: Tensor, diagonal: int) -> Tensor:
    return _zeroed(device, x, diagonal + 1, x.shape[-1])


def triu(device: Device, x: Tensor, diagonal: int) -> Tensor:
    return _zeroed(device, x, -x.shape[-2], diagonal)


def _counts(device: Device, numbers: int | Shape) -> Tensor:
    return device.upload(np.array(numbers, np.int64))


def ndim(device: Device, call: Call) -> Tensor:
    return _counts(device, len(call.shape("x")))


def numel(device: Device, call: Call) -> Tensor:
    return _counts(device, prod(call.shape("x")))


def shape_host_all(device: Device, call: Call) -> Tensor:
    return _counts(device, call.shape("x"))


def shape_dim(device: Device, call: Call, dim: int | None) -> Tensor:
    return _counts(device, call.shape("x") if dim is None else call.shape("x")[dim])


def shape_range(device: Device, call: Call, start: int | None, end: int | None) -> Tensor:
    return _counts(device, call.shape("x")[start:end])
