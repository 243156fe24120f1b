"""bf16 products on AVX-512's instruction for pairs of them, which has twice the rate of f32.

It flushes subnormals. So it gets only factors that are large enough for no product or sum to be one.
"""

from typing import Any

from opgold.fast.algorithms import rows
from opgold.fast.core.device import Device, Pass
from opgold.fast.core.tensor import Tensor
from opgold.fast.cpu import panels
from opgold.fast.cpu.machine import has_feature
from opgold.fast.cpu.microkernel import multiply_panel_of_pairs
from opgold.fast.scalar.primitives import like, scalar
from opgold.spec.dtypes import BF16, DTYPES, F32

FEWEST_PRODUCTS = 1 << 24
SMALLEST = 2.0**-56  # With 8 significant bits, every product is then a multiple of 2^−126.


@scalar
def _is_tiny(x: Any) -> Any:
    return like(x, (abs(x) < like(x, SMALLEST)) & (x != like(x, 0)))


@scalar
def _joined(low: Any, high: Any) -> Any:
    return low | high << 16


def _has_tiny(device: Device, x: Tensor) -> bool:
    in_memory_order = x.permute(sorted(range(x.ndim), key=lambda axis: -abs(x.strides[axis])))
    count = rows.reduce(device, (Pass("sum", term=_is_tiny),), in_memory_order, tuple(range(x.ndim)), F32)
    return bool(device.download(count).item())


def _paired(device: Device, x: Tensor, axis: int) -> Tensor:
    """Two neighbours along the axis in each element, which passes for an f32."""
    halved = x.sliced(axis, step=2)
    if x.strides[axis] == 1 and x.address % 4 == 0 and not any(stride % 2 for stride in halved.strides):
        return halved._replace(dtype=F32, strides=tuple(stride // 2 for stride in halved.strides))
    codes = x._replace(dtype=DTYPES["u16"])
    halves = codes.sliced(axis, step=2), codes.sliced(axis, 1, step=2)
    return device.map(_joined, *halves, dtype=DTYPES["u32"])._replace(dtype=F32)


def suits(device: Device, out: Tensor, a: Tensor, b: Tensor) -> bool:
    if {a.dtype, b.dtype} != {BF16} or not has_feature("avx512bf16") or a.shape[-1] % 2 or 0 in a.strides + b.strides:
        return False
    return out.size * a.shape[-1] >= FEWEST_PRODUCTS and not (_has_tiny(device, a) or _has_tiny(device, b))


def multiply(device: Device, out: Tensor, a: Tensor, b: Tensor) -> None:
    panels.multiply(out, _paired(device, a, -1), _paired(device, b, -2), 1, microkernel=multiply_panel_of_pairs)
