"""The error that a kernel is likely to make, where a radius bounds the error that it can make.

The reference runs once more for this, on numbers that have `Sources`. In that run each sum and each rounding to 16 bits
perturbs the ball's shadows, and adds only a likely reach to its radius, so radii do not blow up along a chain. Whatever
else widens a radius stays in it as slack, and turns into noise at the next sum. So an op needs no code for its noise.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, lru_cache
from itertools import chain, repeat
from typing import NamedTuple, Protocol

import numpy as np

from opgold.reference.arithmetic import shadows
from opgold.reference.arithmetic.arrays import at_least, expanded, finite, modulus, select
from opgold.reference.arithmetic.rounding import nearest
from opgold.reference.arithmetic.shadows import ONLY_COLUMN, Shadows, Term
from opgold.spec.dtypes import F32, Array, DType, Shape

RANDOM_SHADOWS = 8
# A likely radius: in standard deviations of a random error, and in multiples of a bias.
REACH, BIAS_REACH = 6, 3
# The standard deviation of a rounding error over its bound, on average across a binade.
ROUNDING_SHARE = 0.45
OTHER_PLACES = 0.7
# A smaller one may have underflowed in float64.
LEAST_VARIANCE = 1e-300

_SECOND_ALONE = np.eye(4)[:, 1:2]
_SIGNS = np.array([[-1], [1], [-1], [1]])
_COLUMN_BITS = 12
_KEPT_TURNS = 4096
# The members of a batch take so many sets of biases in turn, which start so many turns apart.
_VARIANTS, _VARIANT_TURNS = 16, 101
_GOLDEN = 0x9E37_79B9_7F4A_7C15


def _scrambled(keys: Array) -> Array:
    """SplitMix64's output function. NumPy does not promise that its own generators will keep their streams."""
    for shift, factor in ((30, 0xBF58_476D_1CE4_E5B9), (27, 0x94D0_49BB_1331_11EB)):
        keys = (keys ^ keys >> np.uint64(shift)) * np.uint64(factor)
    return keys ^ keys >> np.uint64(31)


@cache
def _directions() -> Array:
    """Each column has a mean square of exactly 1, and the columns add up to zero."""
    count = RANDOM_SHADOWS << _COLUMN_BITS - 1
    half = _scrambled(np.arange(1, count + 1, dtype=np.uint64) * np.uint64(_GOLDEN)).view(np.int64) * 2.0**-63
    half = half.reshape(RANDOM_SHADOWS, -1)
    return np.concatenate([half, -half], 1) / np.tile(np.sqrt(np.square(half).mean(0)), 2)


@lru_cache(_KEPT_TURNS)
def _salt(turn: int) -> Array:
    return np.asarray(_scrambled(np.array([turn * _GOLDEN % 2**64], np.uint64))[0] | np.uint64(1))


@lru_cache(_KEPT_TURNS)
def _on_sphere(first: int, variants: int) -> Array:
    turn = first + _VARIANT_TURNS * np.arange(variants)
    height, angle = 2 * (turn * 0.7548776662 % 1) - 1, 2 * np.pi * (turn * 0.5698402910 % 1)
    ring = np.sqrt(3 * (1 - height**2))
    return np.array([np.ones(variants), np.sqrt(3) * height, ring * np.cos(angle), ring * np.sin(angle)])


@lru_cache(_KEPT_TURNS)
def _on_circle(first: int, variants: int) -> Array:
    angle = 2 * np.pi * ((first + _VARIANT_TURNS * np.arange(variants)) * 0.6180339887 % 1)
    return np.array([np.ones(variants), np.zeros(variants), OTHER_PLACES * np.cos(angle), OTHER_PLACES * np.sin(angle)])


class Sources:
    """Makes the errors of one run. Each source has errors of its own, which depend only on its turn and its values."""

    def __init__(self) -> None:
        self._random = self._shared = 0
        self._offsets: Array | None = None
        self._variants, self._variant = 1, ONLY_COLUMN

    @contextmanager
    def apart(self, members: Array) -> Iterator[None]:
        """Each member of a batch gets errors of its own, as if it ran alone. `members` numbers them along its axis."""
        self._offsets = _scrambled(members.astype(np.uint64))
        self._variants, self._variant = _VARIANTS, members % _VARIANTS
        try:
            yield
        finally:
            self._offsets, self._variants, self._variant = None, 1, ONLY_COLUMN

    def random(self, values: Array, deviation: Array, dtype: DType = F32) -> Shadows:
        """Errors that are independent, except that values which `dtype` can barely tell apart get the same one."""
        self._random += 1
        keys = np.asarray(np.abs(values)).view(np.uint64) >> np.uint64(max(52 - dtype.precision, 0))
        keys = keys if self._offsets is None else keys + self._offsets
        columns = np.asarray(keys * _salt(self._random) >> np.uint64(64 - _COLUMN_BITS)).view(np.intp)
        return (Term(_directions(), columns, np.asarray(np.copysign(deviation, values))),)

    def shared(self, error: Array) -> Shadows:
        """An error that a kernel makes in all elements or in none, such as a drift towards zero.

        The first shadow has every such error at once. In the other three, sources lie far apart on a sphere, so that
        no two of them cancel.
        """
        self._shared += 1
        return (Term(_on_sphere(self._shared, self._variants), self._variant, np.asarray(error)),)

    def rounded(self, always: Array, after_additions: Array | None) -> Shadows:
        """Real rounding errors, of a kernel that rounds wherever it may, and of one that rounds only its sums.

        The last two shadows get a share of the first, and stand for kernels that round in other places.
        """
        self._shared += 1
        second = () if after_additions is None else (Term(_SECOND_ALONE, ONLY_COLUMN, after_additions),)
        return (Term(_on_circle(self._shared, self._variants), self._variant, always), *second)


class Noise(NamedTuple):
    """Random errors have long tails and a bias does not, so the two are kept apart."""

    random: Shadows
    bias: Shadows
    radius: Array  # The part of the ball's radius that stands for these shadows. The rest is slack.
    grid: DType | None = None  # The type that it has just been rounded to. Rounding to that again changes nothing.
    is_sum: bool = False  # Whether an addition gave it.

    def scaled(self, slope: Array | float) -> Noise:
        if isinstance(slope, float) and slope == 1:
            return Noise(self.random, self.bias, self.radius)
        return Noise(shadows.scaled(self.random, slope), shadows.scaled(self.bias, slope), self.radius * abs(slope))

    def plus(self, other: Noise) -> Noise:
        if self is SILENCE:
            return Noise(other.random, other.bias, other.radius)
        random, bias = shadows.added(self.random, other.random), shadows.added(self.bias, other.bias)
        return Noise(random, bias, self.radius + other.radius)

    def unrelated(self) -> Noise:
        """The same errors in another kernel. Random shadows trade places, and every second bias changes its sign."""
        random = tuple(term._replace(table=np.roll(term.table, 1, 0)) for term in self.random)
        return self._replace(random=random, bias=tuple(term._replace(table=term.table * _SIGNS) for term in self.bias))


SILENCE = Noise((), (), np.zeros(()))


class HasNoise(Protocol):
    noise: Noise

    @property
    def shape(self) -> Shape: ...


def moved_noise(move: Callable[..., Array], balls: Sequence[HasNoise]) -> Noise:
    random, bias, radii, grids, sums = zip(*(ball.noise for ball in balls), strict=True)
    shapes = [ball.shape for ball in balls]
    radius = np.asarray(move(*map(expanded, radii, shapes)), np.float64)
    grid = grids[0] if all(each is grids[0] for each in grids) else None
    return Noise(shadows.moved(move, random, shapes), shadows.moved(move, bias, shapes), radius, grid, any(sums))


def rounding_bound(size: Array, dtype: DType) -> Array:
    return select(size > 0, at_least(finite(size), dtype.smallest_normal) * dtype.unit, 0)


def after_rounding(noise: Noise, sources: Sources, near: Array, bound: Array, dtype: DType) -> Noise:
    near = finite(near)
    random = sources.random(near, ROUNDING_SHARE * bound, dtype)
    # Rounding can be biased: gelu(x) near 2.7 rounds back up to x, and a state stalls once its steps are under half an
    # ULP. So two shadows really round.
    held = (np.asarray(near + row) for row in chain(shadows.deviations(noise.bias, near.shape), repeat(0)))
    errors = (finite(np.asarray(nearest(each, dtype) - each)) for each in held)
    bias = sources.rounded(next(errors), next(errors) if noise.is_sum else None)
    radius = np.minimum(noise.radius + bound, modulus(noise.radius, REACH * ROUNDING_SHARE * bound))
    return noise.plus(Noise(random, bias, bound))._replace(radius=radius, grid=dtype)
