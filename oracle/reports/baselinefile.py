"""A baseline's file, read and edited. It is the user's file too, so an edit changes only the values that differ."""

import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any, cast

import msgspec
import yaml

from opgold.oracle.atomic import write_whole
from opgold.oracle.backends.loading import backend_name
from opgold.oracle.reports.faults import Fault
from opgold.spec.dtypes import dtype_of
from opgold.spec.errors import UsageError, unknown
from opgold.spec.registry import find_op
from opgold.spec.schema import Strict
from opgold.spec.yamlfile import read_yaml

FORMAT = 2
MAX_BYTES = 32 << 20
KINDS = (
    *("value", "nan", "inf", "zero-sign", "imprecise", "shape", "dtype"),
    *("overwrite", "error", "no-error", "crash", "timeout", "missing"),
)
_HEADER = "# Known failures, for `opgold check --baseline`. Edit each `reason`: an update keeps it, and any comment.\n"


class Entry(Strict, kw_only=True, omit_defaults=True):
    op: str
    kind: str | None = None
    dtypes: list[str] | None = None
    backend: str | None = None
    recorded_on: str | None = None
    example: str | None = None
    faults: dict[str, Fault] | None = None  # By dtype.
    cases: dict[str, str] | None = None  # Fingerprints, under "dtype depth seed", and from format 2 the plan's digest.
    reason: str  # It comes last, so that an entry that is cut short is refused, not taken to cover more.

    @property
    def is_recorded(self) -> bool:
        """Otherwise it was written by hand, and covers every failure in its scope."""
        return bool(self.cases or self.faults or self.recorded_on)

    @property
    def owner(self) -> str | None:
        return self.backend or self.recorded_on

    def lists(self, dtype: str) -> dict[str, set[str]]:
        return {key: set(marks.split()) for key, marks in (self.cases or {}).items() if key.split()[0] == dtype}


class _File(Strict):
    format: int = FORMAT
    known: list[Entry] | None = None


def _op_name(name: str) -> str:
    if name.startswith("fused:"):  # A traced function is an op only once it has been given to `check`.
        return name
    with suppress(UsageError):
        find_op(name)
        return name
    find_op(name.lower())
    return name.lower()


def _cleaned(entry: Entry) -> Entry:
    entry.op, entry.kind = entry.op.strip(), entry.kind and entry.kind.strip().lower()
    with suppress(*[UsageError] * entry.is_recorded):  # It may be of a program that this run does not check.
        entry.op = _op_name(entry.op)
    if entry.kind not in (None, *KINDS):
        raise UsageError(unknown("kind", entry.kind, KINDS))
    if not entry.reason.strip():
        raise UsageError(f"the entry for {entry.op} needs a reason")
    entry.dtypes = entry.dtypes and [dtype_of(dtype).name for dtype in entry.dtypes]
    entry.backend = entry.backend and backend_name(entry.backend)
    entry.faults = {dtype_of(dtype).name: fault for dtype, fault in (entry.faults or {}).items()} or None
    cases = {}
    for key, marks in (entry.cases or {}).items():
        words = key.lower().split()
        if len(words) not in (3, 4) or not re.fullmatch(r"(\s*[0-9a-f]{6}\b)*\s*", marks.lower()):
            raise UsageError(f"the cases of {entry.op} under {key!r} are damaged; delete that line, and update")
        cases[" ".join([dtype_of(words[0]).name, *words[1:]])] = marks.lower()
    entry.cases = cases or None
    return entry


def read_entries(path: Path) -> list[Entry]:
    file = read_yaml(path, cast(type[_File], _File | None), FORMAT, MAX_BYTES) or _File()  # It may be empty.
    try:
        return [_cleaned(entry) for entry in file.known or ()]
    except UsageError as error:
        raise UsageError(f"cannot use {path}: {error}") from None


def _node(value: Any) -> Any:
    """Lists of short words, and limits, go on one line."""
    from ruamel.yaml.comments import CommentedMap, CommentedSeq

    node: CommentedMap | CommentedSeq
    if isinstance(value, dict):
        node = CommentedMap({key: _node(item) for key, item in value.items()})
        is_short = all(isinstance(item, float) for item in value.values())
    elif isinstance(value, list):
        node, is_short = CommentedSeq(value), len(str(value)) < 80
    else:
        return value
    if is_short:
        node.fa.set_flow_style()
    return node


def _edit(node: Any, old: dict[str, Any], new: dict[str, Any]) -> None:
    for key in old.keys() - new.keys():
        node.pop(key, None)
    for position, (key, value) in enumerate(new.items()):
        if key not in node:
            node.insert(min(position, max(len(node) - 1, 0)), key, _node(value))
        elif isinstance(value, dict) and old.get(key) and list(node[key] or ()) == list(old[key]):
            _edit(node[key], old[key], value)
        elif value != old.get(key) or key == "backend":  # Its spelling may hold the values of variables.
            node[key] = _node(value)


def _comments(text: str) -> list[tuple[int, str]]:
    """With their lines. A comment is whatever the scanner passes over."""
    found = []
    tokens: Iterator[Any] = yaml.scan(text, yaml.SafeLoader)
    for before, after in pairwise(tokens):
        gap = text[before.end_mark.index : after.start_mark.index].split("\n")
        found += [(before.end_mark.line + n, line.strip()) for n, line in enumerate(gap) if "#" in line]
    return found


def _key_lines(text: str) -> list[dict[str, int]]:
    """Of each entry."""
    root: Any = yaml.compose(text, yaml.SafeLoader)
    entries = [entry for key, known in (root.value if root else ()) if key.value == "known" for entry in known.value]
    return [{key.value: key.start_mark.line for key, _ in entry.value} for entry in entries]


def _with_comments(text: str, original: str, kept: list[int]) -> str:
    """The editor drops a comment with the value before it. Put each back, above the next key that is still there.

    `kept` has the positions in `original` of the entries that are left.
    """
    present, lines = Counter(comment for _, comment in _comments(text)), text.split("\n")[:-1]
    before = _key_lines(original) if kept else []
    pairs = zip((before[position] for position in kept), _key_lines(text), strict=False)
    places = [(old[key], new[key]) for old, new in pairs for key in old if key in new]
    lost = Counter(comment for _, comment in _comments(original)) - present
    for line, comment in reversed(_comments(original)):
        if lost[comment] > 0:
            lost[comment] -= 1
            place = next((place for start, place in places if start >= line), text.count("\n"))
            below = lines[place] if place < len(lines) else ""
            lines.insert(place, below.removesuffix(below.lstrip()) + comment)
    return "\n".join(lines) + "\n"


def write_entries(path: Path, old: list[Entry], new: list[Entry | None]) -> None:
    """`new` has what each of `old` has become, or None, and then any further entries."""
    from ruamel.yaml import YAML, YAMLError

    editor, text = YAML(), io.StringIO()
    editor.preserve_quotes, editor.width = True, 1 << 30
    data = path.read_bytes() if path.exists() else _HEADER.encode()
    original = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig").replace("\r\n", "\n")
    try:
        document = editor.load(original)
        if document is None:
            document = editor.load("\n".join([*(comment for _, comment in _comments(original)), "known:"]))
    except YAMLError as error:
        raise UsageError(f"cannot update {path}: {error}") from None
    if "format" in document:
        document["format"] = FORMAT
    else:
        document.insert(0, "format", FORMAT)
    if not old:
        document["known"] = []
    known = document["known"]
    if old and not known.fa.flow_style():  # Comments keep their columns, so the entries must too.
        column = max(known.lc.item(0)[1], 2)
        editor.indent(sequence=column, offset=column - 2)
    for position in reversed(range(len(old))):
        if new[position] is None:
            del known[position]
        else:
            _edit(known[position], *msgspec.to_builtins([old[position], new[position]]))
    known.extend(_node(msgspec.to_builtins(entry)) for entry in new[len(old) :])
    if not known:
        document["known"] = _node([])
    editor.dump(document, text)
    kept = [position for position in range(len(old)) if new[position]]
    write_whole(path, _with_comments(text.getvalue(), original, kept))
