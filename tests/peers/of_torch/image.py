import numpy as np

from peers.fault import Example, Fault, is_nearest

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


NEAREST = "interpolate upsample_nearest1d upsample_nearest2d upsample_nearest3d"

FAULTS = [
    Fault(
        NEAREST,
        lambda call, v: is_nearest(call) and v.kind in NUMERIC and misses_in_f32(call),
        "The coordinate is computed in f32, and falls just short",
        "F.interpolate(torch.arange(26.0)[None, None], 22)[0, 0, 11]", "11 * 26 // 22",
        example=Example("upsample_nearest1d", [np.float32([[range(26)]]), 22], 12, element=11),
    ),
    Fault(
        NEAREST,
        lambda call, v: is_nearest(call) and v.kind in NUMERIC and drops_its_factor(call),
        "Some kernels drop the factor where a length stays the same or doubles",
        "F.interpolate(tensor([[[[0.0, 1, 2]]]]), scale_factor=(1, 1.3))[0, 0, 0, 1]", "10 // 13",
        example=Example("upsample_nearest2d", [np.float32([[[[0, 1, 2]]]])], 1, {"scale_factors": [1, 1.3]}, element=1),
    ),
    Fault(
        "interpolate upsample_linear1d upsample_bilinear2d upsample_trilinear3d upsample_bicubic2d",
        lambda call, v: call.dtype.is_half and v.kind in NUMERIC and not is_nearest(call),
        "Weights or sums are kept in 16 bits",
        "F.interpolate(tensor([[[-1, 2]]]).half(), 4, mode='linear', align_corners=True)[0, 0, 1]",
        "mpf(2 * -1 + 2) / 3",
        example=Example(
            "upsample_linear1d", [np.float16([[[-1, 2]]]), 4], -(2**-11), {"align_corners": True}, element=1,
        ),
    ),
    Fault(
        "interpolate",
        lambda call, v: call["antialias"] and call.outputs[0].shape[-1] == 1 and v.kind in NUMERIC,
        "It goes wrong where the result is one element wide",
        "F.interpolate(tensor([[[[0.0], [7], [14], [21]]]]), (2, 1), mode='bilinear', antialias=True)[0, 0, 1, 0]",
        "fdot([1, 3, 3], [7, 14, 21]) / 7",
        example=Example(
            "interpolate", [np.float32([[[[0], [7], [14], [21]]]]), [2, 1]], 5, {"mode": "bilinear", "antialias": True},
            element=1,
        ),
    ),
    Fault(
        "interpolate",
        lambda error, _: "must be a float tensor" in error.rule and error.rule.endswith("u8"),
        "It resizes u8 images in fixed point",
        "F.interpolate(ones(1, 1, 2, 2).byte(), (3, 3), mode='bilinear').numel()", convention=True,
        of_invalid_calls=True,
    ),
    Fault(
        "grid_sample",
        lambda call, v: call.dtype.is_half and v.kind in NUMERIC,
        "Coordinates and weights are kept in 16 bits",
        """
        image, grid = tensor([[[[-512, 512]]]]).half(), tensor([[[[2**-12, 0]]]]).half()
        F.grid_sample(image, grid, align_corners=True).sum()
        """,
        "512 * mpf(2) ** -12",
        example=Example(
            "grid_sample", [np.float16([[[[-512, 512]]]]), np.float16([[[[2**-12, 0]]]])], 0, {"align_corners": True},
        ),
    ),
    Fault(
        "pixel_unshuffle",
        lambda call, v: not call["x"].size and v.kind == "shape",
        "It returns early with a copy",
        "F.pixel_unshuffle(ones(0, 1, 2, 2), 2).shape[1]", "4",
    ),
    Fault(
        "pixel_shuffle pixel_unshuffle pixel_shuffle_backward pixel_unshuffle_backward",
        lambda call, v: call["x"].ndim == 5 and "memory format" in v.detail,
        "Only rank 4 has a channels-last kernel",
        "F.pixel_shuffle(ones(2, 3, 4, 2, 2).to(memory_format=torch.channels_last_3d), 2)",
    ),
    Fault(
        "interpolate upsample_linear1d upsample_bilinear2d upsample_trilinear3d upsample_bicubic2d",
        lambda call, v: call.dtype == "f64" and v.kind == "value" and max(call["x"].shape) > 4000,
        "The coordinate is floored in f32, so one just under a whole number moves up to it",
        "F.interpolate(torch.arange(8193).double()[None, None], 12290, mode='linear')[0, 0, 6152]",
        "mpf(12305) * 8193 / 24580 - 0.5",
        example=Example("upsample_linear1d", [np.arange(8193.0)[None, None], [12290]], 4101, element=6152),
    ),
]  # fmt: skip
