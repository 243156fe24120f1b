import numpy as np

from torch_faults import Example, Fault, got

FAULTS = [
    Fault(
        "isclose allclose",
        lambda call, v: not call.dtype.inexact and got(v) == "True"
        and (np.abs(call["x"].astype(float)) >= 2**24).any(),
        "i32 `[2**30]` and `[2**30 + 2]`, rtol 0, atol 1.5", "True", "False", "Integers are subtracted as f32",
        Example(
            "isclose", [np.int32([2**30]), np.int32([2**30 + 2]), 0, 1.5], True, lambda: (2**30 + 2) - 2**30 <= 1.5
        ),
    ),
]  # fmt: skip
