"""PyTorch's and NumPy's names for parameters, in calls, signatures, claims and files."""

import numpy as np
import pytest
import torch

import opgold
from opgold.spec.registry import all_names
from opgold.spec.spellings import BY_OP

X = np.arange(24, dtype=np.float32).reshape(2, 3, 4) % 7
T = torch.from_numpy(X)
INDEX = np.int64([2, 0])
sdpa = torch.nn.functional.scaled_dot_product_attention


def check(function, op, **settings):
    return opgold.check({op: function, **settings}, [op], ["f32"], depth="quick")


@pytest.mark.parametrize(
    ("op", "function", "kwargs"),
    [
        ("sum", np.sum, {"a": X, "axis": None}),
        ("sum", np.sum, {"a": X, "axis": (0, -1), "keepdims": True}),
        ("sum", torch.sum, {"input": T, "dim": 0}),
        ("argmax", np.argmax, {"a": X, "axis": 1}),
        ("var", np.var, {"a": X, "axis": 1, "ddof": 0}),
        ("var", torch.var, {"input": T, "dim": 1, "unbiased": False}),
        ("norm", torch.linalg.vector_norm, {"x": T, "ord": 1, "dim": 2}),
        ("cumsum", np.cumsum, {"a": X, "axis": 1}),
        ("roll", np.roll, {"a": X, "shift": 1, "axis": 1}),
        ("tile", np.tile, {"A": X, "reps": (2, 1)}),
        ("clamp", np.clip, {"a": X, "a_min": 1, "a_max": 3}),
        ("tril", np.tril, {"m": X, "k": 1}),
        ("broadcast_to", np.broadcast_to, {"array": X, "shape": (2, *X.shape)}),
        ("scatter", torch.scatter, {"input": T[0, 0], "dim": 0, "index": torch.tensor(INDEX), "value": 9.0}),
        ("bmm", torch.bmm, {"input": T, "mat2": T.mT}),
        ("where", torch.where, {"condition": T > 2, "input": T, "other": -T}),
        ("searchsorted", torch.searchsorted, {"sorted_sequence": T[0, 0], "input": T[1, 0]}),
        ("index_add", torch.index_add, {"input": T, "dim": 1, "index": torch.tensor(INDEX), "source": T[:, :2]}),
        ("interpolate", torch.nn.functional.interpolate, {"input": T, "scale_factor": 2}),
        ("scaled_dot_product_attention", sdpa, {"query": T, "key": T, "value": T, "scale": 0.01}),
    ],
)
def test_the_librarys_own_keywords_work_in_a_call(op, function, kwargs):
    opgold.assert_conforms(op, function(**kwargs), **kwargs)


@pytest.mark.parametrize("backend", ["reference", "cpu"])
def test_a_call_that_repeats(backend):
    for _ in range(3):
        assert (opgold.evaluate("sum", axis=1, input=X, backend=backend) == X.sum(1)).all()


def test_methods_take_them_too():
    x = opgold.Tensor(X)
    assert x.sum(axis=1, keepdims=True).tolist() == X.sum(1, keepdims=True).tolist()
    assert x.max(axis=1, keepdims=True)[0].tolist() == X.max(1, keepdims=True).tolist()
    assert x.min(axis=(0, 1)).tolist() == X.min((0, 1)).tolist()
    assert x.cast(dtype="i32").dtype == "i32"
    assert x.unsqueeze_(axis=0).shape == (1, 2, 3, 4) and x.squeeze_(axis=0).shape == X.shape
    opgold.assert_conforms(lambda a: a.mean(dim=-1, keepdims=True), X.mean(-1, keepdims=True), X)


@pytest.mark.parametrize(
    ("op", "kwargs", "words"),
    [
        ("sum", {"dim": 0, "axis": 0}, "given twice"),
        ("sum", {"dim": 0, "dims": 0}, "given twice"),
        ("sum", {"input": X}, "given twice"),
        ("sum", {"axis": ()}, "no axis"),
        ("cumsum", {"axis": None}, "every axis"),
        ("sort", {"axis": None}, "every axis"),
        ("var", {"unbiased": 2}, "true or false"),
        ("tile", {"axis": 0}, "unknown parameter"),
        ("transpose", {"axis": 0}, "unknown parameter"),
    ],
)
def test_what_is_ambiguous_is_refused(op, kwargs, words):
    with pytest.raises(opgold.ArgumentError, match=words):
        opgold.evaluate(op, X, **kwargs)


def test_a_sum_that_ignores_dim_receives_it_and_fails():
    seen = set()

    def sum(x, dim=None, keepdim=False):
        seen.add(len(dim) > 1 and tuple if isinstance(dim, tuple) else type(dim))
        return x.sum(keepdims=keepdim)

    assert check(sum, "sum").summary["fail"]
    assert seen == {type(None), int, tuple}


def test_a_signatures_spelling_changes_no_case():
    def own(x, dims, keepdim):
        return x.sum(dims or None, keepdims=keepdim)

    def numpys(a, axis=None, /, *, keepdims=False):
        return a.sum(axis, keepdims=keepdims)

    def by_keyword(*, input, dim, keepdim):
        return input.sum(dim, keepdims=keepdim)

    for supports in ({}, {"sum": {"attrs": {"dtype": None}}}):
        first, *others = (check(each, "sum", SUPPORTS=supports).results[0] for each in (own, numpys, by_keyword))
        assert first.counts["pass"] > 20
        assert all((other.counts, other.passed) == (first.counts, first.passed) for other in others)


def test_the_ops_own_name_comes_first():
    def sum(x, dims, keepdim, axis="mine"):
        assert axis == "mine"
        return x.sum(dims or None, keepdims=keepdim)

    assert check(sum, "sum").ok


def test_a_functions_own_setting_does_not_receive_a_tensor():
    def maximum(left, right, *, b="mine"):
        assert b == "mine"
        return opgold.evaluate("maximum", left, right)

    assert check(maximum, "maximum").ok


def test_argmax_is_given_one_axis_at_most():
    seen = set()

    def argmax(x, dim=None, keepdim=False):
        seen.add(type(dim))
        return opgold.evaluate("argmax", x, dim, keepdim)

    assert check(argmax, "argmax").ok
    assert seen == {type(None), int}


def test_scale_is_only_ever_a_number():
    seen = set()

    def attend(query, key, value, scale=None):
        seen.add(type(scale))
        return opgold.evaluate("scaled_dot_product_attention", query, key, value)

    assert check(attend, "scaled_dot_product_attention").summary["fail"]
    assert seen == {float}


def test_unbiased_is_only_ever_a_bool():
    def var(x, dim, keepdim, unbiased):
        assert isinstance(unbiased, bool)
        return opgold.evaluate("var", x, dim, int(unbiased), keepdim)

    assert check(var, "var").ok


def test_claims_and_listed_cases_take_them():
    def ids(**settings):
        return [case.id for case in opgold.cases("sum", "f32", depth="quick", **settings)]

    spelled = {"attrs": {"axis": [-1, None], "keepdims": True}, "rank": {"input": 2}, "last_axis": {"of": "a"}}
    own = {"attrs": {"dims": [-1, None], "keepdim": True}, "rank": {"x": 2}, "last_axis": {"of": "x"}}
    assert ids(supports=spelled) == ids(supports=own)
    spelled = {"op": "sum", "shapes": {"input": [3, 4]}, "attrs": {"dim": 1}}
    assert ids(cases=[spelled]) == ids(cases=[{"op": "sum", "shapes": [[3, 4]], "attrs": {"dims": [1]}}])
    with pytest.raises(opgold.UsageError, match="given twice"):
        ids(supports={"attrs": {"axis": 0, "dim": 1}})


def test_a_program_takes_them():
    instruction = {"op": "sum", "inputs": {"input": "x"}, "attrs": {"axis": 1}, "outputs": ["y"]}
    inputs = {"x": {"dtype": "f32", "shape": X.shape}}
    program = opgold.Program({"format": 1, "inputs": inputs, "instructions": [instruction], "outputs": ["y"]})
    assert (program.run([X])["y"] == X.sum(1)).all()


def test_the_table_names_real_parameters():
    for names, spelled in BY_OP.items():
        for name in names.split():
            params = all_names()[name].params
            assert set(spelled.values()) <= set(params) and not set(spelled) & set(params), name
