"""Gradients, and the states of optimizers."""

import numpy as np

from opgold.oracle.cases.data.makers import Wanted, maker
from opgold.oracle.cases.data.patterns import Rows, for_floats
from opgold.spec.dtypes import F16, Array


@for_floats
def faint(rows: Rows) -> Array:
    """Small weights, on which a step shows, and gradients of about Adam's eps. In f16 their squares must not vanish."""
    return rows.draws.bell(rows.shape) * (2.0**-6 if rows.dtype is F16 or not rows.role else 2.0**-26)


@maker
def second_moments(wanted: Wanted) -> Array:
    """Of about the size that the gradient and the first moment suggest, so that steps have their usual size."""
    grad, mean = (
        np.nan_to_num(wanted.earlier[name].astype(np.float64), posinf=1, neginf=1) for name in ("grad", "exp_avg")
    )
    squares = (grad * grad + mean * mean) * wanted.draws.uniform(0.125, 2, wanted.shape)
    return np.minimum(squares, wanted.dtype.largest / 4)
