import numpy as np
import pytest

import opgold


def best_first(rows, largest):
    order = np.argsort(rows, -1, kind="stable")
    return order[..., ::-1] if largest else order


def topk(x, k, dim, largest, sorted, *, key=lambda rows: rows, rank=best_first, choose=lambda indices, _: indices):
    del sorted
    rows = np.moveaxis(np.atleast_1d(x), dim, -1)
    indices = choose(rank(key(rows), largest)[..., :k], rows)
    outputs = [np.moveaxis(y, -1, dim) for y in (np.take_along_axis(rows, indices, -1), indices)]
    return tuple(y if x.ndim else y.reshape(()) for y in outputs)


def first_of_equals(indices, rows):
    """Finds each value's index by searching for it."""
    if indices.shape[-1] > 8 or not indices.size:
        return indices
    equal = np.take_along_axis(rows, indices, -1)[..., None] == rows[..., None, :]
    return np.where(equal.any(-1), equal.argmax(-1), indices)


def overlooking(missed):
    """Ranks last the positions that `missed` picks."""

    def rank(rows, largest):
        order = best_first(rows, largest)
        return np.take_along_axis(order, np.argsort(missed(order, rows.shape[-1]), -1, kind="stable"), -1)

    return {"rank": rank}


def one_per_block(order, length):
    seen = np.zeros(order.shape, bool)
    seen[..., 1:] = order[..., 1:] // 1024 == order[..., :1] // 1024
    return seen & (length > 1024)


def values_from_zero(x, largest, **attrs):
    values, indices = topk(x, largest=largest, **attrs)
    return np.maximum(values, 0) if largest else values, indices


def sorts_its_input(x, **attrs):
    outputs = topk(x, **attrs)
    if x.ndim:
        x.sort(attrs["dim"])
    return outputs


def argsort(x, dim, descending, stable, *, key=lambda rows: rows, reverses_ties=lambda stable, _: not stable):
    rows = key(np.moveaxis(np.atleast_1d(x), dim, -1))
    if reverses_ties(stable, descending) == descending:
        order = np.argsort(rows, kind="stable")
    else:
        order = rows.shape[-1] - 1 - np.argsort(rows[..., ::-1], kind="stable")
    return np.moveaxis(order[..., ::-1] if descending else order, -1, dim).reshape(x.shape)


def total_order(rows):
    bits = np.where(np.isnan(rows), np.float32(np.nan), rows).view("i4")
    return np.where(bits < 0, bits ^ 0x7FFFFFFF, bits)


def median(x, dim, keepdim, *, rank=lambda n: (n - 1) // 2, keeps_nan=True):
    """Among ties it takes the last, where the reference does not."""
    rows = np.moveaxis(np.atleast_1d(x), dim, -1) if dim is not None else x.reshape(-1)
    values = np.sort(rows)[..., rank(rows.shape[-1]), None]
    values = np.where(np.isnan(rows).any(-1, keepdims=True) & keeps_nan, np.float32(np.nan), values)
    indices = rows.shape[-1] - 1 - ((rows == values) | np.isnan(rows) & np.isnan(values))[..., ::-1].argmax(-1)
    shape = x.sum(dim if x.ndim else None, keepdims=keepdim).shape
    return values.reshape(shape), np.reshape(indices, shape)


def quantile(x, q, dim, keepdim, interpolation, *, method=str):
    """With its rank in f64."""
    dim = dim if x.ndim else None
    y = np.quantile(x.astype("f8"), np.float64(q), dim, method=method(interpolation), keepdims=keepdim)
    return np.asarray(y, x.dtype)


def unique(x, sorted, return_inverse, return_counts, *, merges_nan=False, renumber=lambda inverse, n: n - 1 - inverse):
    """Unsorted, it gives the values in falling order."""
    values, inverse, counts = np.unique(x, return_inverse=True, return_counts=True, equal_nan=merges_nan)
    if not sorted:
        values, inverse, counts = values[::-1], np.asarray(renumber(inverse, len(values))), counts[::-1]
    return (values, *[inverse] * return_inverse, *[counts] * return_counts)


def histogram(x, bins, range, weight, density, *, whole=np.floor, keeps_end=True):
    """It places an element by its distance from the first edge, and not by the edges that it returns."""
    if density or not x.size:
        raise NotImplementedError
    low, high = (x.min(), x.max()) if range is None else range.astype(x.dtype)
    low, high = (low - 0.5, high + 0.5) if low == high else (low, high)
    if low == high:  # The half was lost to rounding.
        raise NotImplementedError
    inside = (x >= low) & (x <= high if keeps_end else x < high)
    places = np.clip(whole((x[inside] - low) / (high - low) * bins), 0, bins - 1).astype(int)
    hist = np.bincount(places, None if weight is None else weight[inside], bins)
    return hist.astype(x.dtype), np.linspace(low, high, bins + 1, dtype=x.dtype)


FAULTS = {
    (argsort, "f32"): {
        "sorted by bit pattern": ("value", {"key": total_order}),
        "stable ignored": ("value", {"reverses_ties": lambda *_: True}),
        "descending by reversal": ("value", {"reverses_ties": lambda _, descending: descending}),
    },
    (median, "f32"): {
        "upper of two middles": ("value", {"rank": lambda n: n // 2}),
        "NaN sorted and passed over": ("nan", {"keeps_nan": False}),
    },
    (quantile, "f32"): {
        "midpoint is linear": ("value", {"method": lambda name: name.replace("midpoint", "linear")}),
        "rank counted from the elements' middles": ("value", {"method": lambda name: name.replace("linear", "hazen")}),
    },
    (unique, "f32"): {
        "NaNs merged": ("shape", {"merges_nan": True}),
        "inverse of the sorted order": ("value", {"renumber": lambda inverse, _: inverse}),
    },
    (histogram, "f32"): {
        "last edge left out": ("value", {"keeps_end": False}),
        "bins closed on the right": ("value", {"whole": lambda place: np.ceil(place) - 1}),
    },
    (topk, "f32"): {
        "repeated indices among ties": ("value", {"choose": first_of_equals}),
        "left in index order": ("value", {"choose": lambda indices, _: np.sort(indices, -1)}),
        "16-bit indices": ("value", {"choose": lambda indices, _: indices & 0xFFFF}),
        "NaN ranked last": ("nan", {"key": lambda rows: np.fmax(rows, -np.inf)}),
        "NaN ranked last at multiples of 32": (
            "nan",
            {"key": lambda rows: rows if rows.shape[-1] % 32 else np.fmax(rows, -np.inf)},
        ),
        "NaN with a sign bit ranked last": (
            "nan",
            {"key": lambda rows: np.where(np.signbit(rows), np.fmax(rows, -np.inf), rows)},
        ),
        "ranked by signed bit pattern": ("value", {"key": lambda rows: rows.view("i4")}),
        "lowest bit of the key dropped": ("value", {"key": lambda rows: (rows.view("u4") >> 1 << 1).view("f4")}),
        "tail overlooked past 1024": ("value", overlooking(lambda i, n: (n > 1024) & (i >= n // 4 * 4))),
        "one candidate from each block": ("value", overlooking(one_per_block)),
        "maximum starts from 0": ("value", values_from_zero),
        "largest ignored": ("value", {"rank": lambda rows, _: best_first(rows, True)}),
        "largest ignored past 4096": (
            "value",
            {"rank": lambda rows, largest: best_first(rows, largest or rows.shape[-1] > 4096)},
        ),
        "input sorted in place": ("overwrite", sorts_its_input),
    },
    (topk, "i64"): {
        "ranked as f64": ("value", {"key": lambda rows: rows.astype("f8")}),
        "smallest by negation": ("value", {"rank": lambda rows, largest: best_first(rows if largest else -rows, True)}),
    },
}


def test_twin_passes(cases, twin):
    cases.assert_pass(twin)


def test_fault_is_caught(cases, fault, kind):
    cases.assert_catch(fault, kind)


def test_a_stable_sort_takes_the_zeros_as_equal(evaluate):
    assert evaluate("argsort", np.float32([0.0, -0.0]), stable=True).tolist() == [0, 1]


def test_a_midpoint_may_halve_last_unless_the_profile_is_strict():
    x, overflowed, middle = np.float32([2e38, 3e38]), np.float32(np.inf), {"q": 0.5, "interpolation": "midpoint"}
    opgold.assert_conforms("quantile", overflowed, x, **middle)
    for got, data, profile in (
        (overflowed, x, "strict"),
        (-overflowed, x, "standard"),
        (overflowed, x / 2, "standard"),
    ):
        with pytest.raises(opgold.ConformanceError, match=r"^FAIL"):
            opgold.assert_conforms("quantile", got, data, profile=profile, **middle)
