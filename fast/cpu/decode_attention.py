"""Attention for a few queries, as when decoding: two thin products around a softmax.

The queries of the heads that share a key go together, so keys and values are read once, in their own dtype.
"""

from typing import Any

import numpy as np

from opgold.fast.algorithms import rows
from opgold.fast.core.device import Device, Pass, RowProgram
from opgold.fast.core.tensor import Tensor
from opgold.fast.cpu import thin_products
from opgold.fast.scalar.arithmetic import add, multiply
from opgold.fast.scalar.exponential import exp_of_negative
from opgold.fast.scalar.primitives import like, scalar, select

FEWEST_ELEMENTS = 1 << 12  # Of the keys, for each query that shares them.


@scalar
def _weight(score: Any, top: Any) -> Any:
    return exp_of_negative(score - select(top == -np.inf, like(top, 0), top))


@scalar
def _inverse(total: Any, *_: Any) -> Any:
    return select(total == 0, total, like(total, 1) / total)


_SOFTMAX = RowProgram((Pass("max"), Pass("sum", step=_weight, close=_inverse)), multiply)


def suits(q: Tensor, k: Tensor, v: Tensor, causal: bool) -> bool:
    together = q.shape[1] // k.shape[1] * q.shape[2]
    if causal or k.size < FEWEST_ELEMENTS * together:
        return False
    return thin_products.suits(together, k) and thin_products.suits(together, v)


def attend(device: Device, out: Tensor, q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None, scale: float) -> None:
    """`out` is in the compute type."""
    grouped = (*k.shape[:2], q.shape[1] // k.shape[1] * q.shape[2])
    queries = device.reshape(device.map(multiply, q, scale, dtype=out.dtype), (*grouped, q.shape[3]))
    scores = device.produce(
        (*grouped, k.shape[2]), out.dtype, thin_products.multiply, device, queries, k.swapaxes(2, 3)
    )
    if bias is not None:
        scores = device.map(add, scores, device.reshape(bias, scores.shape))
    thin_products.multiply(out, device, rows.transform(device, _SOFTMAX, scores, (3,)), v)
