"""The input values that gave one element of an output, as text."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from opgold.oracle.judging.parts import cutter_of, smaller_call
from opgold.oracle.judging.verdict import comparable, show_number
from opgold.spec.call import Call, first_output
from opgold.spec.dtypes import Array
from opgold.spec.regions import Region, extents, whole
from opgold.spec.rules.mixing import mixing_of

MOST_LISTED = 8
MOST_TENSORS = 4

Index = tuple[int, ...]


def _regions(call: Call, index: Index | None) -> list[Region]:
    """What the element reads of each tensor, or may read."""
    shape, regions = first_output(call), list[Region]()
    is_inside = index is not None and len(index) == len(shape) and all(map(int.__lt__, index, shape))
    if index is None or not is_inside or not (cutter := cutter_of(call)):
        return [whole(x.shape) for _, x in call.tensors()]

    def note(x: Any, region: Region) -> Any:
        regions.append(region)
        return x

    smaller_call(call, cutter(tuple(slice(at, at + 1) for at in index))[0], note)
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


def _texts(call: Call, index: Index | None) -> Iterator[str]:
    for (name, x), region in zip(call.tensors(), _regions(call, index), strict=True):
        values, label = np.asarray(x[region]), name + _subscript(region, x.shape)
        if values.size == 1:
            yield f"{label} = {show_number(values.flat[0])}"
        elif values.size <= MOST_LISTED:
            yield f"{label} = [{', '.join(map(show_number, values.flat))}]"
        elif index and x.shape == first_output(call) and mixing_of(call).separable:
            own = f"{name}{list(index)} = {show_number(x[index])}" if all(map(int.__lt__, index, x.shape)) else label
            yield f"{own}, among {_summary(values)}"
        else:
            yield f"{label} has {_summary(values)}"


@np.errstate(all="ignore")
def values_text(call: Call, place: tuple[int, Index] | None) -> str:
    """`place` is an output and an element of it. Without one, the text is on the whole inputs."""
    index = place[1] if place and call.outputs[place[0]].shape == first_output(call) else None
    texts = list(_texts(call, index))
    return "; ".join(texts[:MOST_TENSORS] + ["..."] * (len(texts) > MOST_TENSORS))
