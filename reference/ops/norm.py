from opgold.reference.ball import Ball
from opgold.reference.functions import sqrt
from opgold.reference.ops.activation import activate
from opgold.reference.ops.reduction import centred
from opgold.reference.real import Real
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
    x: Real, normalized_shape: Shape, weight: Ball | None, bias: Ball | None, eps: float, activation: str | None
) -> Ball:
    # A kernel may scale before it subtracts, as x·rstd − mean·rstd, and round both products.
    deviation = centred(x, _trailing(normalized_shape)).widened(2 * x.model.unit * x.size)
    return rms_norm(deviation, normalized_shape, weight, bias, eps, activation)
