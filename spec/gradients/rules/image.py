from math import prod

from opgold.spec.call import Call
from opgold.spec.gradients.rules.elementwise import Gradients
from opgold.spec.gradients.table import rule
from opgold.spec.gradients.terms import Term
from opgold.spec.resizing import resizes, spelled

_MODES = {
    **{f"upsample_nearest{rank}d": "nearest" for rank in (1, 2, 3)},
    "upsample_linear1d": "linear",
    "upsample_bilinear2d": "bilinear",
    "upsample_trilinear3d": "trilinear",
    "upsample_bicubic2d": "bicubic",
}


@rule("interpolate", *_MODES)
def interpolate(grad: Term, call: Call, x: Term) -> Term | None:
    """grad_x[j] = sum_i w[i, j] * grad[i], where w[i, j] is the weight that y[i] gave to x[j]"""
    if not x.shape[0]:
        return None
    if (mode := _MODES.get(call.op.name) or call["mode"]) == "area":
        return grad.adaptive_avg_pool_backward(x, grad.shape[2:])
    options = {name: call[name] for name in ("align_corners", "antialias") if name in call.args}
    return grad.resized_back(x.shape[2:], spelled(resizes(call, mode)), mode, **options)


@rule()
def grid_sample(grad: Term, x: Term, grid: Term, mode: str, padding_mode: str, align_corners: bool) -> Gradients:
    """grad_x spreads each grad[n, c, p] back with the weights of the interpolation; grad_grid[n, p] = sum_c
    grad[n, c, p] * (the slope of x(n, c, .) at the point), which is 0 in nearest mode"""
    if not prod(grad.shape):
        return {"x": None, "grid": None}
    sampling = grad.shaped((*x.shape[:2], -1)), x, grid, mode, padding_mode, align_corners, True
    return {
        "x": lambda: x.core.spread_from_points(*sampling),
        "grid": None if mode == "nearest" else lambda: x.core.slopes_at_points(*sampling),
    }


@rule()
def pixel_shuffle(grad: Term, upscale_factor: int, mode: str) -> Term:
    """grad_x = pixel_unshuffle(grad)"""
    return grad.pixel_unshuffle(upscale_factor, mode)


@rule()
def pixel_unshuffle(grad: Term, downscale_factor: int, mode: str) -> Term:
    """grad_x = pixel_shuffle(grad)"""
    return grad.pixel_shuffle(downscale_factor, mode)
