"""Rules that derive a default from the other arguments."""

from math import sqrt

from opgold.spec.call import Call
from opgold.spec.dtypes import Shape, dtype_of
from opgold.spec.rules.table import Rules

rule = Rules()


@rule
def weight_or_last_axis(call: Call, x: str, *weights: str) -> Shape:
    given = call.operands(*weights)
    return given[0].shape if given else call.shape(x)[-1:]


@rule
def machine_epsilon(call: Call, x: str) -> float:
    return 2 * dtype_of(call[x].dtype).compute.unit


@rule
def inverse_root_of_width(call: Call, x: str) -> float:
    return 1 / sqrt(max((1, *call.shape(x)[-1:])))
