"""Shapes of the steps that take a gradient back through windows and filters."""

from math import prod

from opgold.spec.call import Call, first_output
from opgold.spec.dtypes import Shape
from opgold.spec.regions import Region, bounded, volume
from opgold.spec.rules import mixing, shapes
from opgold.spec.rules.mixing import Mixing, Part

_TAPS_AN_AXIS = 3


@shapes.rule
def with_last_axes(call: Call, x: str, lengths: str) -> Shape:
    last = call[lengths] if isinstance(call[lengths], tuple) else (call[lengths],)
    return (*call.shape(x)[: -len(last)], *last)


@shapes.rule
def one_for_each_point(call: Call, x: str, points: str) -> Shape:
    return (*call.shape(x)[:2], call.shape(points)[1])


def _some_planes(call: Call, x: str, rank: int, wanted: Region) -> Part:
    region = mixing.uncut(wanted, range(len(wanted) - rank, len(wanted)))
    planes = volume(bounded(region, first_output(call))[:-rank])
    return Part([region], {x: region}, planes * prod(call.shape(x)[-rank:]) * _TAPS_AN_AXIS**rank)


@mixing.rule
def plane_by_plane(call: Call, x: str, lengths: str) -> Mixing:
    return mixing.cut_by(_some_planes, call, x, len(call[lengths]))
