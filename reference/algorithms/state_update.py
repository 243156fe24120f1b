"""A tensor of which an op rewrites a part, and must leave the rest alone."""

from typing import Any

from opgold.reference.arithmetic.allowances import allow_either_sign_of_zero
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
        part = allow_either_sign_of_zero(part)
        kept = Real(state.model, state.value) if state.untouched else state
    return Real.merge(put, [kept, part]).replaced(signed_zero=state.signed_zero)
