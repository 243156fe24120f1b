from peers.fault import Fault

FAULTS = [
    Fault(
        "randint_like random_",
        lambda error, _: any(f" for {dtype}, " in error.rule for dtype in ("bf16", "f32", "f64")),
        "A range that the dtype cannot hold exactly is deprecated, but accepted",
        "torch.randint_like(ones(2), -805306368, 0).numel()", of_invalid_calls=True,
    ),
    Fault(
        "random_",
        lambda call, v: call.dtype == "u64" and call["high"] is None and "out of bounds" in v.detail,
        "The default upper end is kept in a signed integer",
        "ones(1, dtype=torch.uint64).random_(0, None)",
    ),
]  # fmt: skip
