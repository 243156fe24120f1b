from math import prod

import numpy as np
import pytest

import opgold


def rows_of(x, dims, keepdim):
    """The reduced axes as one last axis, with 16-bit floats widened."""
    axes = sorted(dim % x.ndim for dim in dims or range(x.ndim)) if x.ndim else []
    shape = [1 if axis in axes else n for axis, n in enumerate(x.shape) if keepdim or axis not in axes]
    rows = np.moveaxis(x, axes, range(-len(axes), 0)).reshape(*shape, prod(x.shape[axis] for axis in axes))
    return rows if x.dtype.kind in "iub" else rows.astype(np.promote_types(x.dtype, "f4"))


def row_sum(rows):
    return rows.sum(-1)


def sum(x, dims, keepdim, dtype, *, total=row_sum):
    x = x.astype(dtype or ("i8" if x.dtype.kind in "iub" else x.dtype))
    return np.asarray(total(rows_of(x, dims, keepdim))).astype(x.dtype)


def mean(x, dims, keepdim, dtype, *, total=row_sum, count=int):
    return sum(x, dims, keepdim, dtype, total=lambda rows: total(rows) / count(rows.shape[-1]))


def deviations(rows):
    centred = rows - row_sum(rows)[..., None] / rows.shape[-1]
    return row_sum((centred * centred.conj()).real)


def var(x, dims, correction, keepdim, *, spread=deviations, degrees=lambda n: max(n, 0)):
    rows = rows_of(x, dims, keepdim)
    return np.asarray(spread(rows) / degrees(rows.shape[-1] - correction)).astype(x.real.dtype)


def losing(lost):
    """A total without the elements that `lost` picks by position and row length."""
    return {"total": lambda rows: row_sum(np.where(lost(np.arange(rows.shape[-1]), rows.shape[-1]), 0, rows))}


def losing_rows(lost):
    def total(rows):
        y = row_sum(rows)
        return np.where(lost(np.arange(y.size).reshape(y.shape), y.size, rows.shape[-1]), 0, y)

    return {"total": total}


def running(dtype):
    return {"total": lambda rows: row_sum(np.cumsum(rows.astype(dtype), -1, dtype)[..., -1:].astype(rows.dtype))}


def narrow_partials(rows):
    starts = np.arange(0, rows.shape[-1], 1024)
    return row_sum(np.add.reduceat(rows, starts, -1).astype("f2").astype("f4") if len(starts) > 1 else rows)


def kahan(rows):
    """The compensation subtracts an infinity from itself."""
    return row_sum(rows) + row_sum(rows[..., :-1] - rows[..., :-1])


def mean_of_block_means(rows):
    starts = np.arange(0, rows.shape[-1], 256)
    if len(starts) < 2:
        return row_sum(rows)
    return (np.add.reduceat(rows, starts, -1) / np.diff([*starts, rows.shape[-1]])).mean(-1) * rows.shape[-1]


def mean_of_squares(rows):
    return row_sum(rows * rows) - row_sum(rows) ** 2 / max(rows.shape[-1], 1)


def blocks_merged_without_their_means(rows):
    return np.sum([deviations(rows[..., i : i + 1024]) for i in range(0, max(rows.shape[-1], 1), 1024)], 0)


FAULTS = {
    (sum, "f32"): {
        "tail lost past 4096": ("value", losing(lambda i, n: (n > 4096) & (i >= n // 8 * 8))),
        "element 32,768 lost": ("value", losing(lambda i, _: i == 32768)),
        "16-bit index": ("value", losing(lambda i, _: i > 65535)),
        "last element lost at multiples of 256": ("value", losing(lambda i, n: (n % 256 == 0) & (i == n - 1))),
        "tree assumes a power of two of blocks": (
            "value",
            losing(lambda i, n: (n % 1024 == 0) & (i >= 1 << max(n.bit_length() - 1, 0))),
        ),
        "odd row lost past 32 rows": (
            "value",
            losing_rows(lambda row, count, _: (count > 32) & (row >= count // 2 * 2)),
        ),
        "rows past 65,535 lost": ("value", losing_rows(lambda row, *_: row > 65535)),
        "long rows lost after the eighth": ("value", losing_rows(lambda row, _, n: (n > 4096) & (row >= 8))),
        "single long row lost": ("value", losing_rows(lambda _, count, n: count == 1 and n > 16384)),
        "NaN skipped": ("nan", {"total": lambda rows: np.nansum(rows, -1)}),
        "compensation turns inf into NaN": ("nan", {"total": kahan}),
        "empty sum left unwritten": ("nan", {"total": lambda rows: row_sum(rows) + (0 if rows.size else np.nan)}),
        "keepdim ignored": ("shape", lambda x, dims, dtype, **_: sum(x, dims, False, dtype)),
        "cast after adding": (
            "value",
            lambda x, dims, keepdim, dtype: sum(x, dims, keepdim, None).astype(dtype or x.dtype),
        ),
    },
    (sum, "f16"): {
        "f16 running total": ("value", running("f2")),
        "partial sums stored in f16": ("value", {"total": narrow_partials}),
    },
    (sum, "f64"): {"f32 accumulator": ("value", running("f4"))},
    (sum, "i32"): {"i32 accumulator": ("value", running("i4"))},
    (sum, "i64"): {"f64 accumulator": ("value", running("f8"))},
    (mean, "f16"): {
        "count held in f16 overflows": ("value", {"count": lambda n: np.inf if n >= 65520 else n}),
        "total rounded to f16 overflows": (
            "inf",
            {"total": lambda rows: np.where(np.abs(row_sum(rows)) < 65520, 1, np.inf) * row_sum(rows)},
        ),
    },
    (mean, "f32"): {
        "count includes the padding past 1024": ("value", {"count": lambda n: n + (-n % 4 if n > 1024 else 0)}),
        "mean of unequal blocks' means": ("value", {"total": mean_of_block_means}),
        "empty mean is 0": ("nan", {"count": lambda n: max(n, 1)}),
    },
    (var, "f32"): {
        "mean of squares": ("value", {"spread": mean_of_squares}),
        "mean of squares past 1024": (
            "value",
            {"spread": lambda rows: (mean_of_squares if rows.shape[-1] > 1024 else deviations)(rows)},
        ),
        "blocks merged without their means": ("value", {"spread": blocks_merged_without_their_means}),
        "correction ignored": ("value", lambda x, dims, keepdim, **_: var(x, dims, 1, keepdim)),
        "correction read as a flag": (
            "value",
            lambda x, correction, **rest: var(x, correction=min(correction, 1), **rest),
        ),
        "no degrees of freedom gives 0": ("nan", {"degrees": lambda n: max(n, 1)}),
    },
    (var, "complex64"): {"imaginary part dropped": ("value", {"spread": lambda rows: deviations(rows.real)})},
}


def test_twin_passes(cases, twin):
    cases.assert_pass(twin)


def test_fault_is_caught(cases, fault, kind):
    cases.assert_catch(fault, kind)


def test_f16_total_does_not_stall(evaluate):
    assert evaluate("sum", np.ones(4096, "f2")) == 4096


@pytest.mark.parametrize("cases", [("sum", "i32")], indirect=True)
def test_these_are_the_cases_that_check_uses(cases):
    wrong = {"sum": lambda x, **attrs: sum(x, **attrs, **running("i4"))}
    report = opgold.check(wrong, dtypes=["i32"], seed=cases.seed)
    failed = {case.id for case, verdict in cases.verdicts(wrong["sum"]) if verdict.status == "fail"}
    assert set(report.results[0].failures) == failed
    assert report.results[0].counts["pass"] == len(cases.trials) - len(failed)
