"""The words that all op entries share, from ops.yaml."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

from opgold.spec.schema import Vocabulary
from opgold.spec.yamlfile import read_yaml

ROOT = Path(__file__).parent


@cache
def vocabulary() -> Vocabulary:
    return read_yaml(ROOT / "ops.yaml", Vocabulary, most_nodes=None)


def expand(words: Iterable[str]) -> list[str]:
    """Replace the names of sets by their members."""
    return list(_members(*words))


@cache
def _members(*words: str) -> list[str]:
    sets = vocabulary().sets
    return [member for word in words for member in (_members(*sets[word]) if word in sets else [word])]
