import numpy as np
import pytest
from seeded import normal

import opgold
from opgold import QTensor, Tensor

X, WEIGHT = normal(0, (3, 64), (5, 64))


def test_a_qtensor_stands_for_its_parts():
    scale, zero = np.full((5, 2), 0.25, "f4"), np.full((5, 2), 100, "u1")
    q = Tensor(WEIGHT).quantize(scale, zero, block_size=32)
    assert isinstance(q, QTensor) and q.is_quantized() and not q.codes.is_quantized()
    assert (q.shape, q.quant_axis, q.block_size, q.scheme) == ((5, 64), 1, 32, None)
    np.testing.assert_array_equal(q.dequantize(), np.rint(WEIGHT * 4) / 4)

    wanted = opgold.evaluate("qlinear_woq", X, np.asarray(q.codes), scale=scale, zero_point=zero, block_size=32)
    np.testing.assert_array_equal(opgold.evaluate("qlinear_woq", X, q), wanted)
    np.testing.assert_array_equal(opgold.expect("qlinear_woq", X, weight=q.copy(force_copy=True)).value, wanted)
    opgold.assert_conforms("qlinear_woq", Tensor(X).qlinear_woq(q), X, q)
    opgold.assert_conforms(lambda x: x.qlinear_woq(q), wanted, X)
    opgold.assert_conforms(lambda x, weight: x.qlinear_woq(weight), wanted, X, q)
    with pytest.raises(opgold.ConformanceError, match="FAIL"):
        opgold.assert_conforms("qlinear_woq", X @ WEIGHT.T, X, q)


def test_a_scheme_keeps_the_shape_of_its_numbers():
    q = Tensor(WEIGHT).quantize_to_scheme("Q4_0")
    assert (q.shape, q.numel, q.codes.shape, q.nbytes, q.scheme) == ((5, 64), 320, (5, 36), 180, "q4_0")
    assert repr(q).startswith("QTensor([5, 64], codes=Tensor(u8[5, 36]")
    same = QTensor(np.asarray(q.codes), scheme="q4_0")
    np.testing.assert_array_equal(opgold.evaluate("dequantize", same), q.shallow_clone().dequantize())


def test_quantizing_into_a_qtensor_keeps_its_scale():
    q = QTensor(np.zeros(2, "i1"), 0.5)
    assert Tensor(np.array([1, -2], "f4")).quantize_inplace_to_quantized(q).is_alias_of(q)
    assert q.codes.tolist() == [2, -4]
    opgold.evaluate("quantize_inplace_to_quantized", np.array([3, 4], "f4"), q)
    assert q.dequantize().tolist() == [3, 4]


def test_misuse_is_refused():
    q = Tensor(WEIGHT).quantize(0.5, out_dtype="i8")
    with pytest.raises(opgold.ArgumentError, match="linear: weight cannot be a quantized tensor"):
        opgold.evaluate("linear", X, q)
    with pytest.raises(opgold.ArgumentError, match="scale is given twice"):
        opgold.evaluate("qlinear_woq", X, q, scale=2)
    with pytest.raises(opgold.ShapeError, match="scale must have one element"):
        QTensor(np.zeros((2, 3), "i1"), np.ones(2, "f4"))
    first, second = (
        Tensor(np.ones((1, 32, 32), "f4")).quantize_to_scheme("q8_0"),
        QTensor(np.ones((1, 32, 32), "i1"), 1),
    )
    with pytest.raises(opgold.ArgumentError, match="fc2_experts must have the scheme of the others"):
        opgold.evaluate("qmoe_woq", X[:, :32], X[:, :1], first, second, 1)
