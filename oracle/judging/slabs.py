"""Cut a call into slabs along the axes that its op does not mix. Each fits in the cache, and memory stays flat."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from math import prod
from typing import Any

from opgold.spec.call import UNKNOWN, Call, Meta, first_output, is_tensor
from opgold.spec.dtypes import Shape
from opgold.spec.rules.mixing import mixing_of

SLAB_ELEMENTS = 1 << 16

Region = tuple[slice, ...]


def _regions(shape: Shape, mixed: Shape) -> Iterator[Region]:
    step = max(SLAB_ELEMENTS // prod(shape[axis] for axis in mixed), 1)
    cuts = []
    for axis in reversed(range(len(shape))):
        if axis in mixed:
            cuts.append([slice(None)])
        else:
            cuts.append([slice(start, start + step) for start in range(0, shape[axis], step)])
            step = max(step // shape[axis], 1)
    return product(*reversed(cuts))


def _part(value: Any, region: Region) -> Any:
    if not is_tensor(value) or not value.shape:
        return value
    aligned = zip(region[-value.ndim :], value.shape, strict=True)
    return value[tuple(cut if extent > 1 else slice(None) for cut, extent in aligned)]


def slabs(call: Call) -> Iterator[tuple[Call, list[Region]]]:
    """Smaller calls, each with the region that it gives of every output."""
    mixing = mixing_of(call)
    shape, mixed = next(((call.shape(x), axes) for x, axes in mixing.axes.items()), (first_output(call), ()))
    if not mixing.separable or prod(shape) <= SLAB_ELEMENTS or any(UNKNOWN in y.shape for y in call.outputs):
        yield call, [() for _ in call.outputs]
        return
    for region in _regions(shape, mixed):
        reduced = tuple(cut for axis, cut in enumerate(region) if axis not in mixed)
        regions = [region if len(output.shape) == len(shape) else reduced for output in call.outputs]
        outputs = [
            Meta(tuple(len(range(n)[cut]) for n, cut in zip(output.shape, cuts, strict=True)), output.dtype)
            for output, cuts in zip(call.outputs, regions, strict=True)
        ]
        args = {name: _part(value, region) for name, value in call.args.items()}
        yield replace(call, args=args, outputs=outputs), regions
