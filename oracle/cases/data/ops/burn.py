"""Exponents, counts, coordinates and labels that burn's ops accept."""

from math import prod

import numpy as np

from opgold.oracle.cases.data.filling import filled
from opgold.oracle.cases.data.makers import INVALID, Wanted, maker, repair
from opgold.spec.dtypes import BOOL, Array
from opgold.spec.rules.ops.burn_modules import with_listed_windows
from opgold.spec.windows import kernel_slides


@maker
def small_exponents(wanted: Wanted) -> Array:
    return np.asarray(-1) if wanted.invalid else wanted.draws.integers(0, 40, wanted.shape)


@maker
def large_exponents(wanted: Wanted) -> Array:
    """They fit the u32 that Rust's powers take."""
    return wanted.draws.integers(0, min(wanted.dtype.bounds[1], 2**31 - 1), wanted.shape)


@maker
def small_bases(wanted: Wanted) -> Array:
    """A negative power of 0 is no integer, and one of any base above 1 is 0."""
    exponent = wanted.call["rhs"]
    is_negative = isinstance(exponent, int | float) and exponent < 0
    return wanted.draws.integers(*((1, 3) if is_negative else (0, 100)), wanted.shape)


@maker
def fractional_exponents(wanted: Wanted) -> Array:
    return wanted.draws.integers(0, 12, wanted.shape) / 4


@repair
def no_negative_exponent(values: Array) -> Array:
    return np.where(values < 0, ~values, values)


@maker
def signed_exponents(wanted: Wanted) -> Array:
    return wanted.draws.integers(max(wanted.dtype.bounds[0], -5), 5, wanted.shape)


@maker
def counts_within_width(wanted: Wanted) -> Array:
    return wanted.draws.integers(0, 8 * wanted.call.dtype.dtype.itemsize - 1, wanted.shape)


@maker
def slice_coordinates(wanted: Wanted) -> Array:
    """They are distinct, unless the op may name a slice twice."""
    *batch, count = wanted.shape
    extents = tuple(max(n, 1) for n in wanted.call.shape("data")[:count])
    if wanted.call.args.get("reduction", "add") == "add":
        numbers = wanted.draws.integers(0, prod(extents) - 1, tuple(batch))
    else:
        numbers = np.resize(wanted.draws.uniform(0, 1, (prod(extents),)).argsort(kind="stable"), batch)
    points = np.stack(np.unravel_index(numbers, extents), -1)
    if wanted.invalid:
        points.flat[-1] = extents[-1] if wanted.invalid == INVALID else -1
    return points


@maker
def hidden_keys(wanted: Wanted) -> Array:
    """The opposite of an ordinary mask."""
    return ~filled(wanted.draws, "mask", BOOL, wanted.shape, 0, (len(wanted.shape) - 1,))


@maker
def ctc_log_probabilities(wanted: Wanted) -> Array:
    """Only roughly normalized, since a logarithm is not exactly rounded."""
    spread = 20 if wanted.pattern == "peaked" else 2
    return -wanted.draws.uniform(0.05, spread, wanted.shape) - (wanted.shape[-1] - 1).bit_length() * 0.625


@maker
def ctc_labels(wanted: Wanted) -> Array:
    """No blank, and many repeats, between which a path needs one."""
    labels = wanted.draws.integers(0, max(wanted.call.shape("log_probs")[-1] - 2, 0), wanted.shape)
    labels = np.where(wanted.draws.integers(0, 2, wanted.shape) == 0, labels[:, :1], labels)
    return labels + (labels >= wanted.call["blank"])


@maker
def ctc_lengths(wanted: Wanted) -> Array:
    """The first sequence is as long as it can be. Every target has room, even with a blank after each label."""
    time, longest = wanted.call.shape("log_probs")[0], wanted.call.shape("targets")[1]
    least, most = (min(2 * longest, time), time) if wanted.name == "input_lengths" else (0, longest)
    lengths = wanted.draws.integers(least, most, wanted.shape)
    lengths[0] = most + bool(wanted.invalid)
    return lengths


@maker
def places_in_windows(wanted: Wanted) -> Array:
    """Each is one of its own window's elements, as a position in its channel."""
    places, slides = np.zeros(wanted.shape, np.int64), kernel_slides(with_listed_windows(wanted.call))
    for slide, window in zip(slides, np.indices(wanted.shape, sparse=True)[2:], strict=True):
        start = window * slide.stride - slide.padding
        first, last = np.maximum(-(start // slide.dilation), 0), (slide.length - 1 - start) // slide.dilation
        tap = np.clip(wanted.draws.integers(0, slide.size - 1, wanted.shape), first, last)
        places = places * slide.length + start + tap * slide.dilation
    return places
