"""Linear algebra, with the matrix axes first and every output in the input's dtype."""

from opgold.spec.composite import Core, Value
from opgold.spec.dialects.exec.structure import counting, on_matrices


def Cholesky(core: Core, x: Value) -> list[Value]:
    return on_matrices(core, core.cholesky, x)


def Qr(core: Core, x: Value) -> list[Value]:
    return on_matrices(core, core.qr, x)


def Svd(core: Core, x: Value) -> list[Value]:
    return [core.cast(y, x.dtype) for y in on_matrices(core, lambda a: core.svd(a, full_matrices=False), x)]


def Eigh(core: Core, x: Value) -> list[Value]:
    return [core.cast(y, x.dtype) for y in on_matrices(core, core.eigh, x)]


def Eig(core: Core, x: Value) -> list[Value]:
    return on_matrices(core, core.eig, x)


def _parity(core: Core, p: Value) -> Value:
    """−1 to the number of pairs of rows that the permutation puts out of order."""
    order = core.sum(core.mul(core.cast(p, "i64"), counting(core, p.shape[-1], p.ndim - 1, p.ndim)), -1)
    swapped = core.triu(core.gt(core.unsqueeze(order, -1), core.unsqueeze(order, -2)), 1)
    odd = core.remainder(core.sum(swapped, [-2, -1]), 2)
    return core.cast(core.add(core.mul(odd, -2), 1), p.dtype)


def Lu(core: Core, x: Value) -> list[Value]:
    def factor(a: Value) -> list[Value]:
        p, lower, upper = core.lu(a)
        return [core.transpose(p, -2, -1), lower, upper, _parity(core, p)]

    return on_matrices(core, factor, x)


def TriangularSolve(
    core: Core, a: Value, b: Value, left_side: bool, lower: bool, transpose_a: bool, unit_diagonal: bool
) -> list[Value]:
    def solve(x: Value, other: Value) -> Value:
        x = core.transpose(x, -2, -1) if transpose_a else x
        return core.solve_triangular(x, other, lower == transpose_a, left_side, unit_diagonal)

    return on_matrices(core, solve, a, b)
