"""Rules that say along which axes an op combines or picks elements.

Cases aim their data along those axes, and large tensors are judged in slabs along the others. For that, a rule says
what a region of the output reads of each operand.
"""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from math import prod
from typing import Any, NamedTuple

from opgold.spec.call import Call, first_output
from opgold.spec.dtypes import Shape
from opgold.spec.regions import ALL, Region, bounded, broadcast_from, volume
from opgold.spec.rules.shapes import broadcast
from opgold.spec.rules.table import Rules

rule = Rules()
# Rules for about how many elements the reference computes, where that is far more than a call holds.
work = Rules()


class Part(NamedTuple):
    """The same op on regions of its operands, which gives a region of each output."""

    regions: list[Region]
    reads: Mapping[str, Region | list[Region]]  # By parameter. Any other tensor is read whole.
    computed: int = 0  # The elements of its largest intermediate, if that may be larger than an output.
    copied: Mapping[str, int] = {}  # The elements that an operand is spread out to, as a convolution's input is.
    placement: Mapping[str, Any] = {}  # For `Call.placement`.
    changed: Mapping[str, Any] = {}  # The attributes that differ from those of the whole call.
    picked: Mapping[str, int] = {}  # The elements that the reference takes, where it only picks from a region.


# Gives a part that holds a region of the first output. It holds more where the op cannot be cut so finely.
Cut = Callable[[Region], Part]


class Mixing(NamedTuple):
    axes: dict[str, Shape]  # By parameter.
    separable: bool  # The tensors broadcast, and a slice along any other axis gives that slice of the outputs.
    cut: Cut | None = None  # For an op that is not separable, and can be cut all the same.

    @property
    def is_elementwise(self) -> bool:
        return self.separable and not self.axes


_ELEMENTWISE, _UNKNOWN = Mixing({}, separable=True), Mixing({}, separable=False)


def uncut(region: Region, axes: Collection[int]) -> Region:
    return tuple(ALL if axis in axes else cut for axis, cut in enumerate(region))


def reading(call: Call, **regions: Region) -> dict[str, Region]:
    """For operands that are optional, or that broadcast to these regions."""
    return {name: broadcast_from(call.shape(name), region) for name, region in regions.items()}


def separable_part(call: Call, axes: dict[str, Shape], wanted: Region) -> Part:
    shape, mixed = next(((call.shape(x), own) for x, own in axes.items()), (first_output(call), ()))
    cuts = iter(wanted)
    region = uncut(wanted, mixed) if len(wanted) == len(shape) else ()
    region = region or tuple(ALL if axis in mixed else next(cuts) for axis in range(len(shape)))
    reduced = tuple(cut for axis, cut in enumerate(region) if axis not in mixed)
    regions = [region if len(y.shape) == len(shape) else reduced for y in call.outputs]
    return Part(regions, reading(call, **{name: region for name, _ in call.tensors()}), volume(bounded(region, shape)))


@rule
def nothing(_: Call) -> Mixing:
    """An elementwise op."""
    return _ELEMENTWISE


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


def cut_by(part: Callable[..., Part], *arguments: Any, axes: dict[str, Shape] | None = None) -> Mixing:
    """`part` takes these arguments, and then the region that is wanted."""
    return Mixing(axes or {}, separable=False, cut=partial(part, *arguments))


def _part_off_axes(call: Call, x: str, axes: Shape, wanted: Region) -> Part:
    region = uncut(wanted, axes)
    return Part([region] * len(call.outputs), {x: [region] * len(call[x]) if isinstance(call[x], list) else region})


@rule
def rearranges(call: Call, x: str, selector: str | None = None) -> Mixing:
    """The outputs differ from `x` in shape only along `selector`, or else the last axis. No data is aimed there."""
    axes = _axes(call, x, selector) if selector else (len(call.shape(x)) - 1,)
    if len(first_output(call)) != len(call.shape(x)):
        return _UNKNOWN
    return cut_by(_part_off_axes, call, x, axes)


@work
def elements(_: Call) -> int:
    """No more than the tensors hold, though the op is not cut into slabs."""
    return 0


@work
def broadcast_elements(call: Call, *names: str) -> int:
    return prod(broadcast(call, *names))


def mixing_of(call: Call) -> Mixing:
    if call.forward:
        return Mixing(mixing_of(call.forward).axes, separable=False)
    return rule.apply(call.op.mixes, call) if call.op.mixes else _UNKNOWN
