from typing import Any

from opgold.oracle.backends.onnxruntime_ops import ints, node, require_axis
from opgold.spec.dtypes import Array


def topk(x: Array, k: int, dim: int, largest: bool, sorted: bool) -> Any:
    return node("TopK", require_axis(x), ints([k]), outputs=2, axis=dim, largest=int(largest), sorted=int(sorted))


def sort(x: Array, dim: int, descending: bool) -> Any:
    return topk(x, require_axis(x).shape[dim], dim, descending, True)


def argsort(x: Array, dim: int, descending: bool) -> Array:
    return sort(x, dim, descending)[1]


def unique(x: Array, dim: int | None) -> Array:
    return node("Unique", x, axis=dim)
