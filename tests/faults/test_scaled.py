import ml_dtypes
import numpy as np
import pytest

FP4 = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6], "f4")


def low_first(pairs):
    return np.stack([pairs & 15, pairs >> 4], -1).reshape(*pairs.shape[:-1], 2 * pairs.shape[-1])


def unswizzled(flat, rows, blocks):
    down, across = -(-rows // 128), -(-blocks // 4)
    return flat.reshape(down, across, 32, 4, 4).transpose(0, 3, 2, 1, 4).reshape(128 * down, 4 * across)


def only_padded(flat, rows, blocks):
    return flat.reshape(-(-rows // 128) * 128, -(-blocks // 4) * 4)


def block_of(length, size):
    return np.arange(length) // size


def whole_blocks_only(length, size):
    return np.minimum(np.arange(length) // size, max(length // size - 1, 0))


def scaled_mm(
    x, other, scale_x, scale_other, bias, block_x, block_other, out_dtype, global_scale_x, global_scale_other,
    scale_layout,
    *, nibbles=low_first, unswizzled=unswizzled, along_k=block_of, along_rows=block_of, read=lambda codes: codes,
    scale_type="f4", total_type="f4", second=lambda scale: scale, finish=lambda y, bias, second: y * second + bias,
):  # fmt: skip
    """Each run of K with one pair of scales is summed, and then scaled."""
    factors = []
    for codes, scale, block, is_left in ((x, scale_x, block_x, True), (other.T, scale_other, block_other, False)):
        codes = (
            FP4[nibbles(codes) if is_left else low_first(codes)] if codes.dtype == "u1" else read(codes).astype("f4")
        )
        scale = np.asarray(scale).astype("f4").astype(scale_type).astype("f4")
        height, width = (block if is_left else block[::-1]) if block else (1, max(codes.shape[1], 1))
        if scale_layout == "swizzled":
            scale = unswizzled(scale, len(codes), -(-codes.shape[1] // width))
        else:
            scale = np.atleast_2d(scale) if is_left else np.atleast_2d(scale).T
        if block:
            scale = scale[along_rows(len(codes), height)][:, along_k(codes.shape[1], width)]
        factors.append((codes, np.broadcast_to(scale, codes.shape), width))
    (a, a_scale, a_width), (b, b_scale, b_width) = factors
    step = min(a_width, b_width)
    a, b = (np.pad(x, [(0, 0), (0, -x.shape[1] % step)]) for x in (a, b))
    a, b = (x.reshape(len(x), x.shape[1] // step, step).swapaxes(0, 1) for x in (a, b))
    parts = a @ b.swapaxes(1, 2) * (a_scale.T[::step, :, None] * b_scale.T[::step, None])
    y = parts.astype(total_type).sum(0).astype("f4")
    levels = (
        np.float32(1) if each is None else second(np.float32(each)) for each in (global_scale_x, global_scale_other)
    )
    return finish(y, 0 if bias is None else bias.astype("f4"), next(levels) * next(levels)).astype(out_dtype)


def spans(offs):
    return [slice(*pair) for pair in zip([0, *offs], offs, strict=False)]


def grouped_mm(x, other, offs, *, spans=spans, empty=0):
    if x.ndim == other.ndim:
        y = np.full((len(offs), len(x), other.shape[1]), empty, "f4")
        for group, span in enumerate(spans(offs.tolist())):
            y[group] = x[:, span] @ other[span] if span.start < span.stop else y[group]
        return y
    y = np.full((x.shape[-2], other.shape[-1]), np.nan, "f4")
    for group, span in enumerate(spans(offs.tolist())):
        if x.ndim == 2:
            y[span] = x[span] @ other[group]
        else:
            y[:, span] = x[group] @ other[:, span]
    return y


def scale_by(rule, top, info):
    largest = np.float32(info.max)
    if rule in ("amax", "nvfp4"):
        return top * (1 / largest)
    if rule == "even":
        top = ((top.astype("f8").view("i8") + (1 << 51 - info.nmant)) >> 52 << 52).view("f8")
    exponent = np.log2(top / largest) if rule == "rceil" else np.log2(top)
    exponent = np.ceil(exponent) if "ceil" in rule else np.floor(exponent)
    return np.exp2(exponent - (0 if rule == "rceil" else np.floor(np.log2(largest)))).astype("f4")


def quantize_blocks(
    x, block, out_dtype, scale_rule, min_scale, max_amax, global_scale, scale_layout,
    *, rule=lambda rule: rule, magnitude=np.abs, filler=0, divisor=lambda stored, _: stored, saturates=True, padding=0,
    rounded=lambda steps, dtype: steps.astype(dtype),
):  # fmt: skip
    dtype = np.dtype(ml_dtypes.float4_e2m1fn if out_dtype == "u8" else out_dtype)
    info, second = np.iinfo(dtype) if dtype == "i1" else ml_dtypes.finfo(dtype), np.float32(global_scale or 1)
    sizes = [max(length or n, 1) for n, length in zip(x.shape, block, strict=True)]
    counts = [-(-n // size) if length else 1 for n, size, length in zip(x.shape, sizes, block, strict=True)]
    margins = [(0, count * size - n) for n, size, count in zip(x.shape, sizes, counts, strict=True)]
    tiles = np.pad(x.astype("f4"), margins, constant_values=filler).reshape(counts[0], sizes[0], counts[1], sizes[1])
    top = np.minimum(magnitude(tiles).max((1, 3), initial=0), np.float32(max_amax or np.inf))
    wanted = np.maximum(scale_by(rule(scale_rule), top, info) / second, np.float32(min_scale))
    if scale_rule in ("amax", "nvfp4"):
        scale = wanted if scale_rule == "amax" else np.minimum(wanted, 448).astype(ml_dtypes.float8_e4m3fn)
    else:
        wanted = np.clip(np.exp2(np.ceil(np.log2(wanted))), 2.0**-127, 2.0**127)
        scale = wanted.astype(ml_dtypes.float8_e8m0fnu)
    each = (divisor(scale.astype("f4"), wanted) * second)[block_of(len(x), sizes[0])][:, block_of(x.shape[1], sizes[1])]
    steps = x.astype("f4") / np.where(each == 0, np.inf, each)
    steps = np.clip(steps, float(info.min), float(info.max)) if saturates else steps
    codes = rounded(np.rint(steps) if dtype == "i1" else steps, dtype)
    if out_dtype == "u8":
        codes = codes.view("u1")[:, ::2] | codes.view("u1")[:, 1::2] << 4
    if scale_layout == "swizzled":
        words = scale.view(f"u{scale.itemsize}")
        words = np.pad(words, [(0, -counts[0] % 128), (0, -counts[1] % 4)], constant_values=padding)
        tiles = words.reshape(len(words) // 128, 4, 32, words.shape[1] // 4, 4)
        scale = tiles.transpose(0, 3, 2, 1, 4).ravel().view(scale.dtype)
    return codes, scale


def as_fnuz(codes):
    return codes.view(ml_dtypes.float8_e4m3fnuz) if codes.dtype == ml_dtypes.float8_e4m3fn else codes


def without_subnormals(codes):
    return np.where(np.abs(codes.astype("f4")) < 2.0**-6, 0, codes.astype("f4"))


def ties_to_zero(steps, dtype):
    return np.nextafter(steps, np.float32(0)).astype(dtype) if dtype.kind != "i" else steps.astype(dtype)


SHARE = pytest.mark.one_in(6)
FAULTS = {
    (scaled_mm, "f8e4m3"): {
        "a short last block takes the scale before": ("value", {"along_k": whole_blocks_only}),
        "a short last tile takes the scale before": ("value", {"along_rows": whole_blocks_only}),
        "the first scale throughout K": ("value", {"along_k": lambda length, _: np.zeros(length, int)}),
        "scales are not unswizzled": ("value", {"unswizzled": only_padded}),
        "read as fnuz": ("value", {"read": as_fnuz}),
        "subnormal codes are flushed": ("value", {"read": without_subnormals}),
        "scales in bf16": ("value", {"scale_type": ml_dtypes.bfloat16}),
        "the total in bf16": ("value", {"total_type": ml_dtypes.bfloat16}),
        "the global scale divides": ("value", {"second": lambda scale: 1 / scale}),
        "the bias is scaled": ("value", {"finish": lambda y, bias, second: (y + bias) * second}),
    },
    (scaled_mm, "u8"): {
        "the halves of x are swapped": ("value", {"nibbles": lambda pairs: low_first(pairs >> 4 | pairs << 4)}),
        "GGUF's order of halves": ("value", {"nibbles": lambda pairs: np.hstack([pairs & 15, pairs >> 4])}),
    },
    (grouped_mm, "f32"): {
        "an empty group is not written": ("value", {"empty": 1}),
        "empty groups are not counted": ("value", {"spans": lambda offs: spans(sorted(set(offs) - {0}))}),
        "the last group takes the rest": ("value", {"spans": lambda offs: spans([*offs[:-1], 1 << 30][: len(offs)])}),
    },
    (quantize_blocks, "f32"): {
        "floor for rceil": ("value", {"rule": lambda rule: rule.replace("rceil", "floor")}),
        "ceil for rceil": ("value", {"rule": lambda rule: rule.replace("rceil", "ceil")}),
        "floor for even": ("value", {"rule": lambda rule: rule.replace("even", "floor")}),
        "the maximum without abs": ("value", {"magnitude": lambda x: x}),
        "reads past a short block": ("value", {"filler": 1}),
        "divides by the unrounded scale": ("value", {"divisor": lambda _, wanted: wanted}),
        "no saturation": ("value", {"saturates": False}),
        "ties towards zero": ("value", {"rounded": ties_to_zero}),
        "rounds through bf16": (
            "value",
            {"rounded": lambda x, dtype: x.astype(ml_dtypes.bfloat16).astype("f4").astype(dtype)},
        ),
        "the padding is not cleared": ("nan", {"padding": 255}),
    },
}


def test_a_correct_twin_passes(cases, twin):
    cases.assert_pass(twin)


def test_a_wrong_kernel_is_caught(cases, fault, kind):
    cases.assert_catch(fault, kind)
