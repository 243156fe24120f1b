"""PyTorch is an implementation that we did not write. Its every failure must be one of the faults on record.

OPGOLD_TEST_DEPTH=standard runs all dtypes on the standard cases, which takes too long for CI.
"""

import os
from collections.abc import Callable
from typing import NamedTuple

import mpmath
import numpy as np
import pytest
from ml_dtypes import bfloat16

import opgold
from opgold.oracle.cases.case import case_from_id
from opgold.oracle.profiles import load_profile
from opgold.oracle.trial import Trial
from opgold.spec.registry import all_names

DEPTH = os.environ.get("OPGOLD_TEST_DEPTH", "quick")
ATTENTION = "scaled_dot_product_attention"


class Fault(NamedTuple):
    explains: Callable  # Given the call and the verdict.
    example: tuple = ()  # The op, its arguments, PyTorch's answer for the first element, and the true one by mpmath.


def got(verdict):
    return verdict.detail.removeprefix("got ").partition(",")[0]


def quotient_overflows(call):
    return (np.abs(call["x"].astype(float) / np.asarray(call["other"], float)) > call.dtype.compute.largest).any()


def f16(values):
    return np.array(values, np.float16)


KEYS, VALUES = (
    f16([[-0.54638671875, -1.3232421875], [1.1064453125, 1.02734375]]),
    f16([[-0.0088806152], [1.8916015625]]),
)
QUERY = f16([[-1.2802734375, -1.1416015625]])


def attention_by_mpmath():
    weights = [mpmath.exp(mpmath.fdot(QUERY[0].tolist(), key.tolist()) / mpmath.sqrt(2)) for key in KEYS]
    return mpmath.fdot(weights, VALUES[:, 0].tolist()) / mpmath.fsum(weights)


# As in reports/torch-faults.md.
FAULTS = {
    "gelu of infinity": Fault(
        lambda call, v: "gelu" in (call.op.name, call.args.get("activation")) and v.detail == "got nan, expected inf",
        ("gelu", [np.float32([np.inf] * 2)], np.nan, lambda: mpmath.inf * mpmath.ncdf(mpmath.inf)),
    ),
    "remainder through the quotient": Fault(
        lambda call, v: call.op.name == "remainder" and got(v) == "nan" and quotient_overflows(call),
        (
            "remainder",
            [np.float32([1e30] * 64), np.float32([3e-10] * 64)],
            np.nan,
            lambda: mpmath.fmod(float(np.float32(1e30)), float(np.float32(3e-10))),
        ),
    ),
    "a quotient is rounded to 16 bits before it is made whole": Fault(
        lambda call, v: call.args.get("rounding_mode") and call.dtype.is_half and v.kind == "value",
        (
            "div",
            [np.array([131] * 2, bfloat16), np.array([1.0078125] * 2, bfloat16), "trunc"],
            130,
            lambda: mpmath.floor(mpmath.mpf(131) / 1.0078125),
        ),
    ),
    "the most negative integer over −1 traps": Fault(
        lambda call, v: call.args.get("rounding_mode") == "trunc" and not call.dtype.inexact and v.kind == "crash"
        and (call["x"] == call.dtype.bounds[0]).any(),
        ("div", [np.int32([-(2**31)]), -1, "trunc"], None, lambda: mpmath.fmod(2**31 + 2**31, 2**32) - 2**31),
    ),
    "cast through f32": Fault(
        lambda call, _: call.op.name == "cast" and call.dtype.real.dtype.itemsize >= 4 and call.dtype.real != "f32"
        and call["target"].inexact and call["target"].dtype.itemsize <= 2,
        ("cast", [np.float64([1 + 2**-11 + 2**-40]), "f16"], 1, lambda: mpmath.fadd(1, 2**-11 + 2**-40, prec=11)),
    ),
    "softmax keeps its exponentials in 16 bits": Fault(
        lambda call, v: call.op.name == "softmax" and call.dtype.is_half and call["dim"] < call["x"].ndim - 1
        and v.kind == "value",
        ("softmax", [f16([[0], [0.375]]), 0], 0.407470703125, lambda: 1 / (1 + mpmath.exp(0.375))),
    ),
    "the sum under a logarithm is kept in 16 bits": Fault(
        lambda call, v: call.op.name in ("log_softmax", "logsumexp") and call.dtype.is_half
        and v.kind in ("value", "inf"),
        ("log_softmax", [np.array([0, -6], bfloat16)], 0, lambda: -mpmath.log(1 + mpmath.exp(-6))),
    ),
    "a NaN row is taken for a masked one": Fault(
        lambda call, v: call.op.name == ATTENTION and v.detail in ("got 0.0, expected nan", "got -0.0, expected nan"),
        (ATTENTION, [np.float32([[np.nan]]), *[np.ones((2, 1), np.float32)] * 2], 0, lambda: mpmath.exp(mpmath.nan)),
    ),
    "a rough exponential in 16-bit attention": Fault(
        lambda call, v: call.op.name == ATTENTION and call.dtype == "f16" and v.kind == "value"
        and call["key"].shape[-2] >= 16,
        (ATTENTION, [QUERY, KEYS, VALUES], 0.05291748046875, attention_by_mpmath),
    ),
}  # fmt: skip


def is_on_record(case_id, verdict):
    call = Trial(case_from_id(case_id), load_profile("standard")).call
    if call is None:
        return "value must have the heads and length of key" in verdict.detail
    with np.errstate(all="ignore"):
        return any(fault.explains(call, verdict) for fault in FAULTS.values())


def test_every_failure_is_on_record():
    names = [name for name, op in all_names().items() if name not in op.aliases]
    report = opgold.check(
        "torch", names, ["f32", "bf16", "i32", "complex64"] if DEPTH == "quick" else None, depth=DEPTH
    )
    failures = [pair for result in report.results for pair in result.failures.items()]
    assert [(case, verdict.detail) for case, verdict in failures if not is_on_record(case, verdict)] == []
    assert {result.op for result in report.results if result.counts["pass"]} >= {op.name for op in all_names().values()}
    print(report.summary)


@pytest.mark.parametrize("fault", FAULTS)
def test_mpmath_settles_it_against_pytorch(fault):
    op, arguments, answer, truth = FAULTS[fault].example
    expectation = opgold.expect(op, *arguments)
    with mpmath.workprec(200):
        true = np.array(float(truth())).astype(expectation.value.dtype)
    np.testing.assert_array_equal(expectation.value.flat[0], true)
    if answer is None:  # A crash.
        return
    result = expectation.value.copy()
    result.flat[0] = answer
    with pytest.raises(opgold.ConformanceError):
        expectation.assert_conforms(result)
