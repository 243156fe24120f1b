import numpy as np
import pytest

import opgold


def check(**functions):
    return opgold.check({"DIALECT": "burn", **functions}, dtypes=["i64"])


def int_div(lhs, rhs):
    return (lhs - np.fmod(lhs, rhs)) // rhs


def int_scatter(dim, tensor, indices, value, combine=np.add):
    y, where = tensor.copy(), list(np.indices(indices.shape))
    where[dim] = indices
    combine.at(y, tuple(where), value)
    return y


def int_max_dim(tensor, dim):
    return tensor.max(dim, keepdims=True)


def test_a_backend_in_burns_terms_passes():
    report = check(int_div=int_div, int_scatter=int_scatter, int_max_dim=int_max_dim)
    assert report.ok and report.summary["unsupported"] == 0
    assert {result.op for result in report.results} == {"burn.int_div", "burn.int_scatter", "burn.int_max_dim"}


@pytest.mark.parametrize(
    ("name", "wrong"),
    [
        ("int_div", lambda lhs, rhs: lhs // rhs),
        ("int_div", lambda lhs, rhs: (lhs.astype(np.float32) / rhs).astype(lhs.dtype)),
        ("int_remainder_scalar", lambda lhs, rhs: np.fmod(lhs, rhs)),
        ("int_greater", lambda lhs, rhs: lhs - rhs > 0),
        ("int_sum", lambda tensor: tensor.sum()),
        ("int_mean_dim", lambda tensor, dim: tensor.sum(dim, keepdims=True) // tensor.shape[dim]),
        ("int_scatter", lambda dim, tensor, indices, value: int_scatter(dim, tensor, indices, value, np.maximum)),
        ("int_repeat_dim", lambda tensor, dim, times: tensor.repeat(times, dim)),
        ("int_chunk", lambda tensor, chunks, dim: np.array_split(tensor, chunks, dim)),
        ("int_powf_scalar", lambda lhs, rhs: lhs ** int(rhs)),
        ("int_argmax", lambda tensor, dim: tensor.shape[dim] - 1 - np.flip(tensor, dim).argmax(dim, keepdims=True)),
    ],
)
def test_a_wrong_integer_rule_is_caught(name, wrong):
    kinds = {verdict.kind for result in check(**{name: wrong}).results for verdict in result.failures.values()}
    assert kinds and "error" not in kinds


def test_core_ops_are_not_looked_up_in_a_dialects_backend():
    report = opgold.check({"DIALECT": "tenferro", "add": np.add}, ["add", "tenferro.add"], ["i32"], depth="quick")
    assert [bool(result.counts["pass"]) for result in report.results] == [False, True]


def test_a_hundred_entries_in_eight_chunks(evaluate):
    assert [len(piece) for piece in evaluate("burn.int_chunk", np.arange(100), 8, 0)] == [13] * 7 + [9]
