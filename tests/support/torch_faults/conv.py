import mpmath
import numpy as np
from ml_dtypes import bfloat16

from torch_faults import Example, Fault, got

FORWARD = "conv conv1d conv2d conv3d"
TRANSPOSED = "conv_transpose conv_transpose1d conv_transpose2d conv_transpose3d"


def has_special_values(call):
    return not all(np.isfinite(x).all() for _, x in call.tensors())


FAULTS = [
    Fault(
        f"{FORWARD} {TRANSPOSED}",
        lambda call, v: call["activation"] == "gelu" and v.detail == "got nan, expected inf",
        "gelu of a convolution that is infinite", "NaN", "inf", "The vector path of its gelu",
    ),
    Fault(
        f"{FORWARD} {TRANSPOSED}",
        lambda call, v: call.dtype.is_half and got(v) == "nan" and has_special_values(call),
        "bf16 `[1, 1, 1, nan]`, three ones as the kernel, padding 1", "NaN at 1", "3",
        "A NaN or an infinity reaches results whose windows do not hold it. It depends on the processor",
        Example(
            "conv1d", [np.array([[1, 1, 1, np.nan]], bfloat16), np.ones((1, 1, 3), bfloat16)], np.nan,
            lambda: mpmath.fsum([1, 1, 1]), {"padding": 1}, element=1,
        ),
    ),
    Fault(
        TRANSPOSED,
        lambda call, v: call.dtype.is_half and v.kind in ("value", "inf", "nan"),
        "f16 `[1, 1, 2048]`, three ones as the kernel", "2048", "2050",
        "Each tap's product is stored in 16 bits, and they are added in 16 bits",
        Example(
            "conv_transpose1d", [np.float16([[1, 1, 2048]]), np.ones((1, 1, 3), "f2")], 2048,
            lambda: mpmath.fsum([1, 1, 2048]), element=2,
        ),
    ),
    Fault(
        f"{FORWARD} {TRANSPOSED}",
        lambda call, v: call.dtype.dtype.kind == "c" and v.kind in ("value", "inf", "nan"),
        "complex64 1 + 2⁻³⁰i times 1", "1", "1 + 2⁻³⁰i",
        "Three real convolutions stand for four, and the imaginary part is lost in their difference",
        Example("conv1d", [np.complex64([[1 + 2**-30 * 1j]]), np.complex64([[[1]]])], 1, lambda: mpmath.mpc(1, 2**-30)),
    ),
]  # fmt: skip
