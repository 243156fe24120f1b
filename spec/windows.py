"""How a window slides over the last axes of a tensor, as convolution, pooling and framing share it."""

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

from opgold.spec.call import Call
from opgold.spec.dtypes import Shape
from opgold.spec.errors import ArgumentError, ShapeError

MOST_AXES = 3
# On the padded positions, and on the taps of all windows, of one axis.
MOST_POSITIONS = 2**28
MOST_TAPS = 2**36


class Slide(NamedTuple):
    """One axis. Tap t of window i reads position i·stride − padding + t·dilation."""

    length: int
    count: int  # type: ignore[assignment]
    size: int
    stride: int = 1
    padding: int = 0
    dilation: int = 1

    @property
    def span(self) -> int:
        return (self.size - 1) * self.dilation + 1

    def under(self, windows: slice) -> slice:
        """The elements that these windows read, and at least one."""
        first, last = (i * self.stride - self.padding for i in (windows.start, windows.stop - 1))
        return _within(first, last + self.span, self.length)

    def over(self, elements: slice) -> slice:
        """The windows that read these elements, and at least one."""
        first = -((self.span - 1 - elements.start - self.padding) // self.stride)
        return _within(first, (elements.stop - 1 + self.padding) // self.stride + 1, self.count)

    def part(self, elements: slice, windows: slice) -> "Slide":
        """Its padding may be negative."""
        padding = self.padding + elements.start - windows.start * self.stride
        return self._replace(length=elements.stop - elements.start, count=windows.stop - windows.start, padding=padding)


def _within(start: int, stop: int, length: int) -> slice:
    start = min(max(start, 0), length - 1)
    return slice(start, min(max(stop, start + 1), length))


def counts(slides: Sequence[Slide]) -> Shape:
    return tuple(slide.count for slide in slides)


def per_axis(call: Call, name: str, rank: int) -> tuple[Any, ...]:
    """An attribute with a value for each spatial axis. A single value stands for all."""
    values = call[name]
    if len(values) not in (1, rank):
        wanted = "one value" if rank == 1 else f"one value, or one for each of {rank} axes"
        raise ArgumentError(call.name, name, f"must have {wanted}, but has {len(values)}")
    call.resolve(name, values * (rank // len(values)))
    return call[name]


def spatial_shape(call: Call, x: str, rank: int) -> Shape:
    """Of [batch, channels, *spatial], where the batch axis is optional, and the only one that may be empty."""
    shape = call.shape(x)
    if not 1 <= rank <= MOST_AXES:
        raise ShapeError(call.name, x, f"must have 1 to {MOST_AXES} spatial axes, but the call gives it {rank}")
    if len(shape) - rank not in (1, 2):
        raise ShapeError(call.name, x, f"must have rank {rank + 1} or {rank + 2}, but has shape {list(shape)}")
    if not all(shape[-rank - 1 :]):
        raise ShapeError(call.name, x, f"may be empty only along the batch axis, but has shape {list(shape)}")
    return shape[-rank:]


def _steps(call: Call, rank: int) -> list[tuple[int, ...]]:
    dilations = per_axis(call, "dilation", rank) if "dilation" in call.args else (1,) * rank
    return list(zip(per_axis(call, "stride", rank), per_axis(call, "padding", rank), dilations, strict=True))


def require_manageable(call: Call, slides: Sequence[Slide]) -> None:
    """A small result may still stand for more windows than any machine can go through."""
    padded = [slide.length + 2 * slide.padding for slide in slides]
    taps = [slide.count * slide.size for slide in slides]
    steps = [max(slide.stride, slide.dilation) for slide in slides]
    if max(*padded, *taps, *steps) > MOST_POSITIONS or max(prod(padded), prod(taps)) > MOST_TAPS:
        raise ShapeError(call.name, call.receiver, "has windows that cover over 2^28 positions an axis, or 2^36 in all")


def require_paddable(call: Call, name: str, mode: str, length: int, padding: int) -> None:
    most = {"reflect": length - 1, "circular": length}.get(mode, padding)
    if padding > most:
        found = f"{most} in {mode} mode on an axis of length {length}, but pads by {padding}"
        raise ShapeError(call.name, name, f"may pad by at most {found}")


def sliding(call: Call, lengths: Shape, sizes: Shape) -> list[Slide]:
    """By the call's `stride` and `padding`, and its `dilation`, `ceil_mode` and padding `mode` if it has them."""
    if "slides" in call.placement:
        return call.placement["slides"]
    slides = []
    for length, size, steps in zip(lengths, sizes, _steps(call, len(sizes)), strict=True):
        slide = Slide(length, 0, size, *steps)
        require_paddable(call, "padding", call.args.get("mode", "constant"), length, slide.padding)
        room = length + 2 * slide.padding - slide.span
        count = room // slide.stride + 1
        # A last window may overhang, provided that it starts before the trailing padding.
        if call.args.get("ceil_mode"):
            count = -(-room // slide.stride) + 1
            count -= (count - 1) * slide.stride >= length + slide.padding
        if count < 1:
            found = f"{slide.span}, but an axis of length {length} is padded to {length + 2 * slide.padding}"
            raise ShapeError(call.name, call.receiver, f"must have room for a window that spans {found}")
        slides.append(slide._replace(count=count))
    require_manageable(call, slides)
    return slides


def spreading(call: Call, lengths: Shape, sizes: Shape) -> list[Slide]:
    """For a transposed convolution: the windows of its result, one for each position of its input."""
    if "slides" in call.placement:
        return call.placement["slides"]
    rank, slides = len(sizes), []
    axes = zip(lengths, sizes, _steps(call, rank), per_axis(call, "output_padding", rank), strict=True)
    for count, size, steps, extra in axes:
        slide = Slide(0, count, size, *steps)
        if extra >= max(slide.stride, slide.dilation):
            raise ArgumentError(call.name, "output_padding", f"must be below the stride or dilation, but is {extra}")
        length = (count - 1) * slide.stride + slide.span + extra - 2 * slide.padding
        if length < 1:
            raise ShapeError(call.name, "padding", f"must leave something of the result, but is {slide.padding}")
        slides.append(slide._replace(length=length))
    require_manageable(call, [slide._replace(count=max(slide.count, slide.length)) for slide in slides])
    return slides


def kernel_slides(call: Call, lengths: Shape | None = None) -> list[Slide]:
    """Of a bound call with a `kernel_size`, over the last axes of x unless other lengths are given."""
    sizes = call["kernel_size"]
    return sliding(call, lengths or call.shape("x")[-len(sizes) :], sizes)


def frames_of(call: Call) -> Slide:
    """Of a short-time transform."""
    length, size, hop = call.shape("x")[-1], call["n_fft"], call["hop_length"]
    padding = size // 2 if call["center"] else 0
    require_paddable(call, "n_fft", call["pad_mode"], length, padding)
    if size > length + 2 * padding:
        raise ShapeError(call.name, "n_fft", f"must be at most the signal's length, {length}, but is {size}")
    slide = Slide(length, (length + 2 * padding - size) // hop + 1, size, hop, padding)
    require_manageable(call, [slide])
    return slide
