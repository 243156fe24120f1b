from collections.abc import Callable
from typing import Any

import numpy as np

from opgold.oracle.backends.onnxruntime_ops import ints, node, of_one_dtype, plain, require_axis
from opgold.spec.dtypes import Array, Shape

clone, numel, shape_host_all = map(plain, ("Identity", "Size", "Shape"))
_PAD_MODES = {"reflect": "reflect", "replicate": "edge", "circular": "wrap"}
_END = 2**63 - 1


def reshape(x: Array, shape: Shape) -> Array:
    return node("Reshape", x, ints(shape), allowzero=1)


def squeeze(x: Array) -> Array:
    return node("Squeeze", x)


def unsqueeze(x: Array, dim: int) -> Array:
    return node("Unsqueeze", x, ints([dim]))


def broadcast_to(x: Array, shape: Shape) -> Array:
    return node("Expand", x, ints([1 if n == -1 else n for n in shape]))


expand = broadcast_to


def permute(x: Array, dims: Shape) -> Array:
    return node("Transpose", x, perm=[axis % x.ndim for axis in dims] or None)


def transpose(x: Array, dim0: int, dim1: int) -> Array:
    order = list(range(require_axis(x).ndim))
    order[dim0], order[dim1] = order[dim1], order[dim0]
    return permute(x, tuple(order))


def flip(x: Array, dims: Shape) -> Array:
    if not dims:
        raise NotImplementedError("ONNX slices along at least one axis")
    back, ends = ints([-1] * len(dims)), ints([-_END] * len(dims))
    return node("Slice", require_axis(x), back, ends, ints(dims), back)


def select(x: Array, dim: int, index: int) -> Array:
    return node("Gather", x, ints(index), axis=dim)


def slice_dim(x: Array, dim: int, start: int | None, end: int | None, step: int) -> Array:
    return node("Slice", x, *(ints([n]) for n in (start or 0, _END if end is None else end, dim, step)))


def split_with_sizes(x: Array, sizes: Shape, dim: int) -> Any:
    return node("Split", x, ints(sizes), outputs=len(sizes), axis=dim)


def concat(tensors: list[Array], dim: int) -> Array:
    return node("Concat", *of_one_dtype(*tensors), axis=dim)


def repeat(x: Array, sizes: Shape) -> Array:
    if len(sizes) != require_axis(x).ndim:
        raise NotImplementedError("ONNX needs one count for each axis")
    return node("Tile", x, ints(sizes))


def tile(x: Array, dims: Shape) -> Array:
    return repeat(x, (1,) * (x.ndim - len(dims)) + dims)


def _pad(x: Array, pad: Shape, mode: str, value: Any = 0) -> Array:
    whole = pad + (0, 0) * (require_axis(x).ndim - len(pad) // 2)
    filling = np.asarray(0 if value is None else value).astype(x.dtype)
    return node("Pad", x, ints(whole[-2::-2] + whole[::-2]), filling, mode=_PAD_MODES.get(mode, mode))


def _padding(mode: str) -> Callable[..., Array]:
    return lambda x, pad: _pad(x, pad, mode)


def _triangle(upper: int) -> Callable[..., Array]:
    return lambda x, diagonal: node("Trilu", x, ints(diagonal), upper=upper)


pad = _pad
reflect_pad, replicate_pad, circular_pad = map(_padding, _PAD_MODES)
tril, triu = map(_triangle, (0, 1))


def constant_pad(x: Array, pad: Shape, value: Any) -> Array:
    return _pad(x, pad, "constant", value)
