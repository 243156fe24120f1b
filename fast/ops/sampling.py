"""Each row is sorted, and one position of the grid then walks along it, in f64."""

import math
from typing import Any

from opgold.fast.algorithms.gathering import as_tensor, flattened
from opgold.fast.algorithms.ordering import as_matrix, keys, taken
from opgold.fast.core.device import Device
from opgold.fast.core.tensor import Tensor
from opgold.fast.ops.random import random_key
from opgold.fast.scalar.philox import random_fractions
from opgold.fast.scalar.primitives import scalar
from opgold.spec.call import Call
from opgold.spec.dtypes import F64, I64
from opgold.spec.rules.ops.sampling import takes_logits

Setting = Tensor | float | None
TOP_K_FIRST, MIN_P_FIRST, JOINT = range(3)


@scalar
def _cut(row: int, weights: Any, counts: Any, totals: Any, settings: Any, is_logits: int, order: int) -> None:
    """A row of sorted logits or probabilities becomes weights. It leaves how many stay, and their total."""
    top_k, top_p, min_p, temperature = settings[0][row], settings[1][row], settings[2][row], settings[3][row]
    length, top = weights.shape[1], weights[row, 0]
    count = 1 if temperature == 0 else int(top_k) if 0 < top_k < length else length
    likely, measured = 0, 0.0
    for j in range(length):
        weight = math.exp((weights[row, j] - top) / (temperature or 1.0)) if is_logits else weights[row, j] / top
        weights[row, j] = weight
        likely += 1 if weight >= min_p else 0
        if order == JOINT or (j < count and (order == TOP_K_FIRST or weight >= min_p)):
            measured += weight
    kept, total = 1, weights[row, 0]
    while kept < min(count, likely) and (top_p >= 1 or total < top_p * measured):
        total += weights[row, kept]
        kept += 1
    counts[row], totals[row] = kept, total


@scalar
def _spread(at: Any, y: Any, x: Any, tokens: Any, weights: Any, counts: Any, totals: Any, is_logits: int) -> None:
    row, rank = at
    token = tokens[at]
    if rank < counts[row]:
        y[row, token] = x[row, token] if is_logits else weights[at] / totals[row]
    else:
        y[row, token] = -math.inf if is_logits else 0.0


@scalar
def _draw(row: int, y: Any, key: Any, tokens: Any, weights: Any, counts: Any, totals: Any) -> None:
    left, rank = random_fractions(key, row, 0)[0] * totals[row] - weights[row, 0], 0
    while left > 0 and rank + 1 < counts[row] and weights[row, rank + 1] > 0:
        rank += 1
        left -= weights[row, rank]
    y[row] = tokens[row, rank]


def _ranked(device: Device, call: Call, x: Tensor, settings: list[tuple[Setting, float]]) -> list[Tensor]:
    """The rows; their tokens and weights, the likeliest first; how many stay; and the total of those.

    Each setting comes with the value that turns it off.
    """
    rows = as_matrix(device, device.cast(x, F64), x.ndim - 1)
    tokens = device.argsort(keys(device, rows, descending=True))
    given = (as_tensor(device, off if value is None else value, F64) for value, off in settings)
    columns = [flattened(device, device.cast(each, F64).broadcast_to(x.shape[:-1])) for each in given]
    outputs = [taken(device, rows, tokens), device.empty(rows.shape[:1], I64), device.empty(rows.shape[:1], F64)]
    order = {"top_k_first": TOP_K_FIRST, "min_p_first": MIN_P_FIRST, "joint": JOINT}[call["filter_order"]]
    device.each(_cut, rows.shape[0], outputs, columns, takes_logits(call), order, work=16 * rows.shape[1])
    return [rows, tokens, *outputs]


def filter_logits(device: Device, call: Call, x: Tensor, top_k: Setting, top_p: Setting, min_p: Setting) -> Tensor:
    ranked = _ranked(device, call, x, [(top_k, 0), (top_p, 1), (min_p, 0), (None, 1)])
    y = device.empty(ranked[0].shape, F64)
    device.each(_spread, y.shape, [y], *ranked, takes_logits(call))
    return y


filter_probs = filter_logits


def sample_logits(
    device: Device, call: Call, x: Tensor, top_k: Setting, top_p: Setting, min_p: Setting, temperature: Setting
) -> Tensor:
    rows, *ranked = _ranked(device, call, x, [(top_k, 0), (top_p, 1), (min_p, 0), (temperature, 1)])
    y = device.empty(rows.shape[:1], I64)
    device.each(_draw, y.size, [y], random_key(device, call), *ranked, work=rows.shape[1])
    return y


def sample_probs(device: Device, call: Call, x: Tensor, top_k: Setting, top_p: Setting, min_p: Setting) -> Tensor:
    return sample_logits(device, call, x, top_k, top_p, min_p, None)
