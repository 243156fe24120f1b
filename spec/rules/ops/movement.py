"""What a region of the output reads, for ops that only move elements. A fused function is cut through them."""

from itertools import accumulate, pairwise
from operator import mul

import numpy as np

from opgold.spec.call import Call, first_output, is_tensor
from opgold.spec.dtypes import Shape
from opgold.spec.regions import ALL, Region
from opgold.spec.rules.mixing import Mixing, Part, cut_by, reading, rule, uncut
from opgold.spec.rules.ops.brackets import spelled_out


def _ends(region: Region, shape: Shape) -> tuple[int, int]:
    """Its first and last element, in row-major order."""
    first, last = np.ravel_multi_index([(cut.start, cut.stop - 1) for cut in region], shape).tolist()
    return first, last


def _run_between(ends: tuple[int, int], shape: Shape) -> Region:
    """The least region without gaps in row-major order that holds both elements."""
    region, is_split = [], False
    for (first, last), n in zip(np.unravel_index(ends, shape), shape, strict=True):
        region.append(slice(0, n) if is_split else slice(int(first), int(last) + 1))
        is_split = is_split or first != last
    return tuple(region)


def _same_elements(old: Shape, new: Shape, wanted: Region) -> tuple[Region, Region]:
    """A region in each of two shapes of one size."""
    ends = _ends(wanted, new)
    while True:
        read, made = _run_between(ends, old), _run_between(ends, new)
        (first, last), (own_first, own_last) = _ends(read, old), _ends(made, new)
        if (first, last) == (own_first, own_last):
            return read, made
        ends = min(first, own_first), max(last, own_last)


def _reshaped(call: Call, x: str, wanted: Region) -> Part:
    """The two shapes fall into runs of axes that hold the same elements, and each pair of runs is cut on its own."""
    old, new = call.shape(x), first_output(call)
    starts = [{size: axis for axis, size in enumerate(accumulate(shape, mul, initial=1))} for shape in (old, new)]
    read, made = [ALL] * len(old), [ALL] * len(new)
    for sizes in pairwise(sorted(starts[0].keys() & starts[1].keys())):
        own, other = (slice(*(axis_at[size] for size in sizes)) for axis_at in starts)
        read[own], made[other] = _same_elements(old[own], new[other], wanted[other])
    return Part([tuple(made)], {x: tuple(read)})


@rule
def in_order(call: Call, x: str) -> Mixing:
    return cut_by(_reshaped, call, x)


@rule
def repeats(call: Call, x: str) -> Mixing:
    return cut_by(lambda wanted: Part([wanted], reading(call, **{x: wanted})))


def _moved(x: str, places: list[int | None], wanted: Region) -> Part:
    """`places` has the output's axis for each axis of `x` that is kept as it is."""
    region = uncut(wanted, set(range(len(wanted))) - set(places))
    return Part([region], {x: tuple(ALL if place is None else wanted[place] for place in places)})


@rule
def swaps_axes(call: Call, x: str, dim0: str, dim1: str) -> Mixing:
    swap = {call[dim0]: call[dim1], call[dim1]: call[dim0]}
    return cut_by(_moved, x, [swap.get(axis, axis) for axis in range(len(call.shape(x)))])


@rule
def reorders_axes(call: Call, x: str, dims: str) -> Mixing:
    return cut_by(_moved, x, [call[dims].index(axis) for axis in range(len(call[dims]))])


@rule
def drops_axis(call: Call, x: str, dim: str) -> Mixing:
    return cut_by(_moved, x, [*range(call[dim]), None, *range(call[dim], len(call.shape(x)) - 1)])


@rule
def adds_axis(call: Call, tensors: str, dim: str) -> Mixing:
    def part(wanted: Region) -> Part:
        read = wanted[: call[dim]] + wanted[call[dim] + 1 :]
        return Part([uncut(wanted, [call[dim]])], {tensors: [read] * len(call[tensors])})

    return cut_by(part)


@rule
def by_brackets(call: Call, x: str, indices: str) -> Mixing:
    """It is cut along the axes that a plain `:` keeps, if there is no index tensor or mask."""
    if any(is_tensor(entry) or isinstance(entry, bool) for entry in call[indices]):
        return Mixing({}, separable=False)
    places, place = [], 0
    for entry in spelled_out(call[indices], len(call.shape(x))):
        if entry is not None:
            places.append(place if entry == ALL else None)
        place += not isinstance(entry, int)
    return cut_by(_moved, x, places)
