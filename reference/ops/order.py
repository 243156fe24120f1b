from dataclasses import replace

import numpy as np

from opgold.reference.ball import Ball
from opgold.reference.integer import Integer
from opgold.reference.real import Real


def topk(x: Real | Integer, k: int, dim: int, largest: bool) -> tuple[Ball, Ball]:
    """One right answer: sorted, with the lower index first among equals. The op's judge accepts the others."""
    keys = np.atleast_1d(x.near if isinstance(x, Real) else x.value)
    if largest:
        order = np.flip(keys.shape[dim] - 1 - np.argsort(np.flip(keys, dim), dim, kind="stable"), dim)
    else:
        order = np.argsort(keys, dim, kind="stable")
    indices = order.take(np.arange(k), dim) if x.shape else np.zeros((), np.int64)
    values = x.move(lambda array: np.take_along_axis(array, indices, dim)) if x.shape else x
    return replace(values, signed_zero=False) if isinstance(values, Real) else values, Integer(x.model, indices)
