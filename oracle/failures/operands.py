"""The input values that gave one element of an output, as text."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from opgold.oracle.judging.parts import cutters_of, smaller_call
from opgold.oracle.judging.verdict import comparable, show_number
from opgold.spec.call import Call
from opgold.spec.dtypes import Array
from opgold.spec.regions import Region, extents, whole
from opgold.spec.rules.mixing import mixing_of

MOST_LISTED = 8
MOST_TENSORS = 4

Place = tuple[int, tuple[int, ...]]  # An output, and an element of it.


def _regions(call: Call, place: Place | None) -> list[Region]:
    """What the element reads of each tensor, or may read."""
    regions, cutters = list[Region](), cutters_of(call) if place else []
    fitting = (
        own for own, number, _ in cutters if place and call.outputs[number].shape == call.outputs[place[0]].shape
    )
    if not place or not (cutter := next(fitting, None)):
        return [whole(x.shape) for _, x in call.tensors()]

    def note(x: Any, region: Region) -> Any:
        regions.append(region)
        return x

    smaller_call(call, cutter(tuple(slice(at, at + 1) for at in place[1]))[0], note)
    return regions


def _subscript(region: Region, shape: tuple[int, ...]) -> str:
    if extents(region) == shape:
        return ""
    cuts = (
        str(cut.start) if n == 1 else ":" if n == length else f"{cut.start}:{cut.stop}"
        for cut, n, length in zip(region, extents(region), shape, strict=True)
    )
    return f"[{', '.join(cuts)}]"


def _summary(values: Array) -> str:
    if values.dtype.kind == "c":
        return f"{values.size:,} values, of magnitudes up to {np.abs(values).max():.4g}"
    numbers = comparable(values)
    nans = int(np.count_nonzero(numbers != numbers))
    if nans == values.size:
        return f"{values.size:,} NaNs"
    least, most = (float(each(numbers)) for each in (np.nanmin, np.nanmax))
    span = f"all {least:.4g}" if least == most else f"from {least:.4g} to {most:.4g}"
    return f"{values.size:,} values {span}" + f", {nans:,} of them NaN" * bool(nans)


def _texts(call: Call, place: Place | None) -> Iterator[str]:
    for (name, x), region in zip(call.tensors(), _regions(call, place), strict=True):
        values, label = np.asarray(x[region]), name + _subscript(region, x.shape)
        if values.size == 1:
            yield f"{label} = {show_number(values.flat[0])}"
        elif values.size <= MOST_LISTED:
            yield f"{label} = [{', '.join(map(show_number, values.flat))}]"
        elif place and x.shape == call.outputs[place[0]].shape and mixing_of(call).separable:
            yield f"{name}{list(place[1])} = {show_number(x[place[1]])}, among {_summary(values)}"
        else:
            yield f"{label} has {_summary(values)}"


@np.errstate(all="ignore")
def values_text(call: Call, place: Place | None) -> str:
    """Without a place, it is on the whole inputs. So it is for a place outside the output, as in a huge case."""
    shape = call.outputs[place[0]].shape if place else ()
    is_inside = place and len(place[1]) == len(shape) and all(map(int.__lt__, place[1], shape))
    texts = list(_texts(call, place if is_inside else None))
    return "; ".join(texts[:MOST_TENSORS] + ["..."] * (len(texts) > MOST_TENSORS))
