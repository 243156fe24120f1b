import numpy as np

from peers.fault import Fault, has_rank_0

FAULTS = [
    Fault(
        "take_along_dim",
        lambda error, _: "must be in [" in error.rule,
        "Every index is reduced modulo the length",
        "torch.arange(6).take_along_dim(tensor([6]), 0)[0]", of_invalid_calls=True,
    ),
    Fault(
        "take_along_dim take_along_dim_backward",
        lambda call, v: call["dim"] is None and "out of bounds" in v.detail and call["index"].min() < 0,
        "Negative indices wrap only when `dim` is given",
        "torch.arange(6).take_along_dim(tensor([-1]))",
    ),
    Fault(
        "take_along_dim take_along_dim_backward",
        lambda call, v: call["dim"] is None and "view size is not compatible" in v.detail,
        "It is flattened with `view`",
        "ones(2, 3).T.take_along_dim(tensor([0]))",
    ),
    Fault(
        "take_along_dim take_along_dim_backward",
        lambda call, v: has_rank_0(call) and "tensor has no dimensions" in v.detail,
        "It refuses axis 0 of a tensor of rank 0, which `gather` accepts",
        "tensor(7).take_along_dim(tensor(0), 0)",
    ),
    Fault(
        "masked_scatter",
        lambda call, v: call.in_place and v.kind != "error" and np.shares_memory(call["x"], call["source"]),
        "The source is not checked for overlap",
        """
        x = torch.arange(3)
        x.masked_scatter_(x > 0, x)[2]
        """,
        "1",
    ),
    Fault(
        "fill_diagonal fill_diagonal_backward",
        lambda call, _: call["wrap"] and not call["x"].flags.c_contiguous and len(call["x"]) > call["x"].shape[1] + 1,
        "The wrapped part is addressed as if the matrix were contiguous",
        "ones(2, 261).T.fill_diagonal_(0, wrap=True)",
    ),
    Fault(
        "scatter_reduce",
        lambda call, v: call["reduce"] == "mean" and call.dtype.name in ("i8", "u8") and v.kind == "value",
        "A mean's count is kept in the data's dtype, where it wraps",
        """
        x, index, src = torch.zeros(1).byte(), torch.zeros(257).long(), (torch.arange(257) < 9).byte()
        x.scatter_reduce(0, index, src, "mean", include_self=False)[0]
        """, "9 // 257",
    ),
    Fault(
        "index_put",
        lambda call, v: call.dtype == "u64" and "Overflow when unpacking" in v.detail,
        "The number is read as a signed one",
        "ones(1, dtype=torch.uint64).__setitem__(0, 2**64 - 7)",
    ),
]  # fmt: skip
