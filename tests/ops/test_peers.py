"""PyTorch is an implementation that we did not write. Its every failure must be one of the faults on record."""

import numpy as np
import pytest

import opgold
from opgold._checks import why_unchecked_backward
from opgold.oracle.backends.loading import implementers
from opgold.oracle.judging.profiles import load_profile
from opgold.oracle.running.runner import run_checks
from opgold.oracle.running.settings import Settings
from opgold.spec.registry import find_op
from peers.fault import rounded_truth
from peers.of_torch import FAULTS
from peers.record import checked, explained
from small_cases import sampled_dtypes


@pytest.mark.one_in(3)
def test_every_failure_of_pytorch_is_on_record(family, pytestconfig):
    names = [name for name in family if "torch" in implementers(name) and name not in find_op(name).aliases]
    if not names:
        pytest.skip("PyTorch has none of these ops")
    selection = [(name, dtype) for name in names for dtype in sampled_dtypes(name, pytestconfig)]
    report = run_checks(["torch"], selection, Settings(load_profile("standard"), pytestconfig.option.depth, 0, 60, 1))
    print(report.summary)
    _, unexplained = explained("torch", report)
    assert not unexplained, "\n".join(["the first of each op, dtype and kind", *unexplained])
    assert {result.op for result in report.results if result.counts["pass"]} == set(names)


@pytest.mark.one_in(8)
def test_every_failure_of_autograd_in_f32_is_on_record(family, pytestconfig):
    own = (f"{name}_backward" for name in family if name == find_op(name).name and not why_unchecked_backward(name))
    if not (names := [name for name in own if "torch" in implementers(name)]):
        pytest.skip("PyTorch has none of these gradients")
    report = checked(
        "torch", names[:: 8 if pytestconfig.option.sample else 1], ["f32"], pytestconfig.option.depth, jobs=1
    )
    _, unexplained = explained("torch", report)
    assert not unexplained, "\n".join(["the first of each op and kind", *unexplained])


def test_mpmath_settles_each_fault_against_pytorch(op):
    for fault in (each for each in FAULTS if each.example and op.name == each.example.op.removesuffix("_backward")):
        example = fault.example
        expectation = opgold.expect(example.op, *example.arguments, **example.keywords)
        values = expectation.value if isinstance(expectation.value, tuple) else (expectation.value,)
        result = [value.copy() for value in values]
        output = result[0]
        np.testing.assert_array_equal(output.flat[example.element], rounded_truth(fault, output.dtype))
        if example.answer is not None:
            output.flat[example.element] = example.answer
            with pytest.raises(opgold.ConformanceError, match=r"^FAIL"):
                expectation.assert_conforms(tuple(result))
