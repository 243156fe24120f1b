import numpy as np

from opgold.spec.promotion import promote


def promoted(*operands):
    dtype = promote(operands)
    return (np.asarray(each).astype(dtype) for each in operands)


def le(x, other, *, holds=np.less_equal):
    return holds(*promoted(x, other))


def isclose(x, other, rtol, atol, equal_nan, *, close=np.isclose):
    return close(x, other, rtol, atol, equal_nan)


def allclose(x, other, rtol, atol, equal_nan, *, seen=lambda close: close):
    return np.asarray(seen(np.isclose(x, other, rtol, atol, equal_nan).ravel()).all())


def logical_and(x, other, *, both=np.logical_and):
    return both(*promoted(x, other))


def where(x, input, other, *, pick=np.where):
    return pick(x, *promoted(input, other))


def bitwise_right_shift(x, other, *, shift=np.right_shift):
    return shift(*promoted(x, other))


def as_type(dtype, function):
    return lambda x, other: function(x.astype(dtype), other.astype(dtype))


FAULTS = {
    (le, "f16"): {
        "not greater": ("value", {"holds": lambda x, other: ~(x > other)}),
        "sign of a difference": ("value", {"holds": lambda x, other: x - other <= 0}),
        "strict": ("value", {"holds": np.less}),
    },
    (le, "i64"): {
        "through f64": ("value", {"holds": as_type("f8", np.less_equal)}),
        "difference wraps": ("value", {"holds": lambda x, other: x - other <= 0}),
        "low words only": ("value", {"holds": as_type("i4", np.less_equal)}),
    },
    (isclose, "f32"): {
        "relative to x": ("value", {"close": lambda x, other, *rest: np.isclose(other, x, *rest)}),
        "atol ignored": ("value", {"close": lambda x, other, rtol, _, nan: np.isclose(x, other, rtol, 0, nan)}),
        "NaNs always equal": ("value", {"close": lambda *arguments: np.isclose(*arguments[:-1], True)}),
        "infinite tolerance": (
            "value",
            {"close": lambda x, other, *rest: np.isclose(x, other, *rest) | np.isinf(other) & np.isfinite(x)},
        ),
    },
    (allclose, "f32"): {
        "tail lost": ("value", {"seen": lambda close: close[: close.size // 8 * 8] if close.size > 8 else close}),
        "first block only": ("value", {"seen": lambda close: close[:1024]}),
    },
    (logical_and, "i32"): {
        "bitwise": ("value", {"both": lambda x, other: x & other != 0}),
        "low byte only": ("value", {"both": as_type("i1", np.logical_and)}),
    },
    (where, "f32"): {
        "blends by multiplying": ("nan", {"pick": lambda x, a, b: x * a + ~x * b}),
        "negative zero lost": ("zero-sign", {"pick": lambda x, a, b: np.where(x, a, b) + np.zeros((), a.dtype)}),
    },
    (bitwise_right_shift, "i32"): {
        "count masked": ("value", {"shift": lambda x, count: x >> (count & 31)}),
        "rounds towards zero": ("value", {"shift": lambda x, count: np.sign(x) * (np.abs(x) >> count)}),
    },
}


def test_twin_passes(cases, twin):
    cases.assert_pass(twin)


def test_fault_is_caught(cases, fault, kind):
    cases.assert_catch(fault, kind)
