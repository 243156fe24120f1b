from opgold.reference.ball import Ball
from opgold.reference.functions import sqrt
from opgold.reference.ops.activation import activate
from opgold.reference.ops.reduction import centred
from opgold.spec.dtypes import Shape


def _trailing(normalized_shape: Shape) -> Shape:
    return tuple(range(-len(normalized_shape), 0))


def rms_norm(
    x: Ball, normalized_shape: Shape, weight: Ball | None, bias: Ball | None, eps: float, activation: str | None
) -> Ball:
    y = x / sqrt((x * x).mean(_trailing(normalized_shape), keepdim=True) + eps)
    if weight is not None:
        y = y.narrowed() * weight
    if bias is not None:
        y = y.narrowed() + bias
    return activate(y, activation)


def layer_norm(
    x: Ball, normalized_shape: Shape, weight: Ball | None, bias: Ball | None, eps: float, activation: str | None
) -> Ball:
    return rms_norm(centred(x, _trailing(normalized_shape)), normalized_shape, weight, bias, eps, activation)
