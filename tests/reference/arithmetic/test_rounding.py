"""Rounding, against a search through every value of the target type."""

from bisect import bisect_left
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import opgold
from opgold.reference.arithmetic.multiprecision import Multiprecision
from opgold.reference.arithmetic.real import NEGATE
from opgold.reference.arithmetic.rounding import nearest
from opgold.reference.run import exact_intervals
from opgold.spec.binding import bind
from opgold.spec.dtypes import DTYPES, F32, F64
from opgold.spec.vocabulary import vocabulary

NARROW = [DTYPES[name] for name in ("f16", "bf16", *vocabulary().sets["minifloats"])]


@cache
def values_of(dtype):
    """The finite values from zero up. A value's place is its code, so even places have even mantissas."""
    codes = np.arange(1 << dtype.bits - 1, dtype=f"u{dtype.dtype.itemsize}")
    with np.errstate(invalid="ignore"):
        values = codes.view(dtype).astype(np.float64)
    return values[np.isfinite(values)]


def by_search(number, dtype):
    table = values_of(dtype).tolist()
    above = bisect_left(table, number)
    return table[min({above, max(above - 1, 0)}, key=lambda i: (abs(Fraction(table[i]) - number), i % 2))]


@pytest.mark.parametrize("dtype", NARROW, ids=str)
@pytest.mark.parametrize("backend", ["reference", "cpu"])
def test_every_tie_and_its_neighbours(dtype, backend):
    table = values_of(dtype)
    below, above = table[:-1], table[1:]
    ties = (below + above) / 2
    x = np.concatenate([np.nextafter(ties, 0), ties, np.nextafter(ties, np.inf)])
    wanted = np.concatenate([below, np.where(np.arange(len(ties)) % 2, above, below), above])
    for sign in (1, -1):
        got = opgold.evaluate("cast", sign * x, dtype, backend=backend)
        np.testing.assert_array_equal(got.astype(np.float64), sign * wanted)


@pytest.mark.parametrize("backend", ["reference", "cpu"])
@given(st.integers(2**8, 2**9 - 1), st.integers(0, 54), st.integers(-1, 1))
def test_integers_round_once(backend, digits, shift, step):
    number = (digits << shift) + step
    got = opgold.evaluate("cast", np.array([number, -number]), "bf16", backend=backend)
    assert got.astype(np.float64).tolist() == [sign * by_search(number, DTYPES["bf16"]) for sign in (1, -1)]


def test_overflow_begins_at_the_tie_above_the_largest_value():
    assert nearest(np.array([65519.999, 65520, -1e300]), DTYPES["f16"]).tolist() == [65504, np.inf, -np.inf]


@pytest.mark.parametrize(
    ("dtype", "terms", "wanted"),
    [
        (F32, [(1, 0), (1, -24), (1, -100)], 1 + 2.0**-23),
        (F32, [(1, 0), (1, -24)], 1.0),
        (F64, [(1, 0), (1, -53), (1, -100)], 1 + 2.0**-52),
        (F64, [(1, -1075), (1, -1140)], 5e-324),
        (F64, [(1, -1075)], 0.0),
        (F64, [(3, -1075)], 1e-323),
        (F32, [(-1, -150), (-1, -300)], -(2.0**-149)),
        (F32, [(5, -150), (1, -300)], 3 * 2.0**-149),
        (F32, [(1, -126), (-1, -150)], 2.0**-126),
        (F64, [(1, 1024), (-1, 970)], np.inf),
        (F64, [(1, 1024), (-1, 970), (-1, 900)], np.finfo(float).max),
    ],
)
@np.errstate(over="ignore")
def test_mpmath_values_round_once(dtype, terms, wanted):
    numbers = Multiprecision(200)
    value = sum(numbers.context.ldexp(sign, exponent) for sign, exponent in terms)
    assert numbers.round(np.array([value], object), dtype).tolist() == [wanted]


def test_mpmath_takes_a_float_exactly():
    floats = np.array([5e-324, -3 * 2.0**-1050, 0.1, -48.0, 2.0**70, np.finfo(float).max, -0.0, np.inf])
    numbers = Multiprecision(200)
    negated = numbers.apply(NEGATE, numbers.lift(floats))
    assert numbers.round(negated, F64).tobytes() == (-floats).tobytes()


def test_threads_do_not_share_a_precision():
    with Multiprecision(200).context.extraprec(100), ThreadPoolExecutor(1) as pool:
        assert pool.submit(lambda: Multiprecision(200).context.prec).result() == 200


def test_more_digits_decide_one_element_among_others():
    """For a tiny x, silu(x) is x/2 + x²/4. Half of 5 subnormal steps is a tie, and 128 bits lose that square."""
    step = 2.0**-149
    call = bind("silu", {"x": np.array([[200, 5 * step], [8 * step, 0]], np.float32)})
    assert exact_intervals(call)[0].value.tolist() == [[200, 3 * step], [4 * step, 0]]
