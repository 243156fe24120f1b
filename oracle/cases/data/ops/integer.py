"""Data for integer inference, with scales that spread the results over their type and now and then past its ends."""

from math import isqrt, prod

import numpy as np

from opgold.oracle.cases.data.makers import Wanted, maker
from opgold.oracle.cases.data.patterns import Rows, for_all
from opgold.spec.call import is_tensor
from opgold.spec.dtypes import Array, dtype_of
from opgold.spec.rules.ops.integer import MOST_SHIFT

# The bits of the accumulators that each pattern gives, where no shift is fixed. Few bits make ties common.
_ACCUMULATOR_BITS = {"wide": 20, "bits": 31}


@for_all
def extreme_bytes(rows: Rows) -> Array:
    """Near one end of the type throughout a row, so that two products overflow 16 bits, and long sums pass 2^24."""
    least, most = rows.dtype.bounds
    inward = rows.draws.integers(0, 3, rows.shape)
    is_high = (np.arange(rows.shape[0])[:, None] % 3 < 2) | (least == 0)
    return np.where(is_high, most - inward, least + inward)


@maker
def byte_zero_points(wanted: Wanted) -> Array:
    """Anywhere among the codes of the tensor that they belong to. With `few` the sums stay small, and so often tie."""
    call, owner = wanted.call, wanted.name.removesuffix("_zero_point")
    codes = dtype_of(call[owner].dtype if owner in call.args and owner != wanted.name else call.outputs[0].dtype)
    least, most = (
        max(codes.bounds[0], wanted.dtype.bounds[0], -1000),
        min(codes.bounds[1], wanted.dtype.bounds[1], 1000),
    )
    margin = (
        (most - least) // 4 * (owner not in call.args or owner == wanted.name)
    )  # A result needs room on both sides.
    if wanted.pattern == "few":
        return wanted.draws.integers(0, 3, wanted.shape)
    return wanted.draws.integers(least + margin, most - margin, wanted.shape)


@maker
def integer_biases(wanted: Wanted) -> Array:
    most = 100 if wanted.pattern == "few" else 40_000
    return wanted.draws.integers(-most, most, wanted.shape)


@maker
def byte_scales(wanted: Wanted) -> Array:
    """Powers of two keep the ties of `few`."""
    sizes = 1 if wanted.pattern == "few" else wanted.draws.uniform(1, 2, wanted.shape)
    return np.ldexp(sizes, wanted.draws.integers(-5, -4, wanted.shape))


@maker
def result_scales(wanted: Wanted) -> Array:
    call = wanted.call
    right = "weight" if "weight" in call.args else "other"
    depth = prod(call.shape(right)[1:]) if right == "weight" else call.shape("x")[-1]
    given = call.args | wanted.earlier
    spread, drift, scale = depth, depth, 1.0
    for name in ("x", right):
        # Exact integers, so that every machine draws the same case.
        steps = given[name].astype(np.int64) - np.asarray(given[f"{name}_zero_point"], np.int64).max(initial=-128)
        count = max(steps.size, 1)
        spread, drift = spread * (int((steps * steps).sum()) // count + 1), drift * int(steps.sum()) // count
        scale *= float(np.asarray(given[f"{name}_scale"], np.float64).max(initial=2.0**-5))
    typical = (isqrt(spread) + abs(drift) + 1) * scale
    # The factor is under 1, as in a real layer, so that there is something to round.
    return byte_scales(wanted) * 2.0 ** (np.frexp(max(typical, 256 * scale))[1] - 2)


def _result_bits(wanted: Wanted) -> int:
    return min(8 * wanted.call["out_dtype"].dtype.itemsize, 24)


@maker
def accumulators(wanted: Wanted) -> Array:
    shift, draws = wanted.call["shift"], wanted.draws
    bits = _ACCUMULATOR_BITS.get(wanted.pattern, 9) if is_tensor(shift) else _result_bits(wanted) - shift
    bits = min(max(bits, 1), 31, wanted.dtype.bounds[1].bit_length())
    values = draws.integers(-(1 << bits), (1 << bits) - 1, wanted.shape)
    if wanted.pattern == "wide":
        return values >> draws.integers(0, bits, wanted.shape)
    return np.where(
        draws.integers(0, 15, wanted.shape) == 0, np.where(values < 0, -(1 << bits), (1 << bits) - 1), values
    )


@maker
def multipliers(wanted: Wanted) -> Array:
    if wanted.invalid:
        return np.full(wanted.shape, -1)
    if wanted.pattern == "ties":
        return wanted.draws.integers(2, 3, wanted.shape) << 29
    return wanted.draws.integers(2**30, 2**31 - 1, wanted.shape)


@maker
def shifts(wanted: Wanted) -> Array:
    if wanted.invalid:
        return np.full(wanted.shape, -MOST_SHIFT - 1)
    bits = int(np.abs(wanted.earlier["x"].astype(np.int64)).max(initial=1)).bit_length()
    return np.clip(_result_bits(wanted) - bits + wanted.draws.integers(-1, 1, wanted.shape), -MOST_SHIFT, MOST_SHIFT)
