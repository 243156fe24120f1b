import numpy as np

F4 = np.float32


def halves_or_neighbours(mode, pairs):
    index = np.arange(pairs)
    return (2 * index, 2 * index + 1) if mode == "interleaved" else (index, index + pairs)


def frequencies(rotary_dim, theta, scaling, scale, original_max_pos, rounded=(np.floor, np.ceil), **bands):
    index = np.arange(rotary_dim // 2, dtype=F4)
    plain = 1 / F4(theta) ** (2 * index / F4(rotary_dim))
    kept = F4(0)
    if scaling == "llama3":
        low, high = bands["low_freq_factor"], bands["high_freq_factor"]
        kept = np.clip((original_max_pos / (2 * np.pi / plain) - low) / (high - low), 0, 1)
    if scaling == "yarn":
        turns = np.array([bands["beta_fast"], bands["beta_slow"]])
        fast, slow = rotary_dim * np.log(original_max_pos / (2 * np.pi * turns)) / (2 * np.log(theta))
        low, high = max(rounded[0](fast), 0), min(rounded[1](slow), rotary_dim - 1)
        kept = 1 - np.clip((index - F4(low)) / F4(high - low or 0.001), 0, 1)
    return plain * kept + plain / F4(scale) * (1 - kept)


def rotary_embedding(
    x, position_ids, cos, sin, mode, freq_factors, seq_dim,
    *, pairing=halves_or_neighbours, rates=frequencies, place=lambda p: p, angle=lambda t: t, gain=0.1, rest=np.array,
    **attrs,
):  # fmt: skip
    positions = place(np.atleast_2d(np.arange(x.shape[seq_dim]) if position_ids is None else position_ids))
    if cos is None:
        rate = rates(**attrs) / (1 if freq_factors is None else freq_factors.astype(F4))
        turn = angle(positions.astype(F4)[..., None] * rate).astype(F4)
        size = F4(1 + gain * np.log(attrs["scale"]) * (attrs["scaling"] == "yarn"))
        cos, sin = np.cos(turn) * size, np.sin(turn) * size
    elif cos.ndim == 2:
        cos, sin = cos[positions], sin[positions]
    shape = [len(cos), *[1] * (x.ndim - 2), cos.shape[2]]
    shape[seq_dim] = cos.shape[1]
    # In the data's own type, as transformers does it.
    cos, sin = (table.astype(x.dtype).reshape(shape) for table in (cos, sin))
    (first, second), y = pairing(mode, shape[-1]), rest(x)
    y[..., first] = x[..., first] * cos - x[..., second] * sin
    y[..., second] = x[..., second] * cos + x[..., first] * sin
    return y


FAULTS = {
    (rotary_embedding, "bf16"): {
        "angle rounded to bf16": ("value", {"angle": lambda t: t.astype("bfloat16")}),
        "pairing flag ignored": ("value", {"pairing": lambda _, pairs: halves_or_neighbours("half", pairs)}),
        "positions wrap at 16 bits": ("value", {"place": lambda p: p.astype("u2")}),
        "positions of the first batch": ("value", {"place": lambda p: p[:1]}),
        "features past rotary_dim left unwritten": ("value", {"rest": np.zeros_like}),
        "theta fixed at 10000": ("value", {"rates": lambda **attrs: frequencies(**attrs | {"theta": 1e4})}),
        "llama3 taken as linear": (
            "value",
            {
                "rates": lambda scaling, **attrs: frequencies(
                    scaling=scaling and scaling.replace("llama3", "linear"), **attrs
                )
            },
        ),
        "yarn without its gain": ("value", {"gain": 0}),
        "yarn's range not rounded": ("value", {"rates": lambda **attrs: frequencies(**attrs, rounded=(float, float))}),
    },
}


def test_twin_passes(cases, twin):
    cases.assert_pass(twin)


def test_fault_is_caught(cases, fault, kind):
    cases.assert_catch(fault, kind)


def test_a_bf16_rotation_keeps_its_angle(evaluate):
    y = evaluate("rotary_embedding", np.array([[1, 0]], "bfloat16"), np.array([15962]))
    assert y[0, 0] == np.array(-0.908015901, "bfloat16")
