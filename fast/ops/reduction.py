from typing import Any

from opgold.fast import rows
from opgold.fast.device import Device, Pass
from opgold.fast.scalar.arithmetic import divide, squared_modulus, subtract
from opgold.fast.scalar.elementary import exp_of_negative, log
from opgold.fast.scalar.primitives import like, scalar, select
from opgold.fast.tensor import Tensor
from opgold.spec.dtypes import Shape


@scalar
def _per_degree_of_freedom(total: Any, _: Any, count: Any, correction: Any) -> Any:
    return divide(total, like(total, max(count - correction, like(count, 0))))


@scalar
def average(total: Any, _: Any, count: Any, __: Any) -> Any:
    return divide(total, like(total, count))


@scalar
def _below_top(x: Any, top: Any) -> Any:
    # An infinite maximum must not cancel itself to NaN.
    return select(x == top, like(x, 0), x - top)


@scalar
def _log_plus(total: Any, top: Any, *_: Any) -> Any:
    return log(total) + top


MEAN = Pass("sum", close=average)
_VARIANCE = Pass("sum", step=subtract, term=squared_modulus, close=_per_degree_of_freedom)
_SHIFTED_EXPONENTIALS = Pass("sum", step=_below_top, term=exp_of_negative, close=_log_plus)


def sum(device: Device, x: Tensor, dims: Shape) -> Tensor:
    return rows.reduce(device, (Pass("sum"),), x, dims, x.dtype)


def mean(device: Device, x: Tensor, dims: Shape) -> Tensor:
    return rows.reduce(device, (MEAN,), x, dims, x.dtype)


def var(device: Device, x: Tensor, dims: Shape, correction: int) -> Tensor:
    return rows.reduce(device, (MEAN, _VARIANCE), x, dims, x.dtype.real, correction)


def logsumexp(device: Device, x: Tensor, dims: Shape) -> Tensor:
    return rows.reduce(device, (Pass("max"), _SHIFTED_EXPONENTIALS), x, dims, x.dtype)
