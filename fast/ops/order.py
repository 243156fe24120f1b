from math import prod
from typing import Any

from opgold.fast.device import Device
from opgold.fast.ops.index import gather
from opgold.fast.scalar.arithmetic import order_key
from opgold.fast.scalar.primitives import scalar
from opgold.fast.tensor import Tensor
from opgold.spec.dtypes import I64


@scalar
def _reversed_key(x: Any) -> Any:
    return ~order_key(x)


def topk(device: Device, x: Tensor, k: int, dim: int, largest: bool) -> list[Tensor]:
    """The result is always sorted, which is a right answer for an unsorted call too."""
    last = (x if x.ndim else device.reshape(x, (1,))).swapaxes(dim, -1)
    keys = device.map(order_key if largest else _reversed_key, last, dtype=I64)
    rows = prod(last.shape[:-1])
    indices = device.produce((rows, k), I64, device.top_indices_into, device.reshape(keys, (rows, last.shape[-1])))
    indices = device.reshape(indices, (*last.shape[:-1], k))
    values = device.reshape(gather(device, last, last.ndim - 1, indices), indices.shape)
    return [values.swapaxes(dim, -1), indices.swapaxes(dim, -1)]
