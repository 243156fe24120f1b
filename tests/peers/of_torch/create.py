from peers.fault import Example, Fault

FAULTS = [
    Fault(
        "full_like",
        lambda _, v: v.kind == "error" and "without overflow" in v.detail,
        "A value past the dtype's range is refused, though for a single element it becomes an infinity",
        "torch.full_like(ones(2), 1e9, dtype=torch.half)",
    ),
    Fault(
        "arange",
        lambda call, v: call.dtype.is_half and v.kind in ("value", "inf"),
        "Each vector counts on from a first element that was rounded to 16 bits",
        "torch.arange(-0.3, 5, 0.1, dtype=torch.half)[1]", "mpf(-0.3) + 0.1",
        example=Example("arange", [-0.3, 5, 0.1, "f16"], -0.2000732421875, element=1),
    ),
    Fault(
        "linspace",
        lambda call, v: call.dtype.is_half and v.kind == "value",
        "The ends, the step and its multiples are rounded to 16 bits",
        "torch.linspace(1, 2, 37, dtype=torch.half)[15]", "1 + mpf(15) / 36",
        example=Example("linspace", [1, 2, 37, "f16"], 1.416015625, element=15),
    ),
]  # fmt: skip
