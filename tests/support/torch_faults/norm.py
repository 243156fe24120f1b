import mpmath
import numpy as np
from ml_dtypes import bfloat16

from torch_faults import Example, Fault, got


def stores_statistics(call):
    """Given ones are converted in f32 only on the path for dense tensors."""
    return call["running_mean"] is None or not all(x.flags.c_contiguous for _, x in call.tensors())


FAULTS = [
    Fault(
        "batch_norm instance_norm",
        lambda call, v: call.dtype.is_half and stores_statistics(call) and v.kind in ("value", "inf", "nan"),
        "batch_norm of bf16 `[[128], [129]]`", "0", "−0.99998", "The mean and the deviation are stored in 16 bits",
        Example("batch_norm", [np.array([[128], [129]], bfloat16)], 0, lambda: -0.5 / mpmath.sqrt(0.25 + 1e-5)),
    ),
    Fault(
        "batch_norm instance_norm",
        lambda call, v: not call["x"].size and "IndexError" in v.detail,
        "No channels, with an empty weight", "IndexError", "An empty result", "It reads the first weight",
    ),
    Fault(
        "group_norm",
        lambda call, v: call["x"].strides[1] < call["x"].strides[-1] and v.kind in ("value", "nan"),
        "f32 `[40000, 40001, 40002, 40003]` in each of two channels, channels last", "−473.9", "−1.34163542",
        "In this layout the variance is the mean of squares less the squared mean",
        Example(
            "group_norm", [np.float32([[[[40000, 40001], [40002, 40003]]] * 2]), 1], -473.892578125,
            lambda: -1.5 / mpmath.sqrt(1.25 + 1e-5),
        ),
    ),
    Fault(
        "normalize",
        lambda call, v: call.dtype == "f16" and got(v) in ("nan", "inf", "-inf"),
        "f16 `[[0, 0]]`", "NaN", "0", "eps is rounded to f16, where the default is 0",
        Example("normalize", [np.float16([[0, 0]])], np.nan, lambda: 0 / mpmath.mpf(1e-12)),
    ),
]  # fmt: skip
