"""Element i depends only on the seed and on i, so results do not change with threads or layout."""

import math
from typing import Any

import numpy as np

from opgold.fast.algorithms import rows, scans
from opgold.fast.algorithms.gathering import flattened
from opgold.fast.core.device import Device, Pass, Scalar, register_type
from opgold.fast.core.tensor import Tensor
from opgold.fast.scalar.arithmetic import add, add_scaled, divide, order_key
from opgold.fast.scalar.circular import sine_of_half_turns
from opgold.fast.scalar.exponential import real_log
from opgold.fast.scalar.philox import random_below, random_bits, random_fractions
from opgold.fast.scalar.primitives import scalar, trunc
from opgold.spec.call import Call
from opgold.spec.dtypes import DTYPES, F64, I64, DType
from opgold.spec.rules.ops.random import uniform_support, whole_support

_U64 = DTYPES["u64"]
_WORK = 16  # One draw costs about as much as visiting this many elements.


def random_key(device: Device, call: Call) -> np.uint64:
    return device.fresh_key() if call["seed"] is None else np.uint64(call["seed"] % 2**64)


def _drawn(device: Device, call: Call, function: Scalar, *inputs: Any, dtype: DType | None = None) -> Tensor:
    """`function(i, out, key, *inputs)` at each flat position of the result."""
    out = device.empty(call.outputs[0].shape, dtype or register_type(call.dtype))
    device.each(function, out.size, [flattened(device, out)], random_key(device, call), *inputs, work=_WORK)
    return out


@scalar
def _uniform(i: int, out: Any, key: Any, low: float, span: float, most: float) -> None:
    out[i] = min(low + span * random_fractions(key, i, 0)[0], most)


def uniform_(device: Device, call: Call, low: float, high: float) -> Tensor:
    return _drawn(device, call, _uniform, low, high - low, uniform_support(low, high, call.dtype)[1])


def rand_like(device: Device, call: Call) -> Tensor:
    return uniform_(device, call, 0.0, 1.0)


@scalar
def _box_muller(u: float, v: float) -> float:
    return math.sqrt(-2 * real_log(u)) * sine_of_half_turns(2 * v + 0.5)


@scalar
def _normal(i: int, out: Any, key: Any, mean: float, spread: float) -> None:
    u, v = random_fractions(key, i, 0)
    out[i] = mean + spread * _box_muller(u, v)


def randn_like(device: Device, call: Call) -> Tensor:
    return _drawn(device, call, _normal, 0.0, 1.0)


def normal_(device: Device, call: Call, mean: Tensor | float, stddev: Tensor | float) -> Tensor:
    if not isinstance(mean, Tensor) and not isinstance(stddev, Tensor):
        return _drawn(device, call, _normal, float(mean), float(stddev))
    centre, spread = (device.cast(v, F64) if isinstance(v, Tensor) else device.constant(v, F64) for v in (mean, stddev))
    return device.map(add_scaled, centre, _drawn(device, call, _normal, 0.0, 1.0, dtype=F64), spread, dtype=call.dtype)


@scalar
def _exponential(i: int, out: Any, key: Any, rate: float) -> None:
    out[i] = -real_log(random_fractions(key, i, 0)[0]) / rate


def exponential_(device: Device, call: Call, lambd: float) -> Tensor:
    return _drawn(device, call, _exponential, lambd)


@scalar
def _one_of_few(i: int, out: Any, key: Any, least: Any, count: Any) -> None:
    out[i] = least + random_below(key, i, count)


@scalar
def _one_of_many(i: int, out: Any, key: Any, least: Any, last: Any, mask: Any) -> None:
    attempt, offset = 0, random_bits(key, i, 0)[0] & mask
    while offset > last:
        attempt += 1
        offset = random_bits(key, i, attempt)[0] & mask
    out[i] = least + offset


def random_(device: Device, call: Call, low: int, high: int | None) -> Tensor:
    least, most = whole_support(low, high, call.dtype)
    first, last = np.uint64(least % 2**64), most - least
    if last + 1 < 2**32:
        out = _drawn(device, call, _one_of_few, first, np.uint64(last + 1), dtype=_U64)
    else:
        out = _drawn(
            device, call, _one_of_many, first, np.uint64(last), np.uint64(2 ** last.bit_length() - 1), dtype=_U64
        )
    return out._replace(dtype=I64) if most < 2**63 else out


randint_like = random_


@scalar
def _bernoulli(i: int, out: Any, key: Any, chances: Any) -> None:
    out[i] = 1 if random_fractions(key, i, 0)[0] < chances[i] else 0


def bernoulli(device: Device, call: Call, x: Tensor) -> Tensor:
    return _drawn(device, call, _bernoulli, flattened(device, x))


@scalar
def _arrivals(key: Any, i: int, rate: float) -> float:
    """Multiply uniform draws until their product falls below exp(−rate)."""
    count, limit, product = 0, math.exp(-rate), random_fractions(key, i, 0)[0]
    while product > limit:
        count += 1
        product *= random_fractions(key, i, count)[0]
    return float(count)


@scalar
def _transformed_rejection(key: Any, i: int, rate: float) -> float:
    """Hörmann's PTRS (1993), for rates from 10."""
    b = 0.931 + 2.53 * math.sqrt(rate)
    a, attempt = 0.02483 * b - 0.059, 0
    while True:
        u, v = random_fractions(key, i, attempt)
        attempt += 1
        margin = 0.5 - abs(u - 0.5)
        proposal = (2 * a / margin + b) * (u - 0.5) + rate + 0.43
        count = trunc(proposal)
        if margin >= 0.07 and v <= 0.9277 - 3.6224 / (b - 2):
            return count
        height = v * (1.1239 + 1.1328 / (b - 3.4)) / (a / (margin * margin) + b)
        if proposal >= 0 and math.log(height) <= count * math.log(rate) - rate - math.lgamma(count + 1):
            return count


@scalar
def _poisson(i: int, out: Any, key: Any, rates: Any) -> None:
    rate = np.float64(rates[i])
    if rate < 10:
        out[i] = _arrivals(key, i, rate)
    elif rate < 2**30:
        out[i] = _transformed_rejection(key, i, rate)
    else:  # The test above would cancel, and the distribution is normal to within 1e-5.
        u, v = random_fractions(key, i, 0)
        out[i] = trunc(rate + math.sqrt(rate) * _box_muller(u, v) + 0.5)


def poisson(device: Device, call: Call, x: Tensor) -> Tensor:
    return _drawn(device, call, _poisson, flattened(device, x), dtype=F64)


@scalar
def _category(i: int, out: Any, key: Any, weights: Any, totals: Any, per_row: int) -> None:
    row, low, high = i // per_row, 0, totals.shape[1] - 1
    target = random_fractions(key, i, 0)[0] * totals[row, high]
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if totals[row, middle] > target else (middle + 1, high)
    while weights[row, low] == 0:  # Rounding may leave a step in the totals where there is no weight.
        low -= 1
    out[i] = low


@scalar
def _gumbel_key(i: int, out: Any, key: Any, weights: Any) -> None:
    out[i] = order_key(real_log(weights[i]) - real_log(-real_log(random_fractions(key, i, 0)[0])))


def multinomial(device: Device, call: Call, x: Tensor, num_samples: int, replacement: bool) -> Tensor:
    weights = device.cast(x if x.ndim == 2 else x.unsqueeze(0), F64)
    if replacement:
        # Scaled, the weights cannot overflow their total.
        weights = device.map(divide, weights, rows.reduce(device, (Pass("max"),), weights, (1,), F64).select(2, 0))
        return _drawn(device, call, _category, weights, scans.scan(device, add, weights, 1), num_samples, dtype=I64)
    keys = device.empty(weights.shape, I64)
    device.each(
        _gumbel_key,
        keys.size,
        [flattened(device, keys)],
        random_key(device, call),
        flattened(device, weights),
        work=_WORK,
    )
    return device.produce((keys.shape[0], num_samples), I64, device.top_indices_into, keys, order_key)
