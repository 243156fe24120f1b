from math import ceil, prod
from typing import Any

import numpy as np

from opgold.fast.algorithms import resampling, scans
from opgold.fast.algorithms.gathering import picked
from opgold.fast.core.device import Device
from opgold.fast.core.tensor import Tensor
from opgold.fast.ops.pool import adaptive_avg_pool
from opgold.fast.scalar.arithmetic import add, order_key
from opgold.fast.scalar.primitives import fma, like, scalar
from opgold.spec.call import Call, first_output
from opgold.spec.dtypes import I64, Array
from opgold.spec.resizing import Resize, resizes

_SUPPORTS = {"bicubic": 2, "lanczos": 3}
TAPS = {"nearest": resampling.NEAREST, "bilinear": resampling.LINEAR, "bicubic": resampling.CUBIC}


def _response(mode: str, distance: Array, sharpness: float) -> Array:
    if mode == "lanczos":
        return np.where(distance % 1 == 0, distance == 0, np.sinc(distance) * np.sinc(distance / 3) * (distance < 3))
    if mode != "bicubic":
        return np.maximum(1 - distance, 0)
    inner = (1 - distance) * (1 + distance - (2 - sharpness) * distance**2)
    return np.select([distance < 1, distance < 2], [inner, sharpness * (1 - distance) * (2 - distance) ** 2])


def filter_tables(resize: Resize, mode: str, align_corners: bool, antialias: bool) -> tuple[Array, Array]:
    """The positions that each result reads, and their weights."""
    step, last = float(resize.step), resize.length - 1
    centres = np.arange(resize.count)[:, None] * step + (0 if align_corners and not antialias else (step - 1) / 2)
    stretch = max(step, 1) if antialias else 1
    radius = _SUPPORTS.get(mode, 1) * stretch
    positions = np.floor(centres - radius) + 1 + np.arange(ceil(2 * radius))
    weights = _response(mode, np.abs(positions - centres) / stretch, 0.5 if antialias else 0.75)
    if not antialias:
        return positions.clip(0, last), weights
    weights *= (positions >= 0) & (positions <= last)
    return positions, weights / weights.sum(1, keepdims=True)


def nearest_sources(resize: Resize, half: bool) -> Array:
    top, bottom = resize.step.numerator, 2 * resize.step.denominator
    sources = [min(n // bottom, resize.length - 1) for n in range(half * top, 2 * top * resize.count, 2 * top)]
    return np.array(sources, np.int64)


def interpolate(device: Device, call: Call, x: Tensor, mode: str, align_corners: bool, antialias: bool) -> Tensor:
    if mode == "area":
        return adaptive_avg_pool(device, x, first_output(call)[2:])
    # What shrinks most goes first. The last axis is the slowest to filter, so it goes when the tensor is smallest.
    for resize in sorted(resizes(call, mode), key=lambda each: (-each.step, each.axis * (each.step - 1))):
        if mode.startswith("nearest"):
            x = picked(device, x, resize.axis, device.upload(nearest_sources(resize, half=mode == "nearest_exact")))
        else:
            tables = filter_tables(resize, mode, align_corners, antialias)
            x = resampling.filter_axis(device, x, resize.axis, resize.count, *tables)
    return x


def upsample_nearest1d(device: Device, call: Call, x: Tensor) -> Tensor:
    return interpolate(device, call, x, "nearest", align_corners=False, antialias=False)


def upsample_linear1d(device: Device, call: Call, x: Tensor, align_corners: bool) -> Tensor:
    return interpolate(device, call, x, "linear", align_corners, antialias=False)


def upsample_bicubic2d(device: Device, call: Call, x: Tensor, align_corners: bool) -> Tensor:
    return interpolate(device, call, x, "bicubic", align_corners, antialias=False)


upsample_nearest2d = upsample_nearest3d = upsample_nearest1d
upsample_bilinear2d = upsample_trilinear3d = upsample_linear1d


@scalar
def _unnormalized(point: Any, half: Any, middle: Any) -> Any:
    return fma(point, half, middle)


def coordinates_of(device: Device, x: Tensor, grid: Tensor, align_corners: bool) -> list[Tensor]:
    points = device.reshape(grid, (grid.shape[0], prod(grid.shape[1:-1]), grid.shape[-1])).flip(2)
    return [
        device.map(_unnormalized, points.select(2, axis), (n - align_corners) / 2, (n - 1) / 2, dtype=x.dtype.compute)
        for axis, n in enumerate(x.shape[2:])
    ]


def padding_of(padding_mode: str, align_corners: bool) -> int:
    mirror = resampling.MIRROR_AT_CENTRES if align_corners else resampling.MIRROR_AT_EDGES
    return {"zeros": resampling.ZEROS, "border": resampling.BORDER, "reflection": mirror}[padding_mode]


def grid_sample(device: Device, x: Tensor, grid: Tensor, mode: str, padding_mode: str, align_corners: bool) -> Tensor:
    coordinates = coordinates_of(device, x, grid, align_corners)
    return resampling.sample(device, x, coordinates, TAPS[mode], padding_of(padding_mode, align_corners))


def pixel_shuffle(device: Device, x: Tensor, upscale_factor: int, mode: str) -> Tensor:
    r, (depth, height, width) = upscale_factor, x.shape[-3:]
    split = (depth // r**2, r, r) if mode == "crd" else (r, r, depth // r**2)
    blocks = device.reshape(x, (prod(x.shape[:-3]), *split, height, width))
    return device.copy(blocks.permute((0, 1, 4, 2, 5, 3) if mode == "crd" else (0, 3, 4, 1, 5, 2)))


def pixel_unshuffle(device: Device, x: Tensor, downscale_factor: int, mode: str) -> Tensor:
    r, (depth, height, width) = downscale_factor, x.shape[-3:]
    blocks = device.reshape(x, (prod(x.shape[:-3]), depth, height // r, r, width // r, r))
    return device.copy(blocks.permute((0, 1, 3, 5, 2, 4) if mode == "crd" else (0, 3, 5, 1, 2, 4)))


@scalar
def _best_first(score: Any) -> Any:
    return ~order_key(score + like(score, 0))  # The sum makes the two zeros one.


@scalar
def _extent(boxes: Any, image: int, box: int, axis: int, centred: int) -> Any:
    first, second = boxes[image, box, axis], boxes[image, box, axis + 2]
    half = second * like(second, 0.5)
    return (first - half, first + half) if centred else (min(first, second), max(first, second))


@scalar
def _overlap_exceeds(boxes: Any, image: int, a: int, b: int, centred: int, threshold: Any) -> bool:
    shared = own = other = like(threshold, 1)
    for axis in range(2):
        a_low, a_high = _extent(boxes, image, a, axis, centred)
        b_low, b_high = _extent(boxes, image, b, axis, centred)
        shared *= max(min(a_high, b_high) - max(a_low, b_low), like(threshold, 0))
        own, other = own * (a_high - a_low), other * (b_high - b_low)
    return shared > 0 and shared / (own + other - shared) > threshold


@scalar
def _choose(
    at: Any, order: Any, counts: Any, boxes: Any, scores: Any, thresholds: Any, has_floor: int, limit: int, centred: int
) -> None:
    """Move the chosen boxes to the front of their order."""
    image, label = at
    count = 0
    for rank in range(order.shape[2]):
        box = order[image, label, rank]
        score = scores[image, label, box]
        kept = count < limit and (score > thresholds[1] if has_floor else score == score)
        for earlier in range(count if kept else 0):
            if _overlap_exceeds(boxes, image, order[image, label, earlier], box, centred, thresholds[0]):
                kept = False
                break
        if kept:
            order[image, label, count] = box
            count += 1
    counts[at] = count


@scalar
def _list_chosen(at: Any, rows: Any, order: Any, counts: Any, ends: Any) -> None:
    image, label = at
    for i in range(counts[at]):
        row = ends[image * counts.shape[1] + label] - counts[at] + i
        rows[row, 0], rows[row, 1], rows[row, 2] = image, label, order[image, label, i]


def nms(
    device: Device,
    x: Tensor,
    scores: Tensor,
    max_output_boxes_per_class: int,
    iou_threshold: Tensor | float,
    score_threshold: Tensor | float | None,
    center_point_box: bool,
) -> Tensor:
    if not scores.size:
        return device.empty((0, 3), I64)
    thresholds = device.empty((2,), x.dtype.compute)
    for place, given in enumerate((iou_threshold, 0 if score_threshold is None else score_threshold)):
        number = given if isinstance(given, Tensor) else device.constant(given, thresholds.dtype)
        device.assign(thresholds.narrow(0, place, 1), device.reshape(number, (1,)))
    groups, boxes = scores.shape[:2], scores.shape[2]
    order, counts = device.argsort(device.map(_best_first, scores, dtype=I64)), device.empty(groups, I64)
    options = score_threshold is not None, max_output_boxes_per_class, center_point_box
    device.each(_choose, groups, [order, counts], x, scores, thresholds, *options, work=16 * boxes)
    ends = scans.scan(device, add, device.reshape(counts, (counts.size,)), 0)
    rows = device.empty((device.download(ends.select(0, -1)).item(), 3), I64)
    device.each(_list_chosen, groups, [rows], order, counts, ends, work=boxes)
    return rows
