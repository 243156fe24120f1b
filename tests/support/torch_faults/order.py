import numpy as np

from torch_faults import Example, Fault


def has_nan(call):
    return bool((call["x"] != call["x"]).any())


FAULTS = [
    Fault(
        "median nanmedian",
        lambda call, v: 0 in call["x"].strides and v.kind in ("value", "nan", "inf"),
        "`[-92]` expanded to 3 elements, dim 0", "Whatever lies in memory", "−92",
        "With a stride of 0 along the axis, the row is never read",
        Example("median", [np.broadcast_to(np.int64(-92), 3), 0], None, lambda: sorted([-92] * 3)[1]),
    ),
    Fault(
        "quantile nanquantile",
        lambda call, v: not call["x"].size and v.kind == "error",
        "f32 of shape `[0, 3]`, dim 1", "An error", "An empty result", "It refuses no rows, as well as empty ones",
    ),
    Fault(
        "unique",
        lambda call, v: call["dim"] is not None and has_nan(call) and v.kind in ("value", "nan", "inf", "shape"),
        "Rows that hold NaN, with a dim", "Rows out of order", "Lexicographic order",
        "Its comparison takes NaN as equal to everything, so the sort has no consistent order",
    ),
    Fault(
        "bincount",
        lambda call, v: v.kind == "dtype" and not call["x"].size,
        "no elements, with f32 weights", "i64", "f32", "An early return for empty input forgets the weights",
    ),
]  # fmt: skip
