"""Control flow and sequences. Both vanish on import: a subgraph is a function here, and a sequence is a list."""

from collections.abc import Callable, Sequence
from itertools import count
from typing import Any

import numpy as np

from opgold.oracle.programs.building import constant
from opgold.oracle.programs.importers.onnx.builder import Ops, Translation, refuse
from opgold.oracle.programs.tracing import Symbol

Subgraph = Callable[..., tuple[Any, ...]]


def _if(g: Ops, condition: Symbol, *, then_branch: Subgraph, else_branch: Subgraph) -> tuple[Any, ...]:
    return then_branch() if g.number(condition, "condition") else else_branch()


def _loop(g: Ops, trips: Symbol | None = None, condition: Any = None, *state: Any, body: Subgraph) -> tuple[Any, ...]:
    rounds, goes_on = [], constant(True) if condition is None else condition
    for step in count() if trips is None else range(g.number(trips, "number of trips")):
        if condition is not None and not g.number(goes_on, "condition"):
            break
        goes_on, *results = body(constant(step, np.int64), goes_on, *state)
        state = tuple(results[: len(state)])
        rounds.append(results[len(state) :])
    return *state, *(g.stack(list(each)) for each in zip(*rounds, strict=True))


def _scan(
    g: Ops, *inputs: Symbol, body: Subgraph, num_scan_inputs: int, scan_input_axes: Sequence[int] = (),
    scan_input_directions: Sequence[int] = (), scan_output_axes: Sequence[int] = (),
    scan_output_directions: Sequence[int] = (),
) -> tuple[Symbol, ...]:  # fmt: skip
    refuse(g.opset < 9, "the batch axis of opset 8")
    state, scanned, rounds = inputs[:-num_scan_inputs], inputs[-num_scan_inputs:], []
    axes, backwards = scan_input_axes or [0] * len(scanned), scan_input_directions or [0] * len(scanned)
    for step in range(scanned[0].shape[axes[0]]):
        slices = (
            g.select(x, axis, ~step if back else step) for x, axis, back in zip(scanned, axes, backwards, strict=True)
        )
        results = body(*state, *slices)
        state = results[: len(state)]
        rounds.append(results[len(state) :])
    columns = list(zip(*rounds, strict=True))
    axes, backwards = scan_output_axes or [0] * len(columns), scan_output_directions or [0] * len(columns)
    triples = zip(columns, axes, backwards, strict=True)
    return *state, *(g.stack(list(each[::-1] if back else each), axis) for each, axis, back in triples)


def _split(g: Ops, x: Symbol, split: Symbol | None = None, *, axis: int = 0, keepdims: int = 1) -> list[Symbol]:
    if split is None and not keepdims:
        return [g.select(x, axis, position) for position in range(x.shape[axis])]
    if split is None or not split.shape:
        return g.split_by_size(x, 1 if split is None else g.number(split, "size"), axis)
    return g.split_with_sizes(x, g.numbers(split, "list of sizes"), axis)


def _insert(g: Ops, sequence: list[Symbol], x: Symbol, position: Symbol | None = None) -> list[Symbol]:
    at = len(sequence) if position is None else g.number(position, "position")
    return [*sequence[:at], x, *sequence[at:]]


def _erase(g: Ops, sequence: list[Symbol], position: Any = -1) -> list[Symbol]:
    rest = list(sequence)
    del rest[g.number(position, "position")]
    return rest


NODES: dict[str, Translation] = {
    "If": _if,
    "Loop": _loop,
    "Scan": _scan,
    "SequenceEmpty": lambda _, dtype=1: [],  # noqa: ARG005 - an empty list has no dtype.
    "SequenceConstruct": lambda _, *tensors: list(tensors),
    "SplitToSequence": _split,
    "SequenceInsert": _insert,
    "SequenceErase": _erase,
    "SequenceAt": lambda g, sequence, position: sequence[g.number(position, "position")],
    "SequenceLength": lambda _, sequence: constant(len(sequence), np.int64),
    "ConcatFromSequence": lambda g, sequence, *, axis, new_axis=0: (g.stack if new_axis else g.concat)(sequence, axis),
}
