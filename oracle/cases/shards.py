"""Split a run among machines."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import sha256

from opgold.oracle.cases.recipe import Recipe
from opgold.spec.errors import UsageError

MOST_SHARDS = 10_000


@dataclass(frozen=True)
class Shard:
    """A case's shard follows from its recipe alone, so it is the same on every machine and in every selection."""

    index: int = 1
    count: int = 1

    def __str__(self) -> str:
        return f"{self.index}/{self.count}"

    def holds(self, recipe: Recipe) -> bool:
        return (
            self.count == 1 or int.from_bytes(sha256(str(recipe).encode()).digest()[:8]) % self.count == self.index - 1
        )

    def select(self, recipes: Iterable[Recipe]) -> list[Recipe]:
        return list(filter(self.holds, recipes))


def shard_of(text: str | None) -> Shard:
    if text is None:
        return Shard()
    match = re.fullmatch(r"\s*([0-9]{1,9})\s*/\s*([0-9]{1,9})\s*", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]) <= MOST_SHARDS:
        raise UsageError(
            f"a shard is I/N, such as 2/4, with I from 1 to N and N up to {MOST_SHARDS:,}, but is {text!r}"
        )
    return Shard(int(match[1]), int(match[2]))
