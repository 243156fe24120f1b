import numpy as np

from opgold.oracle.backends.numpy_ops import require_same_promotion, ufunc
from opgold.spec.dtypes import Array, Shape


def matmul(x: Array, other: Array, transpose_a: bool, transpose_b: bool) -> Array:
    return require_same_promotion((x.mT if transpose_a else x) @ (other.mT if transpose_b else other), x)


def mm(x: Array, other: Array) -> Array:
    return matmul(x, other, False, False)


def mv(x: Array, vec: Array) -> Array:
    return mm(x, vec)


bmm = mm
dot, inner, outer, kron = (ufunc(getattr(np, name)) for name in ("dot", "inner", "outer", "kron"))


def tensordot(x: Array, b: Array, dims_a: Shape, dims_b: Shape) -> Array:
    if [x.shape[axis] for axis in dims_a] != [b.shape[axis] for axis in dims_b]:
        raise NotImplementedError("NumPy does not broadcast paired axes")
    return require_same_promotion(np.tensordot(x, b, (dims_a, dims_b)), x)


def einsum(equation: str, tensors: list[Array]) -> Array:
    inputs, arrow, output = equation.partition("->")
    if tensors[0].dtype.kind == "V" or (arrow and "..." in inputs and "..." not in output):
        raise NotImplementedError("NumPy's einsum takes no bf16, and does not add up along an ellipsis")
    return np.einsum(equation, *tensors)


def cross(x: Array, other: Array, dim: int) -> Array:
    return np.cross(x, other, axis=dim)
