"""What `diverge` found, as data, as text and as a saved case."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from opgold.oracle.judging.suggestions import Suggestion
from opgold.oracle.judging.verdict import STATUSES, Verdict
from opgold.oracle.programs.code import Code, label
from opgold.oracle.programs.document import write_document
from opgold.oracle.programs.tensorfiles import make_folder, write_safetensors
from opgold.oracle.reports.text import inputs_text, labelled, printable, verdict_rows
from opgold.spec.dtypes import DTYPES, Array

MOST_SHOWN, MOST_LISTED = 5, 48
CASE_PROGRAM, CASE_TENSORS = "program.yaml", "tensors.safetensors"
_STORABLE = {dtype.dtype for dtype in DTYPES.values()}


@dataclass
class Culprit:
    """The wrong instruction or span, as a program of its own."""

    code: Code
    inputs: dict[str, Array]
    got: list[Array]  # Empty if the backend gave nothing.
    shown: dict[str, Any]  # An instruction's arguments, or a span's inputs.
    accepted_by: Suggestion

    def save(self, folder: Path) -> None:
        """With its inputs, and the result that was seen."""
        make_folder(folder)
        seen = {slot: y for slot, y in zip(self.code.output_slots, self.got, strict=False) if y.dtype in _STORABLE}
        write_safetensors(folder / CASE_TENSORS, self.inputs | seen)
        write_document(folder / CASE_PROGRAM, self.code.document)


def _some(words: Sequence[str]) -> str:
    """The ends of a long list."""
    half, rest = MOST_LISTED // 2, len(words) - MOST_LISTED
    return ", ".join([*words[:half], f"{rest} more", *words[-half:]] if rest > 1 else words)


@dataclass
class Divergence:
    """What `diverge` found. `instruction` is the number of the first wrong one, from 0, or None."""

    code: Code
    verdicts: list[Verdict] = field(default_factory=list)
    culprit: Culprit | None = None
    span: list[int] = field(default_factory=list)  # Any of these may be the wrong one. `instruction` is the last.
    unjudged: list[int] = field(default_factory=list)  # Instructions that had to be judged, and were not.
    hidden: set[int] = field(default_factory=set)  # Instructions whose results were not shown.

    @property
    def ops(self) -> list[str]:
        return [instruction.op for instruction in self.code.instructions]

    @property
    def instruction(self) -> int | None:
        return len(self.verdicts) - 1 if self.culprit else None

    @property
    def nodes(self) -> list[str]:
        """Those of the imported graph from which the span comes."""
        sources = (self.code.document.instructions[number].source for number in self.span)
        return list(dict.fromkeys(filter(None, sources)))

    @property
    def summary(self) -> dict[str, int]:
        """How many instructions have each verdict. Those after a wrong one have none."""
        return dict.fromkeys(STATUSES, 0) | Counter(verdict.status for verdict in self.verdicts)

    def _label(self, number: int) -> str:
        source = self.code.document.instructions[number].source
        return printable(label(number, self.code.instructions[number].op) + f" from {source}" * bool(source))

    def _doubts(self) -> list[str]:
        """A hidden instruction's doubt is that of a later one, unless nothing that follows from it was shown."""
        doubts = [(n, each) for n, each in enumerate(self.verdicts) if each.status in ("unsupported", "unjudged")]
        doubts = [(n, each) for n, each in doubts if n not in self.hidden or not (self.culprit or self.unjudged)]
        return [printable(f"{v.status.upper()} {self._label(n)}: {v.detail}") for n, v in doubts[:MOST_SHOWN]]

    def _failure(self, culprit: Culprit) -> list[str]:
        ops, last = self.ops, self.span[-1]
        title = f"FAIL {label(last, ops[last])} of {len(ops)}"
        rows = [("node" + "s" * (len(self.nodes) > 1), _some(self.nodes))]
        if len(self.span) > 1:
            title += f", which ends a span of {len(self.span)} whose intermediates are not shown"
            rows.insert(0, ("span", _some([f"{number} ({ops[number]})" for number in self.span])))
        rows += [("slots", f"{_some(list(culprit.inputs))} -> {_some(culprit.code.output_slots)}")]
        rows += [("inputs", inputs_text(dict(list(culprit.shown.items())[:MOST_LISTED])))]
        return [title, *labelled(rows + verdict_rows(self.verdicts[-1], culprit.accepted_by))]

    def __str__(self) -> str:
        counts = ", ".join(f"{count} {status}" for status, count in self.summary.items() if count)
        if self.culprit:
            ending = self._failure(self.culprit)
        elif self.unjudged:
            more = f" and {len(self.unjudged) - 1} more" * (len(self.unjudged) > 1)
            ending = [f"INCOMPLETE: the result of {self._label(self.unjudged[0])}{more} was not judged: {counts}"]
        else:
            ending = [f"No instruction of {len(self.ops)} diverges: {counts or 'none was judged'}"]
            if fused := sum(self.verdicts[number].status == "pass" for number in self.hidden):
                ending.append(f"The results of {fused} were not shown, so those were judged as parts of spans")
        return "\n".join([*self._doubts(), *ending])
