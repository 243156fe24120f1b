from collections.abc import Callable
from math import inf

from opgold.spec.call import Call
from opgold.spec.dtypes import Shape
from opgold.spec.gradients.kinks import anything_if_spoilt, equals, ones, to_extremes
from opgold.spec.gradients.rules.elementwise import Gradients, times_sign
from opgold.spec.gradients.rules.shape import numbered
from opgold.spec.gradients.table import GIVES_NO_FLOAT, Ties, no_gradient, rule
from opgold.spec.gradients.terms import Algebra, Term

no_gradient(GIVES_NO_FLOAT, "argmax", "argmin", "any", "all")


def axes_of(x: Term, dims: Shape | int | None) -> Shape:
    """None means all. A tensor of rank 0 accepts the axis 0, but has none."""
    return tuple(range(x.ndim)) if dims is None else (dims if isinstance(dims, tuple) else (dims,))[: x.ndim]


def kept(reduced: Term, x: Term, dims: Shape) -> Term:
    """A reduction of x, with the axes that it may have dropped."""
    return reduced.shaped([1 if axis in dims else n for axis, n in enumerate(x.shape)])


def positions(x: Term, dim: int) -> Term:
    """Of x's elements along an axis, in a shape that broadcasts to x."""
    return numbered(x.core, tuple(n if axis == dim else 1 for axis, n in enumerate(x.shape)))


@rule()
def sum_(grad: Term, x: Term, dims: Shape) -> Term:
    """grad, repeated along the axes"""
    return kept(grad, x, dims)


@rule()
def mean(grad: Term, x: Term, dims: Shape) -> Term:
    """grad / n, repeated along the axes"""
    return kept(grad, x, dims) / x.count(dims)


@rule()
def nansum(grad: Term, x: Term, dims: Shape) -> Term:
    """grad where x is a number, and otherwise 0"""
    return kept(grad, x, dims).only(~x.isnan())


@rule()
def nanmean(grad: Term, x: Term, dims: Shape) -> Term:
    """grad / n where x is one of n numbers, and otherwise 0"""
    count = ones(~x.isnan()).total(dims)
    return (kept(grad, x, dims) / count.narrowed()).only(~x.isnan())


@rule()
def var(grad: Term, x: Term, dims: Shape, correction: int) -> Term:
    """grad * 2 * (x - mean(x)) / (n - correction)"""
    degrees = max(x.count(dims) - correction, 0)
    gradient = kept(grad, x, dims) * 2 * (x - x.average(dims)) / degrees
    return gradient if degrees else gradient.or_nan(equals(x, x))


@rule()
def std(core: Algebra, grad: Term, x: Term, y: Term, dims: Shape, correction: int) -> Term:
    """grad * (x - mean(x)) / (y * (n - correction)), and 0 where y is 0"""
    grad, y = kept(grad, x, dims), kept(y, x, dims)
    gradient = var(core.where(equals(y, 0), 0, grad / (y * 2)), x, dims, correction)
    return _at_the_origin(gradient, grad * (max(x.count(dims) - correction, 1) ** -0.5), equals(y, 0))


def _at_the_origin(gradient: Term, steepest: Term, where: Term) -> Term:
    return gradient.or_nan(where & ~steepest.isfinite()).either(steepest, where, -steepest)


@rule()
def logsumexp(grad: Term, x: Term, y: Term, dims: Shape) -> Term:
    """grad * exp(x - y)"""
    y = kept(y, x, dims)
    gradient = kept(grad, x, dims) * (x - y).exp()
    # A kernel may take a softmax of x, which one infinity turns into a row of NaN.
    return gradient if grad.core.on_device else gradient.or_nan(y.isinf())


def _in_rows(x: Term, dims: Shape, function: Callable[[Term], Term]) -> Term:
    """Apply a function along the last axis, into which these are merged."""
    order = [axis for axis in range(x.ndim) if axis not in dims] + list(dims)
    moved = x.permute(order) if x.ndim else x
    rows = function(moved.shaped((*moved.shape[: x.ndim - len(dims)], x.count(dims)))).shaped(moved.shape)
    return rows.permute([order.index(axis) for axis in range(x.ndim)]) if x.ndim else rows


def _products_before(rows: Term) -> Term:
    return rows.slice_dim(-1, 0, -1).constant_pad([1, 0], 1).cumprod(-1)


@rule()
def prod_(grad: Term, x: Term, dims: Shape) -> Term | None:
    """grad times the product of the other elements"""
    if 0 in x.shape:
        return None
    others = _in_rows(x, dims, lambda rows: _products_before(rows) * _products_before(rows.flip([-1])).flip([-1]))
    if grad.core.on_device:
        return kept(grad, x, dims) * others
    # Without a zero a kernel may divide the whole product by each element, and so has that product's range and error.
    whole = x.prod(dims, True)
    return (kept(grad, x, dims) * others).or_formula(kept(grad, x, dims) * (whole / x), ~_has_zero(x, dims))


def _has_zero(x: Term, dims: Shape) -> Term:
    return ones(equals(x, 0)).total(dims) > 0.5


def norm_gradient(grad: Term, x: Term, y: Term, p: float, dims: Shape) -> Term | None:
    """`grad` and the norm `y` keep their axes."""
    core = grad.core
    if p == 0:
        return None
    if p == 1:
        return times_sign(grad, x)
    if p in (inf, -inf):
        return times_sign(to_extremes(grad, x.wide().abs(), dims, largest=p > 0), x)
    if p == 2:
        gradient = core.where(equals(y, 0), 0, grad * (x / y))
    else:
        slope = core.binary("pow", x.abs(), p - 1) * (grad / core.binary("pow", y, p - 1))
        gradient = core.where(equals(y, 0) | equals(x, 0), 0, core.where(x < 0, -slope, slope))
        gradient = gradient.or_nan(~(y.isfinite() & grad.isfinite()))
    return _at_the_origin(gradient, grad, equals(y, 0))


@rule(data=["ties"])
def norm(grad: Term, x: Term, y: Term, p: float, dims: Shape) -> Term | None:
    """grad * sign(x) * (|x| / y)^(p - 1), and 0 where x or y is 0"""
    return norm_gradient(kept(grad, x, dims), x, kept(y, x, dims), p, dims)


@rule()
def trace(core: Algebra, grad: Term, x: Term) -> Term:
    """grad on the diagonal"""
    return core.where(equals(positions(x, 0), positions(x, 1)), grad, 0)


@rule("amax", "amin", saves={"y": None}, ties=Ties())
def extreme(grad: Term, x: Term, dims: Shape, call: Call) -> Term:
    """grad, split evenly among the elements that equal y"""
    return to_extremes(kept(grad, x, dims), x, dims, largest=call.op.name == "amax")


@rule(ties=Ties())
def aminmax(grads: list[Term], x: Term, dim: int | None) -> Term:
    """Each of the two gradients is split evenly among the elements that equal its result"""
    dims = axes_of(x, dim)
    least, most = (to_extremes(kept(grad, x, dims), x, dims, largest=bool(n)) for n, grad in enumerate(grads))
    return least + most


@rule("max", "min", saves={"indices": None}, ties=Ties())
def located(grad: Term, x: Term, dim: int | None, call: Call, get: Callable[[str], Term]) -> Term:
    """grad goes to the element at the index. Without dim, it is split evenly among equal elements"""
    dims = axes_of(x, dim)
    grad, to_first = kept(grad, x, dims), dim is not None and x.ndim > 0
    if to_first and x.core.on_device:
        return grad.only(equals(positions(x, dims[0]), kept(get("indices"), x, dims)))
    return to_extremes(grad, x, dims, largest=call.op.name == "max", to_first=to_first)


def sums_from_the_end(x: Term, dim: int) -> Term:
    return x.flip([dim]).cumsum(dim).flip([dim]) if x.ndim else x


@rule()
def cumsum(grad: Term, dim: int) -> Term:
    """grad_x[i] = sum of grad[j] for j >= i"""
    return sums_from_the_end(grad, dim)


@rule()
def logcumsumexp(core: Algebra, grad: Term, x: Term, y: Term, dim: int) -> Term:
    """grad_x[i] = sum of grad[j] * exp(x[i] - y[j]) for j >= i"""
    if not x.ndim:
        return grad

    def of_positive(part: Term) -> Term:
        """In logarithms, since exp(x) and exp(-y) may each overflow."""
        logs = core.where(part > 0, part, 0).log() - y
        return (logs.flip([dim]).logcumsumexp(dim).flip([dim]) + x).exp()

    gradient = of_positive(grad) - of_positive(-grad)
    if core.on_device:
        return gradient
    return gradient.or_formula(core.tensor(inf), ones(~(y.isfinite() & grad.isfinite())).total([dim]) > 0.5)


@rule(saves={"y": None})
def cumprod(core: Algebra, grad: Term, x: Term, dim: int) -> Term:
    """grad_x[i] = sum over j >= i of grad[j] * y[j] / x[i]. A row's first zero counts as 1, and past it all is 0"""
    if not x.ndim or x.shape[dim] < 2:
        # A kernel need not treat rows of one element apart.
        return anything_if_spoilt(grad.or_formula(grad * x / x, ~equals(x, 0)), [], x)
    is_zero = equals(x, 0)
    zeros = ones(is_zero).cumsum(dim)
    is_first = is_zero & (zeros < 1.5)
    before = sums_from_the_end(grad * x.cumprod(dim), dim) / x
    at_first = sums_from_the_end(grad * core.where(is_first, 1, x).cumprod(dim), dim)
    gradient = core.where(zeros < 0.5, before, core.where(is_first, at_first, 0))
    if core.on_device:
        return gradient
    # Without dividing, a kernel takes the product before an element and the sum after it apart, and that may overflow.
    earlier = _in_rows(x, (dim,), _products_before)
    overflows = (gradient / earlier - grad).isinf() & ~equals(earlier, 0)
    gradient = gradient.or_formula(core.tensor(inf), sums_from_the_end(ones(overflows), dim) > 0.5)
    return anything_if_spoilt(gradient, [dim], x, grad)


@rule("cummax", "cummin", ties=Ties())
def records(core: Algebra, grad: Term, x: Term, indices: Term, dim: int) -> Term:
    """Each element of grad is added at its index"""
    if not x.ndim or not x.shape[dim]:
        return grad
    gradient = core.zeros_like(grad).scatter_add(dim, indices, grad)
    if core.on_device:
        return gradient
    # An element that equals the record may get the gradients of the results from there to the next record.
    y = x.gather(dim, indices)
    ties = equals(x, y) | y.isnan()
    same = equals(y, y.roll([1], [dim])) & (positions(x, dim) > 0) | y.isnan()
    runs = ((~same).cumsum(dim) - 1).clamp_min(0)

    def of_run(terms: Term) -> Term:
        return core.zeros_like(terms).scatter_add(dim, runs, terms).gather(dim, runs)

    tied = ties & (of_run(ones(ties)) > 1.5) | y.isnan()
    return gradient.or_nan(y.isnan()).either(of_run(grad.clamp_min(0)), tied, of_run(grad.clamp_max(0)))


@rule()
def diff(grad: Term, x: Term, n: int, dim: int, prepend: Term | None) -> Gradients:
    """Minus the differences of grad between zeros, n times over, split among prepend, x and append"""
    if not n:
        return {"x": grad, "prepend": None, "append": None}
    if not grad.shape[dim]:
        return {"x": None, "prepend": None, "append": None}
    ends = [0, 0] * (grad.ndim - 1 - dim) + [1, 1]
    for _ in range(n):
        grad = -grad.constant_pad(ends).diff(1, dim)
    start = 0 if prepend is None else prepend.shape[dim]
    stop = start + x.shape[dim]
    return {
        "x": grad.slice_dim(dim, start, stop),
        "prepend": lambda: grad.slice_dim(dim, 0, start),
        "append": lambda: grad.slice_dim(dim, stop),
    }
