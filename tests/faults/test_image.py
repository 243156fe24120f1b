import numpy as np
import pytest

import opgold

F32 = np.float32


def whole_centres(count, length):
    return (2 * np.arange(count) + 1) * length // (2 * count)


def f32_centres(count, length):
    coordinate = (np.arange(count, dtype=F32) + F32(0.5)) / F32(count / length) - F32(0.5)
    return np.floor(coordinate + F32(0.5)).astype(int)


def tent_weights(coordinate, length, stretch):
    reach = int(np.ceil(stretch))
    positions = np.floor(coordinate).astype(int)[:, None] + np.arange(1 - reach, reach + 1)
    weights = np.maximum(1 - np.abs(positions.astype(F32) - coordinate[:, None]) / stretch, 0)
    return positions.clip(0, length - 1), weights, (positions >= 0) & (positions < length)


def interpolate(
    x, sizes, scale_factors, mode, antialias,
    *, centres=whole_centres, half=0.5, held_in=F32, step_of=lambda _, __, factor: 1 / factor,
    stretch_of=lambda step: max(step, F32(1)), normalize=lambda w: w / w.sum(1, keepdims=True),
):  # fmt: skip
    if not (mode.endswith("linear") or mode.startswith("nearest")) or (mode.startswith("nearest") and not sizes):
        raise NotImplementedError
    for axis, length in enumerate(x.shape[2:], 2):
        count = sizes[axis - 2] if sizes else int(length * scale_factors[axis - 2])
        if mode.startswith("nearest"):
            x = x.take(
                np.arange(count) * length // count if mode == "nearest" else centres(count, length), axis, mode="clip"
            )
            continue
        step = F32(length / count if sizes or count == length else step_of(length, count, scale_factors[axis - 2]))
        coordinate = ((np.arange(count, dtype=F32) + F32(half)) * step - F32(half)).astype(held_in).astype(F32)
        coordinate = coordinate if antialias else coordinate.clip(0, length - 1)
        positions, weights, inside = tent_weights(coordinate, length, stretch_of(step) if antialias else F32(1))
        weights = normalize(weights * inside) if antialias else weights
        taps = np.where(weights != 0, x.swapaxes(axis, -1)[..., positions], 0)
        x = (taps * weights).sum(-1).swapaxes(axis, -1)
    return x


def grid_sample(
    x, grid, mode, padding_mode, align_corners,
    *, nearest=np.rint, below=np.floor, component=lambda axis: -1 - axis,
    mirror_at=lambda corners: 0 if corners else -0.5,
):  # fmt: skip
    if mode == "bicubic" or not grid.size:
        raise NotImplementedError
    flat, weight, read = np.zeros((*grid.shape[:-1], 1), int), np.ones(1, F32), np.ones(1, bool)
    for axis, n in enumerate(x.shape[2:]):
        point = np.nan_to_num(grid[..., component(axis), None], posinf=0, neginf=0) + 1
        c = point / 2 * (n - 1) if align_corners else (point * n - 1) / 2
        if padding_mode == "reflection" and n > 1:
            low = mirror_at(align_corners)
            span = n - 1 - 2 * low
            rest = np.abs(c - low) % (2 * span)
            c = np.minimum(rest, 2 * span - rest) + low
        c = c if padding_mode == "zeros" else c.clip(0, n - 1)
        own = nearest(c) if mode == "nearest" else below(c) + F32([0, 1])
        share = np.ones_like(own) if mode == "nearest" else 1 - np.abs(own - c)
        parts = (
            flat[..., None] * n + own.clip(0, n - 1).astype(int)[..., None, :],
            weight[..., None] * share[..., None, :],
        )
        inside = read[..., None] & ((own >= 0) & (own < n))[..., None, :]
        flat, weight, read = (part.reshape(*grid.shape[:-1], -1) for part in (*parts, inside))
    taps = np.take_along_axis(x.reshape(*x.shape[:2], -1), flat.reshape(len(x), 1, -1), 2)
    taps = np.where(read[:, None], taps.reshape(*x.shape[:2], *flat.shape[1:]), 0)
    return taps[..., 0] if mode == "nearest" else (taps * weight[:, None]).sum(-1)


def nms(
    x, scores, max_output_boxes_per_class, iou_threshold, score_threshold, center_point_box,
    *, above=np.greater, scored=np.greater, pixel=0, ordered=np.sort, ranking=lambda s: np.argsort(-s, kind="stable"),
    passed_over=np.isnan,
):  # fmt: skip
    rows = []
    for image, label in np.ndindex(scores.shape[:2]):
        a, b, own = x[image, :, :2], x[image, :, 2:], scores[image, label]
        low, high = (a - b / 2, a + b / 2) if center_point_box else ordered(np.stack([a, b]), 0)
        area, left, stop = (high - low + pixel).prod(1), ranking(own), len(rows) + max_output_boxes_per_class
        left = left[~passed_over(own[left])]
        left = left if score_threshold is None else left[scored(own[left], score_threshold)]
        while len(left) and len(rows) < stop:
            best, left = left[0], left[1:]
            rows.append((image, label, best))
            sides = np.minimum(high[left], high[best]) - np.maximum(low[left], low[best]) + pixel
            shared = np.maximum(sides, 0).prod(1)
            left = left[~above(shared * (1 / (area[left] + area[best] - shared)), iou_threshold)]
    return np.array(rows, "i8").reshape(-1, 3)


FAULTS = {
    (interpolate, "f32"): {
        "an f32 coordinate misses the tie": ("value", {"centres": f32_centres}),
        "no half-pixel shift": ("value", {"half": 0}),
        "coordinate in f16": ("value", {"held_in": np.float16}),
        "factor recomputed from the size": ("value", {"step_of": lambda length, count, _: length / count}),
        "filter not stretched": ("value", {"stretch_of": lambda _: F32(1)}),
        "weights not rescaled at the edges": ("value", {"normalize": lambda w: w / w.sum(1).max()}),
    },
    (grid_sample, "f32"): {
        "ties rounded up": ("value", {"nearest": lambda c: np.floor(c + F32(0.5))}),
        "negative coordinates truncated": ("value", {"below": np.trunc}),
        "x and y swapped": ("value", {"component": lambda axis: axis}),
        "always mirrored at the centres": ("value", {"mirror_at": lambda _: 0}),
    },
    (nms, "f32"): {
        "an overlap at the threshold suppresses": ("value", {"above": np.greater_equal}),
        "a score at the threshold counts": ("value", {"scored": np.greater_equal}),
        "a NaN score is chosen last": ("value", {"passed_over": lambda s: np.zeros(s.shape, bool)}),
        "a pixel added to each side": ("value", {"pixel": 1}),
        "corners taken to be in order": ("value", {"ordered": lambda corners, _: corners}),
        "ties go to the higher index": ("value", {"ranking": lambda s: np.argsort(s, kind="stable")[::-1]}),
    },
}


def test_twin_passes(cases, twin):
    cases.assert_pass(twin)


def test_fault_is_caught(cases, fault, kind):
    cases.assert_catch(fault, kind)


def test_a_nearest_coordinate_on_a_tie(evaluate):
    assert evaluate("interpolate", np.arange(30, dtype=F32)[None, None], 9, mode="nearest_exact")[0, 0, 7] == 25


def test_an_overlap_on_the_threshold_may_go_either_way_with_all_that_follows():
    # Each overlaps the next by a third.
    boxes, scores = F32([[[0, 0, 1, 2], [0, 1, 1, 3], [0, 1.5, 1, 3.5]]]), F32([[[3, 2, 1]]])
    expectation = opgold.expect("nms", boxes, scores, 3, 1 / 3)
    for chosen in ([0, 1], [0, 2]):
        expectation.assert_conforms(np.array([[0, 0, box] for box in chosen]))
    for chosen in ([0], [0, 1, 2], [1, 0], [0, 1, 1]):
        with pytest.raises(opgold.ConformanceError):
            expectation.assert_conforms(np.array([[0, 0, box] for box in chosen]))
