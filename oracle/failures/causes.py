"""What is known of the causes of failures, as data."""

from dataclasses import dataclass, field
from enum import IntEnum

from opgold.oracle.failures.heat import HeatMap
from opgold.oracle.failures.plot import Plot
from opgold.oracle.judging.suggestions import Suggestion
from opgold.oracle.judging.verdict import Verdict


class Gravity(IntEnum):
    """The gravest comes first. An exception is less grave than a wrong value, since nobody can overlook it."""

    CRASH = 0
    GROSS = 1
    EXCEPTION = 2
    LOST_NAN = 3
    IMPRECISE = 4
    CONVENTION = 5


@dataclass
class Example:
    """One failing case, ready to be shown."""

    case: str
    inputs: str
    verdict: Verdict
    pattern: str = ""  # Of a result's smallest case: a sentence on all of its cause's failures.
    accepted_by: Suggestion = Suggestion()  # noqa: RUF009
    plot: Plot | None = None
    replay: list[str] | None = None  # The command's words, where `opgold replay` would not do.
    values: str = ""  # Those of the inputs that gave the wrong element.
    shape: str = ""  # What the errors look like.


@dataclass(frozen=True)
class Remedy:
    """Lines for a profile file, and what they did to the failures when those were judged again."""

    lines: tuple[str, ...]
    tried: int
    cleared: int  # They pass.
    unjudged: int = 0  # They neither fail nor pass.
    profile: str | None = None  # A built-in one that has these lines, and clears so many:
    cleared_by_profile: int = 0
    unjudged_by_profile: int = 0
    clears_smallest: bool = False  # Whether the lines, and that profile, accept the cause's shrunk case.


@dataclass(frozen=True)
class Label:
    """What failures are grouped by."""

    gravity: Gravity
    title: str
    is_general: bool = False  # Whether it names something that several ops may have in common.
    key: str = ""  # It tells apart causes that have one title, such as two exceptions.


@dataclass
class Cause:
    """The failures of one op and dtype that look alike."""

    label: Label
    cases: list[str]
    smallest: Example
    elements: int = 0  # In the inputs of the smallest.
    worst: Example | None = None
    severity: float = 0.0  # Of the worst.
    conditions: list[str] = field(default_factory=list)  # They were tested on both sides.
    is_alone: bool = True  # Whether the other failures of the op and dtype meet those conditions too.
    remedy: Remedy | None = None
    in_16_bits: Remedy | None = None  # Where a narrower remedy will do, but 16-bit intermediates explain it as well.
    heat: HeatMap | None = None


EVERY_CASE = "every case"
ONLY_HUGE = "a huge case"
STORED = "among the stored cases"


def conjunction(clauses: list[str]) -> str:
    """A subject is not repeated."""
    words = []
    for previous, clause in zip(["", *clauses], clauses, strict=False):
        subject = clause.partition(" is ")[0] + " is "
        words.append(clause.removeprefix(subject) if previous.startswith(subject) else clause)
    return " and ".join(words)


def pattern_text(conditions: list[str], is_alone: bool) -> str:
    if conditions == [EVERY_CASE]:
        return "fails in every case"
    limits = ", and ".join([STORED] * (STORED in conditions) + ["other causes aside"] * (not is_alone))
    aside = f" ({limits})" * bool(limits)
    if conditions == [ONLY_HUGE]:
        return f"fails only in a huge case, whose tile passes alone{aside}"
    words = conjunction([each for each in conditions if each != STORED])
    return f"fails only where {words}{aside}" if words else ""
