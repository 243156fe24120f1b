from itertools import accumulate
from math import prod

import numpy as np

from opgold.reference.arithmetic.ball import Ball, concatenate, where
from opgold.reference.arithmetic.integer import Integer
from opgold.reference.arithmetic.model import Model
from opgold.reference.operands import ball_of
from opgold.spec.call import Call, is_tensor
from opgold.spec.composite import Value
from opgold.spec.dtypes import Array, Shape
from opgold.spec.rules.ops.padding import pad_pairs
from opgold.spec.rules.shapes import with_extent

_ALL = np.s_[:]


def _zero(call: Call, model: Model) -> Ball:
    """As stored data. A constant of a formula would let the elements beside it be flushed."""
    return ball_of(model, np.zeros((), call.dtype), call.dtype)


def _along(x: Ball, dim: int, entry: object) -> Ball:
    return x[(_ALL,) * dim + (entry,)]


def reshape(call: Call, x: Ball) -> Ball:
    return x.reshape(call.outputs[0].shape)


def expand(call: Call, x: Ball) -> Ball:
    return x.move(lambda a: np.broadcast_to(a, call.outputs[0].shape))


def clone(x: Ball) -> Ball:
    return x


reshape_as = flatten = unflatten = squeeze = unsqueeze = atleast_1d = atleast_2d = atleast_3d = reshape
expand_as = broadcast_to = expand
contiguous = detach = clone


def transpose(x: Ball, dim0: int, dim1: int) -> Ball:
    return x.swapaxes(dim0, dim1)


def permute(x: Ball, dims: Shape) -> Ball:
    return x.move(lambda a: a.transpose(dims))


def flip(x: Ball, dims: Shape) -> Ball:
    return x.move(lambda a: np.flip(a, dims))


def fliplr(x: Ball) -> Ball:
    return x[:, ::-1]


def flipud(x: Ball) -> Ball:
    return x[::-1]


def rot90(x: Ball, k: int, dims: tuple[int, int]) -> Ball:
    return x.move(lambda a: np.rot90(a, k, dims))


def roll(x: Ball, shifts: Shape, dims: Shape) -> Ball:
    y = x if dims else x.move(np.ravel)
    for shift, dim in zip(shifts, dims or (0,), strict=True):
        n = max(y.shape[dim], 1)
        y = _along(y, dim, (np.arange(y.shape[dim]) - shift % n) % n)
    return y.reshape(x.shape)


def select(x: Ball, dim: int, index: int) -> Ball:
    return _along(x, dim, index)


def slice_dim(x: Ball, dim: int, start: int, end: int, step: int) -> Ball:
    return _along(x, dim, np.s_[start:end:step])


def slice(x: Ball, dim: Shape, start: Shape, end: Shape, step: Shape) -> Ball:
    for cut in zip(dim, start, end, step, strict=True):
        x = slice_dim(x, *cut)
    return x


def narrow(x: Ball, dim: int, start: int, length: int) -> Ball:
    return slice_dim(x, dim, start, start + length, 1)


def split_with_sizes(call: Call, x: Ball, dim: int) -> list[Ball]:
    sizes = [part.shape[dim] for part in call.outputs]
    return [narrow(x, dim, end - size, size) for size, end in zip(sizes, accumulate(sizes), strict=True)]


chunk = split_by_size = split_with_sizes


def concat(tensors: list[Ball], dim: int) -> Ball:
    return concatenate(tensors, dim)


def stack(tensors: list[Ball], dim: int) -> Ball:
    return concatenate([_along(x, dim, None) for x in tensors], dim)


def tile(x: Ball, dims: Shape) -> Ball:
    return x.move(lambda a: np.tile(a, dims))


def repeat(x: Ball, sizes: Shape) -> Ball:
    return tile(x, sizes)


def repeat_interleave(call: Call, x: Ball, dim: int | None) -> Ball:
    counts = call["repeats"]  # As a ball, a number would take the dtype of x.
    if is_tensor(counts):
        held = counts.held if isinstance(counts, Value) else counts
        counts = held.value if isinstance(held, Integer) else held
    return x.move(lambda a: np.repeat(a, counts, dim))


def _sources(mode: str, n: int, before: int, after: int) -> Array:
    """Where each position of a padded axis reads. Position n stands for the constant."""
    i = np.arange(n + before + after) - before
    if mode == "reflect":
        return n - 1 - np.abs(n - 1 - np.abs(i))
    if mode == "replicate":
        return np.clip(i, 0, n - 1)
    if mode == "circular":
        first, kept = max(-before, 0), n + min(before, 0) + min(after, 0)
        return first + (i - first) % max(kept, 1)
    return np.where((i >= 0) & (i < n), i, n)


def _padded(x: Ball, pad: Shape, mode: str, value: Ball | None = None) -> Ball:
    # Axes that shrink go first, so that nothing on the way is larger than both ends.
    for axis, before, after in sorted(pad_pairs(x.ndim, pad), key=lambda pair: pair[1] + pair[2]):
        sources = _sources(mode, x.shape[axis], before, after)
        if value is not None:
            x = concatenate([x, _spread(value, with_extent(x.shape, axis, 1))], axis)
        x = _along(x, axis, sources)
    return x


def _spread(value: Ball, shape: Shape) -> Ball:
    return value.move(lambda a: np.broadcast_to(a, shape))


def pad(x: Ball, pad: Shape, mode: str, value: Ball) -> Ball:
    return _padded(x, pad, mode, value if mode == "constant" else None)


def constant_pad(x: Ball, pad: Shape, value: Ball) -> Ball:
    return _padded(x, pad, "constant", value)


def reflect_pad(x: Ball, pad: Shape) -> Ball:
    return _padded(x, pad, "reflect")


def replicate_pad(x: Ball, pad: Shape) -> Ball:
    return _padded(x, pad, "replicate")


def circular_pad(x: Ball, pad: Shape) -> Ball:
    return _padded(x, pad, "circular")


def _above_diagonal(rows: int, columns: int) -> Array:
    return np.arange(columns) - np.arange(rows)[:, None]


def diagonal(x: Ball, offset: int, dim1: int, dim2: int) -> Ball:
    within_reach = min(max(offset, -x.shape[dim1]), x.shape[dim2])  # NumPy takes a C int.
    return x.move(lambda a: a.diagonal(within_reach, dim1, dim2))


def diag_embed(call: Call, model: Model, x: Ball, offset: int, dim1: int, dim2: int) -> Ball:
    i = np.arange(x.shape[-1])

    def embedded(line: Array, zero: Array) -> Array:
        y = np.full(call.outputs[0].shape, zero, line.dtype)
        np.moveaxis(y, (dim1, dim2), (-2, -1))[..., i + max(-offset, 0), i + max(offset, 0)] = line
        return y

    return x.merge(embedded, [x, _zero(call, model)])


def diag(call: Call, model: Model, x: Ball) -> Ball:
    offset = call["diagonal"]
    return diag_embed(call, model, x, offset, 0, 1) if x.ndim == 1 else diagonal(x, offset, 0, 1)


def tril(call: Call, model: Model, x: Ball, diagonal: int) -> Ball:
    return where(_above_diagonal(*x.shape[-2:]) <= diagonal, x, _zero(call, model))


def triu(call: Call, model: Model, x: Ball, diagonal: int) -> Ball:
    return where(_above_diagonal(*x.shape[-2:]) >= diagonal, x, _zero(call, model))


def _counts(model: Model, numbers: int | Shape) -> Integer:
    return Integer(model, np.array(numbers, np.int64))


def ndim(call: Call, model: Model) -> Integer:
    return _counts(model, len(call.shape("x")))


def numel(call: Call, model: Model) -> Integer:
    return _counts(model, prod(call.shape("x")))


def shape_host_all(call: Call, model: Model) -> Integer:
    return _counts(model, call.shape("x"))


def shape_dim(call: Call, model: Model, dim: int | None) -> Integer:
    return _counts(model, call.shape("x") if dim is None else call.shape("x")[dim])


def shape_range(call: Call, model: Model, start: int | None, end: int | None) -> Integer:
    return _counts(model, call.shape("x")[start:end])
