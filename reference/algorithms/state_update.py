"""A tensor of which an op rewrites a part, and must leave the rest alone."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from opgold.reference.arithmetic.real import Real
from opgold.spec.dtypes import Array


def overwritten(state: Real, index: Any, part: Real) -> Real:
    """`state` with `part` at `index`. The rest may not be flushed, nor change the sign of a zero."""

    def put(old: Array, new: Array) -> Array:
        result = old.copy()
        result[index] = new
        return result

    kept = state
    if not (state.untouched and part.untouched):
        # A computed zero may have either sign, and the least of radii says so.
        part = part.widened(0 if state.model.ideal else np.where(part.reach == 0, math.ulp(0), 0))
        kept = Real(state.model, state.value) if state.untouched else state
    return replace(Real.merge(put, [kept, part]), signed_zero=state.signed_zero)
