"""The noise of a Fourier transform. A direct sum, as a matrix product takes it, has more than any fast algorithm."""

from collections.abc import Callable

import numpy as np

from opgold.reference.arithmetic.arrays import finite
from opgold.reference.arithmetic.enclosure import Enclosure
from opgold.reference.arithmetic.estimates.gathering import Gathered
from opgold.reference.arithmetic.estimates.products import BLOCK_LOSS, MEAN_WALK, ORDER_SHARE, TERM_LOSS
from opgold.reference.arithmetic.noise import Sources
from opgold.spec.dtypes import Array


def likely_transform(
    x: Enclosure, bins: Enclosure, sources: Sources, part: Callable[[Array], Array], stages: float
) -> Enclosure:
    """`bins` is the real or the imaginary `part` of the transform of `x`, with its worst-case radius."""
    rows, unit, count = finite(x.near), x.model.unit, x.shape[-1]
    magnitude, norm = np.abs(rows).sum(-1, keepdims=True), np.sqrt(np.square(rows).sum(-1, keepdims=True))
    # The partial sums of one bin can grow as large as any bin of its row.
    peak = np.abs(np.fft.rfft(rows)).max(-1, keepdims=True)
    one_sided = 1 if x.model.rounds_either_way else finite(peak / magnitude)

    def squared(squares: Array) -> Array:
        return squares.sum(-1, keepdims=True) / 2

    errors = Gathered(bins, sources)
    errors.take_from(x, lambda row: part(np.fft.fft(row)[..., : bins.shape[-1]]), squared)
    errors.add_random(unit * (ORDER_SHARE * np.sqrt(count) * magnitude / 2 + stages * norm))
    drift = unit * count * np.maximum(MEAN_WALK * norm, peak / 2) * (BLOCK_LOSS + TERM_LOSS * one_sided)
    errors.add_bias(-np.copysign(drift, bins.near))
    return errors.result(stages * (unit * peak + count * x.model.underflow))
