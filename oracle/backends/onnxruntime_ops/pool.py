from typing import Any

from opgold.oracle.backends.onnxruntime_ops import node, require_batch
from opgold.spec.dtypes import Array, Shape


def _pooled(kind: str, x: Array, size: Shape, stride: Shape, padding: Shape, ceil_mode: bool, **rest: Any) -> Array:
    slides: dict[str, Any] = {"kernel_shape": size, "strides": stride, "pads": padding * 2, "ceil_mode": int(ceil_mode)}
    return node(kind, require_batch(x, len(size)), **slides, **rest)


def avg_pool(
    x: Array, kernel_size: Shape, stride: Shape, padding: Shape, ceil_mode: bool, count_include_pad: bool
) -> Array:
    return _pooled("AveragePool", x, kernel_size, stride, padding, ceil_mode, count_include_pad=int(count_include_pad))


def max_pool(x: Array, kernel_size: Shape, stride: Shape, padding: Shape, dilation: Shape, ceil_mode: bool) -> Array:
    return _pooled("MaxPool", x, kernel_size, stride, padding, ceil_mode, dilations=dilation)


avg_pool1d = avg_pool2d = avg_pool3d = avg_pool
max_pool1d = max_pool2d = max_pool3d = max_pool
