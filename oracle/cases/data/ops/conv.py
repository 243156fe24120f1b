"""Where a deformable convolution samples."""

import numpy as np

from opgold.oracle.cases.data.makers import Wanted, maker
from opgold.spec.dtypes import Array


@maker
def tap_offsets(wanted: Wanted) -> Array:
    """Mostly within two elements. Some land on an element or halfway between two, and a few far outside."""
    draws, shape = wanted.draws, wanted.shape
    kind = draws.integers(0, 15, shape)
    return np.select(
        [kind == 0, kind < 5], [draws.binades(3, 14, shape), draws.integers(-4, 4, shape) / 2], draws.bell(shape)
    )
