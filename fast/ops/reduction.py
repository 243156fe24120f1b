from typing import Any

from opgold.fast import rows
from opgold.fast.device import Device, Pass
from opgold.fast.scalar.arithmetic import divide, squared_modulus, subtract
from opgold.fast.scalar.primitives import like, scalar
from opgold.fast.tensor import Tensor
from opgold.spec.dtypes import Shape


@scalar
def _per_degree_of_freedom(total: Any, count: Any, correction: Any) -> Any:
    return divide(total, like(total, max(count - correction, 0.0)))


@scalar
def average(total: Any, count: Any, _: Any) -> Any:
    return divide(total, like(total, count))


MEAN = Pass("sum", close=average)
_VARIANCE = Pass("sum", step=subtract, term=squared_modulus, close=_per_degree_of_freedom)


def sum(device: Device, x: Tensor, dims: Shape) -> Tensor:
    return rows.reduce(device, (Pass("sum"),), x, dims, x.dtype)


def mean(device: Device, x: Tensor, dims: Shape) -> Tensor:
    return rows.reduce(device, (MEAN,), x, dims, x.dtype)


def var(device: Device, x: Tensor, dims: Shape, correction: int) -> Tensor:
    return rows.reduce(device, (MEAN, _VARIANCE), x, dims, x.dtype.real, correction)
