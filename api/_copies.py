"""A caller's tensor again, in its own library, on its device and with its strides."""

import sys
from typing import Any

import numpy as np

from opgold.oracle.backends.arrays import to_numpy
from opgold.spec.dtypes import Array, Shape


def _distinct(shape: Shape, strides: Shape) -> tuple[Any, ...]:
    """An index that takes one element of each broadcast axis."""
    return *(slice(None) if stride else slice(1) for _, stride in zip(shape, strides, strict=True)), ...


def _in_pytorch(torch: Any, like: Any, data: Array) -> Any:
    copy = torch.empty_strided(like.shape, like.stride(), dtype=like.dtype, device=like.device)
    if data.size:
        raw = torch.from_numpy(np.array(data, order="C").reshape(-1).view(np.uint8))
        region = _distinct(like.shape, like.stride())
        copy[region] = raw.view(like.dtype).reshape(like.shape)[region]
    return copy


def _in_numpy(like: Array, data: Array) -> Array:
    if not like.size:
        return like.copy()
    reaches = [(n - 1) * stride for n, stride in zip(like.shape, like.strides, strict=True)]
    memory = np.zeros(sum(map(abs, reaches)) + like.itemsize, np.uint8)
    copy: Array = np.ndarray(like.shape, like.dtype, memory, -sum(min(reach, 0) for reach in reaches), like.strides)
    region = _distinct(like.shape, like.strides)
    copy[region] = data[region]
    return copy


def copy_like(like: Any, data: Array | None = None) -> Any:
    """With this data, or with its own. Where its elements share memory, not all of the data fits."""
    data, torch = to_numpy(like) if data is None else data, sys.modules.get("torch")
    handles = sys.modules.get("opgold._tensor.tensor")
    if isinstance(like, np.ndarray):
        return _in_numpy(like, data)
    if torch and isinstance(like, torch.Tensor):
        return _in_pytorch(torch, like, data)
    if handles and isinstance(like, handles.Tensor):
        return like.copy(force_copy=True) if like.is_quantized() else handles.Tensor(data, None, like.device)
    if hasattr(like, "__array_namespace__"):
        return like.__array_namespace__().asarray(np.array(data), device=like.device)
    return np.array(data)
