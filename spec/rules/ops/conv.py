"""Shapes of convolutions, `unfold` and `fold`. The rules read the parameters by the names that these ops share."""

from math import prod

from opgold.spec.call import Call, first_output
from opgold.spec.dtypes import Shape
from opgold.spec.errors import ArgumentError, ShapeError
from opgold.spec.quantization import unpacked_shape
from opgold.spec.regions import ALL, Region, bounded, grouped, volume, whole
from opgold.spec.rules import mixing, shapes
from opgold.spec.rules.mixing import Mixing
from opgold.spec.windows import MOST_AXES, Slide, counts, kernel_slides, per_axis, sliding, spatial_shape, spreading


def _require_shape(call: Call, name: str, wanted: Shape) -> None:
    if call[name] is not None and call.shape(name) != wanted:
        raise ShapeError(call.name, name, f"must have shape {list(wanted)}, but has {list(call.shape(name))}")


def convolution_shape(call: Call, weight: Shape, rank: int | None = None, transposed: bool = False) -> Shape:
    """Check x, bias and the attributes against a weight of this shape. Without a rank, the weight decides."""
    ranks = [rank] if rank else range(1, MOST_AXES + 1)
    if len(weight) - 2 not in ranks or not all(weight):
        wanted = f"rank {' or '.join(str(each + 2) for each in ranks)} and no empty axis"
        raise ShapeError(call.name, "weight", f"must have {wanted}, but has shape {list(weight)}")
    sizes, groups = weight[2:], call["groups"]
    lengths = spatial_shape(call, "x", len(sizes))
    *batch, channels = call.shape("x")[: -len(sizes)]
    if weight[0] % groups:
        raise ArgumentError(call.name, "groups", f"must divide the first axis of weight, {weight[0]}, but is {groups}")
    taken, made = (weight[0], weight[1] * groups) if transposed else (weight[1] * groups, weight[0])
    if channels != taken:
        raise ShapeError(call.name, "x", f"must have {taken} channels to match weight and groups, but has {channels}")
    _require_shape(call, "bias", (made,))
    if transposed:
        return (*batch, made, *(slide.length for slide in spreading(call, lengths, sizes)))
    return (*batch, made, *counts(sliding(call, lengths, sizes)))


def convolution_work(call: Call, weight: Shape, transposed: bool = False) -> int:
    """Each tap of each window is copied and then read, and eight multiply-adds cost about as much as one of those."""
    rank, output = len(weight) - 2, first_output(call)
    windows = prod(output) // output[-rank - 1]
    channels = weight[0] if transposed else weight[1] * call["groups"]
    return windows * (2 * channels * prod(weight[2:]) + prod(weight) // 4)


@shapes.rule
def convolved(call: Call, weight: str, rank: int | None = None) -> Shape:
    return convolution_shape(call, call.shape(weight), rank)


@shapes.rule
def convolved_back(call: Call, weight: str, rank: int | None = None) -> Shape:
    return convolution_shape(call, call.shape(weight), rank, transposed=True)


@shapes.rule
def convolved_at_offsets(call: Call, weight: str, offset: str, mask: str) -> Shape:
    shape, sizes, groups = convolved(call, weight), call.shape(weight)[2:], call["offset_groups"]
    rank = len(sizes)
    if (channels := call.shape("x")[-rank - 1]) % groups:
        raise ArgumentError(call.name, "offset_groups", f"must divide the {channels} channels of x, but is {groups}")
    for name, components in ((offset, rank), (mask, 1)):
        _require_shape(call, name, (*shape[: -rank - 1], groups * prod(sizes) * components, *shape[-rank:]))
    return shape


def _block_rank(call: Call, *names: str) -> int:
    """As in PyTorch, a single value stands for a square."""
    rank = min(max(2, *(len(call[name]) for name in names)), MOST_AXES)
    for name in names:
        per_axis(call, name, rank)
    return rank


@shapes.rule
def unfolded_blocks(call: Call, x: str, kernel_size: str) -> Shape:
    rank = _block_rank(call, kernel_size)
    slides = kernel_slides(call, spatial_shape(call, x, rank))
    *batch, channels = call.shape(x)[:-rank]
    return (*batch, channels * prod(call[kernel_size]), prod(counts(slides)))


@shapes.rule
def folded_blocks(call: Call, x: str, output_size: str, kernel_size: str) -> Shape:
    _block_rank(call, output_size, kernel_size)
    spatial_shape(call, x, 1)
    *batch, rows, columns = call.shape(x)
    taps, blocks = prod(call[kernel_size]), prod(counts(kernel_slides(call, call[output_size])))
    if rows % taps:
        raise ShapeError(call.name, x, f"must have a multiple of the kernel's {taps} taps as rows, but has {rows}")
    if columns != blocks:
        raise ShapeError(call.name, x, f"must have a column for each of the {blocks} windows, but has {columns}")
    return (*batch, rows // taps, *call[output_size])


def _channels(call: Call, weight: Shape, transposed: bool, wanted: slice) -> tuple[slice, slice, Region, int]:
    """The output channels that are made, the input channels and filters that they need, and the number of groups."""
    groups = call["groups"]
    inputs, outputs = (weight[0] // groups, weight[1]) if transposed else (weight[1], weight[0] // groups)
    made, own = grouped(wanted, outputs)
    taken, count = slice(own.start * inputs, own.stop * inputs), own.stop - own.start
    in_group = slice(made.start - own.start * outputs, made.stop - own.start * outputs) if count == 1 else ALL
    return made, taken, (taken, in_group) if transposed else (made, ALL), count


def _some_windows(call: Call, transposed: bool, wanted: Region) -> mixing.Part:
    """Quantized filters are dequantized whole."""
    weight, is_quantized = unpacked_shape(call, "weight"), "scheme" in call.args
    rank = len(weight) - 2
    batch, channels, places = wanted[: -rank - 1], wanted[-rank - 1], wanted[-rank:]
    if is_quantized:
        channels = slice(0, first_output(call)[-rank - 1])
    made, taken, filters, groups = _channels(call, weight, transposed, channels)
    slides = (spreading if transposed else sliding)(call, call.shape("x")[-rank:], weight[2:])
    read = tuple(map(Slide.over if transposed else Slide.under, slides, places))
    if call.args.get("mode", "constant") != "constant":  # The padding is made of elements from elsewhere.
        read = whole(call.shape("x")[-rank:])
    slides = list(map(Slide.part, slides, *((places, read) if transposed else (read, places))))
    reads = {"x": (*batch, taken, *read), "weight": (*filters, *[ALL] * rank), "bias": (made,)}
    taps = volume((*batch, taken, *places)) * prod(weight[2:])
    computed = prod(weight) * is_quantized
    return mixing.Part([(*batch, made, *places)], reads, computed, {"x": taps}, {"slides": slides}, {"groups": groups})


def _some_images(call: Call, wanted: Region) -> mixing.Part:
    """An offset may point anywhere in its image."""
    weight, shape = unpacked_shape(call, "weight"), first_output(call)
    rank = len(weight) - 2
    region = (*wanted[: -rank - 1], *[ALL] * (rank + 1))
    windows = volume(bounded(region, shape)) // weight[0]
    corners = windows * call["groups"] * prod(weight[1:]) * 2**rank
    return mixing.Part([region], mixing.reading(call, x=region, offset=region, mask=region), corners)


@mixing.rule
def under_filters(call: Call, x: str, weight: str, outputs_axis: int = 0) -> Mixing:
    rank, filters = len(call.shape(x)), len(call.shape(weight))
    summed = tuple(axis for axis in range(filters) if axis != outputs_axis)
    axes = {x: tuple(range(rank - filters + 2, rank)), weight: summed}
    if "offset" in call.args:
        return mixing.cut_by(_some_images, call, axes=axes)
    return mixing.cut_by(_some_windows, call, outputs_axis == 1, axes=axes)


@mixing.work
def convolving(call: Call, weight: str, passes: int = 1) -> int:
    return passes * convolution_work(call, call.shape(weight))


@mixing.work
def convolving_back(call: Call, weight: str) -> int:
    return convolution_work(call, call.shape(weight), transposed=True)


@mixing.work
def moving_blocks(call: Call) -> int:
    return 4 * max(prod(call.shape("x")), prod(first_output(call)))
