"""Choose the cases that fit in `--max-bytes`: one of every kind first, the smallest first, then the others."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from math import prod
from typing import NamedTuple

from opgold.oracle.cases.data.layouts import CONTIGUOUS
from opgold.oracle.cases.data.makers import INVALIDS
from opgold.oracle.cases.recipe import Recipe, mixed_length
from opgold.oracle.goldens.packing import most_bytes, most_overhead
from opgold.oracle.goldens.recording import Record
from opgold.spec.call import Call
from opgold.spec.dtypes import DTYPES

Pair = tuple[str, str]

TYPICAL_TEXT = 700  # Of a case in the manifest and in its file's header.
FIRST_OF_OP, FIRST_OF_DTYPE, NEW_KIND, FURTHER = range(4)


@dataclass
class Omissions:
    """What was left out. `kinds` counts, for each kind of case, the (op, dtype) pairs that have none of it left."""

    cases: int = 0
    pairs: list[Pair] = field(default_factory=list)
    kinds: Counter[str] = field(default_factory=Counter)


class _Candidate(NamedTuple):
    priority: int
    estimate: int
    pair: Pair
    position: int
    recipe: Recipe


def _kinds(recipe: Recipe, call: Call | None) -> Iterator[str]:
    if call is None or any((slot.data or recipe.data) in INVALIDS for slot in recipe.slots):
        yield "invalid calls"
        return
    sizes = [prod(slot.shape) for slot in recipe.slots] or [output.size for output in call.outputs]
    if not (all(sizes) and max(sizes, default=2) > 1):  # Such a case shows nothing of its data, layout or attributes.
        yield "single elements" if all(sizes) else "empty tensors"
        return
    yield "ordinary cases"
    yield f"`{recipe.data}` data"
    for slot in recipe.slots:
        yield f"{slot.param} of rank {len(slot.shape)}"
        if slot.layout != CONTIGUOUS:
            yield f"{slot.param} with the `{slot.layout}` layout"
        if slot.dtype:
            yield f"{slot.param} in {slot.dtype}"
        if slot.data:
            yield f"`{slot.data}` data in {slot.param}"
    if len({slot.shape for slot in recipe.slots}) > 1:
        yield "inputs of different shapes"
    for name, value in recipe.attrs.items():
        yield f"{name} of {len(value)} items" if isinstance(value, tuple | list) else f"{name}={value}"
    if (length := mixed_length(call)) > 8:
        most = 1 << (length - 1).bit_length()
        yield f"{'ragged' if length % 8 else 'whole'} axes of {most // 2 + 1} to {most} elements"


def _estimate(recipe: Recipe, call: Call | None) -> int:
    inputs = sum(prod(slot.shape) * DTYPES[recipe.dtype_in(slot)].dtype.itemsize for slot in recipe.slots)
    outputs = sum(output.size * output.dtype.itemsize for output in call.outputs) if call else 0
    return TYPICAL_TEXT + inputs + 2 * outputs


def _candidates(pair: Pair, recipes: list[Recipe], is_first_dtype: bool) -> Iterator[_Candidate]:
    outlines = [recipe.outline() for recipe in recipes]
    seen: set[str] = set()
    for estimate, position in sorted((_estimate(recipe, outlines[i]), i) for i, recipe in enumerate(recipes)):
        new = set(_kinds(recipes[position], outlines[position])) - seen
        seen |= new
        first = FIRST_OF_OP if is_first_dtype else FIRST_OF_DTYPE
        priority = first if "ordinary cases" in new else NEW_KIND if new else FURTHER
        yield _Candidate(priority, estimate, pair, position, recipes[position])


def fit(
    groups: Iterable[tuple[Pair, list[Recipe]]], bytes_left: int, file_bytes: int, record: Callable[[Recipe], Record]
) -> tuple[dict[Pair, list[Recipe]], Omissions]:
    """The recipes to keep, in their own order. Each is recorded to learn its size, and dropped to keep memory flat."""
    limit, candidates, ops = bytes_left, list[_Candidate](), set[str]()
    kept: dict[Pair, dict[int, Recipe]] = {}
    for pair, recipes in groups:
        candidates += _candidates(pair, recipes, pair[0] not in ops)
        kept[pair] = {}
        ops.add(pair[0])
    omissions = Omissions()
    lost: dict[Pair, set[str]] = {pair: set() for pair in kept}
    stored: Counter[Pair] = Counter()
    for priority, estimate, pair, position, recipe in sorted(candidates, key=lambda candidate: candidate[:2]):
        if estimate <= bytes_left:
            recorded = record(recipe)
            size = most_bytes(recorded, limit)
            new_files = (stored[pair] + size) // file_bytes - stored[pair] // file_bytes + (not kept[pair])
            if (cost := size + new_files * most_overhead(recorded, limit)) <= bytes_left:
                bytes_left -= cost
                stored[pair] += size
                kept[pair][position] = recipe
                continue
        omissions.cases += 1
        if priority != FURTHER:
            lost[pair].update(_kinds(recipe, recipe.outline()))
    for pair, own in kept.items():
        if own:
            held = {kind for recipe in own.values() for kind in _kinds(recipe, recipe.outline())}
            omissions.kinds.update(sorted(lost[pair] - held))
        elif lost[pair]:
            omissions.pairs.append(pair)
    return {pair: [own[position] for position in sorted(own)] for pair, own in kept.items() if own}, omissions
