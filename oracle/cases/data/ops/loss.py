"""Data for losses: probabilities and classes."""

import numpy as np

from opgold.oracle.cases.data.makers import INVALID, Wanted, maker, repair
from opgold.oracle.cases.data.patterns import Rows, for_floats
from opgold.spec.dtypes import Array
from opgold.spec.rules.ops.loss import class_count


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


@for_floats
def confident(rows: Rows) -> Array:
    """Features that give logits far apart."""
    return rows.draws.bell(rows.shape) * 6


def _with_common_feature(rows: Rows, level: float) -> Array:
    data = rows.draws.bell(rows.shape)
    data[:, 0] = level * (4 if rows.dtype.is_half else 12)
    return data


@for_floats
def raised(rows: Rows) -> Array:
    """Features that give logits whose exponentials all overflow their dtype."""
    return _with_common_feature(rows, 1)


@for_floats
def lowered(rows: Rows) -> Array:
    """Features that give logits far below zero, where padding with 0 shows."""
    return _with_common_feature(rows, -1)


@maker
def class_vectors(wanted: Wanted) -> Array:
    """Scaled so that logits have the same size for any number of features."""
    vectors = wanted.draws.bell(wanted.shape) * 2.0 ** (1 - wanted.shape[1].bit_length() // 2)
    if wanted.pattern in ("raised", "lowered"):
        vectors[:, 0] = 3 if wanted.dtype.is_half else 8
    return vectors


@repair
def holds_probabilities(values: Array) -> Array:
    return np.fmin(np.abs(values.astype(np.float64)) / 3, 1)


@maker
def class_targets(wanted: Wanted) -> Array:
    """Classes, of which a quarter are ignored, or probabilities that need not sum to one."""
    draws, shape = wanted.draws, wanted.shape
    classes, ignored = class_count(wanted.call), wanted.call["ignore_index"]
    if wanted.dtype.inexact:
        return draws.uniform(0, 2 / classes, shape)
    targets = np.where(draws.integers(0, 3, shape) == 0, ignored, draws.integers(0, classes - 1, shape))
    targets.flat[-1] = classes - 1 if not wanted.invalid else classes if wanted.invalid == INVALID else -1
    return targets


@maker
def ignored_targets(wanted: Wanted) -> Array:
    return np.full(wanted.shape, wanted.call["ignore_index"])
