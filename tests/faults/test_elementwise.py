import numpy as np
import pytest
from ml_dtypes import bfloat16, float8_e4m3fn

from opgold.spec.dtypes import dtype_of
from opgold.spec.promotion import promote


def promoted(*operands):
    """The result's dtype, then each operand in the compute type. A scalar is not rounded to 16 bits on the way."""
    dtype = promote(operands)
    compute = dtype.compute if dtype.inexact else dtype
    return dtype, *(np.asarray(x.astype(dtype) if np.ndim(x) else x).astype(compute) for x in operands)


def activate(y, activation):
    if activation not in (None, "relu"):
        raise NotImplementedError
    return np.maximum(y, 0) if activation else y


def add(x, other, alpha, activation, *, plus=np.add, stretch=np.broadcast_to, store=np.ndarray.astype):
    dtype, x, other = promoted(x, other)
    other = other if alpha == 1 else np.asarray(alpha).astype(x.dtype) * other
    y = plus(x, stretch(other, np.broadcast_shapes(x.shape, other.shape)))
    return store(np.asarray(activate(y, activation)), dtype)


def sub(x, other, *, minus=np.subtract):
    dtype, x, other = promoted(x, other)
    return minus(x, other).astype(dtype)


def mul(x, other, *, times=np.multiply):
    dtype, x, other = promoted(x, other)
    return times(x, other).astype(dtype)


def truncated_quotient(x, other):
    if x.dtype.kind == "f":
        return np.trunc(x / other)
    return x // other + ((x % other != 0) & ((x < 0) != (other < 0)))


def div(x, other, rounding_mode, *, over=np.divide, floor=np.floor_divide, trunc=truncated_quotient):
    dtype, x, other = promoted(x, other)
    if rounding_mode:
        return {"floor": floor, "trunc": trunc}[rounding_mode](x, other).astype(dtype)
    return over(x, other).astype(dtype) if dtype.inexact else over(x.astype("f4"), other.astype("f4"))


def remainder(x, other, *, modulo=np.remainder):
    dtype, x, other = promoted(x, other)
    return modulo(x, other).astype(dtype)


def maximum(x, other, *, larger=np.maximum):
    dtype, x, other = promoted(x, other)
    return larger(x, other).astype(dtype)


def exp(x, *, function=np.exp):
    return function(x.astype(np.promote_types(x.dtype, "f4"))).astype(x.dtype)


def log(x, *, function=np.log):
    return exp(x, function=function)


def tanh(x, *, function=np.tanh):
    return exp(x, function=function)


def fmod(x, other, *, modulo=np.fmod):
    return remainder(x, other, modulo=modulo)


def wrapping_power(x, exponent):
    if x.dtype.kind in "fc":
        return np.float_power(x, exponent)
    return np.where((exponent < 0) & (np.abs(x) != 1), 0, x.astype("u8") ** exponent.astype("u8")).astype(x.dtype)


def pow(x, exponent, *, power=wrapping_power):
    dtype, x, exponent = promoted(x, exponent)
    return power(x, exponent).astype(dtype)


def power_by_atan(z, w):
    return np.where(z == 0, z**w, np.exp(w * (np.log(np.abs(z)) + 1j * np.arctan(z.imag / z.real))))


def conj(x, *, function=np.conj):
    return function(x)


def sin(x, *, function=np.sin):
    return function(x.astype("f8")).astype(x.dtype)


def log1p(x, *, function=np.log1p):
    return function(x)


def sinh(x, *, function=np.sinh):
    return function(x)


def round(x, decimals, *, nearest=np.rint):
    scale = 10.0**decimals
    return (nearest(x.astype("f8") * scale) / scale).astype(x.dtype) if decimals else nearest(x)


def hypot(x, other, *, length=np.hypot):
    return mul(x, other, times=length)


def odd_f32(x):
    """Rounded to odd, so that a second rounding to a narrower type does no harm."""
    near = x.astype("f4")
    even = (near.view("u4") & 1 == 0) & (near != x) & np.isfinite(near)
    return np.where(even, np.nextafter(near, np.where(x > near, np.inf, -np.inf).astype("f4")), near)


def cast(x, target, *, before=lambda x, _: x):
    target = dtype_of(target)
    x = np.asarray(before(x, target))
    if target.inexact and target.dtype.itemsize < 4:
        x = odd_f32(x.astype(np.longdouble))
    elif target.name in ("i4", "u4"):
        x = x.astype("i8")
    return x.astype(target)


def into(dtype, change):
    """A cast that is wrong for one target only."""
    return {"before": lambda x, target: change(x) if target.dtype == dtype else x}


def in_lanes(width, vector, scalar):
    """Whole vectors take one path, and the elements left over another."""

    def function(*operands):
        y = scalar(*operands)
        whole = np.arange(y.size).reshape(y.shape) < y.size // width * width
        return np.where(whole, vector(*operands), y)

    return function


def through(dtype, function):
    return lambda *operands: function(*(x.astype(dtype) for x in operands)).astype(operands[0].dtype)


def unwritten(lost):
    """The elements that `lost` picks by position and count stay zero."""
    return {"store": lambda y, dtype: np.where(lost(np.arange(y.size).reshape(y.shape), y.size), 0, y).astype(dtype)}


def chopped(x, bits=16):
    return (np.asarray(x, "f4").view("u4") >> bits << bits).view("f4")


def flushed(x):
    return np.where(np.abs(x) < 2.0**-14, x * 0, x)


def as_contiguous(x):
    return np.resize(np.frombuffer(x.base, x.dtype), x.shape) if not x.flags.c_contiguous else x


def add_into_x(x, other, alpha, activation):
    y = add(x, other, alpha, activation)
    if (y.shape, y.dtype) == (x.shape, x.dtype):
        x[...] = y
    return y


def by_quotient(x, other):
    return x - np.floor(x / other) * other


def by_overflowing_quotient(x, other):
    return np.where(np.isfinite(x / other) | ~np.isfinite(x), np.remainder(x, other), by_quotient(x, other))


def fmod_with_overflow(x, other):
    return np.where(np.isinf(x / other), np.nan, np.fmod(x, other))


def polynomial_exp(x):
    whole = np.rint(np.clip(x, -200, 200).astype("f8") / np.log(2))
    y = np.polyval(1 / np.array([120, 24, 6, 2, 1, 1]), x - whole * np.log(2)) * 2**whole
    return np.where(np.abs(x) < 200, y, np.exp(x))


def series_log(x):
    fraction, exponent = np.frexp(x.astype("f8") * np.sqrt(2))
    s = (fraction * np.sqrt(2) - 1) / (fraction * np.sqrt(2) + 1)
    return np.where((x > 0) & (x < np.inf), 2 * (s + s**3 / 3 + s**5 / 5) + (exponent - 1) * np.log(2), np.log(x))


FAULTS = {
    (add, "f32"): {
        "tail lost": ("value", unwritten(lambda i, n: i >= n // 4 * 4)),
        "tail lost past 1024": ("value", unwritten(lambda i, n: (n > 1024) & (i >= n // 8 * 8))),
        "last block lost at multiples of 1024": ("value", unwritten(lambda i, n: (n % 1024 == 0) & (i >= n - 1024))),
        "16-bit index": ("value", unwritten(lambda i, _: i > 65535)),
        "grid capped at a million": ("value", unwritten(lambda i, _: i >= 1 << 20)),
        "broadcast by repeating the buffer": ("value", {"stretch": np.resize}),
        "broadcast wrong at rank 5": (
            "value",
            {"stretch": lambda x, shape: (np.resize if len(shape) > 4 else np.broadcast_to)(x, shape)},
        ),
        "alpha ignored": ("value", lambda x, other, activation, **_: add(x, other, 1, activation)),
        "alpha ignored at multiples of 64": (
            "value",
            lambda x, other, alpha, activation: add(x, other, alpha if x.size % 64 else 1, activation),
        ),
        "activation ignored past 4096": (
            "value",
            lambda x, other, alpha, activation: add(x, other, alpha, None if x.size > 4096 else activation),
        ),
        "strides ignored": ("value", lambda x, other, **rest: add(as_contiguous(x), other, **rest)),
        "strides ignored where rows are multiples of 32": (
            "value",
            lambda x, other, **rest: add(as_contiguous(x) if x.ndim and x.shape[-1] % 32 == 0 else x, other, **rest),
        ),
        "input overwritten": ("overwrite", add_into_x),
        "accumulator starts from +0": ("zero-sign", {"plus": lambda x, other: 0 + x + other}),
        "result keeps the dtype of x": ("dtype", lambda x, other, **rest: add(x, other, **rest).astype(x.dtype)),
    },
    (add, "bf16"): {"truncating store": ("value", {"store": lambda y, dtype: chopped(y).astype(dtype)})},
    (add, "i64"): {"through f64": ("value", {"plus": through("f8", np.add)})},
    (sub, "f16"): {
        "negated reverse difference": ("zero-sign", {"minus": lambda x, other: -(other - x)}),
        "subnormal results flushed": ("value", {"minus": lambda x, other: flushed(x - other)}),
        "operands swapped when x is broadcast": (
            "value",
            {"minus": lambda x, other: other - x if x.size < other.size else x - other},
        ),
    },
    (sub, "u8"): {"saturating": ("value", {"minus": lambda x, other: np.maximum(x, other) - other})},
    (mul, "f16"): {
        "subnormal inputs flushed": ("value", {"times": lambda x, other: flushed(x) * flushed(other)}),
        "zero short-circuits": ("nan", {"times": lambda x, y: np.where((x == 0) & np.isinf(y), 0, x * y)}),
        "saturating": ("inf", {"times": lambda x, other: np.clip(x * other, -65504, 65504)}),
    },
    (mul, "complex64"): {"conjugated": ("value", {"times": lambda x, other: x * other.conj()})},
    (div, "f32"): {
        "12-bit reciprocal": ("value", {"over": lambda x, other: x * chopped(1 / other, 11)}),
        "eps in the divisor": ("value", {"over": lambda x, other: x / (other + 1e-12)}),
        "trunc floors": ("value", {"trunc": np.floor_divide}),
    },
    (div, "i32"): {
        "floor truncates": ("value", {"floor": truncated_quotient}),
        "through f32": ("value", {"floor": through("f4", np.floor_divide)}),
    },
    (remainder, "f32"): {
        "sign of the dividend": ("value", {"modulo": np.fmod}),
        "quotient in vector lanes": ("value", {"modulo": in_lanes(16, by_quotient, np.remainder)}),
        "quotient overflows in vector lanes": ("inf", {"modulo": in_lanes(16, by_overflowing_quotient, np.remainder)}),
        "through an f64 quotient": ("value", {"modulo": through("f8", by_quotient)}),
    },
    (maximum, "f32"): {
        "NaN lost": ("nan", {"larger": np.fmax}),
        "NaN lost on the left only": ("nan", {"larger": lambda x, other: np.where(x > other, x, other)}),
        "NaN lost in the tail only": ("nan", {"larger": in_lanes(8, np.maximum, np.fmax)}),
    },
    (maximum, "u64"): {"compared as signed": ("value", {"larger": through("i8", np.maximum)})},
    (exp, "f32"): {
        "degree-5 polynomial": ("value", {"function": polynomial_exp}),
        "argument clamped at 88": ("value", {"function": lambda x: np.exp(np.where(x < 88.7, np.minimum(x, 88), x))}),
        "zero below -80": ("value", {"function": lambda x: np.where(x < -80, 0, np.exp(x))}),
        "clamp loses NaN": ("nan", {"function": lambda x: np.exp(np.fmax(x, -200))}),
    },
    (exp, "f16"): {
        "one wrong table entry": ("value", {"function": lambda x: np.exp(np.where(x == 1.2001953125, 1.21, x))}),
    },
    (exp, "f64"): {"through f32": ("value", {"function": through("f4", np.exp)})},
    (log, "f32"): {
        "three-term series": ("value", {"function": series_log}),
        "absolute error near 1": ("value", {"function": lambda x: np.log(x * 2) - np.log(np.float32(2))}),
        "sign bit dropped": ("nan", {"function": lambda x: np.log(np.abs(x))}),
    },
    (log, "complex64"): {
        "phase from atan": ("value", {"function": lambda z: np.log(np.abs(z)) + 1j * np.arctan(z.imag / z.real)}),
        "branch cut ignores the sign of zero": ("value", {"function": lambda z: np.log(z + 0j)}),
    },
    (tanh, "f32"): {
        "quotient of exponentials overflows": ("nan", {"function": lambda x: np.expm1(2 * x) / (np.exp(2 * x) + 1)}),
        "cancels near zero": ("value", {"function": lambda x: np.copysign(1 - 2 / (np.exp(2 * x) + 1), x)}),
        "saturates from 5": ("value", {"function": lambda x: np.where(np.abs(x) > 5, np.sign(x), np.tanh(x))}),
        "negative zero lost": ("zero-sign", {"function": lambda x: np.tanh(x) + 0}),
    },
    (fmod, "f32"): {
        "sign of the divisor": ("value", {"modulo": np.remainder}),
        "quotient overflows in vector lanes": ("nan", {"modulo": in_lanes(16, fmod_with_overflow, np.fmod)}),
        "negative zero lost": ("zero-sign", {"modulo": lambda x, other: np.fmod(x, other) + 0}),
    },
    (pow, "complex64"): {"phase from atan": ("value", {"power": power_by_atan})},
    (pow, "f32"): {
        "through an f32 logarithm": ("value", {"power": lambda x, y: np.where(x > 0, np.exp(y * np.log(x)), x**y)}),
        "negative bases refused": ("nan", {"power": lambda x, y: np.where(x < 0, np.nan, np.float_power(x, y))}),
    },
    (pow, "i64"): {
        "through f64": ("value", {"power": lambda x, y: np.where(y < 0, wrapping_power(x, y), np.float_power(x, y))}),
    },
    (conj, "complex64"): {
        "values not negated": ("value", {"function": np.copy}),
        "subtracted from zero": ("zero-sign", {"function": lambda z: np.where(z.imag == 0, z, z.conj())}),
    },
    (sin, "f32"): {
        "reduced by an f32 period": ("value", {"function": lambda x: np.sin(np.fmod(x, float(np.float32(2 * np.pi))))}),
        "reduced by an f64 period": ("value", {"function": lambda x: np.sin(np.fmod(x, 2 * np.pi))}),
    },
    (log1p, "f32"): {"rounds 1 + x": ("value", {"function": lambda x: np.log(1 + x)})},
    (sinh, "f32"): {
        "exponential overflows": ("inf", {"function": lambda x: np.where(np.isinf(np.exp(x)), np.inf, np.sinh(x))}),
        "cancels near zero": ("value", {"function": lambda x: np.exp(x) / 2 - np.exp(-x) / 2}),
    },
    (round, "f32"): {
        "ties away from zero": ("value", {"nearest": lambda x: np.where(x % 1 == 0.5, x + np.sign(x) / 2, np.rint(x))}),
        "adds a half": ("value", {"nearest": lambda x: np.where(x % 1 == 0.5, np.rint(x), np.floor(x + 0.5))}),
        "through i32": ("value", {"nearest": lambda x: np.copysign(np.rint(x).astype("i4"), x).astype(x.dtype)}),
    },
    (hypot, "f32"): {
        "squares overflow": ("inf", {"length": lambda x, y: np.where(x * x == np.inf, np.inf, np.hypot(x, y))}),
        "squares underflow": ("value", {"length": lambda x, y: np.where(x * x + y * y == 0, 0, np.hypot(x, y))}),
    },
    (cast, "f32"): {
        "fp8 through f16": ("value", into(float8_e4m3fn, lambda x: x.astype("f2"))),
        "bf16 truncated": ("value", into(bfloat16, chopped)),
        "bf16 ties away from zero": ("value", into(bfloat16, lambda x: chopped((x.view("u4") + 0x8000).view("f4")))),
        "f16 subnormals flushed": ("value", into("f2", flushed)),
        "f16 saturates": ("inf", into("f2", lambda x: np.where(np.isinf(x), x, np.clip(x, -65504, 65504)))),
        "f16 overflows before the tie": ("inf", into("f2", lambda x: np.where(np.abs(x) > 65504, x * np.inf, x))),
        "i32 rounded": ("value", into("i4", np.rint)),
        "i8 clamped to 127 either way": ("value", into("i1", lambda x: np.clip(x, -127, 127))),
        "i64 through i32": ("value", into("i8", lambda x: x.astype("i4"))),
        "u32 through i32": ("value", into("u4", lambda x: np.minimum(x, 2.0**31))),
        "bool through an integer": ("value", into("?", np.trunc)),
    },
    (cast, "f64"): {"f16 through f32": ("value", into("f2", lambda x: x.astype("f4")))},
    (cast, "i64"): {
        "f32 through f64": ("value", into("f4", lambda x: x.astype("f8"))),
        "u8 saturates": ("value", into("u1", lambda x: np.clip(x, 0, 255))),
        "bool from the low word": ("value", into("?", lambda x: x.astype("i4"))),
    },
}


def test_twin_passes(cases, twin):
    cases.assert_pass(twin)


def test_fault_is_caught(cases, fault, kind):
    cases.assert_catch(fault, kind)


@pytest.mark.parametrize("op", ["remainder", "fmod"])
def test_remainder_of_a_huge_quotient_is_right_in_lanes_and_tail(evaluate, op):
    y = evaluate(op, np.full(17, 1e30, "f4"), np.full(17, 3e-10, "f4"))
    assert (y == np.float32(2.43175757e-10)).all()


def test_adding_an_overlapping_transpose_in_place(evaluate):
    x = np.array([[0, 1], [2, 3]], "f4")
    evaluate("add_", x, x.T)
    assert x.tolist() == [[0, 3], [3, 6]]


def test_a_complex_power_takes_its_phase_from_both_signs(evaluate):
    y = evaluate("pow", np.complex64([-1.2 + 0.1j]), np.float32([2.2]))
    np.testing.assert_allclose(y, [1.35806565 + 0.648345996j], rtol=1e-6)


def test_the_conjugate_of_a_view_is_negated(evaluate):
    assert evaluate("conj", np.complex64([1 + 2j, 5])[::2]).tolist() == [1 - 2j]
