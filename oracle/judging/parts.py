"""The smaller call that gives a region of a call's outputs, and how large its tensors are.

An op's `mixes` rule says what a region reads. A composite is followed backwards through its core calls.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from opgold.reference.arithmetic.ball import Ball
from opgold.spec.call import UNKNOWN, Call, Meta, first_output, map_tensors
from opgold.spec.composite import MadeOp, Step, Value
from opgold.spec.dtypes import Shape
from opgold.spec.interpreter import interpret
from opgold.spec.regions import Region, bounded, extents, hull, relative, volume, whole
from opgold.spec.rules.mixing import Cut, Part, mixing_of, separable_part, uncut


class Sizes(NamedTuple):
    """In elements."""

    output: int  # The largest.
    computed: int  # The largest intermediate or output.
    operands: int  # In all, with the views and copies that are made of them.


# As a `Cut`, with the sizes of the part.
Cutter = Callable[[Region], tuple[Part, Sizes]]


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
            operands += volume(region) + part.copied.get(name, 0)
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
        self.needs_data = False
        self.outline = map_tensors(call, lambda x: Value(x.shape, x.dtype))
        self.outputs = interpret(self.outline, self._record, self._read)

    def _read(self, _: Value) -> None:
        self.needs_data = True

    def _record(self, call: Call) -> list[Value]:
        if call.op.is_composite:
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
        """Each call gives the hull of what later ones need. One that cannot be cut gives all, and they pick from it."""
        needed: dict[Value, Region] = {}
        planned: list[tuple[_Node, Part, list[Value]]] = []
        regions, computed, operands = self._regions(wanted), 0, 0

        def need(x: Value, region: Region) -> None:
            needed[x] = hull(needed.get(x, region), region)

        for y, region in zip(self.outputs, regions, strict=True):
            need(y, region)
        for node in reversed(self.nodes):
            if (own := node.wanted(needed)) is None:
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
        body = partial(_replay, inputs, planned[::-1], list(zip(self.outputs, regions, strict=True)))
        output = max(map(volume, regions))
        return Part(regions, by_name, placement={"body": body}), Sizes(output, max(computed, output), operands)


def _replay(
    inputs: dict[Value, Region],
    planned: list[tuple[_Node, Part, list[Value]]],
    outputs: list[tuple[Value, Region]],
    call: Call,
    step: Step,
) -> list[Value]:
    """Each planned call comes with the values that it is the last to read."""
    held = {x: (tensor, region) for (x, region), (_, tensor) in zip(inputs.items(), call.tensors(), strict=True)}

    def fetch(x: Value, region: Region) -> Value:
        tensor, own = held.get(x) or (x, whole(x.shape))  # A constant holds its own data.
        return _sliced(tensor, relative(region, own))

    for node, part, spent in planned:
        results = zip(step(smaller_call(node.call, part, fetch)), part.regions, strict=True)
        held.update(zip(node.outputs, results, strict=True))
        for x in spent:
            held.pop(x, None)
    return [fetch(y, region) for y, region in outputs]


def cutter_of(call: Call) -> Cutter | None:
    """None for a call that is judged whole."""
    if not call.outputs or any(UNKNOWN in y.shape or not y.size for y in call.outputs):
        return None
    if call.op.is_composite and not mixing_of(call).separable:
        # Several right answers can be told only where nothing that the op mixes is cut.
        if call.op.judge and not isinstance(call.op, MadeOp):
            return None
        graph = _Graph(call)
        return None if graph.needs_data else graph.cut
    if (cut := _cut_of(call)) is None:
        return None

    def cutter(wanted: Region) -> tuple[Part, Sizes]:
        part = _part_of(call, cut, wanted)
        return part, _sizes(call, part)

    return cutter
