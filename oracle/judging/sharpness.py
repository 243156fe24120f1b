"""How much a pass shows: which elements could have been anything, and the least error that would have been caught."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from math import inf

import numpy as np

from opgold.oracle.judging.accuracy import resolution_of, worst_ulp
from opgold.oracle.judging.expectation import Piece
from opgold.oracle.judging.verdict import Accuracy, Verdict, position_in
from opgold.oracle.judging.widths import WIDEST, Widths, is_at_kink, is_excused, widths
from opgold.reference.arithmetic.arrays import NOWHERE, some
from opgold.reference.arithmetic.interval import CHOICE, Interval
from opgold.spec.caching import cached_property
from opgold.spec.call import Call
from opgold.spec.dtypes import Array, DType, dtype_of

# Up to this many unit roundoffs of the inputs' scale, a number is as good as zero.
CLEAR_OF_ZERO = 1024
# An output has cancelled if its bounds are so many times its values, and yet within this share of the inputs' scale.
CANCELLED = {1: 1 / 1024, 16: 1 / 64, 1e30: WIDEST}
# The largest value is known only after the last slab. Until then widths are counted in classes, so many to a binade.
CLASSES = 8
_UNBOUNDED = 1 << 20

_NO_BOUND = "an intermediate may overflow, or lose all its digits"
_WIDE = "rounding alone may move them by over a quarter of the largest value"


@dataclass
class _Output:
    dtype: DType  # Of a component, if the output is complex.
    elements: int = 0
    largest: float = 0.0
    resolution: float = inf
    widest: float = 0.0  # Of the elements that have bounds.
    # Of the elements that may turn out too wide, by the class of their width: how many, and the first one.
    wide: Counter[int] = field(default_factory=Counter)
    first: dict[int, tuple[int, ...]] = field(default_factory=dict)


def _zeros_pass(interval: Interval, found: Widths) -> bool:
    if found.largest > found.widest or not found.widest:
        return not (found.largest or some(interval.value))
    return bool(((np.abs(interval.value) <= found.half) | (found.half == inf)).all())


class Sharpness:
    """It is told of each slab in turn. On a user's `own` data every element must be judged, and on drawn data most."""

    def __init__(self, call: Call, *, own: bool = False, resolves: bool = False) -> None:
        """The resolution costs the noise of the first slab that is not zero."""
        self._resolves = resolves
        self._call, self.own, self._max_ulp, self._zeros_pass = call, own, 0.0, True
        self._outputs = [_Output(dtype_of(output.dtype).real) for output in call.outputs]

    @cached_property
    def _input_scale(self) -> float:
        """The largest input, or 1 if that is less."""
        largest = 0.0
        for _, x in self._call.tensors():
            for block in np.nditer(x, ["external_loop", "buffered", "zerosize_ok"]):
                if (largest := max(largest, np.fmax.reduce(np.abs(np.asarray(block, np.complex128))))) >= 1:
                    return 1.0
        return largest or 1.0

    def add(self, piece: Piece, got: list[Array] | None = None) -> list[Array]:
        """It returns, for each output, the numbers that are too wide to count towards the worst error in ULP."""
        unmeasured = []
        for number, (output, interval) in enumerate(zip(self._outputs, piece.intervals, strict=True)):
            output.elements += interval.value.size
            needs_noise = self._resolves and output.resolution > WIDEST
            found = widths(piece, number, output.largest, needs_noise=needs_noise, is_drawn=not self.own)
            half, output.largest = found.half, max(output.largest, found.largest)
            if self._resolves:
                output.resolution = min(
                    output.resolution, resolution_of(interval, output.dtype, *found[:2], found.noise)
                )
                output.widest = max(output.widest, float(half.max(initial=0, where=half < inf)))
            self._zeros_pass = self._zeros_pass and _zeros_pass(interval, found)
            unmeasured.append(interval.flags & CHOICE != 0 if some(interval.flags) else NOWHERE)
            if not found.widest <= WIDEST * output.largest and some(wide := half > WIDEST * output.largest):
                is_choice = unmeasured[-1] | is_at_kink(piece, number, output.largest)
                self._note(piece, number, half, wide & ~(is_choice | (self.own and is_excused(piece, number))))
                unmeasured[-1] = unmeasured[-1] | wide
            if got and output.dtype.inexact:
                self._max_ulp = max(self._max_ulp, worst_ulp(got[number], interval, ~unmeasured[-1]))
        return unmeasured

    def _note(self, piece: Piece, number: int, half: Array, wide: Array) -> None:
        output, places = self._outputs[number], np.flatnonzero(wide)
        classes = np.minimum(np.floor(CLASSES * np.log2(half.flat[places])), _UNBOUNDED).astype(int)
        for width, at, count in zip(*np.unique(classes, return_index=True, return_counts=True), strict=True):
            output.wide[width] += int(count)
            output.first.setdefault(width, position_in(piece.regions[number], np.unravel_index(places[at], half.shape)))

    def _is_judged(self, output: _Output, width_class: int) -> bool:
        if width_class == _UNBOUNDED:
            return False
        width, dtype = 2.0 ** (width_class / CLASSES), output.dtype
        zero = CLEAR_OF_ZERO * max(dtype.compute.unit * self._input_scale, dtype.compute.smallest_normal)
        has_cancelled = any(n * output.largest <= width <= share * self._input_scale for n, share in CANCELLED.items())
        return width <= max(WIDEST * output.largest, zero, dtype.smallest_normal) or has_cancelled

    def _resolution_of(self, output: _Output) -> float:
        """An output that is zero, or has cancelled, has no size of its own. It is measured against the inputs."""
        if output.resolution <= WIDEST or (output.elements and not output.dtype.inexact):
            return max(output.resolution, output.dtype.unit if output.dtype.inexact else 0)
        return min(float(output.widest / self._input_scale), WIDEST) if output.widest else 0.0

    def verdict(self) -> Verdict:
        """Of an answer in which no test found a fault."""
        outputs = self._outputs
        unjudged = [(n, each) for n, y in enumerate(outputs) for each in y.wide if not self._is_judged(y, each)]
        count, elements = sum(outputs[n].wide[each] for n, each in unjudged), sum(y.elements for y in outputs)
        resolution = max(map(self._resolution_of, outputs), default=0.0) if self._resolves else None
        accuracy = Accuracy(self._max_ulp, elements - count, elements, resolution)
        if not count or not (self.own or self._zeros_pass or 2 * count > elements):
            return Verdict("pass", accuracy=accuracy)
        number, position = min((n, outputs[n].first[each]) for n, each in unjudged)
        label = self._call.output_names[number] if len(outputs) > 1 else ""
        cause = _NO_BOUND if any(each == _UNBOUNDED for _, each in unjudged) else _WIDE
        detail = f"{count:,} of {elements:,} elements could be anything: {cause}"
        where = f"{label}{list(position[: len(self._call.outputs[number].shape)])}"
        return Verdict("unjudged", detail=detail, where=where, accuracy=accuracy)


@np.errstate(all="ignore")
def best_verdict(call: Call, pieces: Iterable[Piece]) -> Verdict:
    """That of a right answer, on drawn data."""
    sharpness = Sharpness(call)
    for piece in pieces:
        sharpness.add(piece)
    return sharpness.verdict()
