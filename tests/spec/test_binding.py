import pickle

import numpy as np
import pytest

import opgold
from opgold.spec.dtypes import dtype_of

X = np.ones((2, 3), np.float32)


@pytest.mark.parametrize(
    ("op", "args", "kwargs", "error", "argument", "words"),
    [
        ("softmax", [], {}, opgold.ArgumentError, "x", "is required"),
        ("softmax", [X], {"dims": 0}, opgold.ArgumentError, "dims", "did you mean dim"),
        ("softmax", [X, 0], {"dim": 0}, opgold.ArgumentError, "dim", "given twice"),
        ("exp", [X, X], {}, opgold.ArgumentError, "argument 2", "one too many"),
        ("softmax", [X, 1.0], {}, opgold.ArgumentError, "dim", "integer"),
        ("softmax", [X, 2], {}, opgold.ShapeError, "dim", "[-2, 1]"),
        ("softmax", [X], {"dtype": "f33"}, opgold.DTypeError, "dtype", "did you mean f32"),
        ("softmax", [X.astype(int)], {}, opgold.DTypeError, "x", "floats"),
        ("softmax", ["text"], {}, opgold.ArgumentError, "x", "a tensor"),
        ("softmax", [[[1.0], [1.0, 2.0]]], {}, opgold.ArgumentError, "x", "cannot be read"),
        ("exp", [np.array(["a"])], {}, opgold.DTypeError, "x", "unknown dtype"),
        ("gelu", [X, "erf"], {}, opgold.ArgumentError, "approximate", "none, tanh"),
        ("layer_norm", [X], {"eps": -1}, opgold.ArgumentError, "eps", "at least 0"),
        ("matmul", [X, X.T], {"situ_beta": 2}, opgold.ArgumentError, "situ_beta", "no meaning"),
        ("gather", [X, 1, [[-1]]], {}, opgold.DataError, "index", "holds -1"),
        ("add_", [X[0], X], {}, opgold.ShapeError, "x", "cannot hold"),
        ("exp_", [X.astype(">f4")], {}, opgold.ArgumentError, "x", "native byte order"),
        ("exp_", [[1.0]], {}, opgold.ArgumentError, "x", "writable array"),
        ("div_", [X.astype(int), 2], {}, opgold.DTypeError, "x", "cannot hold"),
        ("add", [np.broadcast_to(X[0, 0], (2**20, 1)), np.ones(2**20)], {}, opgold.ShapeError, "y", "2^34"),
    ],
)
def test_an_error_names_the_op_the_argument_and_the_rule(op, args, kwargs, error, argument, words):
    with pytest.raises(error) as caught:
        opgold.evaluate(op, *args, **kwargs)
    assert (caught.value.op, caught.value.argument) == (op, argument)
    assert words in caught.value.rule
    assert str(pickle.loads(pickle.dumps(caught.value))) == f"{op}: {argument} {caught.value.rule}"


def test_a_remembered_binding_tells_equal_scalars_apart():
    x = np.array([True])
    assert [opgold.evaluate("add", x, one).dtype for one in (True, 1, 1.0)] == [bool, np.int64, np.float32]
    assert [np.signbit(opgold.evaluate("mul", X, zero)).all() for zero in (0.0, -0.0)] == [False, True]


def test_an_error_of_a_backward_call_blames_its_own_argument_among_equal_ones():
    x = np.ones((2, 2), np.float32)
    with pytest.raises(opgold.ShapeError, match="renorm_backward: dim must be in"):
        opgold.evaluate("renorm_backward", x, x, p=2, dim=2, maxnorm=1)


def test_an_unknown_op_gets_a_suggestion():
    with pytest.raises(opgold.OpError, match="did you mean softmax"):
        opgold.evaluate("sofmax", X)


@pytest.mark.parametrize("spelling", ["f16", "F16", "float16", "half", "torch.float16", np.float16, np.dtype("f2")])
def test_dtype_spellings(spelling):
    assert opgold.evaluate("cast", X, spelling).dtype == np.float16


def test_a_dtype_equals_its_name_and_works_in_numpy():
    assert {"i8": 1}[dtype_of("int8")] == 1
    assert X.astype(dtype_of("i8")).dtype == np.int8


def test_in_place_a_dtype_must_be_the_receivers():
    x = np.array([100, 100], np.int8)
    assert opgold.evaluate("cumsum_", x, 0, "i8").tolist() == x.tolist() == [100, -56]
    with pytest.raises(opgold.OpError, match="dtype must be i8 in place"):
        opgold.evaluate("cumsum_", x, 0, "i64")
