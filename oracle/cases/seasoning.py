"""What `peppered` and `salted` add to a tensor that has data of its own, such as a scale, a state or a table."""

from math import isfinite, isinf

from opgold.oracle.cases.data.draws import Draws
from opgold.oracle.cases.data.patterns import PEPPERED, SALTED, salt, strewn
from opgold.oracle.cases.recipe import Recipe, Slot
from opgold.spec.dtypes import Array, DType, Kind, dtype_of

# These go by the name of the tensor's own data. Any value is valid in the first kind.
_TAKE_SALT = (
    "close_to_x", "code_scales", "factors", "grid_points", "held_state", "positive", "sampling_points", "scale",
    "soft_labels", "some_zeros", "step_sizes", "table_entries", "tap_offsets",
)  # fmt: skip
# These get no infinity, since nothing that an infinite scale reaches is judged.
_SCALES = ("code_scales", "scale")
_TAKE_FINITE_SALT = ("category_weights", "crowded_boxes")
_TAKE_ZERO = (*_TAKE_SALT, "bits", "stored_codes", "token_positions", "unit_keys", "update_rates", "zero_points")
# The first tensor's structure is otherwise what makes the call valid.
_TAKE_PEPPER_IN_FIRST = (*_TAKE_ZERO, *_TAKE_FINITE_SALT, "chances", "poisson_rates")
# A tiny one makes a quotient overflow, so that nothing can be judged.
_LEFT_ALONE = ("temperatures",)
_FEWEST_ELEMENTS = 4


def _pepper(recipe: Recipe, own: str, dtype: DType) -> list[float]:
    if dtype.kind is not Kind.FLOAT:
        return [0] * (dtype.kind is Kind.INTEGER and own in _TAKE_ZERO)
    return [5 * dtype.smallest_normal] + [0.0] * (own in _TAKE_ZERO or not recipe.op.data_constraints)


def _salt(recipe: Recipe, own: str, dtype: DType) -> list[float]:
    if dtype.kind is not Kind.FLOAT:
        return []
    if own in _TAKE_FINITE_SALT:
        return [value for value in salt(dtype) if isfinite(value)]
    values = [value for value in salt(dtype) if own not in _SCALES or not isinf(value)]
    return values * (own in _TAKE_SALT and recipe.data == SALTED)


def seasoned(recipe: Recipe, slot: Slot, values: Array) -> Array:
    """It keeps its structure but for a few elements. Salt spreads, so only half of the cases get that."""
    dtype, own = dtype_of(values.dtype), slot.data or recipe.op.params[slot.param].data
    if recipe.data not in (PEPPERED, SALTED) or not own or own in (PEPPERED, SALTED, *_LEFT_ALONE):
        return values
    if slot is recipe.slots[0] and own not in _TAKE_PEPPER_IN_FIRST:
        return values
    draws = Draws(recipe.seed, slot.param, *(each.shape for each in recipe.slots))
    is_strong = draws.pick((True, False))
    if values.size < _FEWEST_ELEMENTS and (dtype.inexact or not is_strong or not values.size):
        return values
    extremes = _pepper(recipe, own, dtype) + _salt(recipe, own, dtype) * is_strong
    return strewn(draws, values.copy(), extremes, values.size) if extremes else values
