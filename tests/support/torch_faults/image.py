import mpmath
import numpy as np

from torch_faults import Example, Fault

NUMERIC = ("value", "inf", "nan", "zero-sign")


def misses_in_f32(call):
    """Whether on some axis a coordinate in f32 falls on another element than the true one."""
    half = call.args.get("mode") == "nearest_exact"
    for axis, (length, count) in enumerate(zip(call["x"].shape[2:], call.outputs[0].shape[2:], strict=True)):
        factor = call["scale_factors"] and not call.args.get("recompute_scale_factor") and call["scale_factors"][axis]
        top, bottom = (1000, round(1000 * factor)) if factor else (length, count)
        doubled = 2 * np.arange(count) + half
        if ((doubled.astype("f4") / 2 * np.float32(top / bottom)).astype(int) != doubled * top // (2 * bottom)).any():
            return True
    return False


def drops_its_factor(call):
    pairs = zip(call["x"].shape[2:], call.outputs[0].shape[2:], call["scale_factors"] or (), strict=False)
    return any(count in (length, 2 * length) and count != length * factor for length, count, factor in pairs)


def is_nearest(call):
    return "nearest" in call.args.get("mode", call.op.name)


NEAREST = "interpolate upsample_nearest1d upsample_nearest2d upsample_nearest3d"

FAULTS = [
    Fault(
        NEAREST,
        lambda call, v: is_nearest(call) and v.kind in NUMERIC and misses_in_f32(call),
        "0 to 25, resized to 22: element 11", "12", "13", "The coordinate is computed in f32, and falls just short",
        Example("upsample_nearest1d", [np.float32([[range(26)]]), 22], 12, lambda: 11 * 26 // 22, element=11),
    ),
    Fault(
        NEAREST,
        lambda call, v: is_nearest(call) and v.kind in NUMERIC and drops_its_factor(call),
        "the image `[[0, 1, 2]]` by a factor of 1.3", "`[0, 1, 2]`", "`[0, 0, 1]`, as it gives on one axis or three",
        "Some kernels drop the factor where a length stays the same or doubles",
        Example(
            "upsample_nearest2d", [np.float32([[[[0, 1, 2]]]])], 1, lambda: 10 // 13, {"scale_factors": [1, 1.3]},
            element=1,
        ),
    ),
    Fault(
        "interpolate upsample_linear1d upsample_bilinear2d upsample_trilinear3d upsample_bicubic2d",
        lambda call, v: call.dtype.is_half and v.kind in NUMERIC and not is_nearest(call),
        "f16 `[-1, 2]` to 4 with align_corners", "−0.000488", "0", "Weights or sums are kept in 16 bits",
        Example(
            "upsample_linear1d", [np.float16([[[-1, 2]]]), 4], -(2**-11), lambda: mpmath.mpf(2 * -1 + 2) / 3,
            {"align_corners": True}, element=1,
        ),
    ),
    Fault(
        "interpolate",
        lambda call, v: call["antialias"] and call.outputs[0].shape[-1] == 1 and v.kind in NUMERIC,
        "the column `[0, 7, 14, 21]` halved, with antialias", "`[5, 5]`", "`[5, 16]`, as it gives for a row",
        "It goes wrong where the result is one element wide",
        Example(
            "interpolate", [np.float32([[[[0], [7], [14], [21]]]]), [2, 1]], 5,
            lambda: mpmath.fdot([1, 3, 3], [7, 14, 21]) / 7, {"mode": "bilinear", "antialias": True}, element=1,
        ),
    ),
    Fault(
        "interpolate",
        lambda error, _: "must be a float tensor" in error.rule and error.rule.endswith("u8"),
        "u8 in a filtering mode", "A result", "Refused", "A convention: it resizes u8 images in fixed point",
        of_invalid_calls=True,
    ),
    Fault(
        "grid_sample",
        lambda call, v: call.dtype.is_half and v.kind in NUMERIC,
        "f16 `[[-512, 512]]` at x = 2⁻¹², with align_corners", "0", "0.125",
        "Coordinates and weights are kept in 16 bits",
        Example(
            "grid_sample", [np.float16([[[[-512, 512]]]]), np.float16([[[[2**-12, 0]]]])], 0,
            lambda: 512 * mpmath.mpf(2) ** -12, {"align_corners": True},
        ),
    ),
    Fault(
        "pixel_unshuffle",
        lambda call, v: not call["x"].size and v.kind == "shape",
        "an empty tensor", "The input's shape", "The unshuffled shape", "It returns early with a copy",
    ),
    Fault(
        "pixel_shuffle pixel_unshuffle",
        lambda call, v: call["x"].ndim == 5 and "memory format" in v.detail,
        "a channels-last tensor of rank 5", "An error", "The moved elements", "Only rank 4 has a channels-last kernel",
    ),
    Fault(
        "interpolate upsample_linear1d upsample_bilinear2d upsample_trilinear3d upsample_bicubic2d",
        lambda call, v: call.dtype == "f64" and v.kind == "value" and max(call["x"].shape) > 4000,
        "f64 0, 1, ... 8192 resized linearly to 12,290: element 6152", "4101", "4100.99979658",
        "The coordinate is floored in f32, so one just under a whole number moves up to it",
        Example(
            "upsample_linear1d", [np.arange(8193.0)[None, None], [12290]], 4101,
            lambda: mpmath.mpf(12305) * 8193 / 24580 - 0.5, element=6152,
        ),
    ),
]  # fmt: skip
