from collections.abc import Callable, Sequence
from functools import reduce
from math import prod

import numpy as np

from opgold.spec.call import Call
from opgold.spec.dtypes import Array, Shape
from opgold.spec.gradients.rules.conv import cropped
from opgold.spec.gradients.table import Template, Ties, rule
from opgold.spec.gradients.terms import Algebra, Term
from opgold.spec.schema import ONLY_IN
from opgold.spec.windows import Slide, counts, kernel_slides

_RANKS = ("", "1d", "2d", "3d")
_SLIDING = ("kernel_size", "stride", "padding", "dilation", "ceil_mode")


def _along_own_axes(core: Algebra, tables: Sequence[Array]) -> list[Term]:
    return [core.table(table.reshape(-1, *[1] * (len(tables) - 1 - axis))) for axis, table in enumerate(tables)]


def _shared_out(grad: Term, sizes: Sequence[Array]) -> Term:
    """Each window's gradient over its number of elements, which is the product of one size for each axis."""
    wide = grad.wide()
    divisors = _along_own_axes(grad.core, [own.astype(wide.dtype.dtype) for own in sizes])
    return (wide / reduce(Term.__mul__, divisors)).narrowed()


def _rank_in(name: str) -> int:
    return next((n for n in (1, 3) if f"{n}d" in name), 2)


def _overhanging(name: str) -> list[Template]:
    """The last window of each axis overhangs the padding, or the axis itself."""
    if name.startswith("adaptive"):
        return []
    rank = _rank_in(name)
    window = {"x": [2, 3, *[6] * rank], "kernel_size": [3] * rank, "stride": [2] * rank, "ceil_mode": True}
    padded = window | {"padding": [1] * rank}
    return [window, padded, *[padded | {"count_include_pad": False}] * name.startswith("avg")]


def _sharing_maxima(name: str) -> list[Template]:
    """Only the gradient of an element that wins several windows is rounded. It takes thousands to tell which way."""
    others = [1] * (_rank_in(name) - 1)
    windows = {"output_size": [*others, 8191]} if name.startswith("adaptive") else {"kernel_size": [*others, 3]}
    steps = {} if name.startswith("adaptive") else {"stride": [*others, 1]}
    return [*_overhanging(name), {"x": [1, 8, *others, 8192], **windows, **steps, ONLY_IN: ["f16", "bf16"]}]


def _counted(slide: Slide, with_padding: bool) -> Array:
    starts, margin = np.arange(slide.count) * slide.stride - slide.padding, slide.padding * with_padding
    return np.minimum(starts + slide.size, slide.length + margin) - np.maximum(starts, -margin)


@rule(*(f"avg_pool{rank}" for rank in _RANKS), corners=_overhanging)
def avg_pool(grad: Term, call: Call, x: Term, count_include_pad: bool) -> Term | None:
    """grad_x[j] = the sum of grad[i] / count over the windows i that hold j"""
    if not prod(grad.shape):
        return None
    slides = kernel_slides(call)
    if divisor := call.args.get("divisor_override"):
        shares = (grad.wide() / divisor).narrowed()
    else:
        shares = _shared_out(grad, [_counted(slide, count_include_pad) for slide in slides])
    slides = [Slide(1, 1, 1)] * (len(slides) == 1) + slides  # fold takes two axes or three.
    sizes, windows = [slide.size for slide in slides], prod(counts(slides))
    columns = shares.shaped((-1, 1, windows))
    # The padding and any overhang are folded too, and then cropped.
    padded = [max((slide.count - 1) * slide.stride + slide.size, slide.padding + slide.length) for slide in slides]
    y = columns.spread((columns.shape[0], prod(sizes), windows)).fold(padded, sizes, stride=[s.stride for s in slides])
    return cropped(y, tuple(slide.length for slide in slides), [slide.padding for slide in slides]).shaped(x.shape)


def _adaptive_members(length: int, count: int) -> tuple[Array, Array, Array]:
    """Each window's size, and then the window and the element of every pair in which one holds the other."""
    starts, stops = np.arange(count) * length // count, -(-np.arange(1, count + 1) * length // count)
    sizes = stops - starts
    windows = np.repeat(np.arange(count), sizes)
    return sizes, windows, np.arange(len(windows)) - (sizes.cumsum() - stops)[windows]


@rule(*(f"adaptive_avg_pool{rank}" for rank in _RANKS))
def adaptive_avg_pool(grad: Term, core: Algebra, x: Term, output_size: Shape) -> Term | None:
    """grad_x[j] = the sum of grad[i] / (the size of window i) over the windows i that hold j"""
    if not prod(grad.shape):
        return None
    lengths = x.shape[-len(output_size) :]
    sizes, windows, elements = zip(*map(_adaptive_members, lengths, output_size), strict=True)
    shares = _shared_out(grad, sizes)
    for axis, own in enumerate(windows, -len(lengths)):
        shares = shares.index_select(axis, core.table(own))
    steps = [own * prod(lengths[axis + 1 :]) for axis, own in enumerate(elements)]
    targets, planes = reduce(Term.__add__, _along_own_axes(core, steps)).flatten(), prod(x.shape) // prod(lengths)
    zeros = core.zeros((planes, prod(lengths)), shares.dtype)
    return zeros.index_add(1, targets, shares.shaped((planes, *targets.shape))).shaped(x.shape)


def _rank(call: Call) -> int:
    return len(call.args.get("kernel_size") or call["output_size"])


def _pooled_axes(call: Call) -> Shape:
    return tuple(range(len(call.shape("x"))))[-_rank(call) :]


def _windows(call: Call) -> dict[str, object]:
    return {name: call[name] for name in _SLIDING if name in call.args}


def _found_at(call: Call, x: Term) -> Term:
    if "output_size" in call.args:
        return x.adaptive_argmax(call["output_size"])
    return x.max_pool_with_indices(**_windows(call))[1]


@rule(
    *(
        name
        for rank in _RANKS
        for name in (f"max_pool{rank}", f"max_pool{rank}_with_indices", f"adaptive_max_pool{rank}")
    ),
    saves={"indices": _found_at},
    ties=Ties(axes=_pooled_axes),
    corners=_sharing_maxima,
)
def max_pool(grad: Term, call: Call, x: Term, get: Callable[[str], Term]) -> Term | None:
    """grad_x[j] = the sum of grad[i] over the windows i with indices[i] = j"""
    if not prod(grad.shape):
        return None
    if not x.core.on_device:
        return grad.to_window_maxima(x, _rank(call), **_windows(call))
    planes = prod(x.shape[: -_rank(call)])
    zeros = x.core.zeros((planes, prod(x.shape) // planes), grad.dtype)
    return zeros.scatter_add(1, get("indices").shaped((planes, -1)), grad.shaped((planes, -1))).shaped(x.shape)
