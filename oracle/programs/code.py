"""A checked program, and the one walk through it that checking, running and judging share."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from opgold.oracle.programs.document import Document, Written
from opgold.oracle.programs.instructions import Instruction, Read, items_of, parsed
from opgold.oracle.programs.outlines import has_unknown, outlined
from opgold.spec.call import UNKNOWN, Call, Meta, describe
from opgold.spec.dimexpr import extent
from opgold.spec.dtypes import Array, dtype_of
from opgold.spec.errors import OpError, ShapeError, UsageError, unknown
from opgold.spec.made import inside_a_composite
from opgold.spec.registry import dialects

LONGEST_SLOT = 500

# Gives the call and outputs of the instruction with this number, from its arguments. The call may be unknown.
Perform = Callable[[int, Instruction, dict[str, Any]], tuple[Call | None, list[Any]]]

# Says which instruction an error belongs to.
Blame = Callable[[int, str], AbstractContextManager[None]]


class ProgramError(UsageError):
    """A program that cannot run. `instruction` is the number of the one at fault, from 0, if there is one."""

    def __init__(self, message: str, instruction: int | None = None) -> None:
        super().__init__(message)
        self.instruction = instruction


class MisfitError(ProgramError):
    """A graph's node does not fit its tensors. With other lengths for the dynamic axes, it might."""


def label(number: int, op: str) -> str:
    return f"instruction {number} ({op:.80})"


@contextmanager
def _refusing(number: int, op: str) -> Iterator[None]:
    try:
        yield
    except ProgramError:
        raise
    except (OpError, UsageError) as error:
        cause = str(error) if isinstance(error, UsageError) else f"{error.argument} {error.rule}"
        raise ProgramError(f"{label(number, op)}: {cause}", number) from None


@contextmanager
def _naming(number: int, op: str) -> Iterator[None]:
    """At run time an error keeps its type, and gains the instruction."""
    try:
        yield
    except OpError as error:
        raise type(error)(label(number, op), error.argument, error.rule) from None
    except NotImplementedError as error:
        raise NotImplementedError(f"{label(number, op)}: {error}") from None


def written_slots(instruction: Instruction, call: Call | None) -> dict[str, int]:
    """Which output goes to each slot. One that belongs in an input's slot goes there, and need not be named too."""
    if call is None:
        return {slot: position for position, slot in enumerate(instruction.outputs)}
    positions = list(range(len(call.outputs)))
    if len(instruction.outputs) != len(positions):
        positions = [position for position in positions if position not in call.targets]
    if len(instruction.outputs) != len(positions):
        results = ", ".join(call.output_names[:8])
        count = f"{len(call.outputs)} results ({results}), but has {len(instruction.outputs)}"
        raise ShapeError(call.name, "outputs", f"needs a slot for each of {count}")
    targets = {instruction.arguments[name].slot: position for position, name in call.targets.items()}
    kept = {slot: position for slot, position in targets.items() if slot not in instruction.spent}
    return kept | dict(zip(instruction.outputs, positions, strict=True))


class Code:
    def __init__(self, document: Document, weights: Mapping[str, Array] | None = None) -> None:
        """`weights` has the constants whose data the document leaves out."""
        self.document, weights = document, weights or {}
        if document.dialect not in (None, *dialects()):
            raise ProgramError(unknown("dialect", document.dialect, dialects()))
        self.inputs: dict[str, Meta] = self._declared("input", document.inputs, lambda _, each: each.meta)
        self.constants: dict[str, Array] = self._declared(
            "constant", document.constants, lambda slot, each: each.array(weights.get(slot))
        )
        self.weights = {slot: array for slot, array in self.constants.items() if slot in weights}
        self.output_slots = [str(slot) for slot in document.outputs]
        self._check_slots([*self.inputs, *self.constants], "an input or constant")
        self._check_slots(self.output_slots, "an output of the program")
        self.instructions: list[Instruction] = []
        for number, each in enumerate(document.instructions):
            with _refusing(number, each.op):
                self.instructions.append(parsed(each, document.dialect))
                self._check_slots(self.instructions[-1].outputs, "an output", UsageError)
        self._dead = self._lifetimes()
        # The slots whose shapes follow from an unknown extent. Only a run can refuse those.
        self._guessed: set[str] = set()
        constants = {slot: Meta(array.shape, array.dtype) for slot, array in self.constants.items()}
        self.outputs: dict[str, Meta | None] = self.walk(self.inputs | constants, self._outline, _refusing)

    def _declared(self, what: str, entries: Mapping[Any, Any], value_of: Callable[..., Any]) -> dict[str, Any]:
        self._check_slots(list(map(str, entries)), f"an {what}" if what == "input" else f"a {what}")
        found = {}
        for slot, entry in entries.items():
            try:
                found[str(slot)] = value_of(str(slot), entry)
            except (ValueError, KeyError, TypeError, OverflowError) as error:
                raise ProgramError(f"{what} {slot}: {error}") from None
        return found

    def _check_slots(self, slots: list[str], role: str, error: type[UsageError] = ProgramError) -> None:
        count, seen = self.document.n_slots, set()
        for slot in slots:
            if not (0 < len(slot) <= LONGEST_SLOT and slot.isprintable()):
                raise error(f"{slot!r:.60} cannot name a slot: use 1 to {LONGEST_SLOT} printable characters")
            if count is not None and not (slot.isdecimal() and int(slot) < count):
                raise error(f"slot {slot} is not a number below n_slots, {count}")
            if slot in seen:
                raise error(f"slot {slot} is listed twice as {role}")
            seen.add(slot)

    def _lifetimes(self) -> list[list[str]]:
        """After each instruction, the slots whose tensors nothing reads again."""
        live, dead = set(self.output_slots), []
        for instruction in reversed(self.instructions):
            dead.append([slot for slot in (*instruction.inputs, *instruction.outputs) if slot not in live])
            live.difference_update(instruction.outputs)
            live.update(instruction.inputs)
        return dead[::-1]

    def _outline(self, number: int, instruction: Instruction, given: dict[str, Any]) -> tuple[Call | None, list[Any]]:
        guessed = has_unknown(given) or not self._guessed.isdisjoint(instruction.inputs)
        (self._guessed.update if guessed else self._guessed.difference_update)(instruction.outputs)
        untold: tuple[None, list[Any]] = None, [None] * len(instruction.outputs)
        inputs = _input_values(instruction, given)
        if None in inputs:
            return untold
        try:
            call = outlined(instruction.op, given)
        except ShapeError:
            if guessed:
                return untold
            raise
        _check_claims(self.document.instructions[number], call, inputs)
        return call, call.outputs

    def _empty(self, slot: str, number: int) -> str:
        emptiers = [earlier for earlier, each in enumerate(self.instructions[:number]) if slot in each.spent]
        cause = f"instruction {emptiers[-1]} was its last use" if emptiers else "nothing has written it"
        return f"slot {slot:.200} is empty: {cause}"

    @inside_a_composite()
    def walk(self, slots: dict[str, Any], perform: Perform, blame: Blame = _naming) -> dict[str, Any]:
        """Take over the slots of the inputs and constants, and give the outputs. No tensor outlives its last reader."""
        for number, instruction in enumerate(self.instructions):
            with blame(number, instruction.op):
                for slot in instruction.inputs:
                    if slot not in slots:
                        raise UsageError(self._empty(slot, number))
                call, values = perform(number, instruction, instruction.given(slots))
                results = {slot: values[position] for slot, position in written_slots(instruction, call).items()}
            for slot in instruction.spent:
                slots.pop(slot, None)
            slots.update(results)
            del call, values, results
            for slot in self._dead[number]:
                slots.pop(slot, None)
        for slot in self.output_slots:
            if slot not in slots:
                raise ProgramError(f"the program's output {self._empty(slot, len(self.instructions))}")
        return {slot: slots[slot] for slot in self.output_slots}

    def start(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        """The slots before the first instruction."""
        for slot in inputs:
            if slot not in self.inputs:
                raise ProgramError(unknown("input", slot, self.inputs))
        for slot, wanted in self.inputs.items():
            if slot not in inputs:
                raise ProgramError(f"the input {slot}, {describe(wanted)}, is not given")
            if (inputs[slot].shape, inputs[slot].dtype) != wanted:
                found = f"{inputs[slot].dtype}{list(inputs[slot].shape)}"
                raise ProgramError(f"the input {slot} must be {describe(wanted)}, but is {found}")
        return {**inputs, **self.constants}


def _input_values(instruction: Instruction, given: Mapping[str, Any]) -> list[Any]:
    """In the order of the instruction's inputs."""
    pairs = zip(items_of(instruction.arguments), items_of(given), strict=True)
    values = {read.slot: value for read, value in pairs if isinstance(read, Read)}
    return [values[slot] for slot in instruction.inputs]


def _check_claims(written: Written, call: Call, inputs: list[Meta]) -> None:
    """What the file says of an instruction's results, as tenferro's programs do, must be so."""
    dtypes = [dtype_of(tensor.dtype) for tensor in (*call.outputs[:1], *inputs[:1])]
    if written.dtype is not None and dtype_of(written.dtype) not in dtypes:
        raise UsageError(f"its dtype is given as {written.dtype}, but is {dtypes[0]}")
    if written.output_shapes is None or any(UNKNOWN in tensor.shape for tensor in inputs):
        return
    try:
        claimed = [tuple(extent(each, [x.shape for x in inputs]) for each in shape) for shape in written.output_shapes]
    except ValueError as error:
        raise UsageError(f"its output_shapes have {error}") from None
    if len(claimed) != len(call.outputs) or not all(map(Meta.admits, call.outputs, claimed)):
        found = f"{[list(shape) for shape in claimed]}, but are {[list(y.shape) for y in call.outputs]}"
        raise UsageError(f"its output_shapes are given as {found}")
