import numpy as np

from opgold.oracle.backends.onnxruntime_ops import node
from opgold.spec.dtypes import Array, DType


def arange(start: float, end: float, step: float, dtype: DType | None) -> Array:
    numbers = np.array([start, end, step])
    if dtype is None or (numbers.astype(dtype) != numbers).any():
        raise NotImplementedError("ONNX holds the three numbers in the result's dtype, which must be given")
    return node("Range", *map(np.asarray, numbers.astype(dtype)))


def eye(n: int, m: int | None, dtype: DType) -> Array:
    return node("EyeLike", np.zeros((n, n if m is None else m), dtype))
