import numpy as np

from opgold.oracle.cases.data.makers import Wanted, maker
from opgold.spec.dtypes import Array


@maker
def repeat_counts(wanted: Wanted) -> Array:
    """Small counts with zeros among them, which add up to `output_size` where the call states one."""
    total = wanted.call["output_size"]
    if wanted.invalid:
        return np.full(wanted.shape, -1)
    if total is None or len(wanted.shape) != 1:
        return wanted.draws.integers(0 if sum(wanted.shape) > 1 else 2, 3, wanted.shape)
    (n,) = wanted.shape
    return np.bincount(wanted.draws.integers(0, n - 1, (total,)), minlength=n)
