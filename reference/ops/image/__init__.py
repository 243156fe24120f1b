from fractions import Fraction
from itertools import accumulate, product
from math import prod
from operator import mul

import numpy as np

from opgold.reference.algorithms import resampling
from opgold.reference.algorithms.resampling import (
    CUBIC,
    LANCZOS,
    LINEAR,
    Taps,
    centre_of,
    clamped,
    taps_around,
    whole_numbers,
)
from opgold.reference.algorithms.windows import bounded
from opgold.reference.arithmetic.allowances import allow_axes_in_another_order, allow_scaling_before_shifting
from opgold.reference.arithmetic.arrays import expanded
from opgold.reference.arithmetic.ball import B, Ball, where
from opgold.reference.arithmetic.comparison import hull
from opgold.reference.arithmetic.integer import Integer
from opgold.reference.arithmetic.model import Model
from opgold.reference.arithmetic.real import Real
from opgold.reference.arithmetic.to_integer import round_to_even
from opgold.reference.ops.image.suppression import contests
from opgold.reference.ops.pool import adaptive_avg_pool
from opgold.spec.call import Call, first_output
from opgold.spec.dtypes import Array
from opgold.spec.resizing import Resize, resizes

MOST_SWELLING = 16  # Of an intermediate, over the larger of the input and the result.
# In elements. A 16-bit coordinate's error grows with the length, and so would the count of taps that it can reach.
MOST_DOUBT = 8
# Antialiasing takes Pillow's cubic.
_SMOOTHING = {"bicubic": resampling.keys_cubic(-0.5), "lanczos": LANCZOS}
# How each padding mode of grid_sample extends an axis, without align_corners and with it.
EDGES = {"zeros": ("constant",) * 2, "border": ("replicate",) * 2, "reflection": ("symmetric", "reflect")}


def _times(x: Real, ratio: Fraction) -> Real:
    return x * ratio.numerator / ratio.denominator


def nearest_sources(resize: Resize, half: bool) -> Array:
    halves = np.arange(resize.count, dtype=object) * 2 + half
    return (halves * resize.step.numerator // (2 * resize.step.denominator)).astype(np.int64).clip(0, resize.length - 1)


def _nearest(x: B, resize: Resize, half: bool) -> B:
    sources = nearest_sources(resize, half)
    return x.move(lambda a: a.take(sources, resize.axis))


def taps_of(model: Model, resize: Resize, mode: str, align_corners: bool, antialias: bool) -> tuple[Taps, Array]:
    """With a mask of the samples whose place is too vague to judge. Those get only the taps of their true place."""
    half = 0 if align_corners and not antialias else 0.5
    coordinate = _times(whole_numbers(model, np.arange(resize.count) + half), resize.step) - half
    stretch = max(float(resize.step), 1) if antialias else 1
    is_vague = expanded(coordinate.radius > MOST_DOUBT * stretch, coordinate.shape)
    coordinate = where(is_vague, centre_of(coordinate), coordinate) if is_vague.any() else coordinate
    return _taps_at(coordinate, resize, mode, antialias), is_vague


def _taps_at(coordinate: Real, resize: Resize, mode: str, antialias: bool) -> Taps:
    if antialias:
        stretch = _times(whole_numbers(coordinate.model, 1), max(resize.step, Fraction(1)))
        positions, weights = taps_around(coordinate, _SMOOTHING.get(mode, LINEAR), resize.length, stretch=stretch)
        return Taps(positions, weights / weights.sum(1, keepdim=True))
    if mode == "bicubic":
        return taps_around(coordinate, CUBIC, resize.length, "replicate")
    return taps_around(clamped(coordinate, 0, resize.length - 1), LINEAR, resize.length, "replicate")


def _growth(resize: Resize) -> float:
    return resize.count / resize.length


def interpolate(call: Call, x: Real, mode: str, align_corners: bool, antialias: bool) -> Ball:
    """It starts from the last axis, as kernels do, unless that makes an intermediate far larger than the job."""
    if mode == "area":
        return adaptive_avg_pool(x, first_output(call)[2:])
    order = resizes(call, mode)[::-1]
    sizes = list(accumulate(map(_growth, order), mul))
    if max(sizes) > MOST_SWELLING * max(1, sizes[-1]):
        order.sort(key=_growth)
        x = x if mode.startswith("nearest") else allow_axes_in_another_order(x)
    for passes, resize in enumerate(order):
        if mode.startswith("nearest"):
            x = _nearest(x, resize, half=mode == "nearest_exact")
        else:
            taps, is_vague = taps_of(x.model, resize, mode, align_corners, antialias)
            x = resampling.filtered(x.narrowed() if passes else x, resize.axis, taps)
            x = x.unjudged_where(expanded(is_vague.reshape(-1, *[1] * (x.ndim - 1 - resize.axis)), x.shape))
    return x


def upsample_nearest1d(call: Call, x: Real) -> Ball:
    return interpolate(call, x, "nearest", align_corners=False, antialias=False)


def upsample_linear1d(call: Call, x: Real, align_corners: bool) -> Ball:
    return interpolate(call, x, "linear", align_corners, antialias=False)


def upsample_bicubic2d(call: Call, x: Real, align_corners: bool) -> Ball:
    return interpolate(call, x, "bicubic", align_corners, antialias=False)


upsample_nearest2d = upsample_nearest3d = upsample_nearest1d
upsample_bilinear2d = upsample_trilinear3d = upsample_linear1d


def in_elements(normalized: Real, length: int, align_corners: bool) -> Real:
    half = (length - align_corners) / 2
    return allow_scaling_before_shifting(normalized * half + (length - 1) / 2, normalized, length)


def _mirrored(coordinate: Real, length: int, align_corners: bool) -> Real:
    low, span = (0, length - 1) if align_corners else (-0.5, length)
    if not span:
        return where(np.isfinite(coordinate.near), 0, coordinate)
    turns = np.floor((coordinate.near - low) / span)
    rest = coordinate - whole_numbers(coordinate.model, (turns + turns % 2) * span)
    folded = where(turns % 2 == 1, 2 * low - rest, rest)
    return folded.replaced(radius=np.where(coordinate.radius == 0, 0, folded.radius + coordinate.radius))


def folded_in(coordinate: Real, length: int, padding_mode: str, align_corners: bool) -> Real:
    """The place in the image that a place in its padding repeats."""
    if padding_mode == "reflection":
        coordinate = _mirrored(coordinate, length, align_corners)
    return coordinate if padding_mode == "zeros" else clamped(coordinate, 0, length - 1)


def _nearest_points(x: Real, coordinates: list[Real]) -> Real:
    lengths = x.shape[2:]
    coordinates, unknown = resampling.settled(
        [clamped(c, -2, n + 1) for c, n in zip(coordinates, lengths, strict=True)]
    )

    def read(positions: tuple[np.ndarray, ...]) -> Real:
        return resampling.picked(x, [bounded(p.astype(np.int64), n) for p, n in zip(positions, lengths, strict=True)])

    own = tuple(round_to_even(c).near for c in coordinates)
    y = read(own)
    for rival in product(*([np.rint(c.near - c.radius), np.rint(c.near + c.radius)] for c in coordinates)):
        if (differs := np.asarray(np.not_equal(rival, own).any(0))).any():
            y = hull(y, read(rival), differs[:, None])
    return resampling.undefined_at(y, unknown)


def grid_sample(call: Call, x: Real, grid: Real, mode: str, padding_mode: str, align_corners: bool) -> Ball:
    lengths = x.shape[2:]
    points = grid.reshape((grid.shape[0], prod(grid.shape[1:-1]), len(lengths)))
    coordinates = [in_elements(points[..., -1 - axis], n, align_corners) for axis, n in enumerate(lengths)]
    if mode == "bicubic":
        return resampling.sampled(x, coordinates, CUBIC, EDGES[padding_mode][align_corners]).reshape(first_output(call))
    coordinates = [folded_in(c, n, padding_mode, align_corners) for c, n in zip(coordinates, lengths, strict=True)]
    y = _nearest_points(x, coordinates) if mode == "nearest" else resampling.sampled(x, coordinates, LINEAR)
    return y.reshape(first_output(call))


def pixel_shuffle(call: Call, x: Ball, upscale_factor: int, mode: str) -> Ball:
    shape, r = first_output(call), upscale_factor
    channel, row, column = np.indices(shape[-3:], sparse=True)
    within = row % r * r + column % r
    source = channel * r * r + within if mode == "crd" else within * shape[-3] + channel
    return x[..., source, row // r, column // r]


def pixel_unshuffle(call: Call, x: Ball, downscale_factor: int, mode: str) -> Ball:
    r = downscale_factor
    channel, row, column = np.indices(first_output(call)[-3:], sparse=True)
    source, within = np.divmod(channel, r * r) if mode == "crd" else np.divmod(channel, x.shape[-3])[::-1]
    return x[..., source, row * r + within // r, column * r + within % r]


def nms(call: Call, model: Model, max_output_boxes_per_class: int) -> Ball:
    rows: list[tuple[int, int, int]] = []
    for image, label, candidates, overlaps in contests(call, model):
        stop = len(rows) + max_output_boxes_per_class
        while len(candidates) and len(rows) < stop:
            best, rest = int(candidates[0]), candidates[1:]
            rows.append((image, label, best))
            candidates = rest[~overlaps(best).value[rest]]
    return Integer(model, np.array(rows, np.int64).reshape(-1, 3))
