"""Sort the failures of one op and dtype by what they show, and name each heap.

A name must fit a good share of the failures that it could fit. A few always fit some name by chance.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from math import prod

from opgold.oracle.failures import remedies
from opgold.oracle.failures.causes import Gravity, Label
from opgold.oracle.failures.patterns.clauses import Clause
from opgold.oracle.failures.readings import readings_of, status_of
from opgold.oracle.failures.shapes import FACTOR, FIRM, GROSS, LOOSE, ROW_FACTOR, WRONG_TAIL, factor_text
from opgold.oracle.failures.signs import GRADES, IMPRECISE, LOST_NAN, WRONG, ZERO_SIGN, Failure
from opgold.oracle.judging.verdict import Status

MOST_MESSAGES = 6  # Beyond so many, an op's exceptions are told apart only by their first word.
FIRST_TRIES = 3
SMALL = 1 << 15
LARGE = 32
UNEXPLAINED = 0.1  # For each failure that a source of rounding clears, so many may be left.


@dataclass(eq=False)
class Heap:
    label: Label
    failures: list[Failure]
    admits: Callable[[Failure], bool]  # Whether a further failure looks like these.
    is_firm: bool = False  # Whether its name is beyond doubt.
    shape: str = ""
    found: remedies.Found | None = None
    in_16_bits: remedies.Found | None = None
    trigger: Sequence[Clause] = ()  # What tells it from another heap that looks the same.

    @property
    def has_wrong_values(self) -> bool:
        return self.failures[0].has_wrong_values


def gravest(failures: Sequence[Failure]) -> Label:
    return min((failure.signs.label for failure in failures), key=GRADES.index)


def _without(failures: list[Failure], heap: Heap) -> list[Failure]:
    taken = set(heap.failures)
    return [failure for failure in failures if failure not in taken]


def _by_message(failures: Sequence[Failure]) -> Iterator[Heap]:
    is_varied = len({failure.signs.label for failure in failures}) > MOST_MESSAGES

    def label_of(failure: Failure) -> Label:
        label = failure.signs.label
        return replace(label, key=label.key.partition(" ")[0]) if is_varied else label

    heaps = defaultdict(list)
    for failure in failures:
        heaps[label_of(failure)].append(failure)
    for label, own in heaps.items():
        yield Heap(label, own, partial(lambda label, failure: label_of(failure) == label, label), is_firm=True)


def _status_as(label: Label, failure: Failure) -> Status | None:
    """None if the call cannot be misread in this way."""
    if not (evidence := failure.evidence()) or evidence.outputs is None:
        return None
    return next((status_of(each, evidence) for each in readings_of(evidence.call) if each.label == label), None)


def _by_reading(failures: list[Failure]) -> Iterator[Heap]:
    open_to = defaultdict(list)
    for failure in sorted(failures, key=lambda failure: failure.elements):
        if failure.elements <= SMALL and (evidence := failure.evidence()):
            for reading in readings_of(evidence.call):
                open_to[reading.label].append(failure)
    for label, own in open_to.items():
        if any(_status_as(label, failure) == "pass" for failure in own[:: -(-len(own) // FIRST_TRIES)]):
            statuses = {failure: status for failure in failures if (status := _status_as(label, failure))}
            passed, failed = (list(statuses.values()).count(status) for status in ("pass", "fail"))
            if passed > failed and (passed > 1 or len(failures) == 1):
                taken = [failure for failure, status in statuses.items() if status != "fail"]
                admits = partial(lambda label, failure: _status_as(label, failure) == "pass", label)
                yield (heap := Heap(label, taken, admits, is_firm=True))
                failures = _without(failures, heap)


def shows(shape: str, failure: Failure) -> bool:
    """Cases plant a NaN at the end of a row on purpose, so the place of one that is lost proves nothing."""
    return bool(failure.signs.shapes.words.get(shape)) and failure.signs.label not in (LOST_NAN, ZERO_SIGN)


def _fits(shape: str, factor: float | None, failure: Failure) -> bool:
    words, factors, _ = failure.signs.shapes
    return shape in words and (factor is None or (factors is not None and factors[0] <= factor <= factors[1]))


def _commonest_factor(failures: Sequence[Failure]) -> float | None:
    ranges = [each.signs.shapes.factors for each in failures if each.signs.shapes.factors and shows(FACTOR, each)]
    factors = sorted({float(factor_text(each)) for each in ranges}, key=lambda factor: (len(repr(factor)), factor))
    return max(factors, key=lambda factor: sum(least <= factor <= most for least, most in ranges), default=None)


def _by_shape(failures: Sequence[Failure], shape: str) -> Heap | None:
    admits = partial(_fits, shape, factor := _commonest_factor(failures) if shape == FACTOR else None)
    fitting = list(filter(admits, failures))
    if not (shown := [failure for failure in fitting if shows(shape, failure)]):
        return None
    grades = {failure.signs.label for failure in shown}
    alike, own = ([each for each in heap if each.signs.label in grades] for heap in (failures, fitting))
    is_common = 2 * len(own) > len(alike) and (len(shown) > 1 or len(fitting) == len(failures))
    is_plain = shape in FIRM and sum(each.signs.label in (WRONG, IMPRECISE) for each in shown) >= 4
    if shape == FACTOR:  # A row's sum that is rounded gives a factor too, but another one in each case.
        scaled = sum(shows(FACTOR, each) or shows(ROW_FACTOR, each) for each in failures)
        if 3 * len(shown) <= scaled:
            return None
    if not (is_common or is_plain):
        # Among a handful of failures, one large output is proof enough, though only for those that show the shape.
        is_large = any(each.signs.label == WRONG and prod(each.signs.extent) >= LARGE for each in shown)
        if not (shape in FIRM and is_large and 4 * len(shown) >= len(alike)):
            return None
        fitting = shown
    grade = WRONG if gravest(shown).gravity is Gravity.GROSS else IMPRECISE
    name = f"{shape} of {factor:.12g}" if factor else shape
    label = Label(grade.gravity, f"{grade.title}: {name}", is_general=shape != ROW_FACTOR)
    return Heap(label, fitting, admits, is_firm=shape not in LOOSE, shape=shape)


def _by_shapes(failures: list[Failure], shapes: Sequence[str]) -> Iterator[Heap]:
    """The one that the most failures show comes first."""
    for shape in sorted(shapes, key=lambda shape: -sum(map(partial(shows, shape), failures)) * (shape in FIRM)):
        while heap := _by_shape(failures, shape):
            yield heap
            failures = _without(failures, heap)


def _is_cleared_like(found: remedies.Found, grade: Label, failure: Failure) -> bool:
    is_as_grave = (failure.signs.label.gravity < Gravity.IMPRECISE) == (grade.gravity < Gravity.IMPRECISE)
    return failure.has_wrong_values and is_as_grave and remedies.clears(found.changes, failure)


def _cleared_heaps(failures: Sequence[Failure]) -> Iterator[Heap]:
    """The mildest come first. A key that passes those is trusted where it leaves graver ones unjudged."""
    trusted: list[remedies.Lines] = []
    for grade in reversed(GRADES):
        left = [failure for failure in failures if failure.signs.label == grade]
        while left:
            found, in_16_bits = remedies.search(left, trusted)
            label = found and remedies.label_for(found.lines, grade.gravity)
            if not (found and label and 2 * len(found.cleared) >= len(left)):
                break
            trusted.append(found.lines)
            admits = partial(_is_cleared_like, found, grade)
            yield (heap := Heap(label, found.cleared, admits, found=found, in_16_bits=in_16_bits))
            left = _without(left, heap)


def _by_remedy(failures: list[Failure]) -> Iterator[Heap]:
    """A looser profile also clears the mildest effects of any fault. Its worse effects are then left over."""
    heaps = list(_cleared_heaps(failures))
    left = [each for each in reduce(_without, heaps, failures) if each.signs.label in (WRONG, IMPRECISE)]
    rounded = [heap for heap in heaps if heap.label.gravity is not Gravity.CONVENTION]
    is_doubtful = len(left) > UNEXPLAINED * sum(len(heap.failures) for heap in rounded)
    yield from (heap for heap in heaps if not (is_doubtful and heap in rounded))


def _grade(failure: Failure, grades: set[Label]) -> Label:
    """A fault that spoils ordinary numbers spoils tiny ones too."""
    label = failure.signs.label
    return WRONG if label == IMPRECISE and failure.signs.is_relatively_gross and WRONG in grades else label


def _by_grade(failures: Sequence[Failure]) -> Iterator[Heap]:
    grades = {failure.signs.label for failure in failures}
    for grade in GRADES:
        if own := [failure for failure in failures if _grade(failure, grades) == grade]:
            yield Heap(grade, own, partial(lambda grade, failure: failure.signs.label == grade, grade))


def joined(heap: Heap, other: Heap) -> Heap:
    """Under the first one's name."""
    both = heap.failures + other.failures
    return replace(heap, failures=both, admits=lambda failure: heap.admits(failure) or other.admits(failure))


def _with_fading_joined(heaps: list[Heap]) -> list[Heap]:
    """Errors that run on across the line between gross and mild are those of one fault, which matters more or less."""
    loose = [heap for heap in heaps if heap.label in (WRONG, IMPRECISE) or heap.shape == ROW_FACTOR]
    failures = [failure for heap in loose for failure in heap.failures]
    near = Counter(each.signs.label for each in failures if GROSS / 3 < each.signs.severity < 3 * GROSS)
    if min(near[WRONG], near[IMPRECISE]) < 2:
        return heaps
    loose.sort(key=lambda heap: (heap.label.gravity, -len(heap.failures)))
    return [*(heap for heap in heaps if heap not in loose), reduce(joined, loose)]


def heaps_of(failures: Sequence[Failure], *, is_half: bool, in_haste: bool) -> list[Heap]:
    """Each failure is in one. In haste, nothing is judged again."""
    heaps = list(_by_message([failure for failure in failures if not failure.has_wrong_values]))
    left = [failure for failure in failures if failure.has_wrong_values]
    # In 16 bits, errors that grow along a row show first at its end.
    early = (*FIRM, *[WRONG_TAIL] * (not is_half))
    steps: list[Callable[[list[Failure]], Iterator[Heap]]] = [
        _by_reading, partial(_by_shapes, shapes=early), _by_remedy, partial(_by_shapes, shapes=LOOSE), _by_grade
    ]  # fmt: skip
    for step in steps:
        for heap in step(left) if not (in_haste and step in (_by_reading, _by_remedy)) else ():
            left = _without(left, heap)
            twin = next((each for each in heaps if each.label == heap.label), None)
            if twin and twin.found and heap.found and len(heap.failures) > len(twin.failures):
                twin.found, twin.in_16_bits = heap.found, heap.in_16_bits
            heaps = [joined(each, heap) if each is twin else each for each in heaps] + [heap] * (not twin)
    return _with_fading_joined(heaps)
