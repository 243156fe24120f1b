"""Cut a call into slabs along the axes that its op does not mix. Each fits in the cache, and memory stays flat."""

from bisect import bisect_left
from collections.abc import Iterator
from functools import partial
from itertools import pairwise, product
from math import ceil, log, prod
from typing import NamedTuple

from opgold.oracle.judging.parts import Cutter, Sizes, cutters_of, smaller_call
from opgold.spec.call import Call
from opgold.spec.dtypes import Shape
from opgold.spec.regions import Region, extents, whole, with_cut
from opgold.spec.rules.mixing import Part, mixing_of
from opgold.spec.rules.shapes import with_extent

# The most elements in a slab's output, and in any one of its intermediates, such as attention's scores.
SLAB_ELEMENTS = 1 << 16
COMPUTED_ELEMENTS = 1 << 17
# A computed element takes about 1,000 bytes to judge, and an element of an operand about 60.
COMPUTED_WEIGHT = 16
# The most that a slab holds in all, in elements of operands. That is about 190 MB.
MOST_LOAD = 3 << 20
# A slab may read this many times what a single element of the output needs.
OPERAND_ROOM = 2.5
# A call with so few elements in its tensors is not worth measuring.
FEW_ELEMENTS = 1 << 12
# An outer axis keeps a slab's rows in one piece, so it is cut first unless another wastes this much less work.
NEGLIGIBLE_WASTE = 0.05
# Only the first slab is measured in advance. A later one may fill a limit this many times, and is split beyond that.
TOLERATED_EXCESS = 1.5


def _load(sizes: Sizes) -> int:
    return sizes.operands + COMPUTED_WEIGHT * sizes.computed


class _Limits(NamedTuple):
    output: int
    computed: int
    load: float

    @classmethod
    def above(cls, least: Sizes) -> "_Limits":
        """Every slab pays for what the least one needs, such as a long row or an MLP's weights.

        Slabs that are small beside that would save little memory, and repeat its work many times.
        """
        room = max(least.computed, least.operands // COMPUTED_WEIGHT)
        load = OPERAND_ROOM * least.operands + COMPUTED_WEIGHT * room
        return cls(max(SLAB_ELEMENTS, room), max(COMPUTED_ELEMENTS, room), max(MOST_LOAD, load))

    def excesses(self, sizes: Sizes) -> list[float]:
        """How many times each limit is filled, and at least once."""
        return [max(size / limit, 1) for size, limit in zip((*sizes[:2], _load(sizes)), self, strict=True)]


def _slab_shape(cutter: Cutter, shape: Shape, least: Shape, limits: _Limits) -> Shape:
    """Shrink one axis at a time: the one that repeats the least work for what it saves. A product's come out square."""
    slab, sizes = shape, cutter(whole(shape))[1]
    while (excess := max(limits.excesses(sizes))) > 1:
        options = []
        for axis in (axis for axis, n in enumerate(slab) if n > least[axis]):
            cuts = ceil(shape[axis] / least[axis] / max(int(slab[axis] / least[axis] / min(excess, 2)), 1))
            smaller = with_extent(slab, axis, ceil(shape[axis] / least[axis] / cuts) * least[axis])
            own = cutter(whole(smaller))[1]
            saved = log(prod(limits.excesses(sizes)) / prod(limits.excesses(own)))
            repeated = log(_load(own) / _load(sizes) * slab[axis] / smaller[axis])
            options.append((max(repeated, 0) / max(saved, 1e-9), smaller, own))
        best = min(waste for waste, _, _ in options)
        _, slab, sizes = next(option for option in options if option[0] <= best + NEGLIGIBLE_WASTE)
    return slab


def _evenly(length: int, most: int, grain: int) -> list[slice]:
    count, grains = ceil(length / most), ceil(length / grain)
    return [slice(*ends) for ends in pairwise(min(grains * i // count * grain, length) for i in range(count + 1))]


def _parts(cutter: Cutter, number: int, limits: _Limits, least: Shape, region: Region) -> Iterator[Part]:
    """A region that straddles a border, as between two groups of heads, needs far more. It is split there."""

    def fits(own: Region, part: Part, sizes: Sizes) -> bool:
        return part.regions[number] == own and max(limits.excesses(sizes)) <= TOLERATED_EXCESS

    def overflows(axis: int, stop: int) -> bool:
        head = with_cut(region, axis, slice(region[axis].start, stop))
        return not fits(head, *cutter(head))

    while not fits(region, *(found := cutter(region))):
        axis = next((axis for axis, cut in enumerate(region) if not overflows(axis, cut.start + least[axis])), None)
        if axis is None:
            break
        stops = range(region[axis].start, region[axis].stop, least[axis])
        border = stops[bisect_left(stops, True, lo=1, key=partial(overflows, axis)) - 1]
        yield cutter(with_cut(region, axis, slice(stops.start, border)))[0]
        region = with_cut(region, axis, slice(border, stops.stop))
    yield found[0]


def _may_need_cutting(call: Call) -> bool:
    outputs = sum(y.size for y in call.outputs)
    if (elements := outputs + sum(x.size for _, x in call.tensors())) <= FEW_ELEMENTS:
        return False
    if mixing_of(call).separable:  # It computes no more than it holds.
        return outputs > SLAB_ELEMENTS or elements > COMPUTED_ELEMENTS
    return not call.op.view  # A view is cut only within a composite. Its regions need not make a grid.


def slabs(call: Call) -> Iterator[tuple[Call, list[Region]]]:
    """Smaller calls, each with the region that it gives of every output."""
    cutters = cutters_of(call) if _may_need_cutting(call) else []
    is_whole = not cutters
    for cutter, number, is_apart in cutters:
        shape = call.outputs[number].shape
        smallest, sizes = cutter(whole((1,) * len(shape)))
        least, limits = extents(smallest.regions[number]), _Limits.above(sizes)
        slab = _slab_shape(cutter, shape, least, limits)
        is_whole = slab == shape and not is_apart
        for region in () if is_whole else product(*map(_evenly, shape, slab, least)):
            for part in _parts(cutter, number, limits, least, region):
                yield smaller_call(call, part), part.regions
    if is_whole:
        yield call, [() for _ in call.outputs]
