"""The OUTPUTS folder: for each case a file with the `exec:` answer, whose line also says what it answers."""

import os
import re
from pathlib import Path
from typing import Literal

from msgspec.json import encode

from opgold.oracle.atomic import replacing
from opgold.oracle.goldens.manifest import Entry
from opgold.oracle.goldens.reading import GoldenSet, reading, size_of, versioned
from opgold.oracle.verdict import Verdict, failure
from opgold.oracle.wire import MOST_LINE_BYTES, Reply
from opgold.spec.dtypes import Array

OUTPUT_NAME = re.compile(r"[0-9]{6,}\.out")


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
            saved = versioned(line, Saved)
            if saved.set != self._set:
                raise ValueError(f"it was made from another golden set, {saved.set[:40]}, and this one is {self._set}")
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

    def backend(self) -> str:
        """As the first whole line names it. Reading that also finds another set whose positions we do not share."""
        with reading(self.folder):
            names = sorted(filter(OUTPUT_NAME.fullmatch, os.listdir(self.folder)))
        headings = filter(None, (self.heading(self.folder / name) for name in names))
        return next((saved.backend for saved, _ in headings), "")
