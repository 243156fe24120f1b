from typing import Any

from opgold.oracle.backends.onnxruntime_ops import ints, node, of_one_dtype, require_axis
from opgold.spec.dtypes import Array

_REDUCTIONS = {"sum": "add", "prod": "mul", "amax": "max", "amin": "min"}


def gather(x: Array, dim: int, index: Array) -> Array:
    return node("GatherElements", require_axis(x), require_axis(index), axis=dim)


def take(x: Array, index: Array) -> Array:
    return node("Gather", x.ravel(), index)


def index_select(x: Array, dim: int, index: Array) -> Array:
    return node("Gather", require_axis(x), index.ravel(), axis=dim)


def embedding(x: Array, weight: Array) -> Array:
    return node("Gather", weight, x)


def _scattered(x: Array, dim: int, index: Array, src: Any, reduction: str) -> Array:
    if getattr(src, "shape", None) != index.shape:
        raise NotImplementedError("ONNX needs values in the index's shape")
    return node("ScatterElements", require_axis(x), require_axis(index), src, axis=dim, reduction=reduction)


def scatter(x: Array, dim: int, index: Array, src: Any) -> Array:
    return _scattered(x, dim, index, src, "none")


def scatter_add(x: Array, dim: int, index: Array, src: Array) -> Array:
    return _scattered(x, dim, index, src, "add")


def scatter_reduce(x: Array, dim: int, index: Array, src: Array, reduce: str) -> Array:
    if reduce not in _REDUCTIONS:
        raise NotImplementedError(f"ONNX has no scatter that takes the {reduce}")
    return _scattered(x, dim, index, src, _REDUCTIONS[reduce])


def masked_fill(x: Array, mask: Array, value: Any) -> Array:
    return node("Where", mask, *of_one_dtype(value, x))


def masked_select(x: Array, mask: Array) -> Array:
    if x.shape != mask.shape:
        raise NotImplementedError("ONNX does not broadcast this mask")
    return node("Compress", require_axis(x), mask.ravel())


def nonzero(x: Array) -> Array:
    return node("NonZero", require_axis(x)).T


def one_hot(x: Array, num_classes: int) -> Array:
    if num_classes < 0:
        raise NotImplementedError("ONNX needs the number of classes")
    return node("OneHot", x, ints(num_classes), ints([0, 1]))
