"""An assertion says what the errors look like, and which input values gave the wrong element."""

import re

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

import opgold
from opgold.oracle.failures.heat import heat_map

X = np.random.default_rng(0).standard_normal((40, 50), np.float32)


def message(op, got, *inputs, **attributes):
    with pytest.raises(opgold.ConformanceError) as caught:
        opgold.assert_conforms(op, got, *inputs, **attributes)
    return dict(re.findall(r"^  (\w+) +(.*)$", str(caught.value), re.MULTILINE))


def filled(y, where, value=0):
    y = y.copy()
    y[where] = value
    return y


SHAPES = {
    "a constant factor: each element is 0.125 times the expected value": lambda y: y / 8,
    "a constant factor: each wrong one is -1 times the expected value": np.abs,
    "an unwritten tail: the last 2 of 50 elements of each row hold 0.0": lambda y: filled(y, np.s_[:, 48:]),
    "an unwritten tail: the last 8 of 40 elements along axis 0 hold nan": lambda y: filled(y, np.s_[32:], np.nan),
    "an unwritten tail: the ends of axes 0 and 1 hold 0.0": lambda y: filled(filled(y, np.s_[32:]), np.s_[:, 48:]),
    "an unwritten tile: the elements [16:32, 0:16] hold 0.0": lambda y: filled(y, np.s_[16:32, :16]),
    "a wrong tail: only the last 2 of 50 elements of each row are wrong": lambda y: filled(
        y, np.s_[:, 48:], 9 + y[:, :2]
    ),
    "shifted elements: the elements lie 1 place too late": lambda y: np.roll(y, 1, -1),
    "shifted elements: the elements lie 2 places too early along axis 0": lambda y: np.roll(y, -2, 0),
    "transposed elements: it is the expected output, stored with its last two axes swapped": lambda y: y.T.reshape(
        y.shape
    ),
    "right values in wrong places: the wrong elements are the expected ones in another order": lambda y: y[:, ::-1],
    "a factor for each row: the wrong elements of a row are all off by one factor": lambda y: y * (2 + y[:, :1] ** 2),
}


@pytest.mark.parametrize(("words", "spoil"), SHAPES.items(), ids=range(len(SHAPES)))
def test_a_shape_of_error_is_named(words, spoil):
    assert message("sin", spoil(np.sin(X)), X)["cause"] == words


@pytest.mark.parametrize("spoil", [np.cos, lambda y: y + 0.5, lambda y: np.maximum(y, 0), lambda y: filled(y, (3, 4))])
def test_no_shape_is_named_where_there_is_none(spoil):
    assert "cause" not in message("sin", spoil(np.sin(X)), X)


def test_a_complex_output_has_shapes_too():
    z = (X + 1j * X[::-1]).astype(np.complex64)
    assert "the last 2 of 50 elements of each row" in message("neg", filled(-z, np.s_[:, 48:]), z)["cause"]
    assert "1 place too late" in message("neg", np.roll(-z, 1), z)["cause"]


def test_ignored_strides_are_named():
    x = X[:, ::2]
    got = as_strided(x, x.shape, (4 * x.shape[1], 4)).sum(-1)
    assert message("sum", got, x, dim=-1)["cause"].startswith("ignored strides")


def test_an_ignored_parameter_is_named():
    assert message("tril", np.tril(X), X, diagonal=2)["cause"] == "the parameter diagonal is ignored"


def test_the_values_are_those_that_the_wrong_element_reads():
    x, other = np.float32([[300, -300, 1], [1, 2, 3]]), np.float32([[1, 2], [3, 4], [5, 6]])
    assert message("add", filled(x + x[1], (0, 1)), x, x[1])["values"] == "x[0, 1] = -300.0; other[1] = 2.0"
    found = message("matmul", filled(x @ other, (1, 0)), x, other)
    assert found["values"] == "x[1, :] = [1.0, 2.0, 3.0]; other[:, 0] = [1.0, 3.0, 5.0]"
    rows = np.arange(40, dtype=np.float32).reshape(2, 20)
    assert message("sum", np.float32([190, 0]), rows, dim=1)["values"] == "x[1, :] has 20 values from 20 to 39"


def test_a_heat_map_keeps_a_single_wrong_element():
    wrong = np.zeros((2, 24, 640), bool)
    wrong[0, 0, 0] = wrong[1, 22:, 630:] = True
    rows = heat_map("", wrong).rows
    assert (len(rows), rows[0], rows[-1], set("".join(rows[1:-1]))) == (24, "1" + "0" * 63, "0" * 63 + "9", {"0"})
