import mpmath
import numpy as np
from ml_dtypes import bfloat16

from torch_faults import Example, Fault


def bf16(*values):
    return np.array(values, bfloat16)


FAULTS = [
    Fault(
        "mse_loss smooth_l1_loss huber_loss",
        lambda call, v: call.dtype.is_half and v.kind in ("value", "inf"),
        "mse_loss of bf16 `256` and `-1`", "65536", "66049, or 66048 in bf16", "Each step is rounded to 16 bits",
        Example("mse_loss", [bf16(256), bf16(-1), "none"], 65536, lambda: mpmath.mpf(257) ** 2),
    ),
    Fault(
        "binary_cross_entropy binary_cross_entropy_with_logits kl_div",
        lambda call, v: call.dtype.is_half and v.kind in ("value", "inf"),
        "The bf16 logit `-6` with the target `0`", "0", "0.00247568514",
        "Each step is rounded to 16 bits, and then two of them cancel",
        Example("binary_cross_entropy_with_logits", [bf16(-6), bf16(0)], 0, lambda: mpmath.log(1 + mpmath.exp(-6))),
    ),
    Fault(
        "nll_loss cross_entropy",
        lambda call, v: call.dtype.is_half and call["reduction"] != "none" and v.kind in ("value", "inf", "nan"),
        "nll_loss of f16 `[[-60000], [-60000]]`, mean", "inf", "60000", "The totals are kept in 16 bits",
        Example("nll_loss", [np.float16([[-60000]] * 2), np.int64([0, 0])], np.inf, lambda: mpmath.mpf(120000) / 2),
    ),
    Fault(
        "cross_entropy",
        lambda call, v: call.dtype.is_half and v.kind in ("value", "inf"),
        "bf16 `[[0, -6]]`, class 0", "0", "0.00247568514", "Its log_softmax keeps the sum in 16 bits",
        Example("cross_entropy", [bf16([0, -6]), np.int64([0])], 0, lambda: mpmath.log(1 + mpmath.exp(-6))),
    ),
]  # fmt: skip
