"""The smaller call that gives a region of a call's outputs, and how large its tensors are.

An op's `mixes` rule says what a region reads. A composite is followed backwards through its core calls.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from opgold.reference.arithmetic.ball import Ball, concatenate
from opgold.reference.run import OnBalls
from opgold.spec.call import UNKNOWN, Call, Meta, first_output, map_tensors
from opgold.spec.composite import MadeOp, Step, Value
from opgold.spec.dtypes import Array, Shape, dtype_of
from opgold.spec.gradients.ties import ties_of, whole_rows
from opgold.spec.interpreter import interpret
from opgold.spec.regions import Region, bounded, extents, hull, relative, volume, whole, with_cut
from opgold.spec.rules.mixing import Cut, Part, mixing_of, separable_part, uncut

# A backward call reads statistics of whole rows from every slab. They are computed once, in pieces of about this many
# elements, and kept. A statistic has at most so many elements, and is so many times smaller than what it comes from.
PIECE_ELEMENTS, MOST_KEPT, KEPT_RATIO = 1 << 17, 1 << 20, 16


class Sizes(NamedTuple):
    """In elements."""

    output: int  # The largest.
    computed: int  # The largest intermediate or output.
    operands: int  # In all, with the views and copies that are made of them.


# As a `Cut`, with the sizes of the part.
Cutter = Callable[[Region], tuple[Part, Sizes]]


class Cutting(NamedTuple):
    cut: Cutter
    output: int = 0  # The one whose regions it takes.
    is_apart: bool = False  # Its parts have nothing of the other outputs.


def _sliced(tensor: Any, region: Region) -> Any:
    if extents(region) == tensor.shape:
        return tensor
    if not isinstance(tensor, Value):
        return tensor[region]
    held = tensor.held[region] if isinstance(tensor.held, np.ndarray | Ball) else None
    return Value(extents(region), tensor.dtype, held)


def _reads(call: Call, part: Part) -> Iterator[tuple[str, Any, Region]]:
    """Each tensor, with its parameter and the region that is read."""
    lists = {name: iter(regions) for name, regions in part.reads.items() if isinstance(regions, list)}
    for name, x in call.tensors():
        region: Any = next(lists[name]) if name in lists else part.reads.get(name)
        yield name, x, whole(x.shape) if region is None else bounded(region, x.shape)


def smaller_call(call: Call, part: Part, fetch: Callable[[Any, Region], Any] = _sliced) -> Call:
    tensors = (fetch(x, region) for _, x, region in _reads(call, part))
    args = map_tensors(call, lambda _: next(tensors)).args | dict(part.changed)
    outputs = [Meta(extents(region), y.dtype) for y, region in zip(call.outputs, part.regions, strict=True)]
    return replace(call, args=args, outputs=outputs, placement=part.placement)


def _cut_of(call: Call) -> Cut | None:
    if not call.outputs or any(0 in x.shape for x in (*call.outputs, *(x for _, x in call.tensors()))):
        return None
    mixing = mixing_of(call)
    return partial(separable_part, call, mixing.axes) if mixing.separable else mixing.cut


def _part_of(call: Call, cut: Cut | None, wanted: Region) -> Part:
    if cut is None:
        return Part([whole(y.shape) for y in call.outputs], {})
    part = cut(wanted)
    return part._replace(regions=[bounded(own, y.shape) for own, y in zip(part.regions, call.outputs, strict=True)])


def _sizes(call: Call, part: Part, is_operand: Callable[[Any], bool] = lambda _: True) -> Sizes:
    output, computed, operands = max(map(volume, part.regions)), part.computed, 0
    for name, x, region in _reads(call, part):
        if is_operand(x):
            operands += part.picked.get(name, volume(region)) + part.copied.get(name, 0)
        else:
            computed = max(computed, part.copied.get(name, 0))
    return Sizes(output, max(computed, output), operands)


def _matching_axes(own: Shape, other: Shape) -> list[int | None]:
    """For each axis, the first one of the other shape that is as long and is not yet taken."""
    found: list[int | None] = []
    for length in own:
        found.append(next((axis for axis, n in enumerate(other) if n == length and axis not in found), None))
    return found


class _Node(NamedTuple):
    call: Call
    cut: Cut | None
    outputs: list[Value]

    def wanted(self, needed: dict[Value, Region]) -> Region | None:
        """Of its first output, to give what is needed of them all."""
        shape = first_output(self.call)

        def on_first(y: Value) -> Region:
            if y.ndim != len(shape):
                return whole(shape)
            return tuple(cut if m == n else slice(0, n) for cut, m, n in zip(needed[y], y.shape, shape, strict=True))

        regions = [on_first(y) for y in self.outputs if y in needed]
        return reduce(hull, regions) if regions else None


class _Graph:
    """A composite's core calls, on shapes alone."""

    def __init__(self, call: Call) -> None:
        self.nodes: list[_Node] = []
        self.computed: set[Value] = set()
        self.needs_data, self.is_backward, self.call = False, bool(call.op.forward), call
        self.outline = map_tensors(call, lambda x: Value(x.shape, x.dtype))
        self.outputs = interpret(self.outline, self._record, self._read)
        self.kept = set(self._statistics()) if self.is_backward else set()
        self._known: dict[tuple[Any, Value], Value] = {}

    def _statistics(self) -> Iterator[Value]:
        """A gradient of rank 0 is among them, since every slab has it."""
        for node in self.nodes:
            y, source = node.outputs[0], max((volume(whole(x.shape)) for _, x in node.call.tensors()), default=0)
            is_small = volume(whole(y.shape)) <= min(MOST_KEPT, source // KEPT_RATIO) and source > PIECE_ELEMENTS
            is_small = is_small and y in self.computed and not node.call.op.view
            if dtype_of(y.dtype).inexact and (is_small or (y in self.outputs and not y.shape)):
                yield y

    def _computed_whole(self, step: Step, y: Value, region: Region) -> Value:
        """In halves, while that makes the intermediates smaller."""
        part, sizes = self._plan([(y, region)], self.kept - {y})
        for axis, cut in enumerate(region if sizes.computed > PIECE_ELEMENTS else ()):
            middle = (cut.start + cut.stop) // 2
            halves = [with_cut(region, axis, own) for own in (slice(cut.start, middle), slice(middle, cut.stop))]
            if middle > cut.start and self._plan([(y, halves[0])], self.kept - {y})[1].computed < sizes.computed:
                balls = [self._computed_whole(step, y, half).held for half in halves]
                return Value(extents(region), y.dtype, concatenate(balls, axis))
        own = smaller_call(replace(self.call, outputs=[Meta(y.shape, y.dtype)]), part)
        return interpret(own, step, lambda _: None)[0]

    def _kept(self, step: Step, y: Value) -> Value:
        if not isinstance(step, OnBalls):
            return Value(y.shape, y.dtype)
        if (step.key, y) not in self._known:
            self._known[step.key, y] = self._computed_whole(step, y, whole(y.shape))
        return self._known[step.key, y]

    def _read(self, x: Value) -> Array | None:
        """A gradient rule's shapes may follow from an input, such as the offsets of packed sequences."""
        given = (own for (_, y), (_, own) in zip(self.outline.tensors(), self.call.tensors(), strict=True) if y is x)
        if self.is_backward and isinstance(data := next(given, None), np.ndarray):
            return data
        self.needs_data = True
        return None

    def _record(self, call: Call) -> list[Value]:
        if call.op.is_composite:
            self.is_backward |= bool(call.op.forward)
            return interpret(call, self._record, self._read)
        call = map_tensors(call, lambda x: x if isinstance(x, Value) else Value(x.shape, x.dtype, x))
        outputs = [Value(*output) for output in call.outputs]
        self.needs_data |= any(UNKNOWN in y.shape for y in outputs)
        if not call.op.view or any(x in self.computed for _, x in call.tensors()):
            self.computed.update(outputs)
        self.nodes.append(_Node(call, _cut_of(call), outputs))
        return outputs

    def _regions(self, wanted: Region) -> list[Region]:
        """An axis of the first output is cut together with an axis of the same length in each of the others."""
        shape = self.outputs[0].shape
        matches = [_matching_axes(y.shape, shape) for y in self.outputs]
        lacking = [axis for axis in range(len(shape)) if not all(axis in match for match in matches)]
        region = bounded(uncut(wanted, lacking), shape)
        return [
            tuple(slice(0, n) if axis is None else region[axis] for axis, n in zip(match, y.shape, strict=True))
            for y, match in zip(self.outputs, matches, strict=True)
        ]

    def cut(self, wanted: Region) -> tuple[Part, Sizes]:
        return self._plan(list(zip(self.outputs, self._regions(wanted), strict=True)), set())

    def cut_one(self, number: int, wanted: Region) -> tuple[Part, Sizes]:
        """A region of one gradient, and nothing of the others, whose regions would need far more."""
        regions = [wanted if n == number else whole((0,) * y.ndim) for n, y in enumerate(self.outputs)]
        return self._plan(list(zip(self.outputs, regions, strict=True)), self.kept)

    def _plan(self, targets: list[tuple[Value, Region]], kept: set[Value]) -> tuple[Part, Sizes]:
        """Each call gives the hull of what later ones need. One that cannot be cut gives all, and they pick from it."""
        needed: dict[Value, Region] = {}
        planned: list[tuple[_Node, Part, list[Value]]] = []
        regions, computed, operands = [region for _, region in targets], 0, 0

        def need(x: Value, region: Region) -> None:
            needed[x] = hull(needed.get(x, region), region)

        for y, region in targets:
            if volume(region):
                need(y, region)
        for node in reversed(self.nodes):
            if (own := node.wanted({y: needed[y] for y in node.outputs if y in needed and y not in kept})) is None:
                continue
            part = _part_of(node.call, node.cut, own)
            reads = list(_reads(node.call, part))
            planned.append((node, part, [x for _, x, _ in reads if x not in needed]))
            for _, x, region in reads:
                need(x, region)
            sizes = _sizes(node.call, part, lambda x: x not in self.computed)
            computed = max(computed, sizes.computed if node.outputs[0] in self.computed else 0)
            operands += sizes.operands
        inputs = {x: needed.get(x, tuple(slice(0, min(n, 1)) for n in x.shape)) for _, x in self.outline.tensors()}
        by_name: dict[str, Any] = {name: [] for name, _ in self.outline.tensors()}
        for name, x in self.outline.tensors():
            by_name[name].append(inputs[x])
        body = partial(_replay, inputs, planned[::-1], targets, dict.fromkeys(kept, self._kept))
        output = max(map(volume, regions))
        return Part(regions, by_name, placement={"body": body}), Sizes(output, max(computed, output), operands)


def _replay(
    inputs: dict[Value, Region],
    planned: list[tuple[_Node, Part, list[Value]]],
    outputs: list[tuple[Value, Region]],
    kept: Mapping[Value, Callable[[Step, Value], Value]],
    call: Call,
    step: Step,
) -> list[Value]:
    """Each planned call comes with the values that it is the last to read."""
    held = {x: (tensor, region) for (x, region), (_, tensor) in zip(inputs.items(), call.tensors(), strict=True)}

    def fetch(x: Value, region: Region) -> Value:
        tensor, own = (kept[x](step, x), whole(x.shape)) if x in kept else held.get(x) or (x, whole(x.shape))
        return _sliced(tensor, relative(region, own))  # A constant holds its own data.

    for node, part, spent in planned:
        results = zip(step(smaller_call(node.call, part, fetch)), part.regions, strict=True)
        held.update(zip(node.outputs, results, strict=True))
        for x in spent:
            held.pop(x, None)
    return [fetch(y, region) if volume(region) else _empty(y, region) for y, region in outputs]


def _empty(y: Value, region: Region) -> Value:
    return Value(extents(region), y.dtype, np.empty(extents(region), y.dtype))


def _cutters_of_composite(call: Call) -> list[Cutting]:
    # Several right answers can be told only where nothing that the op mixes is cut.
    if (call.op.judge and not isinstance(call.op, MadeOp) and not call.op.forward) or (
        graph := _Graph(call)
    ).needs_data:
        return []
    if not graph.is_backward or graph.cut(whole(first_output(call)))[1].computed <= PIECE_ELEMENTS:
        return [Cutting(graph.cut)]
    return [Cutting(partial(graph.cut_one, n), n, is_apart=True) for n, y in enumerate(call.outputs) if y.shape]


def cutters_of(call: Call) -> list[Cutting]:
    """Most calls have one, which cuts all the outputs along with the first. One that is judged whole has none."""
    if not call.outputs or any(UNKNOWN in y.shape or not y.size for y in call.outputs):
        return []
    has_ties = ties_of(call) and not call.placement
    if call.op.is_composite and not (has_ties or mixing_of(call).separable):
        return _cutters_of_composite(call)
    if (cut := partial(whole_rows, call) if has_ties else _cut_of(call)) is None:
        return []

    def cutter(wanted: Region) -> tuple[Part, Sizes]:
        part = _part_of(call, cut, wanted)
        return part, _sizes(call, part)

    return [Cutting(cutter)]
