import numpy as np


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


FAULTS = {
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
