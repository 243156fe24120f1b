import mpmath
import numpy as np
from ml_dtypes import bfloat16

from torch_faults import Example, Fault

FAULTS = [
    Fault(
        "gelu add sub mul div layer_norm rms_norm batch_norm instance_norm group_norm matmul",
        lambda call, v: "gelu" in (call.op.name, call.args.get("activation")) and v.detail == "got nan, expected inf",
        "gelu of f32 `[inf, inf]`", "NaN", "inf", "The vector path; one element alone is right",
        Example("gelu", [np.float32([np.inf] * 2)], np.nan, lambda: mpmath.inf * mpmath.ncdf(mpmath.inf)),
    ),
    Fault(
        "softmax softmin",
        lambda call, v: call.dtype.is_half and call["dim"] < call["x"].ndim - 1 and v.kind == "value",
        "f16 `[[0], [0.375]]`, dim 0", "0.40747", "0.4073334, or 0.40723 in f16",
        "Off the last axis, exponentials are stored in 16 bits. `relaxed` accepts it",
        Example("softmax", [np.float16([[0], [0.375]]), 0], 0.407470703125, lambda: 1 / (1 + mpmath.exp(0.375))),
    ),
    Fault(
        "log_softmax logsumexp",
        lambda call, v: call.dtype.is_half and v.kind in ("value", "inf"),
        "bf16 `[0, -6]`", "0", "∓0.00247568514", "The sum is kept in 16 bits. So 65,543 f16 zeros give an infinity",
        Example("log_softmax", [np.array([0, -6], bfloat16)], 0, lambda: -mpmath.log(1 + mpmath.exp(-6))),
    ),
    Fault(
        "softsign",
        lambda call, v: call.dtype.is_half and v.kind == "value",
        "bf16 `256`", "1", "0.99610895, or 0.99609 in bf16", "1 + abs(x) is stored in 16 bits",
        Example("softsign", [np.array([256], bfloat16)], 1, lambda: mpmath.mpf(256) / 257),
    ),
]  # fmt: skip
