import numpy as np

from opgold.oracle.backends.onnxruntime_ops import activated, held_as_f32, node, of_one_dtype, require_axis
from opgold.spec.dtypes import Array, Shape


def _or_neutral(x: Array, shape: Shape, weight: Array | None, bias: Array | None) -> list[Array]:
    """ONNX's norms need a weight, and most need a bias."""
    weight = np.ones(shape, x.dtype) if weight is None else weight
    return of_one_dtype(x, weight, np.zeros(shape, x.dtype) if bias is None else bias)


def layer_norm(
    x: Array, normalized_shape: Shape, weight: Array | None, bias: Array | None, eps: float, activation: str | None
) -> Array:
    tensors = _or_neutral(x, normalized_shape, weight, bias)[: 2 + (bias is not None)]
    y = node("LayerNormalization", *tensors, axis=-len(normalized_shape), epsilon=held_as_f32(x, eps))
    return activated(y, activation)


def rms_norm(x: Array, normalized_shape: Shape, weight: Array | None, eps: float, activation: str | None) -> Array:
    tensors = _or_neutral(x, normalized_shape, weight, None)[:2]
    y = node("RMSNormalization", *tensors, axis=-len(normalized_shape), epsilon=held_as_f32(x, eps))
    return activated(y, activation)


def batch_norm(
    x: Array, weight: Array | None, bias: Array | None, running_mean: Array | None, running_var: Array | None,
    eps: float, activation: str | None,
) -> Array:  # fmt: skip
    if running_mean is None:
        raise NotImplementedError("ONNX's inference needs running statistics")
    tensors = of_one_dtype(*_or_neutral(x, x.shape[1:2], weight, bias), running_mean, running_var)
    return activated(node("BatchNormalization", *tensors, epsilon=held_as_f32(x, eps)), activation)


def instance_norm(x: Array, weight: Array | None, bias: Array | None, eps: float, activation: str | None) -> Array:
    tensors = _or_neutral(x, x.shape[1:2], weight, bias)
    return activated(node("InstanceNormalization", *tensors, epsilon=held_as_f32(x, eps)), activation)


def group_norm(
    x: Array, num_groups: int, weight: Array | None, bias: Array | None, eps: float, activation: str | None
) -> Array:
    tensors = _or_neutral(x, x.shape[1:2], weight, bias)
    y = node("GroupNormalization", *tensors, num_groups=num_groups, epsilon=held_as_f32(x, eps))
    return activated(y, activation)


def normalize(x: Array, p: float, dim: int) -> Array:
    if p not in (1, 2):
        raise NotImplementedError("ONNX has the 1-norm and the 2-norm")
    return node("LpNormalization", require_axis(x), axis=dim, p=int(p))
