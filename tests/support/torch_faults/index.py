import numpy as np

from torch_faults import Fault

FAULTS = [
    Fault(
        "take_along_dim",
        lambda error, _: "must be in [" in error.rule,
        "Index 6 on an axis of length 6", "Element 0", "An error", "Every index is reduced modulo the length",
        of_invalid_calls=True,
    ),
    Fault(
        "take_along_dim",
        lambda call, v: call["dim"] is None and "out of bounds" in v.detail and call["index"].min() < 0,
        "Index -1 without `dim`", "An error", "The last element", "Negative indices wrap only when `dim` is given",
    ),
    Fault(
        "take_along_dim",
        lambda call, v: call["dim"] is None and "view size is not compatible" in v.detail,
        "A matrix that is not contiguous, without `dim`", "An error", "A result", "It is flattened with `view`",
    ),
    Fault(
        "masked_scatter",
        lambda call, v: call.in_place and v.kind != "error" and np.shares_memory(call["x"], call["source"]),
        "`x.masked_scatter_(mask, x)`", "Elements that were already overwritten", "The old elements, or an error",
        "The source is not checked for overlap",
    ),
    Fault(
        "index_put",
        lambda call, v: call.dtype == "u64" and "Overflow when unpacking" in v.detail,
        "u64 `x[i] = 2**64 - 7`", "An error", "That number", "The number is read as a signed one",
    ),
]  # fmt: skip
