"""Ways to sort the elements of an array into the groups that a sum adds up."""

from dataclasses import dataclass
from math import prod
from typing import Protocol

import numpy as np

from opgold.reference.arithmetic.arrays import summed
from opgold.spec.dtypes import Array, Shape


class Grouping(Protocol):
    @property
    def sizes(self) -> Array | int:
        """How many elements each group has."""

    def add(self, terms: Array) -> Array:
        """Each group's sum, in the dtype of the terms."""

    def to_members(self, totals: Array) -> Array:
        """Hand each group's value back to its elements. One that is in several groups gets the largest."""


@dataclass
class AlongAxes:
    axes: Shape
    keepdim: bool
    sizes: int

    def add(self, terms: Array) -> Array:
        return summed(terms, self.axes, self.keepdim)

    def to_members(self, totals: Array) -> Array:
        return totals if self.keepdim else np.expand_dims(totals, self.axes)


@dataclass
class Prefixes:
    """Each element with all that come before it along one axis of an array of the given shape."""

    axis: int
    shape: Shape

    @property
    def sizes(self) -> Array:
        return self.add(np.ones([n if axis == self.axis else 1 for axis, n in enumerate(self.shape)]))

    def add(self, terms: Array) -> Array:
        return terms.cumsum(self.axis, terms.dtype)

    def to_members(self, totals: Array) -> Array:
        return np.flip(np.maximum.accumulate(np.flip(totals, self.axis), self.axis), self.axis)


@dataclass
class IntoBins:
    """Element i of a vector goes to flat position `bins[i]` of an array of the given shape."""

    bins: Array
    shape: Shape

    @property
    def sizes(self) -> Array:
        return self.add(np.ones(self.bins.shape))

    def add(self, terms: Array) -> Array:
        totals = np.zeros(prod(self.shape), terms.dtype)
        np.add.at(totals, self.bins, terms)
        return totals.reshape(self.shape)

    def to_members(self, totals: Array) -> Array:
        return totals.reshape(-1)[self.bins]
