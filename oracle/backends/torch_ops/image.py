from collections.abc import Callable
from typing import Any

from opgold.oracle.backends.torch_ops import F, Tensor


def interpolate(
    x: Tensor, sizes: Any, scale_factors: Any, mode: str, align_corners: bool, recompute_scale_factor: bool,
    antialias: bool,
) -> Tensor:  # fmt: skip
    if antialias and x.ndim != 4:
        raise NotImplementedError("PyTorch antialiases only two axes")
    corners, recompute = align_corners or None, recompute_scale_factor or None
    return F.interpolate(x, sizes, scale_factors, mode.replace("_", "-"), corners, recompute, antialias)


def _upsampler(mode: str) -> Callable[..., Tensor]:
    def upsample(x: Tensor, sizes: Any, scale_factors: Any, align_corners: bool = False) -> Tensor:
        return F.interpolate(x, sizes, scale_factors, mode, align_corners or None)

    return upsample


upsample_nearest1d = upsample_nearest2d = upsample_nearest3d = _upsampler("nearest")
upsample_linear1d, upsample_bilinear2d, upsample_trilinear3d, upsample_bicubic2d = map(
    _upsampler, ("linear", "bilinear", "trilinear", "bicubic")
)


def grid_sample(x: Tensor, grid: Tensor, mode: str, padding_mode: str, align_corners: bool) -> Tensor:
    if x.ndim == 3 or (x.ndim == 5 and mode == "bicubic"):
        raise NotImplementedError("PyTorch samples two axes, or three if not bicubically")
    return F.grid_sample(x, grid, mode, padding_mode, align_corners)


def pixel_shuffle(x: Tensor, upscale_factor: int) -> Tensor:
    return F.pixel_shuffle(x, upscale_factor)


def pixel_unshuffle(x: Tensor, downscale_factor: int) -> Tensor:
    return F.pixel_unshuffle(x, downscale_factor)
