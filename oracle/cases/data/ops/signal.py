"""Signals on which a transform's bound is at its tightest."""

import numpy as np

from opgold.oracle.cases.data.patterns import Rows, for_floats
from opgold.spec.dtypes import Array


@for_floats
def impulse(rows: Rows) -> Array:
    """One sample in each row, the last in the first. Nothing is summed, so every error is a twiddle factor's."""
    data = np.zeros(rows.shape)
    places = rows.draws.integers(0, rows.length - 1, rows.shape[:1])
    places[0] = rows.length - 1
    data[np.arange(len(data)), places] = rows.draws.uniform(1, 2, places.shape)
    return data
