"""Verdicts, and the wording of those on a wrong form or on an element outside its interval."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from opgold.oracle.judging.symptom import Symptom, symptom_of
from opgold.reference.arithmetic.interval import NAN, NEG_INF, POS_INF, SIGNED_ZERO, Interval
from opgold.spec.call import Call, Meta
from opgold.spec.dtypes import Array, Shape, dtype_of
from opgold.spec.regions import Region

Status = Literal["pass", "fail", "unsupported", "unjudged"]
STATUSES: tuple[Status, ...] = ("pass", "fail", "unsupported", "unjudged")


class Accuracy(NamedTuple):
    """Of an answer that did not fail. A complex element counts as two."""

    max_ulp: float
    judged: int
    elements: int
    resolution: float | None = None  # It is worked out only for an assertion.


@dataclass(frozen=True)
class Verdict:
    status: Status
    kind: str | None = None
    detail: str = ""
    where: str = ""
    symptom: Symptom | None = field(default=None, compare=False)
    accuracy: Accuracy | None = field(default=None, compare=False)


# The outputs to judge, or a verdict that needs no interval.
Answer = list[Array] | Verdict

PASS = Verdict("pass")
TOO_WIDE = Verdict("unjudged", detail="most of its elements could be anything")


def with_worst_ulp(verdict: Verdict, others: Sequence[Verdict]) -> Verdict:
    """Where one verdict stands for several answers to a case."""
    if not verdict.accuracy:
        return verdict
    max_ulp = max(each.accuracy.max_ulp for each in (verdict, *others) if each.accuracy)
    return replace(verdict, accuracy=verdict.accuracy._replace(max_ulp=max_ulp))


def failure(kind: str, detail: str, where: str = "") -> Verdict:
    return Verdict("fail", kind, detail, where)


def misfit_of(names: Sequence[str], expected: Sequence[Meta], outputs: Sequence[Array]) -> Verdict | None:
    """A wrong number of outputs, shape or dtype."""
    if len(outputs) != len(expected):
        kind = "missing" if len(outputs) < len(expected) else "shape"
        listed = " and ".join(names) if 0 < len(names) < 6 else len(names)
        return failure(kind, f"got {len(outputs)} outputs, expected {listed}")
    for name, got, wanted in zip(names, outputs, expected, strict=True):
        if not wanted.admits(got.shape):
            return failure("shape", f"{name} has shape {list(got.shape)}, expected {list(wanted.shape)}")
        if got.dtype != wanted.dtype:
            return failure("dtype", f"{name} has dtype {got.dtype}, expected {wanted.dtype}")
    return None


def misfit(call: Call, outputs: Sequence[Array]) -> Verdict | None:
    return misfit_of(call.output_names, call.outputs, outputs)


def comparable(array: Array) -> Array:
    """NumPy compares the narrow types slowly, or not at all."""
    narrow = array.dtype.itemsize < 4 and (array.dtype.kind not in "iub")
    return array.astype(np.float32) if narrow else array


def allowed_elements(got: Array, interval: Interval) -> Array:
    value, lo, hi, flags = interval
    got = comparable(got)
    allowed = (got >= comparable(lo)) & (got <= comparable(hi))
    raised = int(np.bitwise_or.reduce(flags, None))
    if raised & int(NAN):
        allowed |= (got != got) & (flags & NAN != 0)
    if raised & int(POS_INF | NEG_INF):
        allowed |= (got == np.inf) & (flags & POS_INF != 0) | (got == -np.inf) & (flags & NEG_INF != 0)
    if raised & int(SIGNED_ZERO):
        allowed &= ~((flags & SIGNED_ZERO != 0) & (got == 0) & (np.signbit(got) != np.signbit(comparable(value))))
    return np.asarray(allowed)


def show_number(number: Any) -> str:
    """With enough digits to tell it from its neighbours."""
    return str(np.float32(number) if number.dtype.itemsize < 4 and dtype_of(number.dtype).inexact else number)


def position_in(region: Region, index: Sequence[Any]) -> tuple[int, ...]:
    """In the whole output, of an element of one of its regions."""
    starts = [cut.start or 0 for cut in region]
    return tuple(int(i) + start for i, start in zip(index, [*starts, *[0] * len(index)], strict=False))


def _explain(got: Array, interval: Interval, allowed: Array, region: Region, label: str, is_complex: bool) -> Verdict:
    """Describe the element that is furthest outside its interval."""
    found, value, lo, hi = (array.astype(np.float64) for array in (got, *interval[:3]))
    excess = np.nan_to_num(np.abs(found - value) / (hi - lo + np.spacing(np.abs(value))), nan=np.inf)
    index = np.unravel_index(np.argmax(np.where(allowed, -1, excess)), got.shape)
    pair = np.array([found[index], value[index]])
    kind = "nan" if np.isnan(pair).any() else "inf" if np.isinf(pair).any() else "value" if pair.any() else "zero-sign"
    detail = f"got {show_number(got[index])}, expected {show_number(interval.value[index])}"
    if lo[index] < hi[index]:
        detail += f", allowed [{show_number(interval.lo[index])}, {show_number(interval.hi[index])}]"
    position = list(position_in(region, index[: len(index) - is_complex]))
    component = (".real", ".imag")[index[-1]] if is_complex else ""
    return failure(kind, detail, f"{label}{position}{component}")


def components(got: Array) -> Array:
    """A complex output as its intervals have it, with the real and imaginary parts on a further axis."""
    return np.stack([got.real, got.imag], -1) if got.dtype.kind == "c" else got


def verdict_outside(
    got: Array, interval: Interval, allowed: Array, region: Region = (), label: str = "", shape: Shape | None = None
) -> Verdict:
    """On an output with elements that are not `allowed`. It is the `region` of one that has this `shape`."""
    parts = components(got)
    verdict = _explain(parts, interval, allowed, region, label, got.dtype.kind == "c")
    return replace(verdict, symptom=symptom_of(parts, interval, allowed, region, shape or got.shape))


def outside(got: Array, interval: Interval) -> Verdict | None:
    """The failure of one array, if it has an element that its interval does not allow."""
    allowed = allowed_elements(components(got), interval)
    return None if allowed.all() else verdict_outside(got, interval, allowed)
