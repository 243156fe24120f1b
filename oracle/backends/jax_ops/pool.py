from opgold.oracle.backends.jax_ops import Array, lax, require_inexact
from opgold.spec.dtypes import Shape


def max_pool(x: Array, kernel_size: Shape, stride: Shape, padding: Shape, dilation: Shape) -> Array:
    ones = (1,) * (x.ndim - len(kernel_size))
    sides = [(0, 0)] * len(ones) + [(each, each) for each in padding]
    least = require_inexact(x).dtype.type("-inf")
    return lax.reduce_window(x, least, lax.max, ones + kernel_size, ones + stride, sides, None, ones + dilation)


max_pool1d = max_pool2d = max_pool3d = max_pool
