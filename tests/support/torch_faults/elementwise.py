import mpmath
import numpy as np
from ml_dtypes import bfloat16

from opgold.spec.dtypes import dtype_of
from torch_faults import Example, Fault, got


def quotient_overflows(call):
    return (np.abs(call["x"].astype(float) / np.asarray(call["other"], float)) > call.dtype.compute.largest).any()


def overflows_in_exp(call):
    size = np.abs(call["x"].real.astype(float))
    return (np.abs(size - np.log(call.dtype.real.compute.largest)) < 1).any()


def is_reciprocal_root(call):
    return call.op.name == "rsqrt" or (np.ndim(call["exponent"]) == 0 and call["exponent"] == -0.5)


FAULTS = [
    Fault(
        "remainder fmod mod",
        lambda call, v: got(v) == "nan" and quotient_overflows(call),
        "f32 `1e30` by `3e-10`, 64 copies", "NaN", "2.43175757e-10", "Vector lanes use a quotient that overflows",
        Example(
            "remainder", [np.float32([1e30] * 64), np.float32([3e-10] * 64)], np.nan,
            lambda: mpmath.fmod(float(np.float32(1e30)), float(np.float32(3e-10))),
        ),
    ),
    Fault(
        "div floor_divide",
        lambda call, v: call.args.get("rounding_mode", "floor") and call.dtype.is_half and v.kind == "value",
        "bf16 `[131, 131]` by `[1.0078125, 1.0078125]`, `trunc`", "130", "129",
        "The quotient is rounded to 16 bits first. `floor` does the same",
        Example(
            "div", [np.array([131] * 2, bfloat16), np.array([1.0078125] * 2, bfloat16), "trunc"], 130,
            lambda: mpmath.floor(mpmath.mpf(131) / 1.0078125),
        ),
    ),
    Fault(
        "div",
        lambda call, v: call["rounding_mode"] == "trunc" and not call.dtype.inexact and v.kind == "crash"
        and (call["x"] == call.dtype.bounds[0]).any(),
        "i32 `[-2147483648]` by −1, `trunc`, and the same in i64", "SIGFPE", "−2147483648, wrapped",
        "The division traps. `floor` mode guards against it",
        Example("div", [np.int32([-(2**31)]), -1, "trunc"], None, lambda: mpmath.fmod(2**31 + 2**31, 2**32) - 2**31),
    ),
    Fault(
        "cast cast_like",
        lambda call, _: call.dtype.real.dtype.itemsize >= 4 and call.dtype.real != "f32"
        and dtype_of(call.outputs[0].dtype).inexact and call.outputs[0].dtype.itemsize <= 2,
        "f64 `1 + 2**-11 + 2**-40` to f16", "1", "1.0009765625",
        "It rounds twice, through f32. So do wide integers, and bf16 and fp8 targets",
        Example(
            "cast", [np.float64([1 + 2**-11 + 2**-40]), "f16"], 1, lambda: mpmath.fadd(1, 2**-11 + 2**-40, prec=11)
        ),
    ),
    Fault(
        "sinh cosh",
        lambda call, v: v.kind == "inf" and overflows_in_exp(call),
        "f32 `89`, 64 copies", "inf", "2.24480641e38", "Vector lanes overflow with e^x, before e^x / 2 does",
        Example("sinh", [np.float32([89] * 64)], np.inf, lambda: mpmath.sinh(89)),
    ),
    Fault(
        "rsqrt pow",
        lambda call, v: call.dtype.is_half and v.kind == "value" and is_reciprocal_root(call),
        "rsqrt of f16 `[1.06640625]`", "0.96875", "0.968364, or 0.96826 in f16",
        "Outside vector lanes, the root is rounded to 16 bits first. `relaxed` accepts it",
        Example("rsqrt", [np.float16([1.06640625])], 0.96875, lambda: 1 / mpmath.sqrt(1.06640625)),
    ),
    Fault(
        "pow",
        lambda call, v: call.dtype == "bf16" and v.kind == "value" and np.isscalar(call["exponent"])
        and call["exponent"] == 3,
        "bf16 `[1.0390625]` to the power 3", "1.1171875", "1.12182, or 1.125 in bf16",
        "The square is rounded to 16 bits first. `relaxed` accepts it",
        Example("pow", [np.array([1.0390625], bfloat16), 3], 1.1171875, lambda: mpmath.mpf(1.0390625) ** 3),
    ),
    Fault(
        "logit",
        lambda call, v: call.dtype.is_half and v.kind in ("value", "inf"),
        "f16 `[0.49560546875]`", "−0.01773", "−0.01758",
        "Each step is rounded to 16 bits. So is 1 − eps, and a clamped input can give an infinity",
        Example(
            "logit", [np.float16([0.49560546875])], -0.017730712890625,
            lambda: mpmath.log(mpmath.mpf(0.49560546875) / (1 - 0.49560546875)),
        ),
    ),
    Fault(
        "erf",
        lambda call, v: call.dtype.is_half and (np.abs(call["x"].astype(float)) < 1).any() and v.kind == "value",
        "bf16 `[2**-27]`", "0", "8.40708e-9", "On 16-bit data it takes a polynomial from 1, which cancels near zero",
        Example("erf", [np.array([2**-27], bfloat16)], 0, lambda: mpmath.erf(2**-27)),
    ),
    Fault(
        "neg",
        lambda call, v: call["x"].dtype.kind == "c" and v.kind == "zero-sign",
        "complex64 `[1j]`, 64 copies", "0 − 1j", "−0 − 1j",
        "Vector lanes subtract from zero, which can move a number across a branch cut",
    ),
    Fault(
        "log1p",
        lambda call, v: call["x"].dtype.kind == "c" and v.kind in ("nan", "inf")
        and (np.abs(call["x"].imag) < call.dtype.real.smallest_normal).any(),
        "complex64 `[2**-149 * (1j - 1)]`", "NaN", "the input", "It divides by a subnormal",
        Example(
            "log1p", [np.complex64([2**-149 * (1j - 1)])], np.nan, lambda: mpmath.log1p(2**-149 * (1j - 1))
        ),
    ),
]  # fmt: skip
