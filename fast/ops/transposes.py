"""Gradients through windows, filters and routers."""

import numpy as np

from opgold.fast.algorithms import resampling
from opgold.fast.core.device import Device
from opgold.fast.core.tensor import Tensor
from opgold.fast.ops.image import TAPS, coordinates_of, filter_tables, nearest_sources, padding_of
from opgold.fast.ops.moe import choice
from opgold.fast.ops.pool import adaptive_maxima
from opgold.spec.call import Call
from opgold.spec.dtypes import BOOL, Array, Shape
from opgold.spec.resizing import resizes_undone


def _transposed(positions: Array, weights: Array, length: int) -> tuple[Array, Array]:
    """For each element, the results that read it, and their weights."""
    results, taps = np.nonzero(weights)
    order = np.argsort(elements := positions[results, taps].astype(np.int64), kind="stable")
    results, taps, elements = results[order], taps[order], elements[order]
    places = np.arange(len(elements)) - np.searchsorted(elements, elements)
    readers, shares = np.zeros((2, length, places.max(initial=0) + 1))
    readers[elements, places], shares[elements, places] = results, weights[results, taps]
    return readers, shares


def resized_back(device: Device, call: Call, grad: Tensor, mode: str, align_corners: bool, antialias: bool) -> Tensor:
    for resize in sorted(resizes_undone(call), key=lambda each: each.step):
        if mode.startswith("nearest"):
            tables = nearest_sources(resize, mode == "nearest_exact")[:, None], np.ones((resize.count, 1))
        else:
            tables = filter_tables(resize, mode, align_corners, antialias)
        grad = resampling.filter_axis(device, grad, resize.axis, resize.length, *_transposed(*tables, resize.length))
    return grad


def _axes(points: Tensor) -> list[Tensor]:
    return [points.select(2, axis) for axis in reversed(range(points.shape[2]))]


def sampled_at_points(device: Device, x: Tensor, points: Tensor) -> Tensor:
    return resampling.sample(device, x, _axes(points), resampling.LINEAR)


def _sampling(device: Device, call: Call, x: Tensor, points: Tensor) -> tuple[list[Tensor], int, int]:
    corners = call["align_corners"]
    coordinates = coordinates_of(device, x, points, corners) if call["normalized"] else _axes(points)
    return coordinates, TAPS[call["mode"]], padding_of(call["padding_mode"], corners)


def spread_from_points(device: Device, call: Call, grad: Tensor, x: Tensor, points: Tensor) -> Tensor:
    return resampling.spread(device, grad, x.shape, *_sampling(device, call, x, points))


def slopes_at_points(device: Device, call: Call, grad: Tensor, x: Tensor, points: Tensor) -> Tensor:
    scales = [(n - call["align_corners"]) / 2 if call["normalized"] else 1 for n in x.shape[2:]]
    return resampling.slopes(device, grad, x, scales, *_sampling(device, call, x, points)).flip(2)


def adaptive_argmax(device: Device, x: Tensor, output_size: Shape) -> Tensor:
    return adaptive_maxima(device, x, output_size)[1]


def chosen_experts(
    device: Device, call: Call, router_logits: Tensor, e_score_correction_bias: Tensor | None
) -> list[Tensor]:
    experts, _ = choice(device, call, router_logits, e_score_correction_bias)
    return [experts, device.full(router_logits.shape, False, BOOL)]
