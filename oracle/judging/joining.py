"""Work out the intervals of many small elementwise calls in one run of the reference."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

import numpy as np

from opgold.oracle.judging.expectation import Piece, numbers_for
from opgold.reference.arithmetic.arrays import every
from opgold.reference.arithmetic.interval import UNJUDGED, Interval
from opgold.reference.arithmetic.model import Profile
from opgold.reference.run import bounds
from opgold.spec.call import Call, Meta, first_output, map_tensors
from opgold.spec.dtypes import Array, Shape
from opgold.spec.rules.mixing import mixing_of

# Past this many elements, a run of the reference costs more for them than for its own steps.
MOST_ELEMENTS = 1 << 11

_Kind = tuple[object, ...]


def _kind(call: Call) -> _Kind | None:
    """Calls of one kind differ only in their shapes and data. A kernel may treat a lone element as a scalar."""
    sizes = [x.size for _, x in call.tensors()]
    is_small = call.outputs and min(sizes, default=0) > 1 and call.outputs[0].size <= MOST_ELEMENTS
    if not (is_small and mixing_of(call).is_elementwise):
        return None
    arguments = map_tensors(call, lambda x: x.dtype).args
    return call.name, repr(arguments), call.dtype, type(numbers_for(call))


def _joined(calls: list[Call]) -> Call:
    def flat(call: Call) -> Iterator[Array]:
        shape = first_output(call)
        return ((x if x.shape == shape else np.broadcast_to(x, shape)).ravel() for _, x in call.tensors())

    tensors = map(np.concatenate, zip(*map(flat, calls), strict=True))
    joined = map_tensors(calls[0], lambda _: next(tensors))
    joined.outputs = [Meta((sum(call.outputs[0].size for call in calls),), y.dtype) for y in joined.outputs]
    return joined


def _part(array: Array, run: slice, shape: Shape) -> Array:
    return array[run].reshape(shape + array.shape[1:])


def _part_of_interval(interval: Interval, run: slice, shape: Shape) -> Interval:
    """An end that is the value itself stays so, which tells the judge that there is no width to measure."""
    value, flags = _part(interval.value, run, shape), interval.flags
    lo, hi = (value if end is interval.value else _part(end, run, shape) for end in interval[1:3])
    return Interval(value, lo, hi, flags if flags.size == 1 else _part(flags, run, shape))


def _pieces(calls: list[Call], profile: Profile) -> Iterator[Piece]:
    intervals, centres = bounds(_joined(calls), profile, numbers_for(calls[0]))
    if any(every(interval.flags & UNJUDGED) for interval in intervals):  # One call may have cost the others theirs.
        return
    ends = accumulate((call.outputs[0].size for call in calls), initial=0)
    for call, (start, stop) in zip(calls, pairwise(ends), strict=True):
        run, shape = slice(start, stop), first_output(call)
        own = [_part_of_interval(interval, run, shape) for interval in intervals]
        own_centres = [None if centre is None else _part(centre, run, shape) for centre in centres]
        yield Piece(call, [() for _ in own], own, profile, own_centres)


def expected_together(calls: Sequence[Call], profile: Profile) -> dict[int, Piece]:
    """By their place among the calls, of those that could be joined with another."""
    kinds: dict[_Kind | None, list[int]] = defaultdict(list)
    for place, call in enumerate(calls):
        kinds[_kind(call)].append(place)
    found: dict[int, Piece] = {}
    for kind, places in kinds.items():
        if kind and len(places) > 1:
            found.update(zip(places, _pieces([calls[place] for place in places], profile), strict=False))
    return found
