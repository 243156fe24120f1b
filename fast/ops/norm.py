from typing import Any

from opgold.fast import rows
from opgold.fast.device import Device, Pass, RowProgram
from opgold.fast.ops.activation import activate
from opgold.fast.ops.reduction import MEAN, average
from opgold.fast.scalar.arithmetic import divide, multiply, subtract
from opgold.fast.scalar.elementary import sqrt
from opgold.fast.scalar.primitives import like, scalar
from opgold.fast.tensor import Tensor
from opgold.spec.dtypes import Shape


@scalar
def _square(x: Any) -> Any:
    return x * x


@scalar
def _inverse_root_mean(total: Any, previous: Any, count: Any, eps: Any) -> Any:
    return divide(like(total, 1), sqrt(average(total, previous, count, eps) + like(total, eps)))


@scalar
def _weighted(x: Any, scale: Any, weight: Any) -> Any:
    return x * scale * weight


@scalar
def _biased(x: Any, scale: Any, bias: Any) -> Any:
    return x * scale + bias


@scalar
def _affine(x: Any, scale: Any, weight: Any, bias: Any) -> Any:
    return x * scale * weight + bias


_SCALE = Pass("sum", term=_square, close=_inverse_root_mean)
_FINISHES = {(False, False): multiply, (True, False): _weighted, (False, True): _biased, (True, True): _affine}


def _normalize(
    device: Device,
    passes: tuple[Pass, ...],
    x: Tensor,
    shape: Shape,
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float,
) -> Tensor:
    program = RowProgram(passes, _FINISHES[weight is not None, bias is not None])
    axes = tuple(range(x.ndim - len(shape), x.ndim))
    return rows.transform(device, program, x, axes, [w for w in (weight, bias) if w is not None], eps)


def layer_norm(
    device: Device,
    x: Tensor,
    normalized_shape: Shape,
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float,
    activation: str | None,
) -> Tensor:
    passes = MEAN, _SCALE._replace(step=subtract)
    return activate(device, _normalize(device, passes, x, normalized_shape, weight, bias, eps), activation)


def rms_norm(
    device: Device,
    x: Tensor,
    normalized_shape: Shape,
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float,
    activation: str | None,
) -> Tensor:
    return activate(device, _normalize(device, (_SCALE,), x, normalized_shape, weight, bias, eps), activation)
