from collections.abc import Callable
from math import prod

from opgold.spec.call import Call
from opgold.spec.dtypes import I64
from opgold.spec.gradients.kinks import anything_if_spoilt, equals, ones
from opgold.spec.gradients.rules.elementwise import Gradients, Operand
from opgold.spec.gradients.rules.reduction import positions
from opgold.spec.gradients.table import GIVES_NO_FLOAT, Ties, no_gradient, rule
from opgold.spec.gradients.terms import Algebra, Term

no_gradient(GIVES_NO_FLOAT, "searchsorted", "bucketize")
no_gradient(
    "its result jumps where an element crosses into another bin or group", "histogram", "unique", "unique_consecutive"
)


def _as_rows(x: Term, dim: int | None) -> Term:
    """With the axis last. Without one, all elements are one row."""
    return x.shaped([prod(x.shape)]) if dim is None or not x.ndim else x.transpose(dim, -1)


def _from_rows(rows: Term, x: Term, dim: int | None) -> Term:
    return rows.shaped(x.shape) if dim is None or not x.ndim else rows.transpose(dim, -1)


def _like_rows(result: Term, x: Term, dim: int | None, count: int) -> Term:
    """A result with `count` elements for each row, whether or not it kept its axis."""
    if dim is None or not x.ndim:
        return result.shaped([count])
    return result.shaped([count if axis == dim else n for axis, n in enumerate(x.shape)]).transpose(dim, -1)


def _among_equals(gradient: Term, rows: Term) -> Term:
    """Equal elements of a row may take one another's places, so each may get anything that one of them gets."""
    if gradient.core.on_device or rows.shape[-1] < 2:
        return gradient
    order = rows.argsort(-1, stable=True)
    ordered = rows.gather(-1, order)
    before = ordered.roll([1], [-1])
    follows = (equals(ordered, before) | ordered.isnan() & before.isnan()) & (positions(rows, rows.ndim - 1) > 0)
    groups = gradient.core.zeros(rows.shape, I64).scatter(-1, order, (~follows).cumsum(-1) - 1)

    def of_group(terms: Term, reduce: str) -> Term:
        return terms.scatter_reduce(-1, groups, terms, reduce, False).gather(-1, groups)

    is_tied, wide = of_group(gradient.core.ones(rows.shape, I64), "sum") > 1, gradient.wide()
    found = gradient.either(of_group(wide, "amin"), is_tied, of_group(wide, "amax"))
    return anything_if_spoilt(found, [], gradient.core.where(is_tied, of_group(wide, "sum"), 0))


@rule("topk", "sort", "kthvalue", "median", "nanmedian", ties=Ties())
def picked(core: Algebra, grad: Term, x: Term, indices: Term, dim: int | None) -> Term | None:
    """Each element of grad goes to the element of x at its index"""
    if 0 in (*x.shape, *grad.shape):
        return None
    rows = _as_rows(x, dim)
    count = prod(grad.shape) // prod(rows.shape[:-1])
    gradient = core.zeros(rows.shape, grad.dtype).scatter(-1, *(_like_rows(y, x, dim, count) for y in (indices, grad)))
    return _from_rows(_among_equals(gradient, rows), x, dim)


def _shares(offset: Term, rank: Term, interpolation: str) -> Term:
    """Of each sorted element in a quantile. `offset` is the quantile's rank less the element's."""
    lower, higher = ones((offset >= 0) & (offset < 1)), ones((offset > -1) & (offset <= 0))
    kinds: dict[str, Callable[[], Term]] = {
        "linear": lambda: (1 - offset.abs()).clamp_min(0),
        "lower": lambda: lower,
        "higher": lambda: higher,
        "midpoint": lambda: (lower + higher) * 0.5,
        "nearest": lambda: ones(equals(rank.round(), positions(offset, offset.ndim - 1))),
    }
    return kinds[interpolation]()


@rule("quantile", "nanquantile", data=["ties"], work=lambda call: prod(call.shape("q")) * prod(call.shape("x")))
def quantile(
    core: Algebra, grad: Term, x: Term, q: Operand, dim: int | None, interpolation: str, call: Call
) -> Gradients:
    """grad is split between the two elements around the rank, as the result is; grad_q = grad * (n - 1) * the gap
    between those elements, where the interpolation is linear"""
    rows, levels = _as_rows(x, dim), core.tensor(q, x.dtype.compute).wide()
    count, last_axis = prod(levels.shape), rows.ndim - 1
    order = rows.argsort(-1, stable=True)
    numbers = ones(~rows.isnan()).total([last_axis])
    if call.op.name == "quantile":  # A NaN is the result, and is sorted last.
        last = core.tensor(rows.shape[-1] - 1, x.dtype.compute)
        rank = core.where(numbers > rows.shape[-1] - 0.5, levels.shaped([count, *[1] * rows.ndim]) * last, last)
    else:
        last = (numbers - 1).clamp_min(0)
        rank = levels.shaped([count, *[1] * rows.ndim]) * last
    if dim is None or not x.ndim:
        grad = grad.shaped([count, 1])
    else:
        grad = grad.shaped([count, *x.shape[:dim], 1, *x.shape[dim + 1 :]]).transpose(dim + 1, -1)
    offset = rank - positions(rows, last_axis)
    shares = _shares(offset, rank, interpolation).narrowed()
    in_order = (grad * shares).only(shares > 0).total([0]).shaped(rows.shape).or_any_nonfinite()

    def of_levels() -> Term:
        gaps, before = rows.gather(-1, order).diff(1, -1), offset.narrow(-1, 0, rows.shape[-1] - 1)

        def slope(between: Term) -> Term:
            return (core.where(between, gaps, 0).total([rows.ndim]) * grad * last).narrowed()

        is_whole = equals(rank, rank.round())
        sides = slope((before >= 0) & (before < 1)), slope((before > 0) & (before <= 1))
        found = slope((before > 0) & (before < 1)).either(sides[0], is_whole, sides[1]).or_any_nonfinite()
        is_spoilt = ones(~rows.isfinite()).total([last_axis]) > 0.5  # A gap may be an infinity less itself.
        return found.or_nan(is_spoilt).total(range(1, found.ndim)).shaped(levels.shape)

    gradient = _among_equals(core.zeros(rows.shape, in_order.dtype).scatter(-1, order, in_order), rows)
    return {"x": _from_rows(gradient, x, dim), "q": of_levels if interpolation == "linear" else None}


@rule()
def bincount(grad: Term, x: Term) -> Gradients:
    """grad_weights = grad[x]"""
    return {"weights": grad.take(x.to(I64))}
