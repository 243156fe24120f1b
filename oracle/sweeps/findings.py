"""What a sweep has found. The findings of its blocks add up to the same whole in any order."""

from collections import Counter

from msgspec import Struct

# The upper ends of the histogram's bins, in ULP, after that of the correctly rounded results.
EDGES = (1, 2, 4, 8, 16, 256)
BINS = ("correctly rounded", *(f"up to {edge} ULP" for edge in EDGES), "more", "NaN or infinite on one side")


class Worst(Struct, frozen=True):
    """The numbers are text, since JSON has no NaN."""

    ulps: float
    bits: int
    x: str
    got: str
    true: str


class Failure(Struct, frozen=True, order=True):
    bits: int
    x: str
    kind: str
    detail: str


class Findings(Struct, frozen=True):
    verdicts: dict[str, int] = {}
    histogram: dict[str, int] = {}
    # Among normal inputs and results, and among the subnormal ones, which a profile may let a kernel flush.
    worst: Worst | None = None
    worst_subnormal: Worst | None = None
    first_failure: Failure | None = None
    unsupported: dict[str, int] = {}
    close_calls: dict[str, int] = {}

    def __add__(self, other: "Findings") -> "Findings":
        return Findings(
            _summed(self.verdicts, other.verdicts),
            _summed(self.histogram, other.histogram),
            _worse(self.worst, other.worst),
            _worse(self.worst_subnormal, other.worst_subnormal),
            min(filter(None, (self.first_failure, other.first_failure)), default=None),
            _summed(self.unsupported, other.unsupported),
            _summed(self.close_calls, other.close_calls),
        )


def _summed(first: dict[str, int], second: dict[str, int]) -> dict[str, int]:
    return dict(sorted((Counter(first) + Counter(second)).items()))


def _worse(*candidates: Worst | None) -> Worst | None:
    return max(filter(None, candidates), key=lambda worst: (worst.ulps, -worst.bits), default=None)
