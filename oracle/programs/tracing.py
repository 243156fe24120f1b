"""Calls that are recorded in place of being run, and the program that they make."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np

from opgold.oracle.programs.document import FORMAT, Constant, Document, Input
from opgold.oracle.programs.instructions import items_of, written
from opgold.spec.arguments import checked
from opgold.spec.call import Call
from opgold.spec.composite import Value
from opgold.spec.dtypes import dtype_of
from opgold.spec.errors import UsageError

_CLOCK = count()


@dataclass(eq=False)
class Symbol(Value):
    """A tensor that never changes. It has its data in `held`, or the call that will give it, or is a placeholder."""

    origin: "Node | None" = None


@dataclass(eq=False)
class Node:
    name: str
    given: dict[str, Any]
    place: str
    outputs: list[Symbol] = field(default_factory=list)
    time: int = field(default_factory=lambda: next(_CLOCK))

    def inputs(self) -> Iterator[Symbol]:
        return (item for item in items_of(self.given) if isinstance(item, Symbol))


def recorded(call: Call, given: Mapping[str, Any], place: str) -> list[Symbol]:
    """The outputs of a call whose tensors are symbols."""
    params = call.op.params
    plain = {
        name: checked(call.name, name, params[name], given[name]) for name in params if given.get(name) is not None
    }
    node = Node(call.name, plain, place)
    node.outputs = [Symbol(*output, origin=node) for output in call.outputs]
    return node.outputs


def lineage(symbols: Iterable[Symbol]) -> list[Node]:
    """The calls that these still wait for, in the order in which they were made."""
    found, waiting = set(), list(symbols)
    while waiting:
        if (node := waiting.pop().origin) and node not in found:
            found.add(node)
            waiting.extend(node.inputs())
    return sorted(found, key=lambda node: node.time)


def document_of_trace(inputs: Mapping[str, Symbol], outputs: Sequence[Symbol], names: Sequence[str]) -> Document:
    """The outputs are distinct results of calls, and have these names."""
    slots = {symbol: slot for slot, symbol in inputs.items()} | dict(zip(outputs, names, strict=True))
    taken = set(slots.values())
    fresh = (slot for number in count() if (slot := f"t{number}") not in taken)
    constants: dict[Any, Constant] = {}

    def slot_of(symbol: Symbol) -> str:
        if symbol not in slots:
            slots[symbol] = next(fresh)
            if symbol.origin is None and symbol.held is None:
                raise UsageError("the function uses a tensor without data that is not one of its inputs")
            if symbol.origin is None:
                constants[slots[symbol]] = Constant.of(np.asarray(symbol.held))
        return slots[symbol]

    instructions = [
        written(node.name, node.given, slot_of, list(map(slot_of, node.outputs))) for node in lineage(outputs)
    ]
    declared: dict[Any, Input] = {s: Input(dtype=dtype_of(x.dtype).name, shape=x.shape) for s, x in inputs.items()}
    return Document(format=FORMAT, inputs=declared, constants=constants, instructions=instructions, outputs=list(names))
