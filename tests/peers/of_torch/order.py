import numpy as np

from peers.fault import Example, Fault, has_nan

FAULTS = [
    Fault(
        "median nanmedian",
        lambda call, v: 0 in call["x"].strides and v.kind in ("value", "nan", "inf"),
        "With a stride of 0 along the axis, the row is never read",
        "tensor([-92]).expand(3).median(0).values", "-92",
        example=Example("median", [np.broadcast_to(np.int64(-92), 3), 0], None),
    ),
    Fault(
        "quantile nanquantile quantile_backward nanquantile_backward",
        lambda call, v: not call["x"].size and v.kind == "error",
        "It refuses no rows, as well as empty ones",
        "ones(0, 3).quantile(0.5, dim=1)",
    ),
    Fault(
        "unique",
        lambda call, v: call["dim"] is not None and has_nan(call) and v.kind in ("value", "nan", "inf", "shape"),
        "Its comparison takes NaN as equal to everything, so the sort has no consistent order",
        "tensor([[1], [nan], [2]]).unique(dim=0)[1, 0]", "2",
    ),
    Fault(
        "bincount",
        lambda call, v: v.kind == "dtype" and not call["x"].size,
        "An early return for empty input forgets the weights",
        "torch.bincount(ones(0).long(), ones(0)).is_floating_point()", "True",
    ),
]  # fmt: skip
