"""The test that the shares of a tie add up."""

from collections.abc import Iterator
from math import prod

import numpy as np

from opgold.oracle.judging.several_answers import InvalidAnswerError, Judging, equivalence
from opgold.reference.run import intervals
from opgold.spec.binding import forward_call
from opgold.spec.call import Call
from opgold.spec.dtypes import Array, dtype_of
from opgold.spec.gradients.signature import GRAD, wanted_inputs
from opgold.spec.gradients.table import is_real_float
from opgold.spec.gradients.ties import own_row_axes, ties_of

# A share may come from a rounded count, a quotient and a product, and is rounded itself.
_ROUNDINGS = 4


def _keys(call: Call, x: Array, *, is_result: bool) -> Array:
    """Each element's row and value, as the parts of a complex number. Subnormals may have been flushed."""
    axes = own_row_axes(call, x.shape, is_result=is_result)
    shape = [n if axis in axes else 1 for axis, n in enumerate(x.shape, -x.ndim)]
    keys = np.empty(x.shape, np.complex128)
    keys.real, keys.imag = np.arange(prod(shape)).reshape(shape), _as_compared(call, x)
    return keys.ravel()


def _as_compared(call: Call, x: Array | float) -> Array:
    values = np.asarray(x, np.float64).astype(call.dtype).astype(np.float64)
    return np.where(np.abs(values) < call.dtype.compute.smallest_normal, 0, values)


def _unaccounted(call: Call, among: tuple[str, ...]) -> Iterator[Array]:
    """The values of the operands whose share is not returned, such as a scalar."""
    returned = {each.param for each in wanted_inputs(call)}
    for x in call.operands(*(name for name in among if name not in returned)):
        yield _as_compared(call, x).ravel()


@equivalence
def ties_add_up(judging: Judging) -> list[Array]:
    """Within a row, the elements of one value get as much in all as the results of that value were given."""
    call, ties = judging.call, ties_of(judging.call)
    assert ties
    shares = [(x.tensor, got) for x, got in zip(wanted_inputs(call), judging.got, strict=True) if x.param in ties.among]
    forward = forward_call(call)
    results = [
        y.value for y, own in zip(intervals(forward, None), forward.outputs, strict=True) if is_real_float(own.dtype)
    ]
    if not (shares and judging.profile.subgradients) or not sum(y.size for y in results):
        return judging.got
    keys = [_keys(call, x, is_result=False) for x, _ in shares] + [_keys(call, y, is_result=True) for y in results]
    amounts = [got for _, got in shares] + call.operands(GRAD)
    terms = np.concatenate([each.astype(np.float64).ravel() for each in amounts])
    is_share = np.arange(terms.size) < sum(got.size for _, got in shares)
    groups, members = np.unique(np.concatenate(keys), return_inverse=True)

    def total(weights: Array) -> Array:
        return np.bincount(members, weights, groups.size)

    got, given, count = total(np.where(is_share, terms, 0)), total(np.where(is_share, 0, terms)), total(terms * 0 + 1)
    coarsest = max((dtype_of(each.dtype) for each in amounts), key=lambda dtype: dtype.unit)
    least = max(max(dtype_of(each.dtype).smallest for each in amounts), coarsest.compute.smallest_normal)
    # Atomic additions may accumulate several results in the gradient's own dtype.
    unit = (_ROUNDINGS + total(~is_share)) * coarsest.unit + count * coarsest.compute.unit
    is_wrong = (total(is_share) > 1) & (np.abs(got - given) > unit * total(np.abs(terms)) + count * least)
    # A row with NaN has no right answer.
    is_wrong &= ~np.isin(groups.real, np.concatenate([key.real[np.isnan(key.imag)] for key in keys]))
    for values in _unaccounted(call, ties.among):
        is_wrong &= ~np.isin(groups.imag, values) & ~np.isnan(values).any()
    for group in np.flatnonzero(is_wrong & np.isfinite(got) & (total(np.abs(terms)) < coarsest.largest))[:1]:
        tied = f"the {total(is_share)[group]:.0f} elements that tie at {groups[group].imag:g}"
        raise InvalidAnswerError(f"the gradients of {tied} add up to {got[group]:.7g}, expected {given[group]:.7g}")
    return judging.got
