"""Shrink a failing case to a smallest one that fails in the same way."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

from opgold.oracle.cases.claims.claim import Claim
from opgold.oracle.cases.recipe import Recipe, resized, work
from opgold.oracle.failures.edits import axes_resized, is_program, plainer, without_axis

FREE_WORK = 1 << 12


def _simpler(recipe: Recipe) -> Iterator[Recipe]:
    yield from plainer(recipe)
    for slot in recipe.slots[: not is_program(recipe)]:
        units = (axis for axis, length in enumerate(slot.shape) if length == 1)
        yield from (without_axis(recipe, axis, len(slot.shape)) for axis in units if len(slot.shape) > 1)
    yield replace(recipe, data="normal")


class _Search:
    def __init__(self, recipe: Recipe, fails: Callable[[Recipe], bool], tries: int, claim: Claim | None) -> None:
        self.best, self._fails, self._tries, self._claim = recipe, fails, tries, claim
        self._seen = {str(recipe)}
        self._most_work = max(2 * work(call), FREE_WORK) if (call := recipe.outline()) else 0

    def attempt(self, candidate: Recipe) -> bool:
        if candidate.elements > self.best.elements or (self._claim and not self._claim.covers(candidate)):
            return False
        if len(self._seen) > self._tries or str(candidate) in self._seen or not (call := candidate.outline()):
            return False
        if work(call) > self._most_work:  # Without an axis of length 1, a batch may become a length that is squared.
            return False
        self._seen.add(str(candidate))
        if failed := self._fails(candidate):
            self.best = candidate
        return failed

    def _attempt_length(self, length: int, at_length: Callable[[int], Recipe]) -> bool:
        """Or the next length that the claim allows."""
        if not self._claim:
            return self.attempt(at_length(length))
        lengths = sorted({length, *(limit.rounded_up(length) for _, limit in self._claim.limits)})
        return any(map(self.attempt, islice(filter(self._claim.covers, map(at_length, lengths)), 1)))

    def shorten(self, length: int, at_length: Callable[[int], Recipe]) -> None:
        """Faults switch on just past powers of two, so try those first, and then bisect."""
        passing = 0
        for candidate in (1, 2, *((1 << k) + 1 for k in range(1, length.bit_length()))):
            if candidate >= length:
                break
            if self._attempt_length(candidate, at_length):
                length = candidate
                break
            passing = candidate
        if length - passing > 1 and self._attempt_length(length - 1, at_length):
            length -= 1
            while length - passing > 1:
                middle = (length + passing) // 2
                passing, length = (passing, middle) if self._attempt_length(middle, at_length) else (middle, length)


def shrink(recipe: Recipe, fails: Callable[[Recipe], bool], tries: int, claim: Claim | None = None) -> Recipe:
    search, before = _Search(recipe, fails, tries, claim), None
    while search.best != before:
        before = search.best
        while any(map(search.attempt, _simpler(search.best))):
            pass
        for length in sorted({n for slot in search.best.slots for n in slot.shape}):
            search.shorten(length, partial(resized, search.best, length))
        for index, slot in enumerate(() if is_program(recipe) else search.best.slots):
            for axis, length in enumerate(slot.shape):
                search.shorten(length, partial(axes_resized, search.best, [(index, axis)]))
    return search.best
