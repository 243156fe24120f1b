"""The largest and smallest elements along axes, and the order of a row."""

from math import prod
from typing import cast

import numpy as np

from opgold.reference.arithmetic.arrays import MANY, select
from opgold.reference.arithmetic.ball import Axes, B, Ball, concatenate
from opgold.reference.arithmetic.integer import Integer
from opgold.reference.arithmetic.real import Real
from opgold.reference.arithmetic.rows import as_rows, taken
from opgold.reference.arithmetic.selection import maximum, minimum
from opgold.spec.dtypes import Array

_NAN_KEY = 0x7FF8 << 48


def keys(x: Ball, descending: bool = False) -> Array:
    """Integers that are ordered as the values are. NaN is above +inf, and the two zeros are equal."""
    if isinstance(x, Integer):
        return np.invert(x.value) if descending else x.value
    near = cast(Real, x).near
    magnitude = select(np.isnan(near), _NAN_KEY, np.asarray(np.abs(near)).view(np.int64))
    return select((near < 0) != descending, -magnitude, magnitude)


def stable_order(found: Array) -> Array:
    """Of keys, along the last axis. Where their low bits have room for a position, a far faster sort is stable too."""
    bits = (found.shape[-1] - 1).bit_length()
    if found.size >= MANY and found.dtype.kind in "iu":
        packed, low = found.astype(np.int64) << 31 if found.itemsize <= 4 else found, (1 << bits) - 1
        if not np.bitwise_or.reduce(packed, None) & low:
            return (np.sort(packed | np.arange(found.shape[-1], dtype=packed.dtype)) & low).astype(np.intp, copy=False)
    return np.argsort(found, -1, kind="stable")


def slice_keys(x: Ball) -> Array:
    """A key for each slice along the first axis, in lexicographic order. No slice may be empty."""
    found = keys(x).reshape(x.shape[0], prod(x.shape[1:]))
    if found.shape[1] == 1:
        return found[:, 0]
    # Strings of bytes compare as the big-endian unsigned numbers that they spell.
    unsigned = found.astype(np.uint64) + np.uint64(2**63 * (found.dtype.kind == "i"))
    return np.ascontiguousarray(unsigned, ">u8").view(f"V{8 * found.shape[1]}")[:, 0]


def extreme_keys(x: Ball, largest: bool) -> Array:
    """Keys that are greatest at a maximum or a minimum. NaN is both, unless the profile ignores it."""
    found = keys(x, descending=not largest)
    if not isinstance(x, Real):
        return found
    limits = np.iinfo(np.int64)
    return select(np.isnan(x.near), limits.min if x.model.profile.nan_in_max == "ignore" else limits.max, found)


def either_zero(x: B) -> B:
    """For a result whose zero may have either sign: one picked among equals, or one with several formulas."""
    return cast(B, x.replaced(signed_zero=False)) if isinstance(x, Real) else x


def first_extreme(rows: B, largest: bool) -> tuple[B, Array]:
    """The first maximum or minimum of each row, and its position."""
    position = extreme_keys(rows, largest).argmax(-1, keepdims=True)
    return either_zero(taken(rows, position)[..., 0]), position[..., 0]


def _extreme(rows: B, largest: bool) -> B:
    if not isinstance(rows, Real) or (rows.untouched and rows.model.profile.nan_in_max != "either"):
        found = first_extreme(rows, largest)[0]
        return cast(B, found.replaced(untouched=False)) if isinstance(found, Real) else found  # As in `maximum`.
    left: B = rows
    while left.shape[-1] > 1:
        half = left.shape[-1] // 2
        winners = (maximum if largest else minimum)(left[..., :half], left[..., half : 2 * half])
        left = concatenate([winners, left[..., 2 * half :]], -1)
    return left[..., 0]


def largest(x: B, dims: Axes | None, keepdim: bool = False) -> B:
    """With the radii of all that may be the maximum, and the profile's convention for NaN. No axis may be empty."""
    return _extreme(as_rows(x, dims, keepdim), True)


def smallest(x: B, dims: Axes | None, keepdim: bool = False) -> B:
    return _extreme(as_rows(x, dims, keepdim), False)
