from functools import partial

import mpmath
import numpy as np
from ml_dtypes import bfloat16

from torch_faults import Example, Fault

NUMERIC = ("value", "inf", "nan")
bf16 = partial(np.array, dtype=bfloat16)

FAULTS = [
    Fault(
        "linear mm bmm mv",
        lambda call, v: call["activation"] == "gelu" and v.detail == "got nan, expected inf",
        "An infinite product, then gelu", "NaN", "inf", "As in gelu itself",
    ),
    Fault(
        "kron",
        lambda _, v: v.kind == "error" and "view size is not compatible" in v.detail,
        "A transposed operand", "An error", "The Kronecker product",
        "It takes a view of a product that is not contiguous",
    ),
    Fault(
        "einsum",
        lambda call, v: not call.dtype.inexact and (v.kind == "dtype" or "Long" in v.detail),
        "`ii` of an i32 matrix", "i64", "i32, as in its other equations",
        "A convention: an axis that only one operand has goes through sum, which widens integers",
    ),
    Fault(
        "cross",
        lambda call, v: call.dtype.is_half and v.kind in NUMERIC,
        "bf16 `[17, 16, 0]` with `[18, 17, 0]`", "0 in the last place", "1",
        "Each product is rounded to 16 bits. `relaxed` accepts it",
        Example("cross", [bf16([17, 16, 0]), bf16([18, 17, 0])], 0, lambda: 17 * 17 - 16 * 18, element=2),
    ),
    Fault(
        "tensordot inner",
        lambda call, v: call.dtype.is_half and call.outputs[0].size == 1 and v.kind in NUMERIC,
        "bf16 `[[17, -16], [0, 0]]` with `[[17, 0], [18, 0]]`, over axes (0, 1) and (1, 0)", "0", "1",
        "When every axis is paired and an operand is not contiguous, each product is rounded to 16 bits",
        Example(
            "tensordot", [bf16([[17, -16], [0, 0]]), bf16([[17, 0], [18, 0]]), [0, 1], [1, 0]],
            0, lambda: 17 * 17 - 16 * 18,
        ),
    ),
    Fault(
        "cosine_similarity",
        lambda call, v: v.kind in NUMERIC and (call["x"].dtype != call["x2"].dtype or call.dtype.is_half),
        "f32 `[1, 1]` with f16 `[1, 1]`", "0.9999", "1",
        "Each operand is normalised in its own dtype, and 16-bit products are rounded too",
        Example(
            "cosine_similarity", [np.float32([1, 1]), np.float16([1, 1]), 0], 0.9999, lambda: 2 / mpmath.sqrt(2) ** 2,
        ),
    ),
]  # fmt: skip
