"""Ordinary data for a test, and a check of a result that came from somewhere else."""

import numpy as np

import opgold


def normal(seed, *shapes, dtype="f4"):
    generator = np.random.default_rng(seed)
    return [generator.standard_normal(shape).astype(dtype) for shape in shapes]


def assert_matches(op, got, *tensors, **attrs):
    """It lies in the op's interval, and that interval is narrow enough to mean something."""
    expectation = opgold.expect(op, *tensors, **attrs)
    expectation.assert_conforms(tuple(got) if isinstance(got, list) else got)
    first = (got[0] if isinstance(got, list | tuple) else got).astype("f8")
    low, high = (ends[0] if isinstance(ends, tuple) else ends for ends in (expectation.lo, expectation.hi))
    assert np.median(high.astype("f8") - low.astype("f8")) < np.abs(first).mean() / 8
