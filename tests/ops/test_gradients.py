"""What must be true of every gradient rule. A new rule needs no test of its own."""

import numpy as np
import pytest

import opgold
from derivatives import beside_pytorch, slopes, small_calls
from opgold._checks import why_unchecked_backward
from opgold.oracle.backends.loading import implementers
from opgold.reference.arithmetic.model import Profile
from opgold.reference.run import intervals
from opgold.spec.gradients.table import NOT_WRITTEN
from opgold.spec.registry import all_names, why_no_backward

# Where `evaluate` does not give PyTorch's gradient, and why.
IN_SINGLE_PRECISION = {"celu": "PyTorch rounds 1/alpha to f32", "hardsigmoid": "PyTorch rounds 1/6 to f32"}
UNLIKE_PYTORCH = {
    "clamp": "where x is below two equal bounds, PyTorch gives the gradient to neither",
}
UNLIKE_PYTORCH |= dict.fromkeys(
    ("topk", "sort", "kthvalue", "median", "nanmedian", "quantile", "nanquantile"), "it orders equal elements otherwise"
)
# At a probability of 0 or 1, PyTorch's gradient of the target is infinite or NaN where the true one is not.
WHERE_FINITE = ("binary_cross_entropy", "kl_div")
# PyTorch's autograd does not track these, whose gradient is zero.
UNTRACKED = ("floor_divide", "zeros_like", "ones_like", "empty_like", "full_like")


def symmetric(_call, _input, step):
    return step + step.swapaxes(-1, -2)


def sole_writers(call, tensor, step):
    """Of several values for one element, any may stay. So only those without a rival have a derivative."""
    found = intervals(call, Profile())[call.output_names.index(tensor.label)]
    return np.where(found.hi - found.lo > 1e-9, 0, step)


def whole_ranks(_call, tensor, step):
    """The forward op rounds a quantile's rank to float64, so a step of the level must be one that this keeps."""
    return np.round(step * 2**44) / 2**44 if tensor.param == "q" else step


DIRECTIONS = {"cholesky": symmetric} | dict.fromkeys(("quantile", "nanquantile"), whole_ranks)
DIRECTIONS |= dict.fromkeys(("put", "index_put", "scatter", "index_copy"), sole_writers)


@pytest.fixture
def backward(op):
    if reason := why_unchecked_backward(op.name):
        pytest.skip(reason)
    return f"{op.name}_backward"


def test_every_op_has_a_rule_or_a_reason_for_none():
    assert [name for name in all_names() if why_no_backward(name) == NOT_WRITTEN] == []


@pytest.mark.one_in(8)
def test_a_rule_agrees_with_differences_of_the_forward_reference(op, backward):
    if "f64" not in op.cases.dtypes:
        pytest.skip("it takes no f64, so tests/gradients takes its differences in whole steps")
    compared = 0
    for call in small_calls(backward, ("normal",), 200 * op.cases.grain):
        for name, by_rule, by_differences, scale in slopes(call, DIRECTIONS.get(op.name)):
            compared += 1
            assert abs(by_rule - by_differences) <= 1e-8 * scale, (name, call.written)
    assert compared


@pytest.mark.one_in(10)
def test_a_rule_gives_what_pytorch_gives_even_at_kinks_and_ties(op, backward):
    patterns = ("normal",) if op.name in UNLIKE_PYTORCH else ("normal", "sparse", "ties", "halves")
    pairs = [(call, *pair) for call in small_calls(backward, patterns, 4096) for pair in beside_pytorch(call)]
    if not pairs:
        assert "torch" not in implementers(backward) or op.name in UNTRACKED
        pytest.skip("PyTorch has no such gradient")
    rtol = 1e-6 if op.name in IN_SINGLE_PRECISION else 1e-9
    for call, name, ours, given in pairs:
        theirs = np.where(np.isfinite(given), given, ours) if op.name in WHERE_FINITE else given
        scale = np.abs(theirs[np.isfinite(theirs)]).max(initial=1)
        np.testing.assert_allclose(ours, theirs, rtol, 1e-11 * scale, err_msg=f"{name} of {call.written}")


@pytest.mark.parametrize(
    ("backend", "dtype"),
    [
        pytest.param("reference", "bf16", marks=pytest.mark.one_in(40)),
        pytest.param("cpu", "f32", marks=pytest.mark.one_in(150)),
        pytest.param("cpu", "bf16", marks=pytest.mark.one_in(300)),
    ],
)
def test_our_backends_pass_and_most_cases_are_judged(backward, backend, dtype, pytestconfig):
    if dtype not in opgold.spec.registry.find_op(backward).cases.dtypes:
        pytest.skip(f"it is not checked in {dtype}")
    report = opgold.check(backend, [backward], [dtype], depth=pytestconfig.option.depth, jobs=1)
    assert report.ok, report
    (result,) = report.results
    assert result.counts["unjudged"] <= 0.15 * result.counts.total(), report
