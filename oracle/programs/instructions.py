"""An instruction: one op call, with slots where its tensors go."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from opgold.oracle.backends.wire import attribute_from_json, attribute_to_json
from opgold.oracle.cases.recipe import Place
from opgold.oracle.programs.document import Written
from opgold.spec.binding import by_name
from opgold.spec.call import is_tensor
from opgold.spec.errors import ArgumentError
from opgold.spec.registry import find_op
from opgold.spec.schema import Op
from opgold.spec.spellings import respelled


class Read(NamedTuple):
    slot: str


class Instruction(NamedTuple):
    op: str
    arguments: dict[str, Any]
    inputs: list[str]
    outputs: list[str]
    spent: list[str]  # What `last_use` empties.

    def given(self, slots: Mapping[str, Any]) -> dict[str, Any]:
        return replaced(self.arguments, Read, lambda read: slots[read.slot])


def replaced(arguments: Mapping[str, Any], kind: type, function: Callable[[Any], Any]) -> dict[str, Any]:
    """Apply a function to the arguments of one type, in lists too."""

    def one(value: Any) -> Any:
        return function(value) if isinstance(value, kind) else value

    return {name: list(map(one, value)) if type(value) is list else one(value) for name, value in arguments.items()}


def items_of(arguments: Mapping[str, Any]) -> Iterator[Any]:
    """Each argument, with lists opened."""
    for value in arguments.values():
        yield from value if type(value) is list else [value]


def _by_parameter(op: Op, slots: list[Any], attrs: Mapping[str, Any]) -> dict[str, Any]:
    """Slots in a list go to the tensor parameters in order, and a list of tensors takes all that are left."""
    found: dict[str, Any] = {}
    rest = slots
    for name, param in op.params.items():
        if not rest or not param.takes_tensors or (name in attrs and param.type != "index"):
            continue
        if param.type == "tensors":
            found[name], rest = rest, []
        elif param.type == "index":
            count = attrs[name].count("tensor") if isinstance(attrs.get(name), list) else 0
            found[name], rest = rest[:count], rest[count:]
        else:
            found[name], *rest = rest
    if rest:
        raise ArgumentError(op.name, "inputs", f"has {len(slots)} slots, but the op takes {len(slots) - len(rest)}")
    return found


def _index(name: str, key: str, entries: Any, reads: Any) -> list[Any]:
    entries, reads = (list(each) if type(each) in (list, tuple) else [each] for each in (entries, reads))
    if entries.count(Place.TENSOR) != len(reads):
        raise ArgumentError(name, key, f"must say `tensor` once for each of its {len(reads)} slots")
    return [reads.pop(0) if entry is Place.TENSOR else entry for entry in entries]


def _attribute(op: Op, key: str, value: Any) -> Any:
    try:
        return attribute_from_json(value, op.params[key].type)
    except (KeyError, TypeError):
        raise ArgumentError(op.name, key, f"cannot be {value!r:.80}") from None


def parsed(written: Written, dialect: str | None) -> Instruction:
    name = f"{dialect}.{written.op}" if dialect and "." not in written.op else written.op
    op = find_op(name)
    attrs, reading = respelled(op, written.attrs), written.inputs
    named = respelled(op, reading) if isinstance(reading, dict) else _by_parameter(op, reading, attrs)
    by_name(name, (), {**attrs, **named})
    arguments = {key: _attribute(op, key, value) for key, value in attrs.items()}
    inputs: list[str] = []
    for key, slots in named.items():
        kind = op.params[key].type
        if not op.params[key].takes_tensors or (key in arguments and kind != "index"):
            raise ArgumentError(name, key, "belongs in `attrs`" if key not in arguments else "is given twice")
        reads = [Read(str(slot)) for slot in slots] if isinstance(slots, list) else Read(str(slots))
        inputs += [read.slot for read in reads] if isinstance(reads, list) else [reads.slot]
        arguments[key] = _index(name, key, arguments.get(key, []), reads) if kind == "index" else reads
    for key in arguments.keys() - named.keys():
        if op.params[key].type == "index":
            arguments[key] = _index(name, key, arguments[key], [])
    flags = [False] * len(inputs) if written.last_use is None else written.last_use
    if len(flags) != len(inputs):
        raise ArgumentError(
            name, "last_use", f"must have a flag for each of {len(inputs)} inputs, but has {len(flags)}"
        )
    spent = [slot for slot, flag in zip(inputs, flags, strict=True) if flag]
    return Instruction(name, arguments, inputs, [str(slot) for slot in written.outputs], spent)


def written(name: str, given: Mapping[str, Any], slot_of: Callable[[Any], str], outputs: list[str]) -> Written:
    """The inverse, for checked arguments whose tensors have slots."""
    params = find_op(name).params
    inputs: dict[str, Any] = {}
    attrs = {}
    for key, value in given.items():
        several = params[key].type in ("tensors", "index") and value is not None and not is_tensor(value)
        if slots := [slot_of(item) for item in (value if several else [value]) if is_tensor(item)]:
            inputs[key] = slots if several else slots[0]
        if not slots or params[key].type == "index":
            attrs[key] = attribute_to_json(value)
    return Written(op=name, inputs=inputs or [], attrs=attrs, outputs=list(outputs))
