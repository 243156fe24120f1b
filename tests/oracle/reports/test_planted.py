"""A baseline excuses the fault that it recorded, on cases that it never saw, and no other fault."""

import numpy as np
import pytest
from planted_faults import Planted, kernel

import opgold

pytestmark = pytest.mark.usefixtures("without_probing")

# An op and dtype, the fault to record, and a second fault. The second is no larger, so its size cannot give it away.
FAULTS = [
    ("sin", "f32", Planted("tail of 8", "scaled up"), Planted("negative", "scaled down")),
    ("exp", "f32", Planted("past 37", "scaled down"), Planted("first", "offset")),
    ("tanh", "f16", Planted("last column", "scaled up"), Planted("odd lanes", "scaled up")),
    ("sigmoid", "f64", Planted("strided", "offset"), Planted("past 256", "offset")),
    ("softmax", "f32", Planted("long rows", "scaled up"), Planted("first", "scaled down")),
    ("gelu", "bf16", Planted("row tail of 4", "noise"), Planted("rank 3", "noise")),
    ("cumsum", "f32", Planted("odd lanes", "scaled down"), Planted("last column", "offset")),
    ("rms_norm", "f32", Planted("first", "offset"), Planted("row tail of 16", "scaled up")),
    ("log", "f32", Planted("negative", "rounded"), Planted("tail of 32", "scaled up")),
    ("matmul", "f32", Planted("row tail of 16", "scaled up"), Planted("first", "scaled down")),
]
OTHER_RUNS = [*({"seed": seed} for seed in range(1, 6)), {"depth": "standard"}]


def checker(op, dtype, baseline):
    return lambda function, **options: opgold.check(
        {op: function}, dtypes=dtype, baseline=baseline, **{"depth": "quick", **options}
    )


@pytest.mark.parametrize(
    ("op", "dtype", "fault", "second"),
    [pytest.param(*row, id=row[0], marks=[pytest.mark.slow] * (n > 0)) for n, row in enumerate(FAULTS)],
)
def test_the_recorded_fault_is_known_and_a_second_or_larger_one_is_new(op, dtype, fault, second, tmp_path):
    check = checker(op, dtype, tmp_path / "known.yaml")
    check(kernel(op, dtype, fault), update_baseline=True)
    for run in OTHER_RUNS:
        same = check(kernel(op, dtype, fault), **run)
        assert same.summary["fail"] and not same.new_failures, run
    for run in ({}, *OTHER_RUNS):
        assert check(kernel(op, dtype, fault, second), **run).new_failures, run
        assert check(kernel(op, dtype, fault._replace(times=10)), **run).new_failures, run


@pytest.mark.parametrize("run", [{}, {"seed": 1}, {"depth": "standard"}], ids=str)
def test_a_tail_error_does_not_excuse_halved_results(run, tmp_path):
    check, sin = checker("sin", "f32", tmp_path / "known.yaml"), kernel("sin", "f32", Planted("tail of 8", "scaled up"))
    check(sin, update_baseline=True)
    assert check(sin, **run).ok
    halved = check(lambda x: np.asarray(sin(x) / 2), **run)
    assert not halved.ok
    assert len(halved.new_failures) == halved.summary["fail"]


def test_one_exception_does_not_excuse_another(tmp_path):
    def cos(error):
        def function(x):
            if x.ndim > 1:
                raise error(f"cannot take {x.shape}")
            return opgold.evaluate("cos", x)

        return function

    check = checker("cos", "f32", tmp_path / "known.yaml")
    check(cos(ValueError), update_baseline=True)
    assert check(cos(ValueError), seed=1).ok
    assert not check(cos(IndexError), seed=1).ok


def test_a_nan_in_a_few_cases_does_not_excuse_one_in_all(tmp_path):
    def softmax(x, dim):
        with np.errstate(all="ignore"):
            return np.exp(x) / np.exp(x).sum(dim, keepdims=True)

    def worse(x, dim):
        return softmax(x, dim) * np.float32(np.nan if x.size > 1 else 1)

    check = checker("softmax", "f32", tmp_path / "known.yaml")
    check(softmax, depth="standard", update_baseline=True)
    assert check(softmax, seed=1).ok
    assert not check(worse, seed=1).ok
