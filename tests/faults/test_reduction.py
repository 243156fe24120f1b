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


def amax(x, dims, keepdim, *, pick=lambda rows: rows.max(-1)):
    return np.asarray(pick(rows_of(x, dims, keepdim)), x.dtype)


def nan_only_first(rows):
    """`x > best ? x : best` keeps a NaN only where it starts from one."""
    return np.where(np.isnan(rows[..., 0]), np.nan, np.fmax.reduce(rows, -1))


def argmax(x, dims, keepdim, index_dtype, *, pick=lambda rows: rows.argmax(-1)):
    return np.asarray(pick(rows_of(x, dims, keepdim))).astype(index_dtype)


def first_lane_among_ties(rows):
    order = np.argsort(np.arange(rows.shape[-1]) % 8, kind="stable")
    return order[rows[..., order].argmax(-1)]


def norm(x, p, dims, keepdim, *, wide="f8"):
    if p not in (1, 2):
        raise NotImplementedError
    return np.asarray(row_sum(np.abs(rows_of(x, dims, keepdim).astype(wide)) ** int(p)) ** (1 / p)).astype(x.dtype)


def any(x, dims, keepdim, *, seen=lambda rows: rows):
    return np.asarray(seen(rows_of(x, dims, keepdim)).any(-1))


def cumsum(x, dim, dtype, *, scan=lambda rows: rows.cumsum(-1)):
    rows = np.moveaxis(np.atleast_1d(x.astype(dtype or x.dtype)), dim, -1)
    return (
        np.moveaxis(scan(rows.astype(np.promote_types(rows.dtype, "f4"))), -1, dim).astype(rows.dtype).reshape(x.shape)
    )


def carry_from_one_block_back(rows):
    y = rows.cumsum(-1)
    y[..., 2048:] -= y[..., 1023:1024] if rows.shape[-1] > 2048 else 0
    return y


def cumprod(x, dim, dtype, *, scan=lambda rows: rows.cumprod(-1)):
    return cumsum(x, dim, dtype, scan=scan)


def through_logarithms(rows):
    return np.exp(np.log(np.abs(rows)).cumsum(-1)) * np.sign(rows).cumprod(-1)


def logcumsumexp(x, dim, *, scan=lambda rows: np.logaddexp.accumulate(rows, -1)):
    """A plain loop in f32, which is the least accurate way that is still right."""
    rows = np.moveaxis(np.atleast_1d(x), dim, -1).astype(np.float32)
    return np.moveaxis(scan(rows), -1, dim).astype(x.dtype).reshape(x.shape)


def shifted_by_the_whole_row(rows):
    top = rows.max(-1, keepdims=True, initial=-3e38)
    return np.log(np.exp(rows - top).cumsum(-1)) + top


def restarting_at_blocks(rows):
    return np.concatenate([np.logaddexp.accumulate(block, -1) for block in np.split(rows, [1024], -1)], -1)


FAULTS = {
    (logcumsumexp, "f32"): {
        "one shift for the whole row": ("inf", {"scan": shifted_by_the_whole_row}),
        "no carry between blocks": ("value", {"scan": restarting_at_blocks}),
    },
    (amax, "f32"): {
        "fmax folded from -inf": ("nan", {"pick": lambda rows: np.fmax.reduce(rows, -1, initial=-np.inf)}),
        "NaN survives only in first place": ("nan", {"pick": nan_only_first}),
        "starts from 0": ("value", {"pick": lambda rows: rows.max(-1, initial=0)}),
        "tail lost past 4096": ("value", {"pick": lambda rows: rows[..., : max(rows.shape[-1] & -8, 4096)].max(-1)}),
    },
    (argmax, "i32"): {
        "last of ties": ("value", {"pick": lambda rows: rows.shape[-1] - 1 - rows[..., ::-1].argmax(-1)}),
        "ties go to the first lane": ("value", {"pick": first_lane_among_ties}),
        "16-bit index": ("value", {"pick": lambda rows: rows.argmax(-1) & 0xFFFF}),
        "compared as f32": ("value", {"pick": lambda rows: rows.astype("f4").argmax(-1)}),
    },
    (norm, "f32", "strict"): {"unscaled squares overflow": ("inf", {"wide": "f4"})},
    (any, "i32"): {
        "narrowed to a byte": ("value", {"seen": lambda rows: rows.astype("u1")}),
        "tail lost past 4096": ("value", {"seen": lambda rows: rows[..., : max(rows.shape[-1] & -8, 4096)]}),
    },
    (cumsum, "f16"): {
        "f16 running total": ("value", {"scan": lambda rows: rows.astype("f2").cumsum(-1)}),
        "carry from one block back": ("value", {"scan": carry_from_one_block_back}),
    },
    (cumprod, "f32"): {
        "through logarithms": ("value", {"scan": through_logarithms}),
        "stops at a zero": ("nan", {"scan": lambda rows: np.where((rows == 0).cumsum(-1), 0, np.nancumprod(rows, -1))}),
    },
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


@pytest.mark.parametrize("row", [[np.nan, 1, 2], [1, np.nan, 2], [1, 2, np.nan], [np.nan, np.nan]])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_maximum_keeps_nan_wherever_it_is(evaluate, row, dtype):
    assert np.isnan(evaluate("amax", np.array(row, dtype)))


def test_ties_go_to_the_lower_index(evaluate):
    assert evaluate("argmax", np.int32([2, 4, 3, 2, 4, 4, 3, 4, 4, 3])) == 1


def test_a_norm_does_not_overflow_on_its_way(evaluate):
    assert evaluate("norm", np.float32([1e20, 1, 1])) == np.float32(1e20)
    assert evaluate("norm", np.float64([3, 4]) * 2.0**700) == pytest.approx(5 * 2.0**700, rel=1e-15)


def test_only_strict_refuses_a_norm_that_overflows():
    x, overflowed = np.float32([1e20, 1, 1]), np.array(np.inf, "f4")
    opgold.assert_conforms("norm", overflowed, x)
    with pytest.raises(opgold.ConformanceError, match="got inf"):
        opgold.assert_conforms("norm", overflowed, x, profile="strict")


def test_a_product_does_not_leave_the_range_of_the_reference():
    assert opgold.evaluate("prod", np.float32([2.0**100] * 20 + [3] + [2.0**-100] * 20)) == 3


@pytest.mark.parametrize("cases", [("sum", "i32")], indirect=True)
def test_these_are_the_cases_that_check_uses(cases):
    wrong = {"sum": lambda x, **attrs: sum(x, **attrs, **running("i4"))}
    report = opgold.check(wrong, dtypes=["i32"], seed=cases.seed)
    failed = {case.id for case, verdict in cases.verdicts(wrong["sum"]) if verdict.status == "fail"}
    assert set(report.results[0].failures) == failed
    assert report.results[0].counts["pass"] == len(cases.trials) - len(failed)
