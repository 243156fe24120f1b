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
        "fill_diagonal",
        lambda call, _: call["wrap"] and not call["x"].flags.c_contiguous and len(call["x"]) > call["x"].shape[1] + 1,
        "A transposed 261×2 matrix, with `wrap`", "An error", "The wrapped diagonal",
        "The wrapped part is addressed as if the matrix were contiguous",
    ),
    Fault(
        "embedding",
        lambda call, v: call["activation"] == "gelu" and v.detail == "got nan, expected inf",
        "A weight of inf, with the activation gelu", "NaN", "inf", "The fault of `gelu` itself",
    ),
    Fault(
        "index_put",
        lambda call, v: call.dtype == "u64" and "Overflow when unpacking" in v.detail,
        "u64 `x[i] = 2**64 - 7`", "An error", "That number", "The number is read as a signed one",
    ),
]  # fmt: skip
