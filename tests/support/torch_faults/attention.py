import mpmath
import numpy as np

from torch_faults import Example, Fault

ATTENTION = "scaled_dot_product_attention"
KEYS, VALUES = (
    np.float16([[-0.54638671875, -1.3232421875], [1.1064453125, 1.02734375]]),
    np.float16([[-0.0088806152], [1.8916015625]]),
)
QUERY = np.float16([[-1.2802734375, -1.1416015625]])


def attention_by_mpmath():
    weights = [mpmath.exp(mpmath.fdot(QUERY[0].tolist(), key.tolist()) / mpmath.sqrt(2)) for key in KEYS]
    return mpmath.fdot(weights, VALUES[:, 0].tolist()) / mpmath.fsum(weights)


FAULTS = [
    Fault(
        ATTENTION,
        lambda _, v: v.detail in ("got 0.0, expected nan", "got -0.0, expected nan"),
        "f32 query `[[nan]]`, two keys", "0", "NaN", "A row of NaN scores is taken for a masked one",
        Example(
            ATTENTION, [np.float32([[np.nan]]), *[np.ones((2, 1), np.float32)] * 2], 0, lambda: mpmath.exp(mpmath.nan)
        ),
    ),
    Fault(
        ATTENTION,
        lambda call, v: call.dtype == "f16" and v.kind == "value" and call["key"].shape[-2] >= 16,
        "f16 query `[-1.2803, -1.1416]`, keys `[-0.5464, -1.3232]` and `[1.1064, 1.0273]`, values `-0.00888` and "
        "`1.8916`, then 30 masked keys", "0.052917", "0.0528677043",
        "A rough exponential in the vector path, on top of 16-bit weights. It is rare, and 1 ULP outside",
        Example(ATTENTION, [QUERY, KEYS, VALUES], 0.05291748046875, attention_by_mpmath),
    ),
    Fault(
        ATTENTION,
        lambda error, _: "must have the heads and length of key" in error.rule,
        "3 keys and 2 values, shaped `[1, 1, n, 2]`", "A result", "An error", "The lengths are not compared",
        of_invalid_calls=True,
    ),
]  # fmt: skip
