"""What a user chose for a run."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from hashlib import sha256
from typing import NamedTuple

from opgold.oracle.backends.interface import Notify
from opgold.oracle.cases.plan.planner import Kernel
from opgold.oracle.cases.recipe import Recipe
from opgold.oracle.cases.scope import Scope
from opgold.oracle.cases.shards import Shard
from opgold.oracle.judging.profiles import Profiles
from opgold.oracle.reports.model import digest

Pair = tuple[str, str]  # An op and a dtype.


class Packed(NamedTuple):
    """A program that is checked as an op."""

    origin: str  # Its file, or the golden set that holds it.
    content: bytes


def once_each(notify: Notify) -> Notify:
    lock, said = threading.Lock(), set()

    def say(message: str) -> None:
        with lock:
            if message not in said:
                said.add(message)
                notify(message)

    return say


def ignore(_: object) -> None:
    """Unlike a lambda, it can be sent to another process."""


@dataclass
class Settings:
    profiles: Profiles
    depth: str
    seed: int
    timeout: float
    jobs: int | None
    shard: Shard = field(default_factory=Shard)
    scope: Scope = field(default_factory=Scope)
    repeat: int = 1
    notify: Notify = ignore
    progress: Callable[[float], None] = ignore  # Called with each share of the run that is done.
    scheduler: str | None = None  # The address of a Dask cluster that does the work.
    named: frozenset[str] = frozenset()  # Ops that the user asked for by name, of a backend that the user chose.
    huge: bool = False  # Whether huge cases were asked for. At depth `deep` they run anyway, where there is room.
    programs: dict[str, Packed] = field(default_factory=dict)  # By the names of their ops.

    def digests(self, selection: list[Pair]) -> dict[str, str]:
        """What the shards of a run must have in common, besides what a report shows as its settings."""
        return {
            "selection": digest([*selection, *(sha256(each.content).hexdigest() for each in self.programs.values())]),
            "profile": digest([self.profiles.default, *self.profiles.by_op.items()]),
            "claims": digest((name, claim.text) for name, claim in self.scope.claims.items()),
            "cases": digest(self.scope.listed or ()),
        }

    def recipes(self, pair: Pair, kernel: Kernel) -> list[Recipe]:
        return self.shard.select(self.scope.recipes(*pair, self.depth, self.seed, kernel))

    def invalid_recipes(self, pair: Pair, kernel: Kernel) -> list[Recipe]:
        return self.shard.select(self.scope.invalid_recipes(*pair, self.seed, kernel))
