"""Send cases in batches, and some way ahead, so that a worker answers while earlier answers are judged."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import Protocol, TypeVar

from opgold.oracle.cases.recipe import Recipe

BATCH_CASES = 128
BATCH_ELEMENTS = 1 << 20
ELEMENTS_AHEAD = 8 << 20


class _Weighed(Protocol):
    @property
    def weight(self) -> int: ...


Weighed = TypeVar("Weighed", bound=_Weighed)


def batches(recipes: list[Recipe]) -> Iterator[list[Recipe]]:
    batch, elements = [], 0
    for recipe in sorted(recipes, key=lambda recipe: recipe.elements):
        batch.append(recipe)
        elements += recipe.elements
        if len(batch) == BATCH_CASES or elements > BATCH_ELEMENTS:
            yield batch
            batch, elements = [], 0
    if batch:
        yield batch


def weight_of(batch: list[Recipe]) -> int:
    """In elements. Tiny cases take memory too."""
    return max(sum(recipe.elements for recipe in batch), BATCH_ELEMENTS // 4)


def read_ahead(items: Iterable[Weighed]) -> Iterator[Weighed]:
    """The same items, each held back until it and those after it weigh ELEMENTS_AHEAD."""
    waiting: deque[Weighed] = deque()
    for item in items:
        waiting.append(item)
        while sum(each.weight for each in waiting) >= ELEMENTS_AHEAD:
            yield waiting.popleft()
    while waiting:
        yield waiting.popleft()
