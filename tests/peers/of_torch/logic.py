import numpy as np

from peers.fault import Example, Fault, got

FAULTS = [
    Fault(
        "isclose allclose",
        lambda call, v: not call.dtype.inexact and got(v) == "True"
        and (np.abs(call["x"].astype(float)) >= 2**24).any(),
        "Integers are subtracted as f32",
        "torch.isclose(tensor(2**30).int(), tensor(2**30 + 2).int(), rtol=0, atol=1.5)", "(2**30 + 2) - 2**30 <= 1.5",
        example=Example("isclose", [np.int32([2**30]), np.int32([2**30 + 2]), 0, 1.5], True),
    ),
]  # fmt: skip
