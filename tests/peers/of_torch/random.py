from peers.fault import Fault


def _span(call):
    return (2**63 if call["high"] is None else call["high"]) - call["low"]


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
    Fault(
        "randint_like random_",
        lambda call, v: call.dtype in ("i64", "u64") and "do not follow" in v.detail and _span(call) > 2**60,
        "64 random bits are taken modulo the range, so in a range near 2^64 the low numbers are twice as likely",
        """
        x = torch.empty(100_000, dtype=torch.int64).random_(-(2**62), None, generator=torch.Generator().manual_seed(0))
        (100 * (x < 0).double().mean()).round().long()
        """, "nint(mpf(100) / 3)",
    ),
]  # fmt: skip
