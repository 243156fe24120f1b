import ml_dtypes
import numpy as np

FP4 = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6], "f4")


def spread(part, shape, axis, block, block_of=lambda length, block: np.arange(length) // block):
    part = np.asarray(part).astype("f4")
    if part.size == 1:
        return part.reshape(())
    if block:
        return part.take(block_of(shape[axis], block), axis, mode="clip")
    return part.reshape(-1, *[1] * (len(shape) - 1 - axis % len(shape))) if part.ndim == 1 else part


def away(x):
    return np.trunc(x + np.copysign(np.float32(0.5), x))


def quantize(
    x, scale, zero_point, quant_axis, out_dtype, block_size,
    *, rounded=lambda steps, zero: np.rint(steps) + zero, least=lambda info: info.min, saturates=True, spread=spread,
):  # fmt: skip
    dtype = np.dtype(out_dtype or ("u1" if zero_point is None else zero_point.dtype))
    zero = 0 if zero_point is None else spread(zero_point, x.shape, quant_axis, block_size)
    steps = x * (1 / spread(scale, x.shape, quant_axis, block_size))
    if "float" in dtype.name:
        most = float(ml_dtypes.finfo(dtype).max) if saturates else np.inf
        return np.clip(steps + zero, -most, most).astype(dtype)
    info = ml_dtypes.iinfo(dtype)
    return np.clip(np.nan_to_num(rounded(steps, zero)), least(info), info.max).astype("i4").astype(dtype)


def halves(pairs):
    return np.concatenate([pairs & 15, pairs >> 4], -1)


def neighbours(pairs):
    return np.stack([pairs & 15, pairs >> 4], -1).reshape(*pairs.shape[:-1], 2 * pairs.shape[-1])


def k_quants(data, scheme, *, high_bits=lambda s: s >> 6 << 4, sign=-1, scale_type="i1"):
    if scheme not in ("q4_k", "q6_k"):
        raise NotImplementedError
    blocks, i = np.ascontiguousarray(data).reshape(-1, {"q4_k": 144, "q6_k": 210}[scheme]), np.arange(256)
    if scheme == "q4_k":
        d, least = blocks[:, :4].copy().view("f2").astype("f4").T[..., None]
        a, b, c = np.hsplit(blocks[:, 4:16], 3)
        scales, minimums = np.hstack([a & 63, c & 15 | high_bits(a)]), np.hstack([b & 63, c >> 4 | high_bits(b)])
        codes = (blocks[:, 16 + i // 64 * 32 + i % 32] >> i // 32 % 2 * 4 & 15).astype("f4")
        values = d * scales[:, i // 32] * codes + sign * least * minimums[:, i // 32]
    else:
        low = blocks[:, i // 128 * 64 + i % 64] >> i // 64 % 2 * 4 & 15
        high = blocks[:, 128 + i // 128 * 32 + i % 32] >> i // 32 % 4 * 2 & 3
        scales = blocks[:, 208:].copy().view("f2").astype("f4") * blocks[:, 192:208].astype(scale_type)
        values = scales[:, i // 16] * (low + 16 * high - 32).astype("f4")
    return values.reshape(*data.shape[:-1], data.shape[-1] // blocks.shape[1] * 256)


def unpacked(data, scheme, nibbles, exponent_bias, k_steps):
    if scheme not in ("q4_0", "q8_0", "mxfp4", "nvfp4"):
        return k_quants(data, scheme, **dict(k_steps))
    size, nbytes = {"q4_0": (32, 18), "q8_0": (32, 34), "mxfp4": (32, 17), "nvfp4": (64, 36)}[scheme]
    blocks = data.reshape(-1, nbytes)
    if scheme == "nvfp4":
        scales = blocks[:, :4, None].copy().view(ml_dtypes.float8_e4m3fn).astype("f4")
        values = scales * FP4[nibbles(blocks[:, 4:].reshape(-1, 4, 8))]
    elif scheme == "mxfp4":
        values = np.ldexp(FP4[nibbles(blocks[:, 1:])], blocks[:, :1].astype("i4") - exponent_bias)
    else:
        steps = blocks[:, 2:].astype("i1") if scheme == "q8_0" else nibbles(blocks[:, 2:]).astype("i1") - 8
        values = blocks[:, :2].copy().view("f2").astype("f4") * steps
    return values.reshape(*data.shape[:-1], data.shape[-1] // nbytes * size)


def through_8_bits(x, block, scale_type="f2"):
    block = min(block, max(x.shape[-1], 1))
    rows = np.concatenate([x, np.zeros((*x.shape[:-1], -x.shape[-1] % block), "f4")], -1)
    blocks = rows.reshape(-1, block)
    scale = np.abs(blocks).max(1, keepdims=True) / 127
    steps = np.rint(blocks / np.where(scale == 0, 1, scale))
    return (steps * scale.astype(scale_type).astype("f4")).reshape(rows.shape)[..., : x.shape[-1]]


def qlinear_woq(
    x, weight, bias, compute_mode, scale, zero_point, quant_axis, block_size, scheme,
    *, nibbles=halves, exponent_bias=127, summed=lambda length: length, activations=lambda x: through_8_bits(x, 32),
    zero_of=lambda zero: zero, q8_k=lambda x: through_8_bits(x, 256, "f4"), k_steps=(),
):  # fmt: skip
    """The zero point is taken off after the sum."""
    codes = unpacked(weight, scheme, nibbles, exponent_bias, k_steps) if scheme else weight.astype("f4")
    scales = np.broadcast_to(spread(1 if scale is None else scale, codes.shape, quant_axis, block_size), codes.shape)
    x, length = {"int8": activations, "q8_k": q8_k}.get(compute_mode, np.asarray)(x), summed(x.shape[-1])
    y = x[..., :length] @ (codes * scales)[:, :length].T
    if zero_point is not None:
        y -= x[..., :length] @ (spread(zero_of(zero_point), codes.shape, quant_axis, block_size) * scales)[:, :length].T
    return y if bias is None else y + bias


def quantize_to_scheme(x, scheme, scale, *, extreme=lambda own: own, top_code=15, rounded=away):
    if scheme not in ("q4_0", "q8_0"):
        scheme_bytes = {"mxfp4": (32, 17), "nvfp4": (64, 36)}[scheme]
        return four_bit_floats(x / np.float32(1 if scale is None else scale), *scheme_bytes)
    blocks = x.reshape(-1, 32) / np.float32(1 if scale is None else scale)
    first = np.take_along_axis(blocks, np.abs(blocks).argmax(1, keepdims=True), 1)
    d = extreme(first) / -8 if scheme == "q4_0" else np.abs(first) / 127
    steps = np.nan_to_num(blocks / np.where(d == 0, 1, d))
    if scheme == "q4_0":
        codes = np.minimum(np.rint(steps) + 8, top_code).astype("u1")
        body = codes[:, :16] & 15 | codes[:, 16:] << 4
    else:
        body = rounded(steps).astype("i1").view("u1")
    data = np.hstack([d.astype("f2").view("u1"), body])
    return data.reshape(*x.shape[:-1], x.shape[-1] // 32 * data.shape[1])


def four_bit_floats(x, size, nbytes):
    groups = np.nan_to_num(x.reshape(-1, 32 if size == 32 else 16))
    top = np.abs(groups).max(1, keepdims=True)
    if size == 32:
        header = np.clip(np.frexp(top)[1] + 124, 0, 254).astype("u1")
        scales = np.ldexp(1.0, header.astype("i4") - 127)
    else:
        header = np.minimum(top / 6, 448).astype(ml_dtypes.float8_e4m3fn)
        scales = header.astype("f4")
    codes = (groups / np.where(scales == 0, 1, scales)).astype(ml_dtypes.float4_e2m1fn).view("u1")
    low, high = np.hsplit(codes, 2)
    data = np.hstack([header.view("u1").reshape(-1, nbytes - size // 2), (low | high << 4).reshape(-1, size // 2)])
    return data.reshape(*x.shape[:-1], x.shape[-1] // size * nbytes)


def whole_blocks_only(length, block):
    return np.minimum(np.arange(length) // block, max(length // block - 1, 0))


FAULTS = {
    (quantize, "f32"): {
        "truncation": ("value", {"rounded": lambda steps, zero: np.trunc(steps) + zero}),
        "ties away from zero": ("value", {"rounded": lambda steps, zero: away(steps) + zero}),
        "zero point added before rounding": ("value", {"rounded": lambda steps, zero: np.rint(steps + zero)}),
        "clamped to a symmetric range": ("value", {"least": lambda info: max(info.min, -info.max)}),
        "fp8 overflow not saturated": ("nan", {"saturates": False}),
        "a short block takes the scale before it": ("value", {"spread": lambda *a: spread(*a, whole_blocks_only)}),
    },
    (qlinear_woq, "f32"): {
        "blocks taken in pairs": ("value", {"summed": lambda n: n - 32 if n > 64 and n % 64 == 32 else n}),
        "nibbles read as neighbours": ("value", {"nibbles": neighbours}),
        "mxfp4 scales halved": ("value", {"exponent_bias": 128}),
        "zero point taken to be 8": ("value", {"zero_of": lambda _: 8}),
        "int8 mode ignored": ("value", {"activations": lambda x: x}),
        "activations in blocks of 64": ("value", {"activations": lambda x: through_8_bits(x, 64)}),
        "Q8_0 for Q8_K": ("value", {"q8_k": lambda x: through_8_bits(x, 32)}),
        "Q8_K with an f16 scale": ("value", {"q8_k": lambda x: through_8_bits(x, 256)}),
        "Q4_K without its scales' high bits": ("value", {"k_steps": {"high_bits": np.zeros_like}}),
        "Q4_K adds its minimums": ("value", {"k_steps": {"sign": 1}}),
        "Q6_K's scales are unsigned": ("value", {"k_steps": {"scale_type": "u1"}}),
    },
    (quantize_to_scheme, "f32"): {
        "q4_0 scale without its sign": ("value", {"extreme": np.abs}),
        "q4_0 code 16 wraps": ("value", {"top_code": 16}),
        "q8_0 truncates": ("value", {"rounded": np.trunc}),
    },
}


def test_twin_passes(cases, twin):
    cases.assert_pass(twin)


def test_fault_is_caught(cases, fault, kind):
    cases.assert_catch(fault, kind)


def test_a_dot_of_three_blocks_keeps_the_odd_one(evaluate):
    block = np.array([0, 0x3C, *[1] * 32], "u1")  # A scale of 1, and ones.
    assert evaluate("qlinear_woq", np.ones(96, "f4"), np.tile(block, (1, 3)), scheme="q8_0").tolist() == [96]


def test_codes_are_rounded_and_reach_the_least(evaluate):
    assert evaluate("quantize", np.array([2.6, 5.9, -2.6], "f2"), 1, out_dtype="i8").tolist() == [3, 6, -3]
    assert evaluate("quantize", np.array([-129, -128], "f4"), 1, out_dtype="i8").tolist() == [-128, -128]
