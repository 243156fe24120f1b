"""Convolutions and pools."""

from collections.abc import Sequence
from math import inf, prod
from typing import Any, NamedTuple

import numpy as np

from opgold.oracle.programs.building import constant
from opgold.oracle.programs.importers.onnx.builder import Ops, Translation, refuse
from opgold.oracle.programs.importers.onnx.nodes.movement import padded
from opgold.oracle.programs.tracing import Symbol
from opgold.spec.dtypes import Array, Shape, dtype_of


class Window(NamedTuple):
    """With one number for each spatial axis."""

    kernel: Array
    stride: Array
    dilation: Array
    before: Array
    after: Array

    @property
    def reach(self) -> Array:
        return (self.kernel - 1) * self.dilation + 1

    @property
    def is_even(self) -> bool:
        return bool((self.before == self.after).all())

    def arguments(self) -> dict[str, Any]:
        """Where the padding is not even, x has to be padded first."""
        return {"stride": self.stride, "padding": self.before * self.is_even, "dilation": self.dilation}


def _halves(total: Array, auto_pad: str) -> tuple[Array, Array]:
    return (total // 2, total - total // 2) if auto_pad == "SAME_UPPER" else (total - total // 2, total // 2)


def window_of(
    lengths: Shape, kernel_shape: Sequence[int], *, pads: Sequence[int] = (), auto_pad: str = "NOTSET",
    strides: Sequence[int] = (), dilations: Sequence[int] = (),
) -> Window:  # fmt: skip
    refuse(auto_pad not in ("", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"), f"the padding {auto_pad}")
    kernel, stride, dilation = (
        np.array(each or [1] * len(kernel_shape)) for each in (kernel_shape, strides, dilations)
    )
    before, after = np.reshape(pads or [0, 0] * len(kernel), (2, -1)) * (auto_pad != "VALID")
    if auto_pad.startswith("SAME"):
        before, after = _halves(np.maximum((kernel - 1) * dilation - np.subtract(lengths, 1) % stride, 0), auto_pad)
    return Window(kernel, stride, dilation, before, after)


def filtering(
    g: Ops,
    x: Symbol,
    weight: Symbol,
    fill: Any = 0,
    *,
    kernel_shape: Sequence[int] = (),
    group: int = 1,
    **options: Any,
) -> tuple[Symbol, dict[str, Any]]:
    """The input, padded if it must be, and a convolution's other arguments."""
    window = window_of(x.shape[2:], kernel_shape or weight.shape[2:], **options)
    x = x if window.is_even else padded(g, x, window.before.tolist(), window.after.tolist(), value=fill)
    return x, window.arguments() | {"groups": group}


def conv(g: Ops, x: Symbol, weight: Symbol, bias: Symbol | None = None, **options: Any) -> Symbol:
    x, arguments = filtering(g, x, weight, **options)
    return g.conv(x, weight, bias, **arguments)


def _conv_transpose(
    g: Ops, x: Symbol, weight: Symbol, bias: Symbol | None = None, *, kernel_shape: Sequence[int] = (), group: int = 1,
    output_padding: Sequence[int] = (), output_shape: Sequence[int] = (), auto_pad: str = "NOTSET", **options: Any,
) -> Symbol:  # fmt: skip
    lengths = np.array(x.shape[2:])
    window = window_of(x.shape[2:], kernel_shape or weight.shape[2:], auto_pad=auto_pad, **options)
    extra = np.array(output_padding or 0 * lengths)
    if output_shape or auto_pad.startswith("SAME"):
        wanted = np.array(output_shape[-len(lengths) :] or lengths * window.stride)
        total = window.stride * (lengths - 1) + extra + window.reach - wanted
        before, after = _halves(np.maximum(total, 0), auto_pad)
        window, extra = window._replace(before=before, after=after), extra - np.minimum(total, 0)
    y = g.conv_transpose(x, weight, bias, groups=group, output_padding=extra, **window.arguments())
    return y if window.is_even else padded(g, y, (-window.before).tolist(), (-window.after).tolist())


def _even_window(x: Symbol, kernel: Sequence[int], options: dict[str, Any]) -> dict[str, Any]:
    window = window_of(x.shape[2:], kernel, **options)
    refuse(not window.is_even, "padding that differs between the two ends of an axis")
    return window.arguments()


def _deform_conv(
    g: Ops, x: Symbol, weight: Symbol, offset: Symbol, bias: Symbol | None = None, mask: Symbol | None = None, *,
    kernel_shape: Sequence[int] = (), group: int = 1, offset_group: int = 1, **options: Any,
) -> Symbol:  # fmt: skip
    window = _even_window(x, kernel_shape or weight.shape[2:], options)
    return g.deform_conv(x, weight, offset, mask, bias, groups=group, offset_groups=offset_group, **window)


def _fold(g: Ops, x: Symbol, size: Symbol, block: Symbol, **options: Any) -> Symbol:
    kernel = g.numbers(block, "block shape")
    return g.fold(x, g.numbers(size, "image shape"), kernel, **_even_window(x, kernel, options))


def _is_native(window: Window) -> bool:
    """As in PyTorch, a pool's own padding is even, and at most half of the kernel."""
    return window.is_even and bool((2 * window.before <= window.kernel).all())


def _overhang(lengths: Shape, window: Window, ceil_mode: int) -> Array:
    """How far the last window reaches past the padding. It has to start before the trailing padding."""
    room = lengths + window.before + window.after - window.reach
    overhang = -room % window.stride
    return overhang * bool(ceil_mode) * (room + overhang < lengths + window.before)


def _window_sums(g: Ops, x: Symbol, window: Window, overhang: Array) -> Symbol:
    x = padded(g, x, window.before.tolist(), (window.after + overhang).tolist())
    ones = constant(np.ones((x.shape[1], 1, *window.kernel)), x.dtype)
    return g.conv(x, ones, stride=window.stride, dilation=window.dilation, groups=x.shape[1])


def _counts(lengths: Shape, window: Window, overhang: Array, count_include_pad: int) -> Array:
    counts = np.ones(())
    for length, extra, kernel, stride, dilation, before, after in zip(lengths, overhang, *window, strict=True):
        starts = np.arange(-before, length + after + extra - (kernel - 1) * dilation, stride)
        taps, (low, high) = (
            starts[:, None] + dilation * np.arange(kernel),
            (-before, length + after) if count_include_pad else (0, length),
        )
        counts = np.multiply.outer(counts, ((taps >= low) & (taps < high)).sum(1))
    return counts


def average_pool(
    g: Ops, x: Symbol, *, kernel_shape: Sequence[int], ceil_mode: int = 0, count_include_pad: int = 0, **options: Any
) -> Symbol:
    window = window_of(x.shape[2:], kernel_shape, **options)
    if _is_native(window) and (window.dilation == 1).all():
        return g.avg_pool(x, kernel_shape, window.stride, window.before, bool(ceil_mode), bool(count_include_pad))
    overhang = _overhang(x.shape[2:], window, ceil_mode)
    counts = constant(_counts(x.shape[2:], window, overhang, count_include_pad), x.dtype)
    return g.div(_window_sums(g, x, window, overhang), counts)


def _lp_pool(
    g: Ops, x: Symbol, *, kernel_shape: Sequence[int], ceil_mode: int = 0, p: float = 2, **options: Any
) -> Symbol:
    window = window_of(x.shape[2:], kernel_shape, **options)
    return g.pow(_window_sums(g, g.pow(g.abs(x), p), window, _overhang(x.shape[2:], window, ceil_mode)), 1 / p)


def _max_pool(
    g: Ops, x: Symbol, *, kernel_shape: Sequence[int], ceil_mode: int = 0, storage_order: int = 0, **options: Any
) -> Any:
    window, dtype, lengths = window_of(x.shape[2:], kernel_shape, **options), dtype_of(x.dtype), x.shape[2:]
    if not _is_native(window):
        refuse(g.wants(1), "the indices under uneven or wide padding")
        after = window.after + _overhang(lengths, window, ceil_mode)
        x = padded(g, x, window.before.tolist(), after.tolist(), value=-inf if dtype.inexact else dtype.bounds[0])
        return g.max_pool(x, kernel_shape, window.stride, 0, window.dilation)
    if not g.wants(1):
        return g.max_pool(x, kernel_shape, ceil_mode=bool(ceil_mode), **window.arguments())
    values, indices = g.max_pool_with_indices(x, kernel_shape, ceil_mode=bool(ceil_mode), **window.arguments())
    if storage_order:
        indices = g.take(constant(np.arange(prod(lengths)).reshape(lengths, order="F").ravel()), indices)
    # ONNX's indices count through the batch and the channels too.
    starts = np.arange(prod(x.shape[:2])).reshape(*x.shape[:2], *[1] * len(lengths)) * prod(lengths)
    return values, g.add(indices, constant(starts)) if starts.any() else indices


def _causal_conv(
    g: Ops, x: Symbol, weight: Symbol, bias: Symbol | None = None, state: Symbol | None = None, *,
    activation: str = "none", dilation: int = 1,
) -> tuple[Symbol, Symbol]:  # fmt: skip
    refuse(not x.shape[2], "an empty sequence")
    kept = (weight.shape[-1] - 1) * dilation
    whole = g.pad(x, [kept, 0]) if state is None else g.concat([state, x], 2)
    y = g.conv(
        whole, weight, bias, dilation=dilation, groups=x.shape[1], activation=activation.replace("swish", "silu")
    )
    return y, g.narrow(whole, 2, x.shape[2], kept)


NODES: dict[str, Translation] = {
    "Conv": conv,
    "ConvTranspose": _conv_transpose,
    "DeformConv": _deform_conv,
    "CausalConvWithState": _causal_conv,
    "Col2Im": _fold,
    "AveragePool": average_pool,
    "LpPool": _lp_pool,
    "MaxPool": _max_pool,
    "GlobalAveragePool": lambda g, x: g.adaptive_avg_pool(x, [1] * (x.ndim - 2)),
    "GlobalMaxPool": lambda g, x: g.adaptive_max_pool(x, [1] * (x.ndim - 2)),
    "GlobalLpPool": lambda g, x, *, p=2: g.norm(x, p, list(range(2, x.ndim)), True),
}
