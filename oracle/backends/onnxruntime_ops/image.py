from collections.abc import Callable
from typing import Any

import numpy as np

from opgold.oracle.backends.onnxruntime_ops import ints, node
from opgold.spec.dtypes import Array


def _upsampler(mode: str) -> Callable[..., Array]:
    def upsample(x: Array, sizes: Any, align_corners: bool = False) -> Array:
        coordinates = "asymmetric" if mode == "nearest" else "align_corners" if align_corners else "half_pixel"
        shape = ints([*x.shape[:2], *sizes])
        return node(
            "Resize", x, None, None, shape, mode=mode, coordinate_transformation_mode=coordinates, nearest_mode="floor"
        )

    return upsample


upsample_nearest1d = upsample_nearest2d = upsample_nearest3d = _upsampler("nearest")
upsample_linear1d = upsample_bilinear2d = upsample_trilinear3d = _upsampler("linear")
upsample_bicubic2d = _upsampler("cubic")


def grid_sample(x: Array, grid: Array, mode: str, padding_mode: str, align_corners: bool) -> Array:
    if x.ndim == 3 or (x.ndim == 5 and mode == "bicubic"):
        raise NotImplementedError("ONNX Runtime samples two axes, or three if not bicubically")
    settings = {"mode": mode.removeprefix("bi"), "padding_mode": padding_mode, "align_corners": int(align_corners)}
    return node("GridSample", x, grid, outputs=1, **settings)


def _require_images(x: Array) -> Array:
    if x.ndim != 4:
        raise NotImplementedError("ONNX takes a batch of images")
    return x


def pixel_shuffle(x: Array, upscale_factor: int, mode: str) -> Array:
    return node("DepthToSpace", _require_images(x), blocksize=upscale_factor, mode=mode.upper())


def pixel_unshuffle(x: Array, downscale_factor: int, mode: str) -> Array:
    if mode != "dcr":
        raise NotImplementedError("ONNX's SpaceToDepth has only the order dcr")
    return node("SpaceToDepth", _require_images(x), blocksize=downscale_factor)


def nms(
    x: Array, scores: Array, max_output_boxes_per_class: Any, iou_threshold: Any, score_threshold: Any,
    center_point_box: bool,
) -> Array:  # fmt: skip
    most = ints(x.shape[1] if max_output_boxes_per_class is None else max_output_boxes_per_class)
    limits = (None if limit is None else np.array(limit, np.float32) for limit in (iou_threshold, score_threshold))
    return node("NonMaxSuppression", x, scores, most, *limits, center_point_box=int(center_point_box))
