"""Where one level may stand for others, so that cases are spent where kernels differ.

- A pattern meets each long axis, each setting and the two commonest forms. Elsewhere it stands for its kind of data.
- An outer axis stands for the shorter ones down to a vector. Beside it, the `scrambled` layout stands for those with
  gaps or with axes out of order. An axis is outer if no common form tiles it, and in most dtypes all are.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np

from opgold.oracle.cases.data.patterns import PEPPERED, SALTED
from opgold.oracle.cases.plan.factors import Given, Level, Role
from opgold.oracle.cases.plan.lengths import TILES
from opgold.oracle.cases.plan.space import Space
from opgold.oracle.cases.templates import LONG_LETTER

_KINDS_OF_DATA = {
    "NaN": ("nan", "specials", "bits", SALTED),
    "infinite": ("inf", "neginf", "infs", "masked", SALTED),
    "large": ("huge", "logits", "range", "peaked", "offset", "piled", SALTED),
    "small": ("tiny", "small", "zeros", "sparse", "few", SALTED, PEPPERED),
    "ordinary": (PEPPERED,),
}
_SCRAMBLED, _BROADCAST = Given("scrambled"), Given("broadcast")
_RICHNESS = {SALTED: 2, PEPPERED: 1, _SCRAMBLED: 1}


def _union(sets: list[set[int]], places: list[int]) -> set[int]:
    return set[int]().union(*[sets[place] for place in places])


@cache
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
        self._takes_kinds = {place for place, level in enumerate(levels) if not _meets_each_pattern(level, space)}
        self._alike, self._shorter, self._plainer = ([{place} for place in range(len(levels))] for _ in range(3))
        self._outer = set(np.flatnonzero(self.is_outer).tolist())
        for place, level in enumerate(levels):
            kin = ((i, other) for i, other in enumerate(levels) if other.factor == level.factor)
            if level.role is Role.DATA:
                self._alike[place] |= {i for i, other in kin if _kinds(other.value) <= _kinds(level.value)}
            elif place in self._outer:
                self._shorter[place] |= {i for i, other in kin if TILES[0] <= other.value.least <= level.value.least}
            elif level.value == _SCRAMBLED:
                self._plainer[place] |= {i for i, other in kin if other.is_strided and other.value != _BROADCAST}

    def stood_for(self, places: list[int]) -> set[int]:
        """In triples."""
        return _union(self._alike, places) | _union(self._shorter, places)

    def pairs_met(self, places: list[int]) -> Iterator[tuple[set[int], set[int]]]:
        """Each level of the first set has met each of the second."""
        own = _union(self._shorter, places)
        yield own, own
        yield _union(self._alike, places) - own, own & self._takes_kinds
        yield _union(self._plainer, places) - own, own & self._outer
