"""What a recurrence on 16-bit data loses when it runs a chunk of tokens at a time, on tensor cores.

Such a kernel rounds the factors of its products to the data's type: the state at the start of a chunk, what each token
writes, and the scores between a chunk's queries and keys. The worst case of that is as large as the output. So, as for
attention's weights, the roundings are taken to share one bias and otherwise to be noise. This is a heuristic.
"""

import numpy as np

from opgold.reference.arithmetic.noise import ROUNDING_SHARE
from opgold.reference.arithmetic.real import Real
from opgold.spec.dtypes import Array

LONGEST_CHUNK = 256
# In roundings of the data's type: two that all elements may share, and a margin for up to five that they do not.
BIAS, NOISE = 2, 4
# The standard deviation of the roundings that one factor usually meets.
LIKELY = ROUNDING_SHARE * 2**0.5


class ChunkRoundings:
    """Follows a state [..., width, columns] token by token. Keys, queries and decays are rows [..., 1, width]."""

    def __init__(self, state: Real, length: int) -> None:
        model = state.model
        self._applies = model.data.is_half and not model.ideal and length > 1
        self._unit = model.rounding_unit(model.data)
        self._least = model.underflow_of(model.data) / self._unit  # A smaller factor errs as much as this one.
        # All of these decay with the state: its largest size so far, and the sum of the squares of what was written.
        self._peak, self._squares = state.size, np.zeros(state.shape)
        *batch, width, columns = state.shape
        self._keys, self._writes = np.zeros((*batch, 0, width)), np.zeros((*batch, 0, columns))

    def write(self, state: Real, decay: Real, key: Real, rate: Real, value: Real, recalled: Real | None = None) -> None:
        """`state` is the decayed state plus key · rate · (value − recalled)."""
        if not self._applies:
            return
        decays, peak = decay.size.swapaxes(-1, -2), self._peak * decay.size.swapaxes(-1, -2)
        squares = value.size**2
        if recalled is not None:  # The two are rounded apart, before they cancel.
            squares = squares + recalled.size**2 + key.size**2 @ peak**2
        written = self._floored(rate.size * np.sqrt(squares)) ** 2
        self._peak = np.maximum(peak, self._floored(state.size))
        self._squares = self._squares * decays**2 + self._floored(key.size).swapaxes(-1, -2) ** 2 * written
        self._keys = np.concatenate([self._keys[..., 1 - LONGEST_CHUNK :, :] * decay.near, key.near], -2)
        self._writes = np.concatenate([self._writes[..., 1 - LONGEST_CHUNK :, :], written], -2)

    def in_state(self, state: Real) -> Real:
        if not self._applies:
            return state
        if state.model.numbers.sources:
            return self._perturbed(state, self._squares + self._peak**2)
        return self._widened(state, self._peak, self._squares)

    def in_output(self, y: Real, query: Real) -> Real:
        """`y` is the query times the latest state."""
        if not self._applies:
            return y
        sizes, scores = self._floored(query.size), self._floored(np.abs(query.near @ self._keys.swapaxes(-1, -2)))
        squares = scores**2 @ self._writes + sizes**2 @ self._squares
        if y.model.numbers.sources:
            return self._perturbed(y, squares + sizes**2 @ self._peak**2)
        return self._widened(y, sizes @ self._peak, squares)

    def _perturbed(self, x: Real, squares: Array) -> Real:
        return x.perturbed(LIKELY * self._unit * np.sqrt(squares), ROUNDING_SHARE * self._unit * x.size)

    def _floored(self, size: Array) -> Array:
        return np.where(size > 0, np.maximum(size, self._least), 0)

    def _widened(self, x: Real, size: Array, squares: Array) -> Real:
        error = self._unit * (BIAS * size + NOISE * np.sqrt(squares))
        return x.widened(np.where(np.isfinite(error), error, 0))
