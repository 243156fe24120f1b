from itertools import accumulate
from math import prod

from opgold.spec.call import Call
from opgold.spec.dtypes import BOOL, I64, Shape
from opgold.spec.gradients.rules.elementwise import Gradients
from opgold.spec.gradients.table import no_gradient, rule
from opgold.spec.gradients.terms import Algebra, Term
from opgold.spec.rules.ops.padding import pad_pairs
from opgold.spec.rules.shapes import with_extent


def numbered(core: Algebra, shape: Shape) -> Term:
    """Each element's position in row-major order."""
    return core.arange(0, prod(shape), dtype=I64).shaped(shape)


def among_zeros(part: Term, dim: int, start: int, length: int) -> Term:
    """A part of an axis of this length, which begins at `start`."""
    ends = [start, length - start - part.shape[dim]]
    return part.constant_pad([0, 0] * (part.ndim - 1 - dim) + ends) if any(ends) else part


def added_along(grad: Term, dim: int, sources: Term, length: int) -> Term:
    """Each slice of `grad` is added at its source, on an axis of this length."""
    return grad.core.zeros(with_extent(grad.shape, dim, length), grad.dtype).index_add(dim, sources, grad)


@rule("reshape", "reshape_as", "flatten", "unflatten", "squeeze", "unsqueeze", "atleast_1d", "atleast_2d", "atleast_3d")
def reshape(grad: Term, x: Term) -> Gradients:
    """grad, in the shape of x"""
    return {"x": grad.shaped(x.shape), "other": None}


no_gradient("it stops the gradient", "detach")


@rule("clone", "contiguous", "expand", "broadcast_to", "expand_as")
def copy(grad: Term) -> Gradients:
    """grad, summed over any axes that x was repeated along"""
    return {"x": grad, "other": None}


@rule("transpose", "flip", "fliplr", "flipud", "tril", "triu")
def own_transpose(grad: Term, call: Call) -> Term:
    """The same op on grad"""
    return grad.core.apply(call.op.name, **{**call.written, "x": grad})


@rule()
def permute(grad: Term, dims: Shape) -> Term:
    """grad, with its axes put back"""
    return grad.permute([dims.index(axis) for axis in range(grad.ndim)])


@rule()
def rot90(grad: Term, k: int, dims: Shape) -> Term:
    """grad, turned back"""
    return grad.rot90(-k % 4, dims)


@rule()
def roll(grad: Term, shifts: Shape, dims: Shape) -> Term:
    """grad, rolled back"""
    return grad.roll([-shift % max(prod(grad.shape), 1) for shift in shifts], dims)


def _unsliced(grad: Term, dim: int, cut: slice, length: int) -> Term:
    taken = range(length)[cut]
    if taken.step == 1 or len(taken) < 2:
        return among_zeros(grad, dim, taken.start if taken else 0, length)
    zeros = grad.core.zeros(with_extent(grad.shape, dim, length), grad.dtype)
    return zeros.index_put([*[slice(None)] * dim, cut], grad)


@rule()
def select(grad: Term, x: Term, dim: int, index: int) -> Term:
    """grad at the index, and 0 elsewhere"""
    return among_zeros(grad.unsqueeze(dim), dim, index % x.shape[dim], x.shape[dim])


@rule()
def narrow(grad: Term, x: Term, dim: int, start: int) -> Term:
    """grad in the slice, and 0 elsewhere"""
    return _unsliced(grad, dim, slice(start, None), x.shape[dim])


@rule()
def slice_dim(grad: Term, x: Term, dim: int, start: int | None, end: int | None, step: int) -> Term:
    """grad in the slice, and 0 elsewhere"""
    return _unsliced(grad, dim, slice(start, end, step), x.shape[dim])


@rule()
def slice_(grad: Term, x: Term, dim: Shape, start: Shape, end: Shape, step: Shape) -> Term:
    """grad in the slice, and 0 elsewhere"""
    for cut in zip(dim, start, end, step, strict=True):
        grad = slice_dim(grad, x, *cut)
    return grad


@rule("chunk", "split_by_size", "split_with_sizes")
def split(core: Algebra, grads: list[Term], dim: int) -> Term:
    """concat(grad, dim)"""
    return core.concat(grads, dim)


@rule()
def concat(grad: Term, tensors: list[Term], dim: int) -> Gradients:
    """Each tensor's own slice of grad"""
    lengths = [x.shape[dim] for x in tensors]
    return {"tensors": [grad.narrow(dim, end - n, n) for n, end in zip(lengths, accumulate(lengths), strict=True)]}


@rule()
def stack(grad: Term, tensors: list[Term], dim: int) -> Gradients:
    """Each tensor's own slice of grad"""
    return {"tensors": [grad.select(dim, place) for place in range(len(tensors))]}


@rule("repeat", "tile")
def repeat(grad: Term, x: Term) -> Term | None:
    """The sum of the copies in grad"""
    if 0 in grad.shape:
        return None
    while grad.ndim > x.ndim:
        grad = grad.sum([0])
    copies = grad.shaped([n for whole, one in zip(grad.shape, x.shape, strict=True) for n in (whole // one, one)])
    return copies.total(range(0, copies.ndim, 2)).shaped(x.shape)


@rule()
def repeat_interleave(core: Algebra, grad: Term, x: Term, repeats: Term | int, dim: int | None) -> Term | None:
    """The sum of each element's copies in grad"""
    if 0 in grad.shape:
        return None
    length, axis = (prod(x.shape), 0) if dim is None or not x.ndim else (x.shape[dim], dim)
    if not isinstance(repeats, Term):
        return grad.unflatten(axis, [length, -1]).total([axis + 1]).shaped(x.shape)
    sources = numbered(core, (length,)).repeat_interleave(repeats, 0, grad.shape[axis])
    return added_along(grad, axis, sources, length).shaped(x.shape)


def _cropped(grad: Term, x: Term, pad: Shape) -> Term:
    for axis, before, _ in pad_pairs(x.ndim, pad):
        start, stop = max(-before, 0), min(x.shape[axis], grad.shape[axis] - before)
        inside = grad.narrow(axis, start + before, stop - start) if stop > start else grad.narrow(axis, 0, 0)
        grad = among_zeros(inside, axis, start if stop > start else 0, x.shape[axis])
    return grad


@rule("pad", "constant_pad", "reflect_pad", "replicate_pad", "circular_pad")
def padding(core: Algebra, grad: Term, x: Term, pad: Shape, call: Call) -> Gradients:
    """Each element of grad is added to the one of x that it was read from, or to the value"""
    if (mode := call.args.get("mode", call.op.name.removesuffix("_pad"))) == "constant":
        return {
            "x": lambda: _cropped(grad, x, pad),
            "value": lambda: core.where(core.zeros(x.shape, BOOL).constant_pad(pad, True), grad, 0),
        }
    first = x.ndim - len(pad) // 2
    sources = numbered(core, x.shape[first:]).pad(pad, mode).shaped([prod(grad.shape[first:])])
    flat = grad.shaped([*grad.shape[:first], *sources.shape])
    return {"x": added_along(flat, first, sources, prod(x.shape[first:])).shaped(x.shape), "value": None}


@rule()
def diagonal(grad: Term, x: Term, offset: int, dim1: int, dim2: int) -> Term | None:
    """grad on the diagonal, and 0 elsewhere"""
    if 0 in grad.shape:
        return None
    square = grad.diag_embed(0, dim1, dim2)
    return among_zeros(among_zeros(square, dim1, max(-offset, 0), x.shape[dim1]), dim2, max(offset, 0), x.shape[dim2])


@rule()
def diag_embed(grad: Term, offset: int, dim1: int, dim2: int) -> Term:
    """The diagonal of grad"""
    return grad.diagonal(offset, dim1, dim2)


@rule()
def diag(grad: Term, x: Term, call: Call) -> Term | None:
    """The diagonal of grad for a vector, and for a matrix grad on the diagonal"""
    return grad.diagonal(call["diagonal"]) if x.ndim == 1 else diagonal(grad, x, call["diagonal"], 0, 1)
