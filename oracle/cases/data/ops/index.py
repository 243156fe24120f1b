from math import prod

import numpy as np

from opgold.oracle.cases.data.makers import INVALID, Wanted, maker
from opgold.oracle.cases.data.patterns import special_values
from opgold.spec.binding import index_limit
from opgold.spec.call import Call, is_tensor
from opgold.spec.dtypes import BOOL, Array, Kind, Shape
from opgold.spec.rules.ops.brackets import axes_taken, is_mask, spelled_out


@maker
def distinct_positions(wanted: Wanted) -> Array:
    """No two writes collide, so that each of them must show."""
    call = wanted.call
    axis = call["dim"] if len(wanted.shape) > 1 and "dim" in call.args else 0
    lines = [max(index_limit(call, wanted.name), 1) if i == axis else n for i, n in enumerate(wanted.shape or (1,))]
    shuffled = np.argsort(wanted.draws.bits(tuple(lines)), axis, kind="stable")
    if call.op.params[wanted.name].wraps:
        shuffled -= lines[axis] * wanted.draws.integers(0, 1, shuffled.shape)
    return shuffled.take(np.arange((wanted.shape or (1,))[axis]), axis, mode="wrap").reshape(wanted.shape)


@maker
def every_other(wanted: Wanted) -> Array:
    """A mask whose count follows from its shape."""
    return 1 - np.arange(prod(wanted.shape)).reshape(wanted.shape) % 2


def indexed_extent(call: Call, name: str, index_shape: Shape) -> int:
    """The shortest of the axes that an index tensor of this shape points into."""
    shape, axis, extents = call.shape("x"), 0, []
    for entry in spelled_out(call[name], len(shape)):
        if is_tensor(entry) and not is_mask(entry) and entry.shape == index_shape:
            extents.append(shape[axis])
        axis += axes_taken(entry)
    return max(min(extents), 1)


@maker
def index_entries(wanted: Wanted) -> Array:
    """A random mask, or positions of both signs that reach both ends of their axis."""
    if wanted.dtype is BOOL:
        return wanted.draws.integers(0, 1, wanted.shape)
    n = indexed_extent(wanted.call, wanted.name, wanted.shape)
    positions = wanted.draws.integers(n - 1 if wanted.pattern == "collisions" else -n, n - 1, (prod(wanted.shape),))
    if wanted.pattern != "collisions":
        positions[0] = -n
    positions[-1] = n - 1 if not wanted.invalid else n if wanted.invalid == INVALID else -n - 1
    return positions.reshape(wanted.shape)


@maker
def some_zeros(wanted: Wanted) -> Array:
    """By the case's pattern: half zeros, nearly all, none or all. No subnormals, which a kernel may read as zero."""
    draws, real, shape = wanted.draws, wanted.dtype.real, wanted.shape
    table = special_values(real)
    table = table[~(np.abs(table) < real.smallest_normal)] if real.inexact else table[table != 0]
    values = draws.among(table, shape) if wanted.pattern == "specials" else np.ones(shape, table.dtype)
    kept = draws.uniform(0, 1, shape) < {"few": 0.02, "collisions": 1, "zeros": 0}.get(wanted.pattern, 0.5)
    values = np.where(kept, values, draws.signs(shape) * 0.0 if real.inexact else 0)
    return values * draws.among(np.array([1, 1j]), shape) if wanted.dtype.kind is Kind.COMPLEX else values


@maker
def class_numbers(wanted: Wanted) -> Array:
    stated = wanted.call["num_classes"]
    count = 6 if stated < 0 else max(stated, 1)
    numbers = wanted.draws.integers(0, count - 1, (prod(wanted.shape),))
    numbers[-1] = count - 1 if not wanted.invalid else count if wanted.invalid == INVALID else -1
    return numbers.reshape(wanted.shape)
