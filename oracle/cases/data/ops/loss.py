"""Data for losses: probabilities and classes."""

import numpy as np

from opgold.oracle.cases.data.makers import INVALID, Wanted, maker, repair
from opgold.oracle.cases.data.patterns import Rows, for_floats
from opgold.spec.dtypes import Array
from opgold.spec.rules.ops.loss import class_axis


@for_floats
def soft_labels(rows: Rows) -> Array:
    """Between 0 and 1, with some exactly at each end. The last is neither."""
    labels = np.clip(rows.draws.uniform(-0.25, 1.25, rows.shape), 0, 1)
    labels[-1, -1] = 0.75
    return labels


@for_floats
def near_certain(rows: Rows) -> Array:
    """Probabilities close to 0 and to 1, where an epsilon inside a logarithm shows."""
    draws, shape, precision = rows.draws, rows.shape, rows.dtype.precision
    rare, common = np.abs(draws.binades(-3 * precision, -2, shape)), 1 - np.abs(draws.binades(-precision, -2, shape))
    return np.where(draws.signs(shape) > 0, rare, common)


@for_floats
def heavy(rows: Rows) -> Array:
    """Losses whose sum overflows f16 though their mean does not."""
    return rows.draws.bell(rows.shape) if rows.role else rows.draws.uniform(-30_000, -4000, rows.shape)


@repair
def holds_probabilities(values: Array) -> Array:
    return np.fmin(np.abs(values.astype(np.float64)) / 3, 1)


@maker
def class_targets(wanted: Wanted) -> Array:
    """Classes, of which a quarter are ignored, or probabilities that need not sum to one."""
    draws, shape, scores = wanted.draws, wanted.shape, wanted.call.shape("x")
    classes, ignored = scores[class_axis(scores)], wanted.call["ignore_index"]
    if wanted.dtype.inexact:
        return draws.uniform(0, 2 / classes, shape)
    targets = np.where(draws.integers(0, 3, shape) == 0, ignored, draws.integers(0, classes - 1, shape))
    targets.flat[-1] = classes - 1 if not wanted.invalid else classes if wanted.invalid == INVALID else -1
    return targets
