"""NumPy's own operations, without their slow paths.

A pass of arithmetic takes about 0.15 ns for each element, and a call 0.3 µs. Beside that, `np.where` on an irregular
mask, a logical operation or a maximum with a scalar, a sum along a short axis and `np.broadcast_to` take 4 to 20 times
as long. A result here may be one of the arguments itself, so it must not be written to.
"""

from typing import Any, cast

import numpy as np

from opgold.spec.dtypes import Array, Shape

# NumPy has just these two scalar bools, so `is` finds any mask of rank 0 that it has computed.
NOWHERE, EVERYWHERE = cast(Array, np.False_), cast(Array, np.True_)

# With fewer elements, the number of calls matters more than the number of passes.
MANY = 1024
# Up to this length, NumPy adds in order.
SHORT_AXIS = 7

_RARE = 32  # Where under one element in so many differs from the rest, it is quickest to overwrite those.
_RUN = 16
_SO_FAR = np.triu(np.ones((_RUN, _RUN)))
_BITS = {np.dtype(own): np.dtype(f"u{np.dtype(own).itemsize}") for own in ("f8", "f4", "i8", "u1", bool)}


def some(mask: Array | bool) -> bool:
    return mask is not NOWHERE and bool(np.count_nonzero(mask))


def every(mask: Array) -> bool:
    return bool(np.count_nonzero(mask) == mask.size)


def either(first: Array, *others: Array) -> Array:
    for mask in others:
        first = mask if first is NOWHERE else first if mask is NOWHERE else first | mask
    return first


def both(a: Array, b: Array) -> Array:
    if a is NOWHERE or b is NOWHERE:
        return np.zeros(shape, bool) if (shape := a.shape or b.shape) else NOWHERE
    return b if a is EVERYWHERE else a if b is EVERYWHERE else a & b


def greatest(sizes: Array) -> float:
    """Of numbers that are not negative. It is NaN if one of them is, and 0 if there is none."""
    return cast(float, sizes.item(sizes.argmax()) if 0 < sizes.size < MANY else sizes.max(initial=0))


def least(x: Array) -> float:
    """NaN if an element is, and infinite if there is none."""
    return cast(float, x.item(x.argmin()) if 0 < x.size < MANY else x.min(initial=np.inf))


def at_least(x: Array, floor: float) -> Array:
    return np.maximum(x, floor) if x.size < MANY else x.clip(floor, np.inf)


def positive_part(x: Array) -> Array:
    """As `np.fmax(x, 0)`, so NaN gives 0."""
    return np.fmax(x, 0.0 if x.size < MANY else np.zeros_like(x))


def expanded(array: Array, shape: Shape) -> Array:
    """As `np.broadcast_to`."""
    if array.shape == shape and type(array) is np.ndarray:
        return array
    if array.shape or array.dtype.hasobject:
        return np.broadcast_to(array, shape)
    view: Array = np.ndarray(shape, array.dtype, array, 0, (0,) * len(shape))
    view.setflags(write=False)
    return view


def _blended(mask: Array, a: Array, b: Array) -> Array:
    """Of integers. It has no branch for an irregular mask to mispredict."""
    if not (a.ndim or a):
        return b * ~mask
    return (a ^ b) * mask ^ b if b.ndim or b else a * mask


def select(mask: Array, chosen: Any, otherwise: Any) -> Array:
    """As `np.where`, with a mask of bools."""
    if mask.size < MANY and getattr(otherwise, "size", 1) < MANY:
        return np.where(mask, chosen, otherwise)
    dtype, count = np.result_type(chosen, otherwise), np.count_nonzero(mask)
    a, b = np.asarray(chosen, dtype), np.asarray(otherwise, dtype)
    usual, other, exceptions = (a, b, mask.size - count) if 2 * count > mask.size else (b, a, count)
    shape = np.broadcast(mask, a, b).shape
    if not exceptions:
        return usual if usual.shape == shape else np.full(shape, usual)
    if mask.size < MANY or dtype not in _BITS:
        return np.where(mask, a, b)
    if dtype.itemsize == 1 or exceptions * _RARE > mask.size:
        return _blended(mask, a.view(_BITS[dtype]), b.view(_BITS[dtype])).view(dtype)
    result = usual.copy("K") if usual.shape == shape else np.full(shape, usual)
    np.copyto(result, other, where=mask if usual is b else ~mask)
    return result


def finite(array: Array) -> Array:
    """With zero in place of infinities and NaN."""
    is_finite = np.isfinite(array)
    return array if np.count_nonzero(is_finite) == is_finite.size else select(is_finite, array, 0)


def summed(terms: Array, axes: Shape, keepdim: bool) -> Array:
    """In the dtype of the terms, so that for bools it says whether any is true."""
    if terms.size < MANY or len(axes) != 1 or terms.shape[axes[0]] > SHORT_AXIS:
        return np.asarray(terms.sum(axes, terms.dtype, keepdims=keepdim), terms.dtype)
    before = (slice(None),) * (axes[0] % terms.ndim)
    first, *others = (terms[(*before, slice(at, at + 1) if keepdim else at)] for at in range(terms.shape[axes[0]]))
    total = first.copy("K") if terms.dtype == bool else first + np.zeros((), terms.dtype)
    for other in others:
        total += other
    return total


def running_sums(rows: Array) -> Array:
    """As `cumsum` along the last axis, but in another order. Within a run of terms, it is a product of matrices."""
    length = rows.shape[-1]
    if rows.size < 8 * MANY or length < 4 * _RUN or not every(np.isfinite(rows)):
        return rows.cumsum(-1)
    padded = np.zeros((*rows.shape[:-1], -(-length // _RUN) * _RUN))
    padded[..., :length] = rows
    runs = padded.reshape(*rows.shape[:-1], -1, _RUN)
    totals = (padded.reshape(-1, _RUN) @ _SO_FAR[:, -1].copy()).reshape(runs.shape[:-1])
    runs[..., 1:, 0] += totals[..., :-1].cumsum(-1)
    return (padded.reshape(-1, _RUN) @ _SO_FAR).reshape(padded.shape)[..., :length]


def to_complex(real: Array, imaginary: Array) -> Array:
    """`real + 1j * imaginary` would lose signed zeros, and turn an infinity into NaN."""
    result = np.empty(np.broadcast(real, imaginary).shape, np.complex128)
    result.real, result.imag = real, imaginary
    return result


def modulus(a: Array, b: Array) -> Array:
    """As `np.hypot`, but for the last bit."""
    return np.abs(to_complex(a, b))
