"""A factor of a scaled product as a ball, and the product of two, with the freedom that a kernel has in scaling."""

from math import prod
from typing import NamedTuple

import numpy as np

from opgold.reference.arithmetic.allowances import allow_scaling_last, without_split_k
from opgold.reference.arithmetic.arrays import finite
from opgold.reference.arithmetic.enclosure import NO_RADIUS, Scaling
from opgold.reference.arithmetic.interval import INFINITIES, NAN
from opgold.reference.arithmetic.real import Real
from opgold.reference.ops.quant.codes import is_power_of_two
from opgold.spec.call import Call, is_tensor
from opgold.spec.dtypes import F4E2M1, F8E4M3, F32, U8, Array, DType, dtype_of
from opgold.spec.scaling import TILE, TILE_BLOCKS, TILE_ROWS, block_counts, tile_counts

# No partial product of codes and scales can underflow in f32, unless a scale is smaller than this.
_TINY_SCALE = 2.0**-24


def swizzled_places(rows: Array, blocks: int) -> Array:
    """[rows, blocks]: where each scale lies."""
    r, c, (_, across) = rows[:, None], np.arange(blocks), tile_counts((1, blocks))
    return (r // TILE_ROWS * across + c // TILE_BLOCKS) * TILE + r % 32 * 16 + r % TILE_ROWS // 32 * 4 + c % TILE_BLOCKS


def fp4_of_pairs(pairs: Array) -> Array:
    codes = np.stack([pairs & 15, pairs >> 4], -1).reshape(*pairs.shape[:-1], 2 * pairs.shape[-1])
    return codes.view(F4E2M1).astype(np.float64)


class Factor(NamedTuple):
    """It has K along its last axis, so that of `other` is transposed."""

    codes: Real
    scales: list[Real]  # Each broadcasts to the codes.
    depth: int  # So many neighbours along K share their scales.
    fp8: DType | None
    has_short_scale: bool  # Whether its first scale has so few bits that a code times it is exact.

    @classmethod
    def of(cls, call: Call, name: str, codes: Real, scale: Real, global_scale: Real | None = None) -> "Factor":
        stored, block, given = dtype_of(call[name].dtype), call[f"block_{name}"], call[f"scale_{name}"]
        is_swizzled = call.args.get("scale_layout") == "swizzled"
        if not is_swizzled:
            scale = scale.reshape((1,) * (codes.ndim - scale.ndim) + scale.shape)
        if name == "other":
            codes, block = codes.swapaxes(-1, -2), block and block[::-1]
            scale = scale if is_swizzled else scale.swapaxes(-1, -2)
        if stored is U8:
            codes = Real.of(codes.model, fp4_of_pairs(codes.near.astype(np.uint8)))
        length = codes.shape[-1]
        depth = block[1] if block else length if scale.shape[-1] == 1 else 1
        if block:
            rows, blocks = np.arange(codes.shape[-2]) + call.placement.get(name, 0), np.arange(length) // depth
            if is_swizzled:
                scale = scale.reshape((-1,))[swizzled_places(rows, *block_counts((length,), (depth,)))]
            else:
                scale = scale.move(lambda each: each.take(rows // block[0], -2))
            scale = scale.move(lambda each: each.take(blocks, -1))
        scales = [scale] if global_scale is None else [scale, global_scale.reshape(())]
        is_short = stored.dtype.itemsize == 1 and is_tensor(given) and given.dtype == F8E4M3.dtype
        return cls(codes, scales, depth, codes.fp8 if stored.bits == 8 else None, is_short)

    def part(self, index: int | slice) -> "Factor":
        """One matrix of a stack, or some rows of a matrix."""

        def picked(x: Real) -> Real:
            return x if not x.ndim else x[index] if x.shape[0] > 1 else x[0] if isinstance(index, int) else x

        return self._replace(codes=self.codes[index], scales=list(map(picked, self.scales)))

    def scaled(self) -> Real:
        """The charge for each scale holds as well where a kernel applies it after a sum."""
        y = self.codes
        for place, scale in enumerate(self.scales):
            exact = (is_power_of_two(scale) | (self.has_short_scale and not place) & (scale.radius == 0)) & (
                y.radius == 0
            )
            y = y * allow_scaling_last(scale)
            radius = np.where(exact & (y.size >= F32.smallest_normal) & (y.radius < np.inf), 0, y.radius)
            y = y.replaced(radius=radius if radius.any() else NO_RADIUS)
        return y

    def extremes(self) -> tuple[Array, Array]:
        """For each row: the most that some of a code and its scales multiply to, and whether a scale is tiny."""
        sizes = [np.atleast_2d(finite(x.size)) for x in (self.codes, *self.scales)]
        tiny = sum(((size > 0) & (size < _TINY_SCALE)).sum(-1, keepdims=True) for size in sizes[1:])
        return np.asarray(prod(size.max(-1, keepdims=True, initial=1) for size in sizes)), np.asarray(tiny > 0)


def _allow_any_order_of_scaling(y: Real, left: Factor, right: Factor) -> Real:
    """A kernel may multiply sums and scales in any order, and so overflow or underflow where the result does not."""
    (rows, tiny_rows), (columns, tiny_columns), model = left.extremes(), right.extremes(), y.model
    most = left.codes.shape[-1] * rows * columns.T
    if (tiny := tiny_rows | tiny_columns.T).any():
        y = y.widened(np.where(tiny, model.underflow * np.minimum(most, 2.0**96), 0))
    return y.allowing(INFINITIES | NAN, most > model.largest)


def scaled_product(left: Factor, right: Factor, running: bool = False) -> Real:
    depth, is_fp8 = min(left.depth, right.depth), left.fp8 and right.fp8

    def ready(factor: Factor, transposed: bool) -> Real:
        y, size = factor.scaled(), np.atleast_2d(prod(scale.size for scale in factor.scales))
        y, size = (y.swapaxes(0, 1), size.T) if transposed else (y, size)
        return y.replaced(fp8=factor.fp8 if is_fp8 else None, scaling=Scaling(size, depth))

    y = without_split_k(ready(left, False)).dot(ready(right, True), running=running)
    return y if y.model.ideal else _allow_any_order_of_scaling(y, left, right)
