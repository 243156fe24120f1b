"""A form is one way to call an op: a template, whose letters and parameters a case then sets."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, field

from opgold.oracle.cases.claims.claim import Claim
from opgold.oracle.cases.plan.geometry import Settings, Symbolic, geometry_of, key_of, written
from opgold.oracle.cases.recipe import Recipe
from opgold.spec.caching import cached_property
from opgold.spec.schema import Template

_MOST_REMEMBERED = 256


@dataclass(eq=False)
class Form:
    """In one dtype."""

    blank: Recipe  # The name, dtype and seed.
    template: Template
    claim: Claim
    settings: Settings = field(default_factory=dict)  # What it always has in place of the template's own.

    def __post_init__(self) -> None:
        own = geometry_of(self.blank, self.template, self.claim.limits, self.settings)
        self.geometry, self.op, self.allowed_length = own, own.op, own.allowed_length
        self.capitals, self.letters, self.inner_letters = own.capitals, own.letters, own.inner_letters
        self.pinned, self.aims = own.pinned, own.aims
        self._recipes: dict[Hashable, tuple[Recipe, Collection[str]]] = {}

    @cached_property
    def plain(self) -> Recipe:
        """At its usual lengths, with nothing set."""
        return self.recipe({}, {})[0]

    def recipe(self, lengths: Mapping[str, int], settings: Settings) -> tuple[Recipe, Collection[str]]:
        """With the letters whose lengths the settings overruled. Recent ones are kept, and so bound only once."""
        if (found := self._recipes.get(key := key_of(lengths, settings))) is None:
            if len(self._recipes) > _MOST_REMEMBERED:
                self._recipes.clear()
            found = self._recipes[key] = self.geometry.recipe(self.blank, lengths, settings, key)
        return found

    def __str__(self) -> str:
        shown = {**self.template, **self.settings}
        return ", ".join(f"{name}: {Symbolic(written(value))}" for name, value in shown.items() if value is not None)
