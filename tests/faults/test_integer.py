import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view


def in_pairs_of_16_bits(a, b):
    """As vpmaddubsw does."""
    total = a[..., :0] @ b[..., :0, :]
    for k in range(0, a.shape[-1], 2):
        total = total + np.clip(a[..., k : k + 2] @ b[..., k : k + 2, :], -(2**15), 2**15 - 1)
    return total


def exactly(a, b):
    return (a.astype("f8") @ b.astype("f8")).astype("i8")


def matmul_integer(x, other, x_zero_point, other_zero_point, *, product=exactly, widened=np.int64, zero=np.int64):
    a, b = widened(x) - zero(x_zero_point), widened(other) - zero(other_zero_point)
    y = product(np.atleast_2d(a), b[:, None] if b.ndim == 1 else b)
    return y.squeeze((-2,) * (a.ndim == 1) + (-1,) * (b.ndim == 1)).astype("i4")


def conv_integer(
    x, weight, x_zero_point, weight_zero_point, bias, stride, padding, dilation, groups,
    *, border=lambda _: 0, per_channel=lambda zero: zero,
):  # fmt: skip
    rank, x_zero = weight.ndim - 2, int(np.ravel(x_zero_point)[0])
    filters = weight.astype("i8") - np.reshape(per_channel(np.ravel(weight_zero_point)), (-1, *[1] * (rank + 1)))
    images = x.astype("i8").reshape(int(np.prod(x.shape[: -rank - 1])), *x.shape[-rank - 1 :]) - x_zero
    images = np.pad(images, [(0, 0), (0, 0), *((p, p) for p in padding)], constant_values=border(x_zero))
    spans = [(k - 1) * d + 1 for k, d in zip(weight.shape[2:], dilation, strict=True)]
    taps = sliding_window_view(images, spans, tuple(range(2, 2 + rank)))
    taps = taps[(..., *(slice(None, None, step) for step in (*stride, *dilation)))]
    summed = [1, *range(2 + rank, 2 + 2 * rank)], range(1, 2 + rank)
    pairs = zip(np.split(taps, groups, 1), np.split(filters, groups), strict=True)
    y = np.concatenate([np.tensordot(a.astype("f8"), b.astype("f8"), summed) for a, b in pairs], -1)
    y = np.moveaxis(y + (0 if bias is None else bias), -1, 1).astype("i8").astype("i4")
    return y if x.ndim == weight.ndim else y[0]


def halves_up(n, bits):
    return n + (1 << bits >> 1) >> bits


def halves_away(n, bits):
    mask = (1 << bits) - 1
    return (n >> bits) + ((n & mask) > (mask >> 1) + (n < 0))


def in_floats(x, multiplier, shift, dtype):
    if dtype == "i4":
        return np.rint(np.ldexp((x * multiplier).astype(np.longdouble), shift - 31))
    return np.rint(x.astype("f4") * np.ldexp(multiplier.astype("f4"), (shift - 31).astype("i4")))


def requantize(
    x, multiplier, shift, zero_point, rounding, out_dtype,
    *, rule=lambda rounding: rounding, first=halves_up, second=halves_away, left=lambda shift: np.maximum(shift, 0),
    finish=lambda y, zero, info: np.clip(y + zero, info.min, info.max), bits_of=lambda multiplier: multiplier,
):  # fmt: skip
    x, multiplier, shift, zero = (np.asarray(each, "i8") for each in (x, multiplier, shift, zero_point))
    multiplier, dtype = bits_of(multiplier), np.dtype(out_dtype)
    if rule(rounding) == "double":
        y = second(first((x << left(shift)) * multiplier, 31), np.maximum(-shift, 0))
    else:
        y = (
            halves_up(x * multiplier, 31 - shift)
            if rule(rounding) == "single"
            else in_floats(x, multiplier, shift, dtype)
        )
    return np.asarray(finish(y.astype("i8"), zero, np.iinfo(dtype))).astype(dtype)


def qlinear_matmul(
    x, x_scale, x_zero_point, other, other_scale, other_zero_point, y_scale, y_zero_point,
    *, rounded=lambda steps, zero: np.rint(steps) + zero, factor_type="f4",
):  # fmt: skip
    x_scale, other_scale, y_scale = (np.asarray(each, "f4") for each in (x_scale, other_scale, y_scale))
    factor = (x_scale * other_scale * (1 / y_scale.reshape(()))).astype(factor_type).astype("f4")
    steps = matmul_integer(x, other, x_zero_point, other_zero_point).astype("f4") * factor
    info = np.iinfo(y_zero_point.dtype)
    return np.clip(rounded(steps, y_zero_point.item()), info.min, info.max).astype(y_zero_point.dtype)


SHARE = pytest.mark.one_in(6)
FAULTS = {
    (matmul_integer, "u8"): {
        "pairs saturate in 16 bits": ("value", {"product": in_pairs_of_16_bits}),
        "sums in f32": ("value", {"product": lambda a, b: a.astype("f4") @ b.astype("f4")}),
        "u8 read as i8": ("value", {"widened": lambda x: x.view("i1").astype("i8")}),
        "the first zero point for all": ("value", {"zero": lambda zero: np.int64(np.resize(zero, 1)[0])}),
    },
    (conv_integer, "i8"): {
        "padded with the code 0": ("value", {"border": lambda zero: -zero}),
        "the first channel's zero point for all": ("value", {"per_channel": lambda zero: zero[:1]}),
    },
    (requantize, "i32"): {
        "single for double": ("value", {"rule": lambda rounding: rounding.replace("double", "single")}),
        "double for single": ("value", {"rule": lambda rounding: rounding.replace("single", "double")}),
        "single for float": ("value", {"rule": lambda rounding: rounding.replace("float", "single")}),
        "the high half is truncated": ("value", {"first": lambda n, bits: n >> bits}),
        "the first rounding goes away from zero": ("value", {"first": halves_away}),
        "the second rounding goes up": ("value", {"second": halves_up}),
        "no left shift": ("value", {"left": lambda _: 0}),
        "a 16-bit multiplier": ("value", {"bits_of": lambda multiplier: multiplier >> 16 << 16}),
        "clamped before the offset": ("value", {"finish": lambda y, zero, info: np.clip(y, info.min, info.max) + zero}),
        "a symmetric clamp": ("value", {"finish": lambda y, zero, info: np.clip(y + zero, info.min + 1, info.max)}),
    },
    (qlinear_matmul, "i8"): {
        "the zero point is added before rounding": ("value", {"rounded": lambda steps, zero: np.rint(steps + zero)}),
        "halves go up": ("value", {"rounded": lambda steps, zero: np.floor(steps + 0.5) + zero}),
        "the factor is f16": ("value", {"factor_type": "f2"}),
    },
}


def test_a_correct_twin_passes(cases, twin):
    cases.assert_pass(twin)


def test_a_wrong_kernel_is_caught(cases, fault, kind):
    cases.assert_catch(fault, kind)
