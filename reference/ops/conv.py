"""Convolutions are matrix products of windows with filters. The weight may be any ball, such as a dequantized one."""

from math import prod
from typing import Any

import numpy as np

from opgold.reference.algorithms.resampling import LINEAR, sampled, whole_numbers
from opgold.reference.algorithms.windows import (
    OUTSIDE,
    added_back,
    inverse_table,
    joined,
    over_windows,
    positions_of,
    tables_of,
)
from opgold.reference.arithmetic.arrays import NOWHERE
from opgold.reference.arithmetic.ball import Ball, where
from opgold.reference.arithmetic.real import Real
from opgold.reference.ops.activation import activate
from opgold.spec.call import Call, first_output
from opgold.spec.dtypes import Array
from opgold.spec.windows import counts, kernel_slides, sliding, spreading


def _batched(x: Any, rank: int) -> Any:
    return x if x.ndim == rank else x[None]


def _contracted(taps: Ball, filters: Ball, bias: Ball | None, skipped: Array = NOWHERE) -> Ball:
    """Taps [batch, channels, windows, taps] with filters [groups, inputs, taps, outputs]: [batch, outputs, windows].

    A kernel may leave out the `skipped` zeros, or multiply them by an infinite weight.
    """
    (batch, _, windows, size), (groups, inputs, _, outputs) = taps.shape, filters.shape
    rows = taps.reshape((batch, groups, inputs, windows, size)).swapaxes(2, 3)
    rows, columns = rows.reshape((batch, groups, windows, inputs * size)), filters.reshape((groups, -1, outputs))
    if isinstance(rows, Real) and isinstance(columns, Real) and skipped.any():
        y: Ball = rows.dot(columns, running=bias is not None, skipped=np.tile(skipped, inputs))
    else:
        y = rows.dot(columns, running=bias is not None)
    y = y.swapaxes(2, 3).reshape((batch, groups * outputs, windows))
    return y if bias is None else y.narrowed() + bias.carried_through(inputs * size)[:, None]


def _filters(weight: Ball, groups: int) -> Ball:
    grouped = weight.reshape((groups, weight.shape[0] // groups, weight.shape[1], -1))
    return grouped.move(lambda a: np.moveaxis(a, 1, -1))


def conv(call: Call, x: Ball, weight: Ball, bias: Ball | None, activation: str | None, value: Any = 0) -> Ball:
    slides = sliding(call, x.shape[2 - weight.ndim :], weight.shape[2:])
    filters, zeros = _filters(weight, call["groups"]), not call.args.get("value")
    y = over_windows(
        lambda taps, table: _contracted(taps, filters, bias, (table == OUTSIDE) & zeros),
        _batched(x, weight.ndim),
        tables_of(slides, call.args.get("mode", "constant")),
        value,
    )
    return activate(y, activation).reshape(first_output(call))


def conv1d(call: Call, x: Ball, weight: Ball, bias: Ball | None, activation: str | None) -> Ball:
    return conv(call, x, weight, bias, activation)


def conv_transpose(call: Call, x: Ball, weight: Ball, bias: Ball | None, activation: str | None) -> Ball:
    slides = spreading(call, x.shape[2 - weight.ndim :], weight.shape[2:])
    filters = weight.reshape((call["groups"], -1, weight.shape[1], prod(weight.shape[2:]))).swapaxes(2, 3)
    y = over_windows(
        lambda taps, table: _contracted(taps, filters, bias, table == OUTSIDE),
        _batched(x, weight.ndim),
        [inverse_table(slide) for slide in slides],
    )
    return activate(y, activation).reshape(first_output(call))


conv2d = conv3d = conv1d
conv_transpose1d = conv_transpose2d = conv_transpose3d = conv_transpose


def deform_conv(
    call: Call,
    x: Real,
    weight: Real,
    offset: Real,
    mask: Real | None,
    bias: Real | None,
    offset_groups: int,
    activation: str | None,
) -> Ball:
    x, sizes = _batched(x, weight.ndim), weight.shape[2:]
    slides = sliding(call, x.shape[2:], sizes)
    (batch, channels), size, windows = x.shape[:2], prod(sizes), prod(counts(slides))
    images = batch * offset_groups
    shifts = offset.reshape((images, size, len(sizes), windows))
    tap_of, window_of = (np.indices(shape).reshape(len(sizes), -1) for shape in (sizes, counts(slides)))
    regular = [positions_of(slide)[window_of[axis], tap_of[axis][:, None]] for axis, slide in enumerate(slides)]
    coordinates = [
        (shifts[:, :, axis] + whole_numbers(x.model, positions)).reshape((images, size * windows))
        for axis, positions in enumerate(regular)
    ]
    taps = sampled(x.reshape((images, channels // offset_groups, *x.shape[2:])), coordinates, LINEAR).narrowed()
    if mask is not None:
        taps = (taps * mask.reshape((images, 1, size * windows))).narrowed()
    y = _contracted(
        taps.reshape((batch, channels, size, windows)).swapaxes(2, 3), _filters(weight, call["groups"]), bias
    )
    return activate(y, activation).reshape(first_output(call))


def unfold(call: Call, x: Ball, mode: str, value: Ball) -> Ball:
    tables = tables_of(kernel_slides(call), mode)
    return over_windows(lambda taps, _: taps.swapaxes(-1, -2), x, tables, value).reshape(first_output(call))


def fold(call: Call, x: Ball, output_size: tuple[int, ...], mode: str, value: Ball) -> Ball:
    shape, area = first_output(call), prod(output_size)
    table = joined(tables_of(kernel_slides(call, output_size), mode), output_size).T
    planes = prod(shape) // area
    covered = np.bincount(table[table != OUTSIDE], minlength=area).reshape(output_size) > 0
    return where(
        covered, added_back(x.reshape((planes, *table.shape)), table, (planes, *output_size), 1), value
    ).reshape(shape)
