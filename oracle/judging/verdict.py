"""Compare a backend's outputs with their intervals."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from opgold.oracle.judging import several_answers
from opgold.oracle.judging.expectation import Piece, settled_outputs
from opgold.oracle.judging.slabs import Region
from opgold.oracle.judging.symptom import Symptom, symptom_of
from opgold.oracle.judging.truncation import directed_rounding
from opgold.reference.arithmetic.interval import NAN, NEG_INF, POS_INF, SIGNED_ZERO, UNJUDGED, Interval
from opgold.spec.call import Call, Meta
from opgold.spec.dtypes import Array, DType, Shape, dtype_of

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
    symptom: Symptom | None = field(default=None, compare=False)


PASS = Verdict("pass")
TOO_WIDE = Verdict("unjudged", detail="the intervals are so wide that all-zero output would pass too")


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


def _widened(array: Array) -> Array:
    """NumPy compares the narrow types slowly, or not at all."""
    narrow = array.dtype.itemsize < 4 and (array.dtype.kind not in "iub")
    return array.astype(np.float32) if narrow else array


def allowed_elements(got: Array, interval: Interval) -> Array:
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


def outside(
    got: Array, interval: Interval, region: Region = (), label: str = "", shape: Shape | None = None
) -> Verdict | None:
    """The failure of one output, if it has an element that its interval does not allow. `shape` is the whole one's."""
    is_complex, shape = got.dtype.kind == "c", shape or got.shape
    got = np.stack([got.real, got.imag], -1) if is_complex else got
    allowed = allowed_elements(got, interval)
    if allowed.all():
        return None
    verdict = _explain(got, interval, allowed, region, label, is_complex)
    return replace(verdict, symptom=symptom_of(got, interval, allowed, region, shape))


def _input_scale(call: Call) -> float:
    sizes = [np.abs(x.astype(np.complex128)).max(initial=0) for _, x in call.tensors()]
    return float(np.fmin(np.max(sizes or [1]), 1))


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


def _hides(piece: Piece) -> bool:
    dtypes = (dtype_of(output.dtype) for output in piece.call.outputs)
    return any(map(partial(_hides_something, piece.call), piece.intervals, dtypes))


@np.errstate(all="ignore")
def too_wide(pieces: Sequence[Piece]) -> bool:
    """Whether a result that the intervals allow is still only `unjudged`."""
    return all(_zeros_pass(each) for piece in pieces for each in piece.intervals) and any(map(_hides, pieces))


def _judge_piece(piece: Piece, outputs: Sequence[Array]) -> Verdict | None:
    call = piece.call
    parts = [np.asarray(output[region]) for output, region in zip(outputs, piece.regions, strict=True)]
    if call.op.judge:
        try:
            parts = several_answers.equivalent(piece, parts)
        except several_answers.InvalidAnswerError as error:
            return failure("value", str(error))
        except several_answers.UndecidableError as error:
            return Verdict("unjudged", detail=str(error))
    if verdict := misfit_of(call.output_names, settled_outputs(call, piece), parts):
        return verdict
    labels = call.output_names if len(outputs) > 1 else [""]
    shapes = [output.shape if region else None for output, region in zip(outputs, piece.regions, strict=True)]
    if verdict := next(filter(None, map(outside, parts, piece.intervals, piece.regions, labels, shapes)), None):
        return verdict
    if how := directed_rounding(piece, parts):
        return failure("value", f"every element is inside its interval, but {how}, not to the nearest")
    return None


@np.errstate(all="ignore")
def judge(call: Call, pieces: Iterable[Piece], outputs: Sequence[Array]) -> Verdict:
    if verdict := misfit(call, outputs):
        return verdict
    zeros_pass, hidden, undecided = True, False, None
    for piece in pieces:
        verdict = _judge_piece(piece, outputs)
        if verdict and verdict.status == "fail":
            return verdict
        undecided = undecided or verdict
        zeros_pass = zeros_pass and all(map(_zeros_pass, piece.intervals))
        hidden = zeros_pass and (hidden or _hides(piece))
    return undecided or (TOO_WIDE if hidden else PASS)
