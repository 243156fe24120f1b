from torch_faults import Fault

FAULTS = [
    Fault(
        "randint_like random_",
        lambda error, _: any(f" for {dtype}, " in error.rule for dtype in ("bf16", "f32", "f64")),
        "f32 whole numbers from -805306368", "Draws rounded to f32", "An error",
        "A range that the dtype cannot hold exactly is deprecated, but accepted",
        of_invalid_calls=True,
    ),
    Fault(
        "random_",
        lambda call, v: call.dtype == "u64" and call["high"] is None and "out of bounds" in v.detail,
        "u64 `x.random_(0, None)`", "An error", "Any u64", "The default upper end is kept in a signed integer",
    ),
]  # fmt: skip
