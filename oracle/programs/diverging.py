"""Find the first instruction whose result its own inputs cannot explain.

Each is judged on the tensors that the backend itself gave it, so rounding never builds up, and a valid choice such as
the sign of a singular vector is carried forward.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from opgold.oracle.backends.arrays import view_of
from opgold.oracle.cases.case import Case
from opgold.oracle.cases.recipe import Place, Recipe, Slot
from opgold.oracle.judging.criteria import criteria_for
from opgold.oracle.judging.expectation import true_values
from opgold.oracle.judging.judge import Judgement, judge
from opgold.oracle.judging.profiles import Profiles
from opgold.oracle.judging.verdict import Answer, Verdict
from opgold.oracle.programs.building import Builder, built, constant
from opgold.oracle.programs.code import Code, Perform, written_slots
from opgold.oracle.programs.divergence import Culprit, Divergence
from opgold.oracle.programs.instructions import Instruction, Read, items_of, replaced
from opgold.oracle.programs.outlines import outlined
from opgold.oracle.programs.spans import judge_span, leaves, settled
from opgold.oracle.programs.tensorfiles import as_declared, dump_tensors
from opgold.oracle.programs.tracing import Node, Symbol, lineage, recorded
from opgold.oracle.running.hosts import Host
from opgold.spec.binding import bind
from opgold.spec.call import Call
from opgold.spec.dtypes import Array, dtype_of
from opgold.spec.errors import OpError

_NOT_SHOWN = Verdict("unjudged", detail="the dump lacks its result, and every one that follows from it")


class _DivergedError(Exception):
    """It ends the walk."""


def _case_of(call: Call, given: dict[str, Any]) -> Case:
    tensors = list(call.tensors())
    in_slots = {name for name, _ in tensors if call.op.params[name].type != "index"}
    given = replaced(given, np.ndarray, lambda _: Place.TENSOR)
    attrs = {name: value for name, value in given.items() if name not in in_slots and value is not None}
    slots = tuple(Slot(name, x.shape, dtype=dtype_of(x.dtype).name) for name, x in tensors)
    views = [view_of(np.asarray(x, order="C")) for _, x in tensors]
    return Case(Recipe(call.name, call.dtype.name, "program", slots, attrs), views)


def _dump_names(code: Code) -> Callable[[int, str], list[str]]:
    """What a dump may call the tensor that an instruction wrote to a slot. The slot will do if it has only one."""
    writes = Counter([*code.inputs, *code.constants, *(slot for each in code.instructions for slot in each.outputs)])

    def names(number: int, slot: str) -> list[str]:
        is_only_one = writes[slot] == 1 and slot in code.instructions[number].outputs
        return [slot] * is_only_one + [f"{number}.{slot}"]

    return names


class Shown(NamedTuple):
    """What a runtime shows of a run."""

    tensors: Mapping[str, Array]
    # For a 16-bit slot that was rounded only to be shown: what the runtime went on with.
    unrounded: Mapping[str, Array]


class Dump:
    """The intermediates that an outside runtime saved."""

    def __init__(self, code: Code, tensors: Mapping[str, Array], unrounded: Mapping[str, Array] | None = None) -> None:
        self._tensors, self._unrounded, self._names = tensors, unrounded or {}, _dump_names(code)

    def operand(self, slot: str | None, shown: Array) -> Symbol:
        """For later instructions. A hidden cast is a rounding that they may make or skip."""
        if slot is None or slot not in self._unrounded:
            return constant(shown)
        return Builder().cast(constant(self._unrounded[slot]), shown.dtype)

    def found(self, number: int, instruction: Instruction, call: Call | None) -> list[Any]:
        """An array for each output, or None."""
        outputs: list[Any] = [None] * len(call.outputs if call else instruction.outputs)
        for slot, position in written_slots(instruction, call).items():
            for name in self._names(number, slot):
                if (array := self._tensors.get(name)) is not None:
                    outputs[position] = as_declared(array, call.outputs[position]) if call else array
        return outputs

    def save(self, folder: Path, number: int, instruction: Instruction, call: Call, outputs: list[Array]) -> None:
        """Where `found` will look."""
        slots = written_slots(instruction, call).items()
        dump_tensors(folder, {self._names(number, slot)[0]: outputs[position] for slot, position in slots})


def _arrays(given: Mapping[str, Any]) -> dict[str, Any]:
    return replaced(given, Symbol, lambda x: x.held)


class _Search:
    """Slots hold symbols. One whose elements were not shown has the call that gives it, and so belongs to a span."""

    def __init__(self, code: Code, profiles: Profiles) -> None:
        self.code, self.profiles, self.result = code, profiles, Divergence(code)
        self._numbers: dict[Node, int] = {}
        # For a hidden result that the reference has supplied: the instructions that it stands for.
        self._behind: dict[Symbol, set[int]] = {}

    def symbols(self, number: int, call: Call, given: Mapping[str, Any]) -> list[Symbol]:
        outputs = recorded(call, given, self.code.document.instructions[number].source or "")
        self._numbers |= {y.origin: number for y in outputs if y.origin}
        return outputs

    def _span_of(self, results: Sequence[Symbol]) -> set[int]:
        own = {self._numbers[node] for node in lineage(results) if node in self._numbers}
        return own.union(*(self._behind.get(x, ()) for x in leaves(results)))

    def stand_in(self, symbol: Symbol, array: Array) -> Symbol:
        self._behind[known := constant(array)] = self._span_of([symbol])
        return known

    def _names(self, results: Sequence[Symbol]) -> dict[Symbol, str]:
        """A slot that is written twice names only one of its values."""
        symbols: dict[str, Symbol] = {}
        for node in filter(self._numbers.__contains__, lineage(results)):
            instruction = self.code.instructions[self._numbers[node]]
            reads = items_of({name: instruction.arguments[name] for name in node.given})
            symbols |= zip((read.slot for read in reads if isinstance(read, Read)), node.inputs(), strict=True)
            symbols |= zip(instruction.outputs, node.outputs, strict=False)
        return {symbol: slot for slot, symbol in symbols.items()}

    def record(self, number: int, results: Sequence[Symbol], judgement: Judgement, shown: dict[str, Any]) -> None:
        verdict, verdicts, span = judgement.verdict, self.result.verdicts, sorted(self._span_of(results) | {number})
        verdicts.append(verdict)
        if verdict.status == "fail":
            inputs = leaves(results)
            code = built(inputs, results, self._names(results))
            arrays = {slot: x.held for slot, x in zip(code.inputs, inputs, strict=True)}
            got = [] if isinstance(judgement.answer, Verdict) else judgement.answer
            self.result.span = span
            self.result.culprit = Culprit(code, arrays, got, shown or arrays, judgement.accepted_by())
            raise _DivergedError
        for hidden in self.result.hidden.intersection(span):
            verdicts[hidden] = verdicts[hidden] if verdicts[hidden].status == "pass" else verdict

    def judge_alone(self, number: int, call: Call, given: Mapping[str, Any], answer: Answer) -> None:
        judgement = judge(criteria_for(call, self.profiles), answer)
        self.record(number, self.symbols(number, call, given), judgement, _arrays(given))

    def through(self, inputs: Mapping[str, Array], perform: Perform) -> Divergence:
        with suppress(_DivergedError):
            self.code.walk({slot: constant(x) for slot, x in self.code.start(inputs).items()}, perform)
        return self.result

    def forget(self) -> None:
        """Where nothing is hidden, no tensor need outlive its slot."""
        self._numbers.clear()


def diverge_on(code: Code, inputs: Mapping[str, Array], host: Host, profiles: Profiles) -> Divergence:
    """The reference stands in for an instruction that the backend does not support."""
    search = _Search(code, profiles)

    def perform(number: int, instruction: Instruction, given: dict[str, Any]) -> tuple[Call, list[Symbol]]:
        call = bind(instruction.op, arrays := _arrays(given))
        (answer,) = host.ask([_case_of(call, arrays)])
        search.judge_alone(number, call, given, answer)
        search.forget()
        return call, list(map(constant, true_values(call, exact=False) if isinstance(answer, Verdict) else answer))

    found = search.through(inputs, perform)
    judged = {op for op, verdict in zip(found.ops, found.verdicts, strict=False) if verdict.status == "pass"}
    if not found.culprit:
        found.unjudged = [
            number for number, op in enumerate(found.ops) if op in host.traits().functions.keys() - judged
        ]
    return found


def _outline(instruction: Instruction, given: dict[str, Any]) -> Call | None:
    """None if it follows from a hidden result whose shape depends on the data."""
    try:
        is_told = sum(isinstance(item, Symbol) for item in items_of(given)) == len(instruction.inputs)
        return outlined(instruction.op, given) if is_told else None
    except OpError:
        return None


def _hidden(search: _Search, number: int, call: Call, given: dict[str, Any], is_bound: bool) -> list[Symbol]:
    symbols, values = search.symbols(number, call, given), settled(call, search.profiles) if is_bound else None
    return symbols if values is None else list(map(search.stand_in, symbols, values))


def _in_dump(
    search: _Search, dump: Dump, number: int, instruction: Instruction, given: dict[str, Any]
) -> tuple[Call | None, list[Any]]:
    known = sum(isinstance(item, Symbol) and item.origin is None for item in items_of(given))
    is_bound, result = known == len(instruction.inputs), search.result
    call = bind(instruction.op, _arrays(given)) if is_bound else _outline(instruction, given)
    outputs = dump.found(number, instruction, call)
    got, symbols = [y for y in outputs if y is not None], list[Any]([None] * len(outputs))
    if not got:
        result.hidden.add(number)
        result.verdicts.append(_NOT_SHOWN)
        return call, _hidden(search, number, call, given, is_bound) if call else symbols
    if call is None:
        result.verdicts.append(Verdict("unjudged", detail="the dump lacks an input whose shape depends on the data"))
    elif is_bound and len(got) == len(outputs):
        search.judge_alone(number, call, given, got)
    else:
        symbols = search.symbols(number, call, given)
        shown = [symbol for symbol, y in zip(symbols, outputs, strict=True) if y is not None]
        search.record(number, shown, judge_span(shown, got, search.profiles), {})
    if result.verdicts[-1].status != "pass":
        result.unjudged.append(number)
    triples = zip_longest(symbols, outputs, instruction.outputs)
    return call, [symbol if y is None else dump.operand(slot, y) for symbol, y, slot in triples]


def diverge_in(code: Code, inputs: Mapping[str, Array], dump: Dump, profiles: Profiles) -> Divergence:
    """Each result in the dump is judged from the nearest earlier tensors that the dump has too."""
    search = _Search(code, profiles)
    return search.through(inputs, partial(_in_dump, search, dump))
