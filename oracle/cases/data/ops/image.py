"""Sampling grids and detection boxes."""

from math import isqrt

import numpy as np

from opgold.oracle.cases.data.makers import Wanted, maker
from opgold.spec.dtypes import Array


@maker
def grid_points(wanted: Wanted) -> Array:
    """Over the image and a little beyond. Eighths land on corners, edges and ties, and a few are reflected often."""
    draws, shape = wanted.draws, wanted.shape
    kind = draws.integers(0, 15, (*shape[:-1], 1))
    far = (kind == 0) & (draws.signs(shape) > 0)
    eighths = draws.integers(-10, 10, shape) / 8
    return np.select([far, kind < 6], [draws.binades(0, 4, shape), eighths], draws.uniform(-1.15, 1.15, shape))


@maker
def crowded_boxes(wanted: Wanted) -> Array:
    """Each overlaps a few others. Half are on a lattice, so that they touch or coincide; some are flat or flipped."""
    draws, pairs = wanted.draws, (*wanted.shape[:-1], 2)
    low, sides = draws.uniform(-1, 1, pairs) * (1 + isqrt(wanted.shape[1])) / 2, draws.uniform(2, 5, pairs)
    kind = draws.integers(0, 15, (*pairs[:-1], 1))
    low, sides = (np.where(kind < 8, np.rint(part), part) for part in (low, sides))
    sides[..., :1] *= kind != 0
    if wanted.call["center_point_box"]:
        return np.concatenate([low, sides], -1)
    flipped = draws.integers(0, 7, pairs) == 0
    return np.concatenate([low + sides * flipped, low + sides * ~flipped], -1)


@maker
def threshold_share(wanted: Wanted) -> Array:
    return np.asarray(1.5 if wanted.invalid else wanted.draws.pick((0.125, 0.25, 0.5)))
