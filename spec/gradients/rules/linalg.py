"""A factorization's reference has no error of its own. Here one step of refinement gives it that of a stable kernel."""

from opgold.spec.gradients.kinks import anything_if_spoilt
from opgold.spec.gradients.rules.elementwise import Gradients
from opgold.spec.gradients.table import no_gradient, rule
from opgold.spec.gradients.terms import Algebra, Term

no_gradient("the signs of its vectors are free, so the inputs do not determine the gradient", "qr", "svd", "eigh")
no_gradient("a kernel may break a near tie between pivots either way, and the gradient depends on that", "lu")
no_gradient("it takes or gives complex numbers, which are not covered", "eig")

_MATRIX = (-2, -1)


def _flipped(a: Term) -> Term:
    return a.transpose(-1, -2)


def _identity(a: Term) -> Term:
    return a.core.eye(a.shape[-1], dtype=a.dtype)


def _solved(a: Term, b: Term, *, upper: bool) -> Term:
    """The y of a @ y = b, where `a` is zero outside its triangle."""
    y = a.solve_triangular(b, upper)
    return y if a.core.on_device else y + a.solve_triangular(_identity(a), upper) @ (b - a @ y)


def _lower_half(a: Term) -> Term:
    """The lower triangle that adds up to a symmetric matrix with its own transpose."""
    return a.tril() * (1 - _identity(a) * 0.5)


@rule()
def solve_triangular(grad: Term, x: Term, other: Term, upper: bool, left: bool, unitriangular: bool) -> Gradients:
    """grad_other = x^-T @ grad; grad_x = -grad_other @ y^T, in the triangle that is read. Unless left, each product
    is the other way round"""

    def read(a: Term) -> Term:
        return a.triu(int(unitriangular)) if upper else a.tril(-int(unitriangular))

    def turned(a: Term) -> Term:
        return a if left else _flipped(a)

    a = turned(read(x) + _identity(x) if unitriangular else read(x))
    of_other = _solved(_flipped(a), turned(grad), upper=upper != left)

    def of_x() -> Term:
        product = of_other @ _flipped(_solved(a, turned(other), upper=upper == left))
        return anything_if_spoilt(read(turned(-product)), _MATRIX, grad, a, other)

    return {"x": of_x, "other": anything_if_spoilt(turned(of_other), _MATRIX, grad, a)}


@rule()
def cholesky(core: Algebra, grad: Term, x: Term, y: Term, upper: bool) -> Term:
    """With L the lower factor, the symmetric part of L^-T @ P @ L^-1. P is the lower triangle of L^T @ grad, with half
    its diagonal. As in PyTorch, x counts as a symmetric matrix, of which both triangles vary"""
    grad, x, factor = (_flipped(each) if upper else each for each in (grad, x, y))
    if not core.on_device:
        inverse = factor.solve_triangular(_identity(x), False)
        residual = x.tril() + _flipped(x.tril(-1)) - factor @ _flipped(factor)
        factor = factor + factor @ _lower_half(inverse @ residual @ _flipped(inverse))
    half = _lower_half(_flipped(factor) @ grad.tril())
    from_left = _solved(_flipped(factor), (half + _flipped(half)) * 0.5, upper=True)
    gradient = _solved(_flipped(factor), _flipped(from_left), upper=True)
    return anything_if_spoilt(gradient.or_formula(_flipped(gradient)), _MATRIX, grad)
