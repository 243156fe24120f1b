"""The reference's quick forms of NumPy's operations, against NumPy's own."""

from itertools import product

import numpy as np
import pytest

from opgold.reference.algorithms.extremes import stable_order
from opgold.reference.arithmetic import arrays
from opgold.reference.arithmetic.arrays import EVERYWHERE, MANY, NOWHERE

SHAPES = [(3, 5), (MANY + 1, 5)]
SPECIAL = [0.0, -0.0, np.inf, -np.inf, np.nan, 5e-324, 1e308]


def salted(rng, shape):
    return np.where(rng.random(shape) < 0.3, rng.choice(SPECIAL, shape), rng.standard_normal(shape))


def assert_same(got, expected):
    got, expected = np.asarray(got), np.asarray(expected)
    assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
    assert got.tobytes() == expected.tobytes()


@pytest.mark.parametrize("dtype", ["f8", "f4", "i8", "u1", "bool", "c16"])
@pytest.mark.parametrize("shape", SHAPES)
@np.errstate(all="ignore")
def test_select_is_where(shape, dtype):
    rng = np.random.default_rng(0)
    a, b = (salted(rng, shape).astype(dtype) for _ in range(2))
    before = a.copy(), b.copy()
    scalars = [0, -0.0, np.inf] if dtype[0] == "f" else [np.zeros((), dtype), np.ones((), dtype)]
    masks = [rng.random(own) < share for own in (shape, (shape[0], 1), (5,), ()) for share in (0, 0.01, 0.5, 0.99, 1)]
    for mask, chosen, otherwise in product(masks, [a, a[0], *scalars], [b, b[::-1, :1], *scalars]):
        assert_same(arrays.select(np.asarray(mask), chosen, otherwise), np.where(mask, chosen, otherwise))
    assert_same([a, b], before)


def test_masks_combine_as_with_operators():
    masks = [NOWHERE, EVERYWHERE, np.array(False), np.array([True, False]), np.array([[True], [False]])]
    for a, b in product(masks, masks):
        assert_same(arrays.both(a, b), a & b)
        assert_same(arrays.either(a, b), a | b)
        assert (arrays.some(a & b), arrays.every(a | b)) == ((a & b).any(), (a | b).all())


@pytest.mark.parametrize("shape", [(), (0,), *SHAPES])
@np.errstate(all="ignore")
def test_special_values_pass_as_in_numpy(shape):
    rng = np.random.default_rng(0)
    for x in (salted(rng, shape), np.asarray(rng.standard_normal(shape))):
        np.testing.assert_equal(arrays.greatest(np.abs(x)), np.abs(x).max(initial=0))
        np.testing.assert_equal(arrays.least(x), x.min(initial=np.inf))
        np.testing.assert_array_equal(arrays.at_least(x, 0.5), np.maximum(x, 0.5))
        np.testing.assert_array_equal(arrays.positive_part(x), np.fmax(x, 0))
        assert_same(arrays.finite(x), np.where(np.isfinite(x), x, 0))
        y = salted(rng, shape)
        np.testing.assert_allclose(arrays.modulus(x, y), np.hypot(x, y), rtol=1e-15, atol=5e-324)


@pytest.mark.parametrize("dtype", ["f8", "i1", "bool"])
@pytest.mark.parametrize("length", [0, 1, 2, 7, 8])
def test_short_sums_keep_every_bit(length, dtype):
    terms = (np.random.default_rng(0).standard_normal((MANY, length, 2)) * 40).astype(dtype)
    terms[0] = -0.0
    for (own, axis), keepdim in product([(terms, 1), (terms[..., 0], -1)], [False, True]):
        assert_same(arrays.summed(own, (axis,), keepdim), own.sum(axis, dtype, keepdims=keepdim))


@pytest.mark.parametrize("shape", [(3, 5), (9 * MANY + 1,), (2, 70, 64), (130, 77)])
def test_running_sums(shape):
    rows = np.random.default_rng(0).integers(-99, 99, shape).astype(np.float64)
    np.testing.assert_array_equal(arrays.running_sums(rows), rows.cumsum(-1))
    rows[..., 3] = np.inf
    np.testing.assert_array_equal(arrays.running_sums(rows), rows.cumsum(-1))


@pytest.mark.parametrize("dtype", ["i1", "i4", "u4", "i8", "u8"])
@pytest.mark.parametrize("shape", [(5,), (MANY + 1,), (MANY, 3)])
def test_a_packed_sort_is_stable(shape, dtype):
    rng, limits = np.random.default_rng(0), np.iinfo(dtype)
    for choices in ([limits.min, 0, 1, limits.max], [limits.min, 0, limits.max // 2 + 1]):
        keys = rng.choice(np.array(choices, dtype), shape)
        assert_same(stable_order(keys), np.argsort(keys, kind="stable"))
