from typing import Any

import numpy as np

from opgold.oracle.backends.array_api.library import Library
from opgold.oracle.backends.array_api.rules import as_indices, left_open, ordered, with_axes
from opgold.spec.dtypes import DTYPES, Array


def argsort(xp: Library, x: Array, dim: int, descending: bool, stable: bool) -> Array:
    return as_indices(xp("argsort", ordered(with_axes(x)), axis=dim, descending=descending or None, stable=stable))


def sort(xp: Library, x: Array, dim: int, descending: bool, stable: bool) -> tuple[Array, Array]:
    indices = argsort(xp, x, dim, descending, stable)
    return xp("sort", x, axis=dim, descending=descending or None, stable=stable), indices


def searchsorted(
    xp: Library, x: Array, values: Any, out_int32: bool, right: bool, side: bool | None, sorter: Array | None
) -> Array:
    left_open(x.ndim != 1 or x.dtype != getattr(values, "dtype", None), "a search in several rows, or across dtypes")
    found = xp("searchsorted", ordered(x), ordered(values), side="right" if right or side else "left", sorter=sorter)
    return as_indices(found, DTYPES["i32" if out_int32 else "i64"])


def bucketize(xp: Library, x: Any, boundaries: Array, out_int32: bool, right: bool) -> Array:
    return searchsorted(xp, boundaries, x, out_int32, right, None, None)


def unique(xp: Library, x: Array, sorted: bool, return_inverse: bool, return_counts: bool) -> tuple[Array, ...]:
    """The standard promises no order, so one is made here if it is wanted."""
    inverse = counts = None
    if return_inverse and return_counts:
        values, _, inverse, counts = xp("unique_all", x)
    elif return_inverse:
        values, inverse = xp("unique_inverse", x)
    elif return_counts:
        values, counts = xp("unique_counts", x)
    else:
        values = xp("unique_values", x)
    if sorted:
        order = np.argsort(values, stable=True)
        values, counts = values[order], None if counts is None else counts[order]
        inverse = None if inverse is None else np.asarray(np.argsort(order)[inverse])
    return values, *(as_indices(each) for each in (inverse, counts) if each is not None)
