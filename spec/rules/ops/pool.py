"""Shapes of pooling. The rules read the parameters by the names that these ops share."""

from math import prod

from opgold.spec.call import Call, first_output
from opgold.spec.dtypes import Shape
from opgold.spec.errors import ArgumentError, ShapeError
from opgold.spec.rules import constraints, mixing, shapes
from opgold.spec.rules.mixing import Mixing
from opgold.spec.windows import Slide, counts, kernel_slides, per_axis, require_manageable, spatial_shape


def _pooled_lengths(call: Call, sizes: str, rank: int | None) -> Shape:
    """Without a rank, the sizes give it. A single one stands for every axis after the batch and channels."""
    rank = rank or (len(call[sizes]) if len(call[sizes]) > 1 else max(len(call.shape("x")) - 2, 1))
    lengths = spatial_shape(call, "x", rank)
    per_axis(call, sizes, rank)
    return lengths


def _straddles_the_axis(slide: Slide) -> bool:
    """Whether a window has a tap before the axis, and its next one after."""
    starts = range(-slide.padding, min(slide.count * slide.stride - slide.padding, 0), slide.stride)
    return slide.dilation > slide.length and any(start % slide.dilation >= slide.length for start in starts)


@shapes.rule
def pooled(call: Call, kernel_size: str, rank: int | None = None) -> Shape:
    lengths = _pooled_lengths(call, kernel_size, rank)
    call.resolve("stride", call["stride"] or call[kernel_size])
    slides = kernel_slides(call)
    for slide in slides:
        if slide.padding > slide.size // 2:
            found = f"{slide.size}, but is {slide.padding}"
            raise ArgumentError(call.name, "padding", f"must be at most half the kernel's size, {found}")
        if _straddles_the_axis(slide):
            raise ShapeError(call.name, "dilation", f"must leave an element in every window, but is {slide.dilation}")
    return (*call.shape("x")[: -len(lengths)], *counts(slides))


@shapes.rule
def pooled_to(call: Call, output_size: str, rank: int | None = None) -> Shape:
    lengths = _pooled_lengths(call, output_size, rank)
    require_manageable(call, [Slide(*axis, 1) for axis in zip(lengths, call[output_size], strict=True)])
    return (*call.shape("x")[: -len(lengths)], *call[output_size])


@constraints.rule
def nonzero_divisor(call: Call, divisor: str) -> None:
    if call[divisor] == 0:
        raise ArgumentError(call.name, divisor, "must not be 0")


@mixing.rule
def under_windows(call: Call, x: str, sizes: str) -> Mixing:
    return Mixing({x: tuple(range(len(call.shape(x))))[-len(call[sizes]) :]}, separable=False)


@mixing.work
def pooling(call: Call) -> int:
    """Adaptive windows hold each element about once, and each result's neighbours."""
    results, elements = prod(first_output(call)), prod(call.shape("x"))
    taps = results * prod(call["kernel_size"]) if "kernel_size" in call.args else 2 * (elements + results)
    return 4 * max(taps, elements)
