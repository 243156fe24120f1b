from fractions import Fraction

import numpy as np
import pytest
from onnx_nodes import assert_agrees, run_node

import opgold

BACKENDS = pytest.mark.parametrize("backend", ["reference", pytest.param("cpu", marks=pytest.mark.one_in(8))])


def zero_point(call, name):
    return np.asarray(call[f"{name}_zero_point"]).astype(call[name].dtype)


def scale(call, name):
    return np.asarray(call[f"{name}_scale"], "f4")


def unsigned(call, name):
    """The same numbers in u8. Without VNNI, ONNX Runtime's u8 by i8 kernel saturates pairs of products."""
    offset = -np.iinfo(call[name].dtype).min
    return [(each.astype("i4") + offset).astype("u1") for each in (call[name], zero_point(call, name))]


def needs(condition):
    if not condition:
        raise NotImplementedError


def windows(call):
    needs(call["x"].ndim == call["weight"].ndim)
    return {
        "strides": call["stride"],
        "pads": call["padding"] * 2,
        "dilations": call["dilation"],
        "group": call["groups"],
    }


def matmul_integer(call):
    (x, x_zero), (other, other_zero) = unsigned(call, "x"), unsigned(call, "other")
    needs(x_zero.size == 1 >= x_zero.ndim and other_zero.ndim < 2 == other.ndim)
    return run_node("MatMulInteger", [x, other, x_zero, other_zero])


def conv_integer(call):
    (x, x_zero), (weight, weight_zero) = unsigned(call, "x"), unsigned(call, "weight")
    needs(weight_zero.size == 1 and call["bias"] is None)
    return run_node("ConvInteger", [x, weight, x_zero, weight_zero], **windows(call))


def quantized(kind, call, right, *more, **attributes):
    (x, x_zero), (other, other_zero) = unsigned(call, "x"), unsigned(call, right)
    dtype = call["y_zero_point"].dtype
    offset, other_scale = -np.iinfo(dtype).min, scale(call, right)
    needs(x_zero.size == scale(call, "x").size == 1 >= x_zero.ndim and np.ptp(other_zero) == 0 and other_scale.ndim < 2)
    other_zero = np.full(other_scale.shape, other_zero.flat[0])
    y_zero = (call["y_zero_point"].astype("i4") + offset).astype("u1")
    inputs = [x, scale(call, "x"), x_zero, other, other_scale, other_zero, scale(call, "y"), y_zero, *more]
    return (run_node(kind, inputs, opset=20, **attributes).astype("i4") - offset).astype(dtype)


def qlinear_matmul(call):
    return quantized("QLinearMatMul", call, "other")


def qlinear_conv(call):
    return quantized("QLinearConv", call, "weight", call["bias"], **windows(call))


@pytest.mark.parametrize("outside", [matmul_integer, conv_integer, qlinear_matmul, qlinear_conv])
def test_onnx_runtime_agrees(outside):
    assert_agrees(outside.__name__, outside, at_least=20, dtype="i8")


def doubly_rounded(x, multiplier, shift):
    """gemmlowp's two steps, on sign and magnitude."""
    product = x * 2 ** max(shift, 0) * multiplier
    high = int(Fraction(product + (2**30 if product >= 0 else 1 - 2**30), 2**31))
    return int(Fraction(abs(high), 2 ** max(-shift, 0)) + Fraction(1, 2)) * (1 if high >= 0 else -1)


RULES = {
    "double": doubly_rounded,
    "single": lambda x, multiplier, shift: (x * multiplier * Fraction(2) ** (shift - 31) + Fraction(1, 2)) // 1,
    "float": lambda x, multiplier, shift: round(x * multiplier * Fraction(2) ** (shift - 31)),
}


@BACKENDS
@pytest.mark.parametrize("rounding", RULES)
def test_requantize_is_exact_over_its_whole_range(rounding, backend):
    rng = np.random.default_rng(0)
    x = rng.integers(-(2**31), 2**31, 2000) >> rng.integers(0, 31, 2000)
    multiplier = np.where(rng.random(2000) < 0.5, 2**30, rng.integers(0, 2**31, 2000))
    shift = rng.integers(-31, 32, 2000) >> rng.integers(0, 4, 2000)
    x[:2], multiplier[:2], shift[:2] = [-(2**31), 2**31 - 1], 2**31 - 1, [-31, 31]
    wanted = [RULES[rounding](*each) for each in zip(x.tolist(), multiplier.tolist(), shift.tolist(), strict=True)]
    wanted = [min(max(each - 5, -(2**31)), 2**31 - 1) for each in wanted]
    arguments = x.astype("i4"), multiplier, shift, -5, rounding, "i32"
    assert opgold.evaluate("requantize", *arguments, backend=backend).tolist() == wanted
    expectation = opgold.expect("requantize", *arguments)
    assert expectation.lo.tolist() == expectation.hi.tolist() == wanted


@BACKENDS
def test_a_sum_past_32_bits_wraps(backend):
    x = np.full((1, 33_100), 255, "u1")
    assert opgold.evaluate("matmul_integer", x, x.T, backend=backend).item() == 33_100 * 255 * 255 - 2**32
