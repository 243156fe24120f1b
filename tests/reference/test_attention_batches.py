"""Sequences that run as one padded batch are judged as each is alone."""

from itertools import pairwise

import ml_dtypes
import numpy as np
import pytest
from seeded import normal

from opgold.oracle.judging.estimating import expected_noise
from opgold.reference.arithmetic.model import Profile
from opgold.reference.run import intervals
from opgold.spec.binding import bind, by_name

QUERIES, KEYS = np.cumsum([0, 2, 1, 0, 3, 2, 1, 2, 1]), np.cumsum([0, 5, 0, 4, 2, 17, 30, 70, 1])


def bound(name, *tensors, **options):
    return bind(name, by_name(name, tensors, options))


def packed(x, key, value, queries, keys, **options):
    return bound("attention_varlen", x, key, value, queries, keys, return_lse=True, **options)


def paged(x, key, value, queries, keys, **options):
    """Each page has one slot."""
    lengths = np.diff(keys)
    table = np.minimum(keys[:-1, None] + np.arange(max(lengths.max(), 1)), len(key) - 1)
    return bound("paged_attention", x, key[:, None], value[:, None], table, lengths, queries, **options)


@pytest.mark.parametrize("dtype", [np.float32, ml_dtypes.bfloat16])
@pytest.mark.parametrize("call_of", [packed, paged])
@pytest.mark.parametrize("special", [1, np.inf, np.nan])
@pytest.mark.parametrize("has_sink", [False, True])
def test_padding_changes_no_interval(has_sink, special, call_of, dtype):
    x, key, value = (each.astype(dtype) for each in normal(0, (QUERIES[-1], 4, 3), *[(KEYS[-1], 2, 3)] * 2))
    x[0, 0, 0] = key[9, 0, 1] = value[2, 1, 0] = value[-1, 0, 0] = special
    value[11:20, :, 2] = 0
    options = {"is_causal": False, "v_scale": 0.7} | ({"head_sink": np.arange(4).astype(dtype)} if has_sink else {})
    together = intervals(call_of(x, key, value, QUERIES, KEYS, **options), Profile())
    for (start, stop), (first, last) in zip(pairwise(QUERIES), pairwise(KEYS), strict=True):
        rows = slice(first, last if call_of is packed else None)
        ends = np.array([0, stop - start]), np.array([0, last - first])
        alone = intervals(call_of(x[start:stop], key[rows], value[rows], *ends, **options), Profile())
        for whole, own in zip(together, alone, strict=True):
            for mixed, apart in zip(np.broadcast_arrays(*whole), np.broadcast_arrays(*own), strict=True):
                np.testing.assert_array_equal(mixed[start:stop], apart)


def test_equal_sequences_have_independent_errors():
    """A scale that many sequences share then stands out more than it does in one."""

    def slope_limit(count):
        tensors = [np.tile(each.astype(np.float32), (count, 1, 1)) for each in normal(1, (1, 1, 8), *[(3, 1, 8)] * 2)]
        call = packed(*tensors, np.arange(count + 1), 3 * np.arange(count + 1), is_causal=False)
        return expected_noise(call, Profile(), intervals(call, Profile()))[0].limits.slope

    assert slope_limit(100) < slope_limit(1) / 2
