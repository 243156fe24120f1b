"""Find the first instruction whose result its own inputs cannot explain.

Each is judged on the tensors that the backend itself gave it, so rounding never builds up, and a valid choice such as
the sign of a singular vector is carried forward.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from opgold.oracle.backends.arrays import view_of
from opgold.oracle.cases.case import Case
from opgold.oracle.cases.recipe import Place, Recipe, Slot
from opgold.oracle.judging.criteria import criteria_for
from opgold.oracle.judging.expectation import true_values
from opgold.oracle.judging.judge import judge
from opgold.oracle.judging.profiles import Profiles
from opgold.oracle.judging.suggestions import Suggestion
from opgold.oracle.judging.verdict import STATUSES, Answer, Verdict
from opgold.oracle.programs.code import Code, Perform, label, written_slots
from opgold.oracle.programs.document import FORMAT, Document, Input, write_document
from opgold.oracle.programs.instructions import Instruction, items_of, replaced, written
from opgold.oracle.programs.outlines import outlined
from opgold.oracle.programs.tensorfiles import as_declared, make_folder, write_safetensors
from opgold.oracle.reports.text import inputs_text, labelled, printable, verdict_rows
from opgold.oracle.running.hosts import Host
from opgold.spec.binding import bind
from opgold.spec.call import Call, Meta, is_tensor
from opgold.spec.dtypes import DTYPES, Array, dtype_of
from opgold.spec.errors import OpError, UsageError

MOST_SHOWN = 5
CASE_PROGRAM, CASE_TENSORS = "program.yaml", "tensors.safetensors"
_STORABLE = {dtype.dtype for dtype in DTYPES.values()}


@dataclass
class Attempt:
    """An instruction with the tensors that it was given."""

    instruction: Instruction
    given: dict[str, Any]
    call: Call


@dataclass
class Culprit(Attempt):
    got: list[Array]  # Empty if the backend gave nothing.
    accepted_by: Suggestion

    def save(self, folder: Path) -> None:
        """As a program of this one instruction, with its inputs and the result that was seen."""
        call, tensors = self.call, dict[str, Array]()

        def slot_of(x: Array) -> str:
            tensors[slot := f"in{len(tensors)}"] = x
            return slot

        outputs = [f"out{position}" for position in range(len(call.outputs))]
        instruction = written(call.name, self.given, slot_of, outputs)
        inputs: dict[Any, Input] = {s: Input(dtype=dtype_of(x.dtype).name, shape=x.shape) for s, x in tensors.items()}
        make_folder(folder)
        seen = {slot: y for slot, y in zip(outputs, self.got, strict=False) if y.dtype in _STORABLE}
        write_safetensors(folder / CASE_TENSORS, tensors | seen)
        document = Document(format=FORMAT, inputs=inputs, instructions=[instruction], outputs=list(outputs))
        write_document(folder / CASE_PROGRAM, document)


@dataclass
class Divergence:
    """What `diverge` found. `instruction` is the number of the first wrong one, from 0, or None."""

    ops: list[str]
    verdicts: list[Verdict] = field(default_factory=list)
    culprit: Culprit | None = None
    unjudged: list[int] = field(default_factory=list)  # Instructions that had to be judged, and were not.

    @property
    def instruction(self) -> int | None:
        return len(self.verdicts) - 1 if self.culprit else None

    @property
    def summary(self) -> dict[str, int]:
        """How many instructions have each verdict. Those after a wrong one have none."""
        return dict.fromkeys(STATUSES, 0) | Counter(verdict.status for verdict in self.verdicts)

    def __str__(self) -> str:
        doubts = [(n, each) for n, each in enumerate(self.verdicts) if each.status in ("unsupported", "unjudged")]
        lines = [printable(f"{v.status.upper()} {label(n, self.ops[n])}: {v.detail}") for n, v in doubts[:MOST_SHOWN]]
        counts = ", ".join(f"{count} {status}" for status, count in self.summary.items() if count)
        if self.culprit is None and self.unjudged:
            first = label(self.unjudged[0], self.ops[self.unjudged[0]])
            more = f" and {len(self.unjudged) - 1} more" * (len(self.unjudged) > 1)
            return "\n".join([*lines, f"INCOMPLETE: the result of {first}{more} was not judged: {counts}"])
        if self.culprit is None:
            return "\n".join([*lines, f"No instruction of {len(self.ops)} diverges: {counts or 'none was judged'}"])
        number, culprit = len(self.verdicts) - 1, self.culprit
        slots = f"{', '.join(culprit.instruction.inputs)} -> {', '.join(culprit.instruction.outputs)}"
        rows = [("slots", slots), ("inputs", inputs_text(culprit.given))]
        rows += verdict_rows(self.verdicts[-1], culprit.accepted_by)
        return "\n".join([*lines, f"FAIL {label(number, self.ops[number])} of {len(self.ops)}", *labelled(rows)])


class _DivergedError(Exception):
    """It ends the walk."""


def _case_of(attempt: Attempt) -> Case:
    call, tensors = attempt.call, list(attempt.call.tensors())
    in_slots = {name for name, _ in tensors if call.op.params[name].type != "index"}
    given = replaced(attempt.given, np.ndarray, lambda _: Place.TENSOR)
    attrs = {name: value for name, value in given.items() if name not in in_slots and value is not None}
    slots = tuple(Slot(name, x.shape, dtype=dtype_of(x.dtype).name) for name, x in tensors)
    views = [view_of(np.asarray(x, order="C")) for _, x in tensors]
    return Case(Recipe(call.name, call.dtype.name, "program", slots, attrs), views)


def save_intermediates(folder: Path, number: int, instruction: Instruction, call: Call, outputs: list[Array]) -> None:
    tensors = {f"{number}.{slot}": outputs[position] for slot, position in written_slots(instruction, call).items()}
    write_safetensors(folder / f"{number}.safetensors", tensors)


def _dump_names(code: Code) -> Callable[[int, str], list[str]]:
    """What a dump may call the tensor that an instruction wrote to a slot. The slot will do if it has only one."""
    writes = Counter([*code.inputs, *code.constants, *(slot for each in code.instructions for slot in each.outputs)])

    def names(number: int, slot: str) -> list[str]:
        is_only_one = writes[slot] == 1 and slot in code.instructions[number].outputs
        return [slot] * is_only_one + [f"{number}.{slot}"]

    return names


class Dump:
    """The intermediates that an outside runtime saved."""

    def __init__(self, code: Code, tensors: Mapping[str, Array]) -> None:
        self._tensors, self._names = tensors, _dump_names(code)

    def found(self, number: int, instruction: Instruction, call: Call | None) -> list[Any]:
        """An array for each output, or None."""
        outputs: list[Any] = [None] * len(call.outputs if call else instruction.outputs)
        for slot, position in written_slots(instruction, call).items():
            for name in self._names(number, slot):
                if (array := self._tensors.get(name)) is not None:
                    outputs[position] = as_declared(array, call.outputs[position]) if call else array
        return outputs

    def holds_result(self, number: int, instruction: Instruction, call: Call | None) -> bool:
        return any(y is not None for y in self.found(number, instruction, call))


class _Search:
    def __init__(self, code: Code, profiles: Profiles) -> None:
        self.code, self.profiles = code, profiles
        self.result = Divergence([instruction.op for instruction in code.instructions])

    def record(self, attempt: Attempt, answer: Answer) -> None:
        judgement = judge(criteria_for(attempt.call, self.profiles), answer)
        self.result.verdicts.append(judgement.verdict)
        if judgement.verdict.status == "fail":
            got = [] if isinstance(answer, Verdict) else answer
            self.result.culprit = Culprit(
                attempt.instruction, attempt.given, attempt.call, got, judgement.accepted_by()
            )
            raise _DivergedError

    def through(self, inputs: Mapping[str, Array], perform: Perform) -> Divergence:
        with suppress(_DivergedError):
            self.code.walk(self.code.start(inputs), perform)
        return self.result


def diverge_on(code: Code, inputs: Mapping[str, Array], host: Host, profiles: Profiles) -> Divergence:
    """The reference stands in for an instruction that the backend does not support."""
    search = _Search(code, profiles)

    def perform(_: int, instruction: Instruction, given: dict[str, Any]) -> tuple[Call, list[Array]]:
        attempt = Attempt(instruction, given, call := bind(instruction.op, given))
        (answer,) = host.ask([_case_of(attempt)])
        search.record(attempt, answer)
        return call, true_values(call, exact=False) if isinstance(answer, Verdict) else answer

    found = search.through(inputs, perform)
    judged = {op for op, verdict in zip(found.ops, found.verdicts, strict=False) if verdict.status == "pass"}
    if not found.culprit:
        found.unjudged = [
            number for number, op in enumerate(found.ops) if op in host.traits().functions.keys() - judged
        ]
    return found


def diverge_in(code: Code, inputs: Mapping[str, Array], dump: Dump, profiles: Profiles) -> Divergence:
    """An instruction is judged if the dump has all that it read and wrote. A Meta stands for a tensor that it lacks."""
    search = _Search(code, profiles)

    def perform(number: int, instruction: Instruction, given: dict[str, Any]) -> tuple[Call | None, list[Any]]:
        values = list(items_of(given))
        complete = sum(isinstance(item, np.ndarray) for item in values) == len(instruction.inputs)
        call = bind(instruction.op, given) if complete else _outline(instruction, given, values)
        outputs = dump.found(number, instruction, call)
        is_whole = complete and not any(y is None for y in outputs)
        if call and is_whole:
            search.record(Attempt(instruction, given, call), outputs)
        else:
            lacking = "a result" if complete else "an input"
            search.result.verdicts.append(Verdict("unjudged", detail=f"the dump lacks {lacking} of it"))
        if search.result.verdicts[-1].status != "pass" and dump.holds_result(number, instruction, call):
            search.result.unjudged.append(number)
        if is_whole:
            return call, outputs
        metas = call.outputs if call else [None] * len(outputs)
        return call, [
            _if_it_fits(y, meta, label(number, instruction.op)) for y, meta in zip(outputs, metas, strict=True)
        ]

    return search.through(inputs, perform)


def _outline(instruction: Instruction, given: dict[str, Any], values: list[Any]) -> Call | None:
    try:
        return outlined(instruction.op, given) if sum(map(is_tensor, values)) == len(instruction.inputs) else None
    except OpError:
        return None


def _if_it_fits(array: Array | None, meta: Meta | None, writer: str) -> Any:
    if array is not None and meta is not None and not (meta.admits(array.shape) and meta.dtype == array.dtype):
        found = f"{array.dtype}{list(array.shape)}, not {meta.dtype}{list(meta.shape)}"
        raise UsageError(f"the dump's result of {writer} is {found}")
    return meta if array is None else array
