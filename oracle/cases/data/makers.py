"""Data with a structure that a pattern's rows cannot give: offsets, slots, probabilities, matrices of a given rank.

A family's makers, patterns and repairs are in its file under ops/.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from opgold.oracle.cases.data.draws import Draws
from opgold.spec.call import Call
from opgold.spec.discovery import import_all
from opgold.spec.dtypes import Array, DType, Shape
from opgold.spec.rules.table import Rules

# In place of a pattern: values that the op may have to refuse, which are too high or zero, or else negative.
INVALIDS = INVALID, INVALID_NEGATIVE = "invalid", "invalid_negative"


class Wanted(NamedTuple):
    """The tensor that a maker fills. It is never empty."""

    draws: Draws
    call: Call  # Without data.
    name: str
    shape: Shape
    dtype: DType
    pattern: str  # The case's own.
    invalid: str | None  # The call should be refused because of these values: `invalid` or `invalid_negative`.
    earlier: dict[str, Array]  # The tensors of the parameters before it.


Maker = Callable[[Wanted], Array]
maker = Rules()
# Named after a data constraint. It takes the values that the constraint refused, and makes them acceptable.
repair = Rules()


@repair
def no_integer_zero(values: Array) -> Array:
    return np.where(values == 0, np.ones_like(values), values)


@cache
def makers() -> dict[str, Maker]:
    import_all("opgold.oracle.cases.data.ops")
    return maker
