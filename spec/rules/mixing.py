"""Rules that say along which axes an op combines or picks elements.

Cases aim their data along those axes, and large tensors are judged in slabs along the others.
"""

from typing import NamedTuple

from opgold.spec.call import Call
from opgold.spec.dtypes import Shape
from opgold.spec.rules.table import Rules

rule = Rules()
# Rules for about how many elements the reference computes, where that is far more than a call holds.
work = Rules()


class Mixing(NamedTuple):
    axes: dict[str, Shape]  # By parameter.
    separable: bool  # The tensors broadcast, and a slice along any other axis gives that slice of the outputs.


@rule
def nothing(_: Call) -> Mixing:
    """An elementwise op."""
    return Mixing({}, separable=True)


def _axes(call: Call, x: str, selector: str) -> Shape:
    rank, value = len(call.shape(x)), call[selector]
    if value is None:
        return tuple(range(rank))
    if call.op.params[selector].type == "shape":
        return tuple(range(rank - len(value), rank))
    return value if isinstance(value, tuple) else (value,)[:rank]


@rule
def along(call: Call, x: str, selector: str) -> Mixing:
    """`selector` is an axis, a list of axes, or a trailing shape of `x`. Left out, it means every axis."""
    return Mixing({x: _axes(call, x, selector)}, separable=True)


@rule
def across(call: Call, selector: str, *tensors: str) -> Mixing:
    """As `along`, for tensors whose other axes need not match."""
    return Mixing({name: _axes(call, name, selector) for name in tensors}, separable=False)


@rule
def last_axes(call: Call, *tensors: str) -> Mixing:
    """For an op that is not cut into slabs, and whose data is best aimed along the last axis."""
    return Mixing({name: tuple(range(len(call.shape(name))))[-1:] for name in tensors}, separable=False)


@rule
def contraction(call: Call, x: str, other: str, x_flag: str, other_flag: str) -> Mixing:
    inner = len(call.shape(x)) - 1 - call[x_flag], max(len(call.shape(other)) - 2 + call[other_flag], 0)
    return Mixing({x: inner[:1], other: inner[1:]}, separable=False)


@rule
def keys(call: Call, key: str, value: str, mask: str) -> Mixing:
    length = (len(call.shape(key)) - 2,)
    return Mixing({key: length, value: length, mask: tuple(range(len(call.shape(mask))))[-1:]}, separable=False)


@work
def elements(_: Call) -> int:
    """No more than the tensors hold, though the op is not cut into slabs."""
    return 0


def mixing_of(call: Call) -> Mixing:
    return rule.apply(call.op.mixes, call) if call.op.mixes else Mixing({}, separable=False)
