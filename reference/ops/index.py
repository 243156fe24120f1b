from math import prod

import numpy as np

from opgold.reference.ball import Ball, concatenate
from opgold.reference.grouping import IntoBins
from opgold.reference.integer import Integer
from opgold.spec.dtypes import Array, Shape


def _flat_positions(shape: Shape, dim: int, index: Array) -> Array:
    """Where each index points in a flattened tensor: at its own coordinates, except along `dim`."""
    index = np.atleast_1d(index)
    coordinates: list[Array] = list(np.indices(index.shape))
    coordinates[dim] = index
    return np.asarray(np.ravel_multi_index(coordinates, [max(n, 1) for n in shape or (1,)]))


def gather(x: Ball, dim: int, index: Integer) -> Ball:
    return x.move(np.ravel)[_flat_positions(x.shape, dim, index.value)].reshape(index.shape)


def scatter_add(x: Ball, dim: int, index: Integer, src: Ball) -> Ball:
    used = src.move(np.atleast_1d)[tuple(map(slice, index.shape))]
    bins = np.concatenate([np.arange(prod(x.shape)), _flat_positions(x.shape, dim, index.value).ravel()])
    return concatenate([x.move(np.ravel), used.move(np.ravel)], 0).total(IntoBins(bins, x.shape), in_data_type=True)
