"""The noise of a matrix product, whose accumulator may round to nearest, or truncate as a tensor core's does."""

from collections.abc import Iterable
from functools import reduce
from itertools import accumulate, pairwise
from operator import add
from typing import NamedTuple

import numpy as np

from opgold.reference.arithmetic.arrays import expanded, finite, positive_part, select
from opgold.reference.arithmetic.enclosure import NO_RADIUS, Enclosure
from opgold.reference.arithmetic.estimates.gathering import Gathered
from opgold.reference.arithmetic.estimates.sums import SHORT, periodic_part
from opgold.reference.arithmetic.noise import ROUNDING_SHARE, Sources
from opgold.reference.arithmetic.sums import (
    accumulator_bits,
    nominal_excess,
    nonzero_terms,
    split_k_parts,
    subnormal_alignment_error,
    unpromoted,
)
from opgold.spec.dtypes import F32, Array

CHUNKS = 4
SAMPLED_SUMS = 8
# Of u·√n times the sum of the terms of one sign. To add those first, the worst order, gives 1.6 times as much.
ORDER_SHARE = 0.15
# The partial sums of a random walk, on average, over the 2-norm of its steps.
MEAN_WALK = 0.5
# For each term, truncation loses this many unit roundoffs of the partial sum: when a block's sum is cut, and when
# the term itself is. The second cancels between terms of opposite signs.
BLOCK_LOSS, TERM_LOSS = 0.1, 0.7
# It cancels less well between long runs of each sign, whose partial sums lie in different binades.
RUNS_SHARE = 0.25


def _periodic_share(a: Array, b: Array) -> float:
    """How much of a sum's magnitude some stride gathers. To know that of every sum would cost too much."""
    *stack, rows, columns = shape = (*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1])
    spread = (np.arange(SAMPLED_SUMS) * (axis + 2**0.5) ** 0.5 % 1 for axis in range(len(shape)))
    *batch, row, column = ((share * n).astype(np.intp) for share, n in zip(spread, shape, strict=True))
    left = expanded(a, (*stack, rows, a.shape[-1]))[(*batch, row)]
    right = expanded(b.swapaxes(-1, -2), (*stack, columns, a.shape[-1]))[(*batch, column)]
    terms = left * right
    return float(finite(periodic_part(terms) / np.abs(terms).sum(-1)).max())


def _sum_of_sizes(arrays: Iterable[Array]) -> Array:
    return reduce(add, map(np.abs, arrays))


def _signs(x: Array) -> Array:
    return ((x > 0).view(np.int8) - (x < 0).view(np.int8)).astype(np.float32)


class _Course(NamedTuple):
    """How the sums of a product grow."""

    partial: Array  # The mean size of the partial sums, with their sign.
    one_sided: Array  # How far the terms have one sign, from 0 to 1.


def _course(a: Array, b: Array, magnitude: Array, norm: Array, count: Array) -> _Course:
    depth = a.shape[-1]
    edges = [depth * chunk // CHUNKS for chunk in range(CHUNKS + 1)]
    chunks = [a[..., start:stop] @ b[..., start:stop, :] for start, stop in pairwise(edges)]
    *prefixes, total = accumulate(chunks)
    forwards, backwards = _sum_of_sizes(prefixes), _sum_of_sizes(total - prefix for prefix in prefixes)
    periodic = _periodic_share(a, b) if depth > SHORT else 0
    size = np.abs(total)
    partial = np.maximum((np.maximum(forwards, backwards) + size / 2) / CHUNKS, MEAN_WALK * norm)
    runs = _sum_of_sizes(chunks) / magnitude
    if periodic:
        partial, runs = np.maximum(partial, periodic * magnitude / 4), np.fmax(runs, periodic)
    imbalance = np.abs(_signs(a) @ _signs(b)) / count
    one_sided = positive_part(np.fmax(np.fmax(size / magnitude, imbalance), RUNS_SHARE * runs)).clip(0.0, 1.0)
    return _Course(np.copysign(partial, reduce(add, prefixes) + total), one_sided)


def _add_rounded_parts(errors: Gathered, parts: Array, course: _Course, norm: Array) -> None:
    """Split-K may round each part, and each sum of parts, to the data's type. Equal parts all round one way."""
    model = errors.total.model
    unit = select(parts > 1, model.unit_of(model.data), 0)
    partial = np.maximum(np.abs(course.partial), model.underflow_of(model.data) / model.data.unit)
    errors.add_random(ROUNDING_SHARE * unit * (np.sqrt(2 * parts) * partial + norm))
    errors.add_bias(
        ROUNDING_SHARE * unit * parts * course.partial * (1 if model.rounds_either_way else course.one_sided)
    )


def _add_short_sums(
    errors: Gathered, unit: float, depth: Array, course: _Course, magnitude: Array, norm: Array
) -> None:
    """Blocks of `depth` terms each have a short accumulator. Their drifts add up as their sums do."""
    # By Cauchy and Schwarz, this bounds the 2-norm of the blocks' magnitudes.
    blocks = np.minimum(magnitude, np.sqrt(depth) * norm)
    errors.add_random(unit * (ORDER_SHARE * np.sqrt(depth) * blocks + norm))
    errors.add_bias(-unit * depth * course.partial * (BLOCK_LOSS + TERM_LOSS * course.one_sided))


def likely_product(a: Enclosure, b: Enclosure, product: Enclosure, sources: Sources) -> Enclosure:
    """`product` is that of `a` and `b` with its worst-case radius."""
    if not (product.value.size and a.shape[-1]):
        return product
    model, left, right = a.model, finite(a.near), finite(b.near)
    unit, left_squares, right_squares = model.unit_of(model.accumulator), np.square(left), np.square(right)
    short_unit = 2.0**-bits if (bits := accumulator_bits(a, b)) < F32.precision else 0
    is_promoted = bool(short_unit and a.scaling and a.scaling.depth < a.shape[-1])
    unit = unit if is_promoted else max(unit, short_unit)
    magnitude, norm = np.abs(left) @ np.abs(right), np.sqrt(left_squares @ right_squares)
    count = nonzero_terms(a, b)
    size = np.abs(finite(product.near))

    errors = Gathered(product, sources)
    errors.take_from(a, lambda row: row @ right, lambda squares: squares @ right_squares)
    errors.take_from(b, lambda row: left @ row, lambda squares: left_squares @ squares)
    errors.add_random(unit * (ORDER_SHARE * np.sqrt(count) * (magnitude + size) / 2 + norm))
    # Truncation pulls each partial sum towards zero, so its errors add up.
    course = _course(left, right, magnitude, norm, count)
    loss = BLOCK_LOSS + TERM_LOSS * (1 if model.rounds_either_way else course.one_sided)
    errors.add_bias(-unit * count * course.partial * loss)
    if is_promoted:
        _add_short_sums(errors, short_unit, unpromoted(a, count), course, magnitude, norm)
    if model.split_k > 1:
        _add_rounded_parts(errors, split_k_parts(model, a.shape[-1], count), course, norm)
    slack = unit * size + count * (2 * model.underflow)
    if (excess := nominal_excess(a, b, magnitude)) is not NO_RADIUS:
        slack = slack + subnormal_alignment_error(a, b, count, excess)
    if not (a.exact or b.exact):  # Two errors multiply, which shows where both factors are near zero.
        slack = slack + np.sqrt(_squared_radius(a) @ _squared_radius(b)) / 6
    return errors.result(slack)


def _squared_radius(x: Enclosure) -> Array:
    return expanded(np.square(finite(x.radius)), x.shape)
