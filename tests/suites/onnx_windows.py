"""ONNX's convolutions, pools and image operators, as in onnx_calls.py."""

from math import prod

import numpy as np

from .replay import call, unless


def _window(x, kernel, pads=None, auto_pad="NOTSET", strides=None, dilations=None):
    """The stride, padding and dilation."""
    ones = [1] * len(kernel)
    strides, dilations = strides or ones, dilations or ones
    before, after = np.reshape(pads or [0, 0] * len(kernel), (2, -1))
    if auto_pad.startswith("SAME"):
        total = np.maximum((np.subtract(kernel, 1) * dilations) - (np.subtract(x.shape[2:], 1) % strides), 0)
        before, after = total // 2, total - total // 2
    unless((before != after).any(), "`padding` is a number for both ends")
    return {"stride": strides, "padding": before, "dilation": dilations}


def _conv(x, weight, bias=None, kernel_shape=None, group=1, **window):
    return call("conv", x, weight, bias, groups=group, **_window(x, kernel_shape or weight.shape[2:], **window))


def _conv_transpose(x, weight, bias=None, kernel_shape=None, group=1, output_padding=0, **window):
    unless("output_shape" in window or "auto_pad" in window, "no parameter `output_shape`")
    window = _window(x, kernel_shape or weight.shape[2:], **window)
    return call("conv_transpose", x, weight, bias, groups=group, output_padding=output_padding, **window)


def _deform_conv(x, weight, offset, bias=None, mask=None, *, kernel_shape, offset_group=1, **window):
    window = _window(x, kernel_shape, **window)
    return call("deform_conv", x, weight, offset, mask, bias, offset_groups=offset_group, **window)


def _average_pool(x, kernel_shape, ceil_mode=0, count_include_pad=0, **window):
    window = _window(x, kernel_shape, **window)
    unless(max(window.pop("dilation")) > 1, "no parameter `dilation`")
    return call(
        "avg_pool", x, kernel_shape, ceil_mode=bool(ceil_mode), count_include_pad=bool(count_include_pad), **window
    )


def _max_pool(x, kernel_shape, ceil_mode=0, **window):
    """ONNX's indices count through the batch and the channels too."""
    unless("storage_order" in window, "no parameter `storage_order`")
    window = _window(x, kernel_shape, **window)
    translation = call("max_pool_with_indices", x, kernel_shape, ceil_mode=bool(ceil_mode), **window)
    return translation.giving(lambda values, *indices: (values, *(each % prod(x.shape[2:]) for each in indices)))


def _resize(
    x, _roi=None, scales=None, sizes=None, mode="nearest", coordinate_transformation_mode="half_pixel",
    nearest_mode="round_prefer_floor", cubic_coeff_a=-0.75, antialias=0, axes=None,
):  # fmt: skip
    given = (sizes if scales is None or not scales.size else scales).tolist()
    spatial = [given[axes.index(axis)] for axis in sorted(axes)] if axes else given[2:]
    rule = coordinate_transformation_mode
    if mode == "nearest":
        mode = {("asymmetric", "floor"): "nearest", ("half_pixel", "round_prefer_ceil"): "nearest_exact"}.get(
            (rule, nearest_mode), "nearest" if scales is not None and (scales % 1 == 0).all() else None
        )
        unless(mode is None, "another rule for the nearest element")
    else:
        unless(rule not in ("half_pixel", "pytorch_half_pixel", "align_corners"), "another rule for coordinates")
        unless(mode == "cubic" and cubic_coeff_a != (-0.5 if antialias else -0.75), "no parameter `cubic_coeff_a`")
        mode = f"bi{mode}"
    size = {"sizes" if sizes is not None else "scale_factors": spatial}
    return call("interpolate", x, mode=mode, align_corners=rule == "align_corners", antialias=bool(antialias), **size)


def _grid_sample(x, grid, mode="linear", padding_mode="zeros", align_corners=0):
    return call("grid_sample", x, grid, mode if mode == "nearest" else f"bi{mode}", padding_mode, bool(align_corners))


def _nms(x, scores, most=None, overlap=None, score=None, center_point_box=0):
    limits = (None if limit is None else limit.item() for limit in (most, overlap, score))
    return call("nms", x, scores, *limits, bool(center_point_box))


CALLS = {
    "Conv": _conv,
    "ConvTranspose": _conv_transpose,
    "DeformConv": _deform_conv,
    "Col2Im": lambda x, size, kernel, **window: call("fold", x, size, kernel, **_window(x, kernel, **window)),
    "AveragePool": _average_pool,
    "MaxPool": _max_pool,
    "GlobalAveragePool": lambda x: call("adaptive_avg_pool", x, [1] * (x.ndim - 2)),
    "GlobalMaxPool": lambda x: call("adaptive_max_pool", x, [1] * (x.ndim - 2)),
    "Resize": _resize,
    "GridSample": _grid_sample,
    "DepthToSpace": lambda x, blocksize, mode="DCR": call("pixel_shuffle", x, blocksize, mode),
    "SpaceToDepth": lambda x, blocksize, mode="DCR": call("pixel_unshuffle", x, blocksize, mode),
    "NonMaxSuppression": _nms,
}
