"""The OUTPUTS folder: for each case a file with the `exec:` answer, whose line also says what it answers."""

import json
import os
import re
from pathlib import Path
from typing import Literal

from msgspec.json import encode

from opgold.oracle.atomic import replacing
from opgold.oracle.backends.environment import Secrets, public_name
from opgold.oracle.backends.wire import MOST_LINE_BYTES, Reply
from opgold.oracle.goldens.manifest import Entry
from opgold.oracle.goldens.reading import GoldenSet, reading, size_of, versioned
from opgold.oracle.judging.verdict import Verdict, failure
from opgold.spec.dtypes import Array
from opgold.spec.errors import UsageError

FORMAT = 1
OUTPUT_NAME = re.compile(r"[0-9]{6,}\.out")
_CUT_LINE = re.compile(rb'(\{\s*("(outputs|unsupported|error|format|set|case|backend)".*|"[a-z]*)?)?')


class Saved(Reply, omit_defaults=True, kw_only=True):
    format: int
    set: str
    case: str
    backend: str = ""
    # What only the runner can see. It goes with `error`.
    kind: Literal["error", "shape", "dtype", "overwrite", "no-error", "crash", "timeout", "missing"] = "error"
    defined: bool = False  # The user's own file has a function for the op.
    similar: str = ""  # Or else a function whose name may be a misspelling of it.
    simulated: bool = False
    withheld: bool = False
    overlap: bool = False  # With `error`: it refused operands that shared memory, as it may.
    sources: dict[str, str] | None = None  # What the answer came from, for `--resume`.
    seal: str = ""  # Of the environment values that `backend` leaves out.

    def make_public(self) -> None:
        """Whatever wrote the line may have left a command's environment values in it."""
        if (name := public_name(self.backend)) != self.backend:
            hidden, self.backend = Secrets(self.backend).hidden, name
            self.error, self.unsupported = (text and hidden(text) for text in (self.error, self.unsupported))


def is_answer(path: Path) -> bool:
    """Whether a file is an answer to any set, or the start of one, and so not the user's own."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        line = file.readline(MOST_LINE_BYTES + 1)
    try:
        fields = json.loads(line)
    except (ValueError, RecursionError):
        return bool(_CUT_LINE.fullmatch(line)) and not line.endswith(b"\n")
    return isinstance(fields, dict) and fields.keys() >= {"format", "set", "case"}


class Outputs:
    def __init__(self, folder: Path, goldens: GoldenSet) -> None:
        self.folder, self._set = folder, goldens.manifest.id

    def path(self, number: int) -> Path:
        """Named by position, since ids are too long and too odd for file systems."""
        return self.folder / f"{number:06}.out"

    def save(self, number: int, saved: Saved, arrays: list[Array]) -> None:
        with replacing(self.path(number)) as file:
            file.write(encode(saved) + b"\n")
            file.writelines(array.tobytes() for array in arrays)

    def heading(self, path: Path) -> tuple[Saved, int] | None:
        """The file's line and its length, or None if the file is absent or cut within it."""
        with reading(path):
            if not path.exists() or not size_of(path):
                return None
            with path.open("rb") as file:
                line = file.readline(MOST_LINE_BYTES + 1)
            if len(line) > MOST_LINE_BYTES:
                raise ValueError(f"its first line is longer than {MOST_LINE_BYTES:,} bytes")
            if not line.endswith(b"\n"):
                return None
            saved = versioned(line, Saved, FORMAT)
            if saved.set != self._set:
                raise ValueError(f"it was made from another golden set, {saved.set[:40]}, and this one is {self._set}")
        saved.make_public()
        return saved, len(line)

    def load(self, number: int, entry: Entry) -> tuple[Saved, list[Array]] | Verdict:
        path = self.path(number)
        if not (found := self.heading(path)):
            return failure("missing", f"{path.name} is cut short" if path.exists() else f"there is no {path.name}")
        saved, start = found
        with reading(path):
            if saved.case != entry.case:
                raise ValueError(f"it answers {saved.case[:300]}, but case {number} is {entry.case}")
            if (size := size_of(path) - start) < saved.size:
                return failure("missing", f"{path.name} is cut short: its outputs have {size} of {saved.size} bytes")
            if size > saved.size:
                raise ValueError(f"it is damaged: {size} bytes follow its line, which states {saved.size}")
            with path.open("rb") as file:
                file.seek(start)
                return saved, saved.arrays(file.read())

    def backend(self, numbers: range) -> str:
        """The one that answered these cases. Reading every line also finds a set whose positions we do not share."""
        with reading(self.folder):
            names = sorted(filter(OUTPUT_NAME.fullmatch, os.listdir(self.folder)))
        headings = ((int(Path(name).stem), self.heading(self.folder / name)) for name in names)
        backends = sorted({found[0].backend for number, found in headings if found and number in numbers} - {""})
        if len(backends) > 1:
            raise UsageError(
                f"{self.folder} holds answers of both {backends[0][:200]} and {backends[1][:200]}; "
                "run every shard on one backend, or verify each with --shard"
            )
        return "".join(backends)
