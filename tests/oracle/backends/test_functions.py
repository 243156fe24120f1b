"""How Python functions are called."""

import sys

import numpy as np
import pytest

import opgold


def check(functions, op, dtype="f32"):
    return opgold.check(functions, ops=[op], dtypes=[dtype], depth="quick")


def kinds(report):
    return {verdict.kind for result in report.results for verdict in result.failures.values()}


def take(x, index, dim):
    grid = list(np.indices(np.shape(index) or (1,)))
    grid[dim] = index
    return np.atleast_1d(x)[tuple(grid)].reshape(index.shape)


@pytest.mark.parametrize(
    "gather",
    [
        take,
        lambda x, dim, index: take(x, index, dim),
        lambda a, b, *, dim: take(a, b, dim),
        lambda *a, **k: take(*a, **k),
    ],
)
def test_any_reasonable_signature_works(gather):
    report = check({"gather": gather}, "gather")
    assert report.ok
    assert not report.summary["unsupported"]


def test_an_unnamed_parameter_makes_only_its_cases_unsupported():
    report = check({"add": lambda x, other: np.asarray(x + other)}, "add")
    assert report.ok
    assert "has no parameter `alpha`; add it" in str(report)


def test_a_missing_function_is_not_a_pass():
    report = check({"exp": np.exp}, "log")
    assert not report.ok
    assert report.summary["pass"] == report.summary["fail"] == 0


@pytest.mark.parametrize(
    ("exp", "kind"),
    [
        (lambda _: None, "missing"),
        (lambda _: "text", "error"),
        (lambda _: {}[0], "error"),
        (lambda _: sys.exit(0), "error"),
        (lambda x: np.exp(x).astype(np.float64), "dtype"),
        (lambda x: np.exp(x).astype(object), "dtype"),
        (lambda x: np.exp(x)[None], "shape"),
        (lambda x: (np.exp(x), x), "shape"),
        (lambda x: (np.exp(x), x.fill(7))[0], "overwrite"),
    ],
)
def test_nonsense_is_a_failure_of_its_kind(exp, kind):
    assert kinds(check({"exp": exp}, "exp")) == {kind}


def test_an_in_place_op_is_judged_by_its_buffer():
    assert check({"exp_": lambda x: np.exp(x, out=x)}, "exp_").ok
    assert "value" in kinds(check({"exp_": lambda x: np.exp(x)}, "exp_"))


def test_a_backend_that_validates_must_refuse_invalid_calls():
    assert check({"gather": take, "VALIDATES": False}, "gather").ok
    lenient = {"gather": lambda x, index, dim: take(x, index % (x.shape or (1,))[dim], dim), "VALIDATES": True}
    assert kinds(check(lenient, "gather")) == {"no-error"}


def test_torch_tensors_arrive_with_their_strides():
    seen = set()

    def exp(x):
        seen.add((x.is_contiguous(), x.storage_offset() > 0))
        return x.float().exp().to(x.dtype)

    assert check({"exp": exp, "ARRAYS": "torch"}, "exp", "bf16").ok
    assert len(seen) == 4


def test_refusing_invalid_calls_alone_is_not_a_pass():
    def gather(x, index, dim):
        take(x, index, dim)
        raise NotImplementedError

    assert check({"gather": gather, "VALIDATES": True}, "gather").summary["pass"] == 0
