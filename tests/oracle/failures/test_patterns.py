"""A pattern has the kernel's own boundary, or is not printed."""

from itertools import count

import numpy as np
import pytest


def wrong_where(is_wrong):
    return {"neg": lambda x: np.asarray(7 - x if is_wrong(x) else -x, x.dtype)}


TRIGGERS = {
    "the number of elements is above 100": lambda x: x.size > 100,
    "the last axis is longer than 41 and not a multiple of 8": lambda x: (
        x.ndim and x.shape[-1] > 41 and x.shape[-1] % 8
    ),
    "the rank is above 2": lambda x: x.ndim > 2,
    "x has a stride of 0": lambda x: x.size and any(n > 1 and not s for n, s in zip(x.shape, x.strides, strict=True)),
    "x has its axes out of order in memory": lambda x: (
        (own := [s for n, s in zip(x.shape, x.strides, strict=True) if n > 1 and x.size])
        and all(own)
        and own != sorted(own, reverse=True)
    ),
    "x holds a value above 88.5": lambda x: (x > 88.5).any(),
    "x holds a nonzero magnitude below 1e-10": lambda x: ((x != 0) & (np.abs(x.astype(float)) < 1e-10)).any(),
}


@pytest.mark.parametrize(("words", "is_wrong"), TRIGGERS.items(), ids=TRIGGERS)
def test_a_pattern_has_the_true_boundary(check, words, is_wrong):
    assert check(wrong_where(is_wrong)).results[0].smallest.pattern == f"fails only where {words}"


def test_the_size_of_an_input_is_told_from_that_of_a_broadcast_result(check):
    def mul(x, other):
        return np.asarray(x * other + np.float32(7) if np.broadcast(x, other).size > 2048 else x * other)

    words, bound = check({"mul": mul}).results[0].smallest.pattern.rsplit(" ", 1)
    assert words == "fails only where the size of the result is above" and 1024 < int(bound) <= 2048


def test_an_upper_bound_on_a_sum_of_lengths_is_not_given_as_one_on_a_length(check):
    report = check(wrong_where(lambda x: x.ndim == 2 and sum(x.shape) <= 55))
    assert report.summary["fail"] and "the last axis is at most" not in str(report)


def test_a_fault_that_comes_and_goes_has_no_pattern(check):
    calls = count()
    report = check(wrong_where(lambda _: next(calls) % 9 == 0))
    assert report.summary["fail"] and "pattern" not in str(report)


def test_a_trigger_that_no_clause_can_say_has_no_pattern(check):
    report = check(wrong_where(lambda x: (x.size % 7 in (2, 5) and x.size % 3) or x.size == 1))
    assert report.summary["fail"] and "pattern" not in str(report)


def test_no_fresh_case_lies_outside_a_claim(check):
    def neg(x):
        assert x.flags.c_contiguous and x.ndim == 2 and x.shape[-1] % 8 == 0 and np.isfinite(x).all()
        met.append(x.shape)
        return -x * np.float32(1 + (x.shape[-1] > 100))

    met, calls = [], count()
    claim = {"layouts": "contiguous", "rank": [2], "last_axis": {"multiple_of": 8}, "finite": True}
    (result,) = check({"neg": lambda x: (next(calls), neg(x))[1]}, supports=claim).results
    assert len(met) == next(calls) > result.counts.total()
    assert result.smallest.pattern == "fails only where the last axis is longer than 96"
