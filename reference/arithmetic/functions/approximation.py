"""What a profile adds to a library function's own charge: stated errors, and other formulas for it."""

from collections.abc import Callable

import numpy as np

from opgold.reference.arithmetic.enclosure import distance
from opgold.reference.arithmetic.real import Real
from opgold.spec.dtypes import Array

# The functions that a profile's `formulas` may list.
FORMULAS = ("acos", "acosh", "asin", "asinh", "atanh", "fmod", "pow", "remainder", "sigmoid", "sinh", "tan")


def with_stated_error(y: Real, name: str, growth: Callable[[], Array | float] = lambda: 1.0) -> Real:
    """Add the function's `absolute_error`, times `growth`, and its `relative_error`."""
    profile = y.model.profile
    absolute, relative = profile.absolute_error.get(name, 0), profile.relative_error.get(name, 0)
    if not (y.model.approximates and (absolute or relative)):
        return y
    return y.widened((absolute and absolute * growth()) + (relative and relative * y.reach))


def by_formula(y: Real, name: str, formula: Callable[[], Real], applies: Callable[[], Array]) -> Real:
    """Allow the error of a formula that equals the function where it `applies`, if the profile lists it."""
    y.model.profile.note(name)
    if not (y.model.approximates and name in y.model.profile.formulas):
        return y
    other, counts = formula(), applies() & np.isfinite(y.near)
    error = distance(y.near, other.near) + other.radius
    bounded = np.isfinite(error)
    return y.widened_to(np.where(counts & bounded, error, 0)).unjudged_where(counts & ~bounded)
