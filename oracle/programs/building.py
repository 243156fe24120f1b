"""Build a program by calling ops on symbols. The ONNX importer does, and so does `diverge` for a span."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import count
from typing import Any

import numpy as np

from opgold.oracle.judging.expectation import true_values
from opgold.oracle.programs.code import LONGEST_SLOT, Code
from opgold.oracle.programs.document import FORMAT, MOST_LISTED, Constant, Document, Input
from opgold.oracle.programs.instructions import replaced, written
from opgold.oracle.programs.outlines import outlined
from opgold.oracle.programs.tracing import Node, Symbol, lineage, recorded
from opgold.spec.binding import bind, by_name
from opgold.spec.dtypes import Array, dtype_of
from opgold.spec.registry import find_op


def constant(value: Any, dtype: Any = None) -> Symbol:
    array = np.asarray(value) if dtype is None else np.asarray(value).astype(dtype)
    return Symbol(array.shape, array.dtype, array)


class Builder:
    """Every op is a method. It returns a symbol, or a list of them for several outputs."""

    def __init__(self) -> None:
        self.source = ""  # What the next calls come from.
        self.calls = 0
        self._folded: dict[Symbol, Array | None] = {}

    def __getattr__(self, name: str) -> Callable[..., Any]:
        return partial(self.call, name)

    def call(self, name: str, /, *positional: Any, **keywords: Any) -> Any:
        given = by_name(name, positional, keywords)
        call = outlined(name, given)
        self.calls += 1
        outputs = recorded(call, given, self.source)
        return outputs[0] if len(outputs) == 1 and not call.returns_list else outputs

    def folded(self, symbol: Symbol) -> Array | None:
        """Its elements, if they follow from constants alone."""

        def is_settled(x: Symbol) -> bool:
            return x.origin is None or x in self._folded

        def elements(x: Symbol) -> Array | None:
            return self._folded.get(x, x.data)

        waiting = [symbol]
        while waiting:
            if is_settled(waiting[-1]):
                waiting.pop()
                continue
            node = waiting[-1].origin
            assert node
            if any(is_settled(x) and elements(x) is None for x in node.inputs()) or "seed" in find_op(node.name).params:
                self._folded |= dict.fromkeys(node.outputs)
            elif unsettled := next((x for x in node.inputs() if not is_settled(x)), None):
                waiting.append(unsettled)
            else:
                values = true_values(bind(node.name, replaced(node.given, Symbol, elements)), exact=False)
                self._folded |= zip(node.outputs, values, strict=True)
        return elements(symbol)


def _slots(symbols: Sequence[tuple[Symbol, Node | None]], names: Mapping[Symbol, str]) -> dict[Symbol, str]:
    """A symbol without a name is called after the next result that has one, as `y~1`."""
    slots, taken, stem = dict(names), set(names.values()), "t"
    numbers: dict[str, Iterator[int]] = {}
    stems = [stem := names.get(symbol, stem) if node else stem for symbol, node in reversed(symbols)]
    for (symbol, _), stem in zip(symbols, reversed(stems), strict=True):
        if symbol not in slots:
            fresh = (f"{stem[: LONGEST_SLOT - 10]}~{number}" for number in numbers.setdefault(stem, count(1)))
            taken.add(slots.setdefault(symbol, next(slot for slot in fresh if slot not in taken)))
    return slots


def built(
    inputs: Sequence[Symbol],
    outputs: Sequence[Symbol],
    names: Mapping[Symbol, str],
    ranges: Mapping[Symbol, tuple[int, int]] | None = None,
) -> Code:
    """Only the calls that the outputs need. Large constants become weights. `ranges` are the inputs' `between`."""
    nodes, given = lineage(outputs), set(inputs)
    symbols: list[tuple[Symbol, Node | None]] = [(x, None) for x in inputs]
    for node in nodes:
        symbols += [(x, None) for x in node.inputs()] + [(y, node) for y in node.outputs]
    symbols += [(y, None) for y in outputs]
    slots = _slots(symbols, names)
    arrays = {slots[x]: x.held for x, _ in symbols if x.origin is None and x not in given}
    weights = {slot: array for slot, array in arrays.items() if array.size > MOST_LISTED}
    constants: dict[Any, Constant] = {
        slot: Constant(dtype=dtype_of(array.dtype).name, shape=array.shape) if slot in weights else Constant.of(array)
        for slot, array in arrays.items()
    }
    declared: dict[Any, Input] = {
        slots[x]: Input(dtype=dtype_of(x.dtype).name, shape=x.shape, between=(ranges or {}).get(x)) for x in inputs
    }
    instructions = [
        written(node.name, node.given, slots.__getitem__, [slots[y] for y in node.outputs]) for node in nodes
    ]
    for instruction, node in zip(instructions, nodes, strict=True):
        instruction.source = node.place or None
    results: list[Any] = [slots[y] for y in outputs]
    document = Document(format=FORMAT, inputs=declared, constants=constants, instructions=instructions, outputs=results)
    return Code(document, weights)
