"""Greedy suppression of overlapping boxes. An overlap within rounding of the threshold may go either way."""

from collections.abc import Callable, Iterator
from functools import cache

import numpy as np

from opgold.reference.arithmetic.comparison import Truth, less
from opgold.reference.arithmetic.model import Model
from opgold.reference.arithmetic.real import Real
from opgold.reference.arithmetic.rounding import nearest
from opgold.reference.arithmetic.selection import maximum, minimum
from opgold.spec.call import Call
from opgold.spec.dtypes import Array

PAIRS_AT_ONCE = 1 << 16

# For a box: which boxes it suppresses.
Suppression = Callable[[int], Truth]


def _corners(boxes: Real, centred: bool) -> tuple[Real, Real]:
    first, second = boxes[:, :2], boxes[:, 2:]
    return (first - second * 0.5, first + second * 0.5) if centred else (minimum(first, second), maximum(first, second))


def _area(low: Real, high: Real) -> Real:
    sides = maximum(high - low, 0)
    return sides[..., 0] * sides[..., 1]


def _suppression(boxes: Real, centred: bool, threshold: float) -> Suppression:
    low, high = _corners(boxes, centred)
    areas, rows = _area(low, high), max(PAIRS_AT_ONCE // boxes.shape[0], 1)

    @cache
    def block(start: int) -> Truth:
        own = slice(start, start + rows), None
        shared = _area(maximum(low[own], low), minimum(high[own], high))
        ratio = shared / (areas[own] + areas - shared)
        over, apart = less(threshold, ratio), shared.reach == 0
        # A ratio that rounds to the threshold is not above it, as 7/10 is not above 0.7.
        value = nearest(ratio.near, boxes.model.data.compute) > threshold
        return Truth(boxes.model, value, over.surely & value, over.maybe & ~apart)

    return lambda box: block(box - box % rows)[box % rows]


def _number(value: Array | float) -> float:
    return np.asarray(value).astype(np.float64).item()


def contests(call: Call, model: Model) -> Iterator[tuple[int, int, Array, Suppression]]:
    """For each image and class: its candidates from the best down, and how the image's boxes overlap."""
    boxes, scores = (np.asarray(call[name]).astype(np.float64) for name in ("x", "scores"))
    floor = call["score_threshold"]
    for image in range(len(scores) if scores.size else 0):
        overlaps = _suppression(Real.of(model, boxes[image]), call["center_point_box"], _number(call["iou_threshold"]))
        for label, own in enumerate(scores[image]):
            order = np.argsort(-own, kind="stable")
            yield image, label, order[~np.isnan(own[order]) if floor is None else own[order] > _number(floor)], overlaps
