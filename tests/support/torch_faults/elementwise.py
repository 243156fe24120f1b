import mpmath
import numpy as np
from ml_dtypes import bfloat16

from torch_faults import Example, Fault, got


def quotient_overflows(call):
    return (np.abs(call["x"].astype(float) / np.asarray(call["other"], float)) > call.dtype.compute.largest).any()


FAULTS = [
    Fault(
        "remainder",
        lambda call, v: got(v) == "nan" and quotient_overflows(call),
        "f32 `1e30` by `3e-10`, 64 copies", "NaN", "2.43175757e-10", "Vector lanes use a quotient that overflows",
        Example(
            "remainder", [np.float32([1e30] * 64), np.float32([3e-10] * 64)], np.nan,
            lambda: mpmath.fmod(float(np.float32(1e30)), float(np.float32(3e-10))),
        ),
    ),
    Fault(
        "div",
        lambda call, v: call["rounding_mode"] and call.dtype.is_half and v.kind == "value",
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
        "cast",
        lambda call, _: call.dtype.real.dtype.itemsize >= 4 and call.dtype.real != "f32"
        and call["target"].inexact and call["target"].dtype.itemsize <= 2,
        "f64 `1 + 2**-11 + 2**-40` to f16", "1", "1.0009765625",
        "It rounds twice, through f32. So do wide integers, and bf16 and fp8 targets",
        Example(
            "cast", [np.float64([1 + 2**-11 + 2**-40]), "f16"], 1, lambda: mpmath.fadd(1, 2**-11 + 2**-40, prec=11)
        ),
    ),
]  # fmt: skip
