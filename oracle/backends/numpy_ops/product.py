from opgold.oracle.backends.numpy_ops import require_same_promotion
from opgold.spec.dtypes import Array


def matmul(x: Array, other: Array, transpose_a: bool, transpose_b: bool) -> Array:
    return require_same_promotion((x.mT if transpose_a else x) @ (other.mT if transpose_b else other), x)
