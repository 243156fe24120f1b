import numpy as np
from ml_dtypes import bfloat16

from opgold.spec.dtypes import dtype_of
from peers.fault import Example, Fault, got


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
        "Vector lanes use a quotient that overflows",
        "torch.remainder(tensor([2.0**100] * 64), tensor([3 * 2.0**-33] * 64))[0]", "fmod(2**100, 3 * 2**-33)",
        example=Example("remainder", [np.float32([2.0**100] * 64), np.float32([3 * 2.0**-33] * 64)], np.nan),
    ),
    Fault(
        "div floor_divide",
        lambda call, v: call.args.get("rounding_mode", "floor") and call.dtype.is_half and v.kind == "value",
        "The quotient is rounded to 16 bits first. `floor` does the same",
        "torch.div(tensor([131, 131]).bfloat16(), tensor([1.0078125] * 2).bfloat16(), rounding_mode='trunc')[0]",
        "floor(mpf(131) / 1.0078125)",
        example=Example("div", [np.array([131] * 2, bfloat16), np.array([1.0078125] * 2, bfloat16), "trunc"], 130),
    ),
    Fault(
        "div",
        lambda call, v: call["rounding_mode"] == "trunc" and not call.dtype.inexact and v.kind == "crash"
        and (call["x"] == call.dtype.bounds[0]).any(),
        "The division of the least i32 or i64 by -1 traps, where it should wrap. `floor` mode guards against it",
        """
        call = "import torch; torch.tensor([-2**31]).int().div(-1, rounding_mode='trunc')"
        subprocess.run([sys.executable, "-c", call], check=True)
        """,
        "(2**31 + 2**31) % 2**32 - 2**31", example=Example("div", [np.int32([-(2**31)]), -1, "trunc"], None),
    ),
    Fault(
        "cast cast_like",
        lambda call, _: call.dtype.real.dtype.itemsize >= 4 and call.dtype.real != "f32"
        and dtype_of(call.outputs[0].dtype).inexact and call.outputs[0].dtype.itemsize <= 2,
        "It rounds twice, through f32. So do wide integers, and bf16 and fp8 targets",
        "tensor([1 + 2**-11 + 2**-40], dtype=torch.double).half()[0]", "fadd(1, 2**-11 + 2**-40, prec=11)",
        example=Example("cast", [np.float64([1 + 2**-11 + 2**-40]), "f16"], 1),
    ),
    Fault(
        "sinh cosh sinh_backward cosh_backward",
        lambda call, v: (v.kind == "inf" or (call.forward and v.kind == "nan")) and overflows_in_exp(call),
        "Vector lanes overflow with e^x, before e^x / 2 does",
        "tensor([89.0] * 64).sinh()[0]", "sinh(89)",
        example=Example("sinh", [np.float32([89] * 64)], np.inf),
    ),
    Fault(
        "rsqrt pow",
        lambda call, v: call.dtype.is_half and v.kind == "value" and is_reciprocal_root(call),
        "Outside vector lanes, the root is rounded to 16 bits first. `relaxed` accepts it",
        "tensor([1.06640625]).half().rsqrt()[0]", "1 / sqrt(1.06640625)",
        example=Example("rsqrt", [np.float16([1.06640625])], 0.96875),
    ),
    Fault(
        "logit",
        lambda call, v: call.dtype.is_half and v.kind in ("value", "inf"),
        "Each step is rounded to 16 bits. So is 1 − eps, and a clamped input can give an infinity",
        "tensor([0.49560546875]).half().logit()[0]", "log(mpf(0.49560546875) / (1 - 0.49560546875))",
        example=Example("logit", [np.float16([0.49560546875])], -0.017730712890625),
    ),
    Fault(
        "erf",
        lambda call, v: call.dtype.is_half and (np.abs(call["x"].astype(float)) < 1).any() and v.kind == "value",
        "On 16-bit data it takes a polynomial from 1, which cancels near zero",
        "tensor([2**-27]).bfloat16().erf()[0]", "erf(2**-27)",
        example=Example("erf", [np.array([2**-27], bfloat16)], 0),
    ),
    Fault(
        "neg",
        lambda call, v: call["x"].dtype.kind == "c" and v.kind == "zero-sign",
        "Vector lanes subtract from zero, which can move a number across a branch cut",
        "tensor([1j] * 64).neg().real.signbit()[0]", "True",
    ),
    Fault(
        "log1p",
        lambda call, v: call["x"].dtype.kind == "c" and v.kind in ("nan", "inf")
        and (np.abs(call["x"].imag) < call.dtype.real.smallest_normal).any(),
        "It divides by a subnormal",
        "tensor([2**-149 * (1j - 1)]).log1p()[0]", "log1p(2**-149 * (1j - 1))",
        example=Example("log1p", [np.complex64([2**-149 * (1j - 1)])], np.nan),
    ),
]  # fmt: skip
