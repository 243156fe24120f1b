"""The gradients of a convolution, as further correlations on the CPU's panels. A GPU runs their rules."""

from collections.abc import Iterator, Sequence
from itertools import product
from math import gcd, prod
from typing import Any, NamedTuple

from opgold.fast.algorithms import rows
from opgold.fast.algorithms.windows import padded, windows_of
from opgold.fast.core.device import Device
from opgold.fast.core.tensor import Tensor
from opgold.fast.ops.conv import as_batch, as_filters, filtered, spread_windows
from opgold.spec.call import Call
from opgold.spec.gradients.signature import wanted_names
from opgold.spec.windows import Slide, counts, sliding, spreading

# Each phase takes a launch, and has a row of filters for each of a group's channels.
MOST_PHASES, FEWEST_CHANNELS = 8, 8


class _Phase(NamedTuple):
    """The elements of an axis that lie a stride apart. The same taps reach each of them."""

    start: int
    taps: range  # Descending, so that the windows that they belong to ascend.
    first_window: int  # That of the first tap on the first element. It may lie outside the axis.


def _phases(slide: Slide) -> Iterator[_Phase]:
    """Without those that no tap reaches."""
    period = slide.stride // gcd(slide.stride, slide.dilation)
    for last in range(max(slide.size - period, 0), slide.size):
        back, start = divmod(last * slide.dilation - slide.padding, slide.stride)
        if start < slide.length:
            yield _Phase(start, range(last, -1, -period), -back)


def _by_phases(device: Device, grad: Tensor, weight: Tensor, slides: Sequence[Slide], groups: int) -> Tensor:
    """Each phase of the image correlates the gradient with its own taps, so that nothing is added up afterwards."""
    phases, rank = [list(_phases(slide)) for slide in slides], len(slides)
    margins = [-(-max(slide.span - 1 - slide.padding, 0) // slide.stride) for slide in slides]
    canvas = padded(device, grad, [0, 0, *margins], 0) if any(margins) else grad
    canvas = device.reshape(canvas, (grad.shape[0], groups, grad.shape[1] // groups, *canvas.shape[2:])).moveaxis(2, -1)
    # The filters' own axis goes last in both factors, so that a phase's share of the weights lies in long runs.
    by_channel = device.contiguous(
        device.reshape(weight, (groups, canvas.shape[-1], *weight.shape[1:])).moveaxis(1, -1)
    )
    out = device.empty((grad.shape[0], groups * weight.shape[1], *(slide.length for slide in slides)), grad.dtype)
    if any(len(own) < min(slide.stride, slide.length) for own, slide in zip(phases, slides, strict=True)):
        device.fill(out, 0)
    for choice in product(*phases):
        part, filters, taps = out, by_channel, canvas
        for axis, (phase, slide, margin) in enumerate(zip(choice, slides, margins, strict=True), 2):
            part = part.sliced(axis, phase.start, step=slide.stride)
            filters = filters.sliced(axis, phase.taps.start, step=phase.taps.step)
            spacing = -phase.taps.step * slide.dilation // slide.stride
            taps = taps.sliced(axis, margin + phase.first_window).windows(axis, len(phase.taps), 1, spacing)
            taps = taps.narrow(axis, 0, part.shape[axis])
        taps = taps.permute([0, 1, *range(3 + rank, 3 + 2 * rank), 2 + rank, *range(2, 2 + rank)])
        filters = device.reshape(device.contiguous(filters), (*filters.shape[:2], prod(filters.shape[2:])))
        sums = filtered(device, filters, taps, rank)
        if part.shape == out.shape:
            return sums
        device.assign(part, device.reshape(sums, part.shape))
    return out


def _of_planes(device: Device, grad: Tensor, weight: Tensor, slides: Sequence[Slide]) -> Tensor | None:
    """A depthwise filter is flipped, and runs over the gradient with zeros between its elements."""
    if any(slide.padding >= slide.span or not slide.length for slide in slides):
        return None
    back = [
        Slide((s.count - 1) * s.stride + 1, s.length, s.size, 1, s.span - 1 - s.padding, s.dilation) for s in slides
    ]
    canvas, shape = grad, (*grad.shape[:2], *(slide.length for slide in back))
    if shape != grad.shape:
        canvas = places = device.full(shape, 0, grad.dtype)
        for axis, slide in enumerate(slides, 2):
            places = places.sliced(axis, 0, step=slide.stride)
        device.assign(places, grad)
    for axis in range(2, weight.ndim):
        weight = weight.flip(axis)
    return device.convolved(canvas, weight, None, back, grad.dtype)


def _of_image(device: Device, call: Call, grad: Tensor, weight: Tensor, slides: Sequence[Slide]) -> Tensor:
    mode, phases = call.args.get("mode", "constant"), prod(slide.stride for slide in slides)
    is_depthwise = weight.shape[:2] == (call["groups"], 1) and mode == "constant" and phases <= MOST_PHASES
    if is_depthwise and (tuned := _of_planes(device, grad, weight, slides)):
        return tuned
    if mode == "constant" and (phases == 1 or (phases <= MOST_PHASES and weight.shape[1] >= FEWEST_CHANNELS)):
        return _by_phases(device, grad, weight, slides, call["groups"])
    return spread_windows(device, grad, weight, slides, call["groups"], mode)


def _windows(device: Device, image: Tensor, slides: Sequence[Slide], *options: Any) -> Tensor:
    """The result of a transposed convolution may have room for more windows than made it."""
    taps = windows_of(device, image, slides, *options)
    return taps.restrided((*taps.shape[: -len(slides)], *counts(slides)), taps.strides)


def _of_depthwise_filters(device: Device, image: Tensor, got: Tensor, slides: Sequence[Slide]) -> Tensor | None:
    """Each plane of the image is filtered by what its windows got, so taps and windows trade places."""
    swapped = [Slide(s.length, s.size, s.count, s.dilation, s.padding, s.stride) for s in slides]
    planes = device.reshape(image, (1, prod(image.shape[:2]), *image.shape[2:]))
    sums = device.convolved(planes, device.reshape(got, (planes.shape[1], 1, *got.shape[2:])), None, swapped, got.dtype)
    return sums and rows.total(device, device.reshape(sums, (image.shape[0], sums.size // image.shape[0])), (0,))


def _of_filters(device: Device, call: Call, image: Tensor, got: Tensor, slides: Sequence[Slide]) -> Tensor:
    """What each window got, times its taps. With the channels last, the taps of a window lie in long runs."""
    (batch, channels, *lengths), groups, rank = image.shape, call["groups"], len(slides)
    has_zeros = call.args.get("mode", "constant") == "constant" and not call.args.get("value")
    if (
        has_zeros
        and channels == groups == got.shape[1]
        and (tuned := _of_depthwise_filters(device, image, got, slides))
    ):
        return tuned
    channels, sizes, windows = channels // groups, [slide.size for slide in slides], prod(counts(slides))
    image = device.reshape(image, (batch, groups, channels, *lengths))
    taps = _windows(device, image, slides, call.args.get("mode", "constant"), call.args.get("value", 0), channels > 1)
    taps = taps.permute([0, 1, *range(3 + rank, 3 + 2 * rank), *range(3, 3 + rank), 2])
    got = device.reshape(got, (batch, groups, got.shape[1] // groups, windows))
    if windows >= channels * prod(sizes):  # A sum for each image then takes little room, and gives more threads work.
        taps = device.reshape(taps, (1, batch * groups, *taps.shape[2:]))
        sums = filtered(device, device.reshape(got, (batch * groups, *got.shape[2:])), taps, rank + 1)
        sums = rows.total(device, device.reshape(sums, (batch, sums.size // batch)), (0,))
    else:
        got = device.reshape(got.moveaxis(0, 2), (*got.shape[1:3], batch * windows))
        sums = filtered(device, got, taps.swapaxes(0, 1).unsqueeze(0), rank + 1)
    return device.copy(device.reshape(sums, (sums.size // channels // prod(sizes), *sizes, channels)).moveaxis(-1, 1))


def _gradients(device: Device, call: Call, tensors: Sequence[Tensor], is_transposed: bool) -> list[Tensor]:
    if call["activation"] or not (tensors[0].size and device.is_host):
        return NotImplemented
    grad, x, weight = (as_batch(device, each, tensors[2].ndim, call.dtype.compute) for each in tensors)
    slides = (spreading if is_transposed else sliding)(call, x.shape[2:], weight.shape[2:])

    def gradient(name: str) -> Tensor:
        if name == "bias":
            return rows.total(device, grad, (0, *range(2, grad.ndim)))
        if name == "weight":
            return _of_filters(device, call, *((grad, x) if is_transposed else (x, grad)), slides)
        if not is_transposed:
            return _of_image(device, call, grad, weight, slides)
        filters = as_filters(device, weight, call["groups"], weight.dtype)
        return filtered(device, filters, _windows(device, grad, slides), len(slides))

    return list(map(gradient, wanted_names(call)))


def conv_backward(device: Device, call: Call, grad: Tensor, x: Tensor, weight: Tensor) -> list[Tensor]:
    return _gradients(device, call, (grad, x, weight), is_transposed=False)


def conv_transpose_backward(device: Device, call: Call, grad: Tensor, x: Tensor, weight: Tensor) -> list[Tensor]:
    return _gradients(device, call, (grad, x, weight), is_transposed=True)


conv1d_backward = conv2d_backward = conv3d_backward = conv_backward
conv_transpose1d_backward = conv_transpose2d_backward = conv_transpose3d_backward = conv_transpose_backward
