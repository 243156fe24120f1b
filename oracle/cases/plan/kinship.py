"""Where one level may stand for others, so that cases are spent where kernels differ.

- A pattern meets each long axis, each setting and the two commonest forms. Elsewhere it stands for its kind of data.
- An outer axis stands for the shorter ones down to a vector. Beside it, the `scrambled` layout stands for those with
  gaps or with axes out of order. An axis is outer if no common form tiles it, and in most dtypes all are.
"""

from collections.abc import Iterator

import numpy as np

from opgold.oracle.cases.data.patterns import PEPPERED, SALTED
from opgold.oracle.cases.plan.factors import Given, Level, Role
from opgold.oracle.cases.plan.lengths import TILES
from opgold.oracle.cases.plan.space import Space
from opgold.oracle.cases.templates import LONG_LETTER
from opgold.spec.dtypes import Array

_KINDS_OF_DATA = {
    "NaN": ("nan", "specials", "bits", SALTED),
    "infinite": ("inf", "neginf", "infs", "masked", SALTED),
    "large": ("huge", "logits", "range", "peaked", "offset", "piled", SALTED),
    "small": ("tiny", "small", "zeros", "sparse", "few", SALTED, PEPPERED),
    "ordinary": (PEPPERED,),
}
_SCRAMBLED = Given("scrambled")
_RICHNESS = {SALTED: 2, PEPPERED: 1, _SCRAMBLED: 1}


def _kinds(pattern: str) -> set[str]:
    return {kind for kind, patterns in _KINDS_OF_DATA.items() if pattern in patterns} or {"ordinary"}


def _meets_each_pattern(level: Level, space: Space) -> bool:
    if level.role is Role.FORM:
        return level.value in space.sized[: 1 + space.is_main_dtype]
    is_setting = level.role is Role.PARAMETER and not isinstance(level.value, Given)
    return is_setting or (level.role, level.name) == (Role.LENGTH, LONG_LETTER)


def _inner_letters(space: Space, is_tiled: bool) -> set[str]:
    if space.is_usual_dtype or (is_tiled and space.is_main_dtype):
        return space.inner_letters
    return {LONG_LETTER} if space.is_main_dtype else set()


class Kinship:
    """Levels go by their place in the space's list."""

    def __init__(self, space: Space, is_tiled: bool) -> None:
        levels, inner = space.levels, _inner_letters(space, is_tiled)
        outer = {level.name for level in levels if level.role is Role.LENGTH and level.name.isupper()} - inner
        self.is_outer = np.array([level.role is Role.LENGTH and level.name in outer for level in levels])
        # A costly case starts with these, since each tries several things at once.
        self.richness = np.array(
            [next((n for rich, n in _RICHNESS.items() if rich == level.value), 0) for level in levels]
        )
        self._takes_kinds = np.array([not _meets_each_pattern(level, space) for level in levels])
        self._alike, self._shorter, self._plainer = (np.eye(len(levels), dtype=bool) for _ in range(3))
        for place, level in enumerate(levels):
            for other_place, other in enumerate(levels):
                if (other.role, other.name) != (level.role, level.name):
                    continue
                if level.role is Role.DATA:
                    self._alike[place, other_place] = _kinds(other.value) <= _kinds(level.value)
                elif self.is_outer[place]:
                    self._shorter[place, other_place] |= TILES[0] <= other.value.least <= level.value.least
                elif level.value == _SCRAMBLED:
                    self._plainer[place, other_place] = other.is_strided and other.value.layout != "broadcast"

    def stood_for(self, places: list[int]) -> Array:
        """In triples."""
        return np.flatnonzero((self._alike[places] | self._shorter[places]).any(0))

    def pairs_met(self, places: list[int]) -> Iterator[tuple[Array, Array]]:
        """Each level of the first list has met each of the second."""
        own, stood_for = self._shorter[places].any(0), self.stood_for(places)
        yield np.flatnonzero(own), np.flatnonzero(own)
        yield stood_for, np.flatnonzero(own & self._takes_kinds)
        yield np.flatnonzero(self._plainer[places].any(0)), np.flatnonzero(own & self.is_outer)
