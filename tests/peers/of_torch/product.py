from functools import partial

import numpy as np
from ml_dtypes import bfloat16

from peers.fault import Example, Fault

NUMERIC = ("value", "inf", "nan")
bf16 = partial(np.array, dtype=bfloat16)

FAULTS = [
    Fault(
        "kron kron_backward",
        lambda _, v: v.kind == "error" and "view size is not compatible" in v.detail,
        "It takes a view of a product that is not contiguous",
        "torch.kron(ones(2, 3).T, ones(4, 5))",
    ),
    Fault(
        "einsum",
        lambda call, v: not call.dtype.inexact and (v.kind == "dtype" or "Long" in v.detail),
        "An axis that only one operand has goes through sum, which widens integers",
        "torch.einsum('ii', ones(2, 2).int()).itemsize", "4", convention=True,
    ),
    Fault(
        "cross",
        lambda call, v: call.dtype.is_half and v.kind in NUMERIC,
        "Each product is rounded to 16 bits. `relaxed` accepts it",
        "torch.linalg.cross(tensor([17, 16, 0]).bfloat16(), tensor([18, 17, 0]).bfloat16())[2]", "17 * 17 - 16 * 18",
        example=Example("cross", [bf16([17, 16, 0]), bf16([18, 17, 0])], 0, element=2),
    ),
    Fault(
        "tensordot inner",
        lambda call, v: call.dtype.is_half and call.outputs[0].size == 1 and v.kind in NUMERIC,
        "When every axis is paired and an operand is not contiguous, each product is rounded to 16 bits",
        """
        a, b = tensor([[17, -16], [0, 0]]).bfloat16(), tensor([[17, 0], [18, 0]]).bfloat16()
        torch.tensordot(a, b, ([0, 1], [1, 0]))
        """,
        "17 * 17 - 16 * 18",
        example=Example("tensordot", [bf16([[17, -16], [0, 0]]), bf16([[17, 0], [18, 0]]), [0, 1], [1, 0]], 0),
    ),
    Fault(
        "cosine_similarity cosine_similarity_backward",
        lambda call, v: v.kind in NUMERIC and (call["x"].dtype != call["x2"].dtype or call.dtype.is_half),
        "Each operand is normalised in its own dtype, and 16-bit products are rounded too",
        "F.cosine_similarity(ones(2), ones(2).half(), 0)", "2 / sqrt(2) ** 2",
        example=Example("cosine_similarity", [np.float32([1, 1]), np.float16([1, 1]), 0], 0.9999),
    ),
]  # fmt: skip
