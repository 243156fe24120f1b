"""Regions: boxes within a tensor, as one slice for each axis."""

from math import prod

from opgold.spec.dtypes import Shape

Region = tuple[slice, ...]

ALL = slice(None)


def whole(shape: Shape) -> Region:
    return tuple(slice(0, n) for n in shape)


def bounded(region: Region, shape: Shape) -> Region:
    """With both ends of every slice spelled out, as the functions below need them."""
    return tuple(slice(*cut.indices(n)[:2]) for cut, n in zip(region, shape, strict=True))


def extents(region: Region) -> Shape:
    return tuple(cut.stop - cut.start for cut in region)


def volume(region: Region) -> int:
    return prod(extents(region))


def hull(a: Region, b: Region) -> Region:
    return tuple(slice(min(p.start, q.start), max(p.stop, q.stop)) for p, q in zip(a, b, strict=True))


def relative(inner: Region, outer: Region) -> Region:
    """Counted from the corner of a region that holds it."""
    return tuple(slice(p.start - q.start, p.stop - q.start) for p, q in zip(inner, outer, strict=True))


def with_cut(region: Region, axis: int, cut: slice) -> Region:
    return tuple(cut if own == axis % len(region) else old for own, old in enumerate(region))


def broadcast_from(shape: Shape, region: Region) -> Region:
    """What a region of a broadcast result reads of an operand that has this shape."""
    return tuple(cut if n > 1 else ALL for cut, n in zip(region[len(region) - len(shape) :], shape, strict=True))


def grouped(cut: slice, size: int) -> tuple[slice, slice]:
    """A cut of an axis whose elements come in groups, and its groups. It grows to whole groups if it meets several."""
    groups = slice(cut.start // size, -(-cut.stop // size))
    return cut if groups.stop - groups.start == 1 else slice(groups.start * size, groups.stop * size), groups
