"""Judge each of a backend's results, and measure its error in ULP."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from msgspec import structs

from opgold.oracle.judging.criteria import ComputedSlab, Criteria, Marked
from opgold.oracle.judging.expectation import Piece, true_values
from opgold.oracle.judging.judge import Fault, judge
from opgold.oracle.judging.noise import ExpectedNoise
from opgold.oracle.judging.slabs import Region, slabs
from opgold.oracle.judging.truncation import lean, marks_for
from opgold.oracle.judging.verdict import failure, show_number, verdict_outside
from opgold.oracle.sweeps.findings import BINS, EDGES, Failure, Findings, Worst
from opgold.reference.arithmetic.interval import UNJUDGED, Interval
from opgold.reference.arithmetic.model import Model, Profile
from opgold.reference.arithmetic.multiprecision import Multiprecision
from opgold.reference.arithmetic.numbers import FLOAT64
from opgold.reference.arithmetic.real import Real
from opgold.reference.arithmetic.rounding import spacing
from opgold.reference.run import PRECISIONS, balls_of
from opgold.spec.call import Call, Meta
from opgold.spec.dtypes import Array, DType, dtype_of

# float64 cannot be trusted to say which way a value rounds when it is this near to a tie, relative to its size.
CLOSE = 2.0**-46
# Halving a subnormal is a tie for every other input, and mpmath would take hours over them all.
MOST_SETTLED = 1024
# Most bit patterns are tiny or huge, and their results are too alike to show which way a kernel rounds.
ORDINARY = 2.0**-4, 2.0**4


def bits_of(x: Array) -> Array:
    return x.view(f"u{x.itemsize}")


def _on(call: Call, x: Array) -> Call:
    return replace(call.on({call.receiver: x}), outputs=[Meta(x.shape, y.dtype) for y in call.outputs])


def _settled_worst(call: Call, bits: int, got: float) -> Worst:
    dtype = dtype_of(call.outputs[0].dtype)
    x = np.array([bits], f"u{dtype.dtype.itemsize}").view(dtype)
    (ball,) = balls_of(_on(call, x), None, Multiprecision(PRECISIONS[1]))
    assert isinstance(ball, Real)
    ulps = abs(ball.value[0] - got) / float(spacing(ball.near, dtype)[0])
    return Worst(float(ulps), bits, show_number(x[0]), show_number(dtype.dtype.type(got)), f"{ball.near[0]:.12g}")


class _SweptSlab(ComputedSlab):
    """Its true values are at hand, and its elements are counted one by one."""

    def __init__(self, call: Call, profile: Profile) -> None:
        self.x, self.balls = call[call.receiver], balls_of(call, profile, FLOAT64)
        intervals = [ball.interval(dtype_of(y.dtype)) for ball, y in zip(self.balls, call.outputs, strict=True)]
        super().__init__(Piece(call, [() for _ in intervals], intervals, profile))

    def marked(self, output: int, got: Array) -> Iterator[Marked]:
        ball, value = self.balls[output], self.intervals[output].value
        if not isinstance(ball, Real) or Model(FLOAT64, self.piece.call.dtype, self.piece.profile).may_truncate:
            return
        size = np.abs(self.x.astype(np.float32))
        for among in (..., (size >= ORDINARY[0]) & (size < ORDINARY[1])):
            if lean(got[among], value[among]):
                yield among, marks_for(np.broadcast_to(ball.near, got.shape)[among], dtype_of(got.dtype))

    def noises(self, *_: object) -> Iterator[tuple[Region, ExpectedNoise]]:
        return iter(())  # A sweep counts elements, and every function in it is elementwise.


def _first_failure(slab: _SweptSlab, outputs: list[Array], fault: Fault) -> Failure:
    assert fault.wrong is not None
    x, got, at = slab.x, outputs[fault.output], int(np.argmax(fault.wrong))
    one = Interval(*(np.broadcast_to(array, x.shape)[at : at + 1] for array in slab.intervals[fault.output]))
    if fault.reason:
        verdict = failure("value", f"got {show_number(got[at])}, expected {show_number(one.value[0])}: {fault.reason}")
    else:
        verdict = verdict_outside(got[at : at + 1], one, np.zeros(1, bool))
    return Failure(int(bits_of(x)[at]), show_number(x[at]), str(verdict.kind), verdict.detail)


def _judged(slab: _SweptSlab, outputs: list[Array]) -> Findings:
    faults = judge(Criteria(slab.piece.call.output_names, slab.outputs, [slab]), outputs, every_fault=True).faults
    passed, unknown = np.ones(slab.x.shape, bool), np.zeros(slab.x.shape, bool)
    for fault in faults:
        assert fault.wrong is not None
        passed &= ~fault.wrong
    for interval in slab.intervals:
        unknown |= interval.flags & UNJUDGED != 0
    right, unjudged = int(np.count_nonzero(passed)), int(np.count_nonzero(passed & unknown))
    verdicts = {"pass": right - unjudged, "fail": slab.x.size - right, "unjudged": unjudged}
    return Findings(verdicts, first_failure=min((_first_failure(slab, outputs, each) for each in faults), default=None))


class _Errors:
    """Those of one block, slab by slab. What float64 cannot decide waits for mpmath until the end."""

    def __init__(self, dtype: DType) -> None:
        self._dtype, self._counts = dtype, np.zeros(len(BINS), np.int64)
        self._worst: dict[str, tuple[float, int, float]] = {}
        self._close: list[tuple[Array, Array, Array]] = []

    def add(self, x: Array, output: Array, true: Array, rounded: Array) -> None:
        got = output.astype(np.float64)
        exact = (got == rounded) | (got != got) & (rounded != rounded)
        finite = np.isfinite(got) & np.isfinite(rounded)
        ulps = np.where(finite, np.abs(got - true) / spacing(true, self._dtype), -1)
        wrong = ulps[~exact]
        bins = np.where(wrong < 0, len(BINS) - 1, 1 + np.searchsorted(EDGES, wrong))
        self._counts += np.bincount(bins, minlength=len(BINS))
        self._counts[0] += x.size - wrong.size
        if (close := np.abs(ulps - 0.5) < CLOSE / self._dtype.unit).any():
            self._close.append((x[close], got[close], exact[close]))
        size, least = np.abs(x.astype(np.float32)), self._dtype.smallest_normal
        subnormal = (size < least) & (size > 0) | (np.abs(true) < least) & (true != 0)
        for field, among in (("worst", ~subnormal), ("worst_subnormal", subnormal)):
            if among.any():
                own = ulps if among.all() else np.where(among, ulps, -1)
                if own[at := np.argmax(own)] > self._worst.get(field, (-1,))[0]:
                    self._worst[field] = float(own[at]), int(bits_of(x)[at]), float(got[at])

    def _settle_close_calls(self, call: Call) -> dict[str, int]:
        if not self._close:
            return {}
        arrays = list(map(np.concatenate, zip(*self._close, strict=True)))
        x, got, exact = (array[:MOST_SETTLED] for array in arrays)
        (rounded,) = true_values(_on(call, x), exact=True)
        gained = np.count_nonzero(got == rounded.astype(np.float64)) - np.count_nonzero(exact)
        self._counts[:2] += gained, -gained
        return {"settled": x.size, "unsettled": arrays[0].size - x.size}

    def findings(self, call: Call) -> Findings:
        close_calls = self._settle_close_calls(call)
        worst = {field: _settled_worst(call, bits, got) for field, (_, bits, got) in self._worst.items()}
        histogram = dict(zip(BINS, self._counts.tolist(), strict=True))
        return structs.replace(Findings(histogram=histogram, close_calls=close_calls), **worst)


@np.errstate(all="ignore")
def measured(call: Call, x: Array, outputs: list[Array], profile: Profile) -> Findings:
    """`x` and the outputs are flat. Errors have a size only where the one output is a float like the input."""
    dtypes = [dtype_of(y.dtype) for y in outputs]
    found, errors = Findings(), _Errors(dtypes[0])
    for part, regions in slabs(_on(call, x)):
        slab, got = _SweptSlab(part, profile), [y[region] for y, region in zip(outputs, regions, strict=True)]
        found += _judged(slab, got)
        if dtypes == [dtype_of(x.dtype)] and isinstance(ball := slab.balls[0], Real):
            errors.add(slab.x, got[0], np.broadcast_to(ball.near, slab.x.shape), slab.intervals[0].value)
    return found + errors.findings(call)
