"""What the attributes of a resizing op come to on each axis."""

from fractions import Fraction
from math import ceil, gcd
from typing import NamedTuple

from opgold.spec.call import Call, first_output

MOST_DENOMINATOR = 10**6


class Resize(NamedTuple):
    axis: int
    length: int
    count: int  # type: ignore[assignment]
    step: Fraction  # Input elements for each output element.


class Rates(NamedTuple):
    """Of a signal: `taken` input samples last as long as `made` output samples."""

    taken: int
    made: int
    reach: int  # The input samples that the filter covers on each side.


def _as_meant(factor: float) -> Fraction:
    """1.1 means 11/10, and not the float that is a little more."""
    simple = Fraction(factor).limit_denominator(MOST_DENOMINATOR)
    return simple if float(simple) == factor else Fraction(factor)


def resizes(call: Call, mode: str) -> list[Resize]:
    factors = None if call.args.get("recompute_scale_factor") else call["scale_factors"]
    keeps_unchanged_axes = "linear" in mode or call.args.get("antialias")
    found = []
    for axis, (length, count) in list(enumerate(zip(call.shape("x"), first_output(call), strict=True)))[2:]:
        if call.args.get("align_corners"):
            step = Fraction(length - 1, count - 1) if count > 1 else Fraction(length == 1)
        elif factors and not (count == length and keeps_unchanged_axes):
            step = 1 / _as_meant(factors[axis - 2])
        else:
            step = Fraction(length, count)
        found.append(Resize(axis, length, count, step))
    return found


def spelled(found: list[Resize]) -> str:
    """Their steps as an attribute. A step's numerator need not fit in 64 bits."""
    return " ".join(str(resize.step) for resize in found)


def resizes_undone(call: Call) -> list[Resize]:
    """Those that a call of `resized_back` is the transpose of."""
    axes = zip(call["lengths"], call.shape("grad")[2:], map(Fraction, call["steps"].split()), strict=True)
    return [Resize(axis, *own) for axis, own in enumerate(axes, 2)]


def rates(call: Call) -> Rates:
    shared = gcd(call["orig_freq"], call["new_freq"])
    taken, made = call["orig_freq"] // shared, call["new_freq"] // shared
    return Rates(
        taken, made, ceil(call["lowpass_filter_width"] * taken / (Fraction(call["rolloff"]) * min(taken, made)))
    )
