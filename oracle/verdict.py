"""Compare a backend's outputs with their intervals."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from opgold.oracle import validity
from opgold.oracle.expectation import Piece
from opgold.oracle.slabs import Region
from opgold.reference.interval import NAN, NEG_INF, POS_INF, SIGNED_ZERO, UNJUDGED, Interval
from opgold.spec.call import Call
from opgold.spec.dtypes import Array, DType, Kind, dtype_of

Status = Literal["pass", "fail", "unsupported", "unjudged"]
STATUSES: tuple[Status, ...] = ("pass", "fail", "unsupported", "unjudged")

# A true value is clear of zero past this many unit roundoffs of the inputs' scale.
CLEAR_OF_ZERO = 1024


@dataclass(frozen=True)
class Verdict:
    status: Status
    kind: str | None = None
    detail: str = ""
    where: str = ""


PASS = Verdict("pass")
TOO_WIDE = Verdict("unjudged", detail="the intervals are so wide that all-zero output would pass too")


def failure(kind: str, detail: str, where: str = "") -> Verdict:
    return Verdict("fail", kind, detail, where)


def misfit(call: Call, outputs: Sequence[Array]) -> Verdict | None:
    """A wrong number of outputs, shape or dtype."""
    if len(outputs) != len(call.outputs):
        kind = "missing" if len(outputs) < len(call.outputs) else "shape"
        return failure(kind, f"got {len(outputs)} outputs, expected {' and '.join(call.op.outputs)}")
    for name, got, wanted in zip(call.op.outputs, outputs, call.outputs, strict=True):
        if got.shape != wanted.shape:
            return failure("shape", f"{name} has shape {list(got.shape)}, expected {list(wanted.shape)}")
        if got.dtype != wanted.dtype:
            return failure("dtype", f"{name} has dtype {got.dtype}, expected {wanted.dtype}")
    return None


def _widened(array: Array) -> Array:
    """NumPy compares the narrow types slowly, or not at all."""
    narrow = array.dtype.itemsize < 4 and (array.dtype.kind not in "iub")
    return array.astype(np.float32) if narrow else array


def _allowed(got: Array, interval: Interval) -> Array:
    value, lo, hi, flags = interval
    got = _widened(got)
    allowed = (got >= _widened(lo)) & (got <= _widened(hi))
    if flags.any():
        for outcome, found in ((NAN, got != got), (POS_INF, got == np.inf), (NEG_INF, got == -np.inf)):
            allowed |= found & (flags & outcome != 0)
        if (signed := flags & SIGNED_ZERO != 0).any():
            allowed &= ~(signed & (got == 0) & (np.signbit(got) != np.signbit(_widened(value))))
    return np.asarray(allowed)


def show_number(number: Any) -> str:
    """With enough digits to tell it from its neighbours."""
    return str(np.float32(number) if number.dtype.itemsize < 4 and dtype_of(number.dtype).inexact else number)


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
    position = [int(i) for i in index[: len(index) - is_complex]]
    for axis, cut in enumerate(region):
        position[axis] += cut.start or 0
    component = (".real", ".imag")[index[-1]] if is_complex else ""
    return failure(kind, detail, f"{label}{position}{component}")


def _input_scale(call: Call) -> float:
    sizes = [np.abs(x.astype(np.complex128)).max(initial=0) for _, x in call.tensors()]
    return float(np.fmin(np.max(sizes), 1))


def _hides_something(call: Call, interval: Interval, dtype: DType) -> bool:
    """Of an interval that zeros pass: whether the true result is unknown, or well clear of zero and of underflow."""
    if (interval.flags & UNJUDGED).any():
        return True
    if not dtype.inexact:
        return False
    compute = dtype.real.compute
    clear = CLEAR_OF_ZERO * max(compute.unit * _input_scale(call), compute.smallest_normal)
    return bool((np.abs(interval.value.astype(np.float64)) > max(clear, dtype.real.smallest_normal)).any())


def _zeros_pass(interval: Interval) -> bool:
    return bool((_widened(interval.lo) <= 0).all() and (_widened(interval.hi) >= 0).all())


@np.errstate(all="ignore")
def judge(call: Call, pieces: Iterable[Piece], outputs: Sequence[Array]) -> Verdict:
    if verdict := misfit(call, outputs):
        return verdict
    zeros_pass, hidden = True, False
    for part, regions, intervals in pieces:
        parts = [np.asarray(output[region]) for output, region in zip(outputs, regions, strict=True)]
        if call.op.judge:
            try:
                parts = validity.judge.apply(call.op.judge, part, parts, [each.value for each in intervals])
            except validity.InvalidAnswerError as error:
                return failure("value", str(error))
        for name, got, region, interval in zip(call.op.outputs, parts, regions, intervals, strict=True):
            dtype = dtype_of(got.dtype)
            is_complex = dtype.kind is Kind.COMPLEX
            got = np.stack([got.real, got.imag], -1) if is_complex else got
            allowed = _allowed(got, interval)
            if not allowed.all():
                return _explain(got, interval, allowed, region, name if len(outputs) > 1 else "", is_complex)
            zeros_pass = zeros_pass and _zeros_pass(interval)
            hidden = zeros_pass and (hidden or _hides_something(part, interval, dtype))
    return TOO_WIDE if hidden else PASS
