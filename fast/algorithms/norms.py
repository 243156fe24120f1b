"""Vector norms. Rows are scaled, so that no power leaves the range."""

from math import inf
from typing import Any

from opgold.fast.algorithms import rows, scans
from opgold.fast.core.device import Device, Pass
from opgold.fast.core.tensor import Tensor
from opgold.fast.scalar.arithmetic import absolute, maximum, minimum, square
from opgold.fast.scalar.elementary import power, sqrt
from opgold.fast.scalar.primitives import by_width, like, scalar, select
from opgold.spec.dtypes import BOOL, I64, Kind, Shape


@scalar
def _scale(top: Any, *_: Any) -> Any:
    return select((top > like(top, 0)) & (top < like(top, inf)), top, like(top, 1))


@scalar
def _squared_share(x: Any, scale: Any) -> Any:
    return (x / scale) * (x / scale)


@scalar
def _under_other_scale(total: Any, own: Any, scale: Any, _: Any) -> Any:
    # Zeros have a scale of 1, which may be far above the other.
    return select(total == like(total, 0), total, total * _squared_share(own, scale))


@scalar
def _scaled_root(total: Any, scale: Any, *_: Any) -> Any:
    return sqrt(total) * scale


@scalar
def _power_of_share(x: Any, top: Any, p: Any) -> Any:
    return power(abs(x) / _scale(top), p)


@scalar
def _scaled_power(total: Any, top: Any, p: Any) -> Any:
    return power(total, like(p, 1) / p) * _scale(top)


@scalar
def _root_unless_extreme(total: Any, _: Any, __: Any, floor: Any) -> Any:
    """Where squares overflowed or may have vanished, it gives the factor that would prevent that, negated."""
    tiny, factor = like(total, by_width(total, 2.0**-80, 2.0**-800)), like(total, by_width(total, 2.0**88, 2.0**600))
    root = select(total == like(total, inf), like(total, -1) / factor, maximum(sqrt(total), like(total, floor)))
    return select(total < tiny, -factor, root)


@scalar
def _scaled_square(x: Any, factor: Any, _: Any) -> Any:
    return square(x * factor)


@scalar
def _mended_root(total: Any, root: Any, _: Any, floor: Any) -> Any:
    return select(root < like(root, 0), maximum(sqrt(total) / -root, like(total, floor)), root)


# For the host, where most rows then take one pass. The result is at least the parameter.
EUCLIDEAN = (
    Pass("sum", term=square, close=_root_unless_extreme),
    Pass("sum", probe=_scaled_square, close=_mended_root, mends=True),
)
_LARGEST = Pass("max", term=absolute)
_EUCLIDEAN_BY_LARGEST = (
    _LARGEST._replace(close=_scale),
    Pass("sum", step=_squared_share, close=_scaled_root, rebase=_under_other_scale),
)


def p_norm(device: Device, x: Tensor, p: float, dims: Shape) -> Tensor:
    """In the compute type. The ascending `dims` stay, with a length of 1. A negative p needs at least one element."""
    dtype, shape = x.dtype.real.compute, [1 if axis in dims else n for axis, n in enumerate(x.shape)]

    def reduced(terms: Tensor, *passes: Pass) -> Tensor:
        return device.reshape(rows.reduce(device, passes, terms, dims, dtype if p else I64), shape)

    if not x.size:
        return device.full(shape, 0, dtype)
    if p == 0:
        return device.cast(reduced(device.cast(x, BOOL), Pass("sum")), dtype)
    if x.dtype.kind is Kind.COMPLEX or p < 0:
        x = device.map(absolute, x, dtype=dtype)
    if p == 1:
        return reduced(x, Pass("sum", term=absolute))
    if p == 2:
        return reduced(x, *(EUCLIDEAN if device.is_host else _EUCLIDEAN_BY_LARGEST))
    top = reduced(x, _LARGEST) if p > 0 else scans.fold(device, minimum, x, dims)
    if abs(p) == inf:
        return top
    total = reduced(device.map(_power_of_share, x, top, p, dtype=dtype), Pass("sum"))
    return device.map(_scaled_power, total, top, p)
