"""A golden set as constant C arrays, in the types of opgold_core.h, for a device that has no files."""

import re
import struct
from collections.abc import Iterable
from hashlib import sha256
from math import isfinite, prod
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from msgspec import UNSET

from opgold.oracle.atomic import is_stream, replacing
from opgold.oracle.backends.wire import attribute_from_json
from opgold.oracle.goldens.manifest import Entry, StoredInput, StoredOutput
from opgold.oracle.goldens.reading import GoldenSet, reading
from opgold.spec.dtypes import DTYPES
from opgold.spec.errors import UsageError

BANNER = b"/* Written by `opgold golden write`."
WORDS_IN_A_LINE = 6


def _string(text: str | None) -> str:
    """Escapes are octal, since a hexadecimal one runs on. `?` may begin a trigraph."""
    if text is None:
        return "NULL"
    escaped = re.sub(rb'[^ -~]|["\\?]', lambda found: b"\\%03o" % found[0][0], text.encode())
    return f'"{escaped.decode()}"'


def _dtype(name: str) -> str:
    return f"OPGOLD_{name.upper()}"


def _struct(*fields: object) -> str:
    return "{" + ", ".join(str(field).lower() if isinstance(field, bool) else str(field) for field in fields) + "}"


def _number(value: float) -> tuple[str, str]:
    """As an int64, which wraps, and as the bits of a double."""
    whole = (int(value) + 2**63) % 2**64 - 2**63 if isfinite(value) else 0
    (bits,) = struct.unpack("<Q", struct.pack("<d", value))
    return "INT64_MIN" if whole == -(2**63) else str(whole), hex(bits)


class _Source:
    """Each method defines what an expression needs, and returns the expression. Equal arrays are defined once."""

    def __init__(self, goldens: GoldenSet, file: BinaryIO, prefix: str) -> None:
        self._goldens, self._file, self._prefix = goldens, file, prefix
        self._names: dict[bytes, str] = {}

    def _array(self, c_type: str, items: Iterable[object], key: bytes | None = None) -> str:
        """`key` stands for the items, which are then read only if the array is new."""
        if key is None:
            if not (items := list(items)):
                return "NULL"
            key = repr(items).encode()
        if (digest := sha256(c_type.encode() + key).digest()) not in self._names:
            self._names[digest] = f"{self._prefix}_{len(self._names)}_"
            self._file.write(f"static const {c_type} {self._names[digest]}[] = {{".encode())
            self._file.writelines(f"{', ' * bool(i)}{item}".encode() for i, item in enumerate(items))
            self._file.write(b"};\n")
        return self._names[digest]

    def _data(self, entry: Entry, at: object, size: int) -> str:
        """In 64-bit words, which align every dtype."""
        if not isinstance(at, int):
            return "NULL"
        (data,) = self._goldens.read(entry, [(at, size)])
        words = np.frombuffer(data + bytes(-size % 8 if size else 8), "<u8")
        starts = range(0, len(words), WORDS_IN_A_LINE)
        lines = ("\n    " + ", ".join(map(hex, words[i : i + WORDS_IN_A_LINE].tolist())) for i in starts)
        return self._array("uint64_t", lines, data)

    def _attribute(self, name: str | None, value: Any) -> str:
        if isinstance(value, list | dict):
            pairs = value.items() if isinstance(value, dict) else ((None, item) for item in value)
            return _struct(_string(name), "OPGOLD_LIST", "NULL", len(value), self._attributes(pairs), 0, 0)
        text = value if isinstance(value, str) else None
        number = attribute_from_json(value, "scalar")  # NaN and a large integer are spelled as strings.
        if isinstance(number, int | float):
            return _struct(_string(name), "OPGOLD_NUMBER", _string(text), 0, "NULL", *_number(number))
        kind = "OPGOLD_NULL" if value is None else "OPGOLD_STRING"
        return _struct(_string(name), kind, _string(text), 0, "NULL", 0, 0)

    def _attributes(self, pairs: Iterable[tuple[str | None, Any]]) -> str:
        return self._array("opgold_attribute", [self._attribute(name, value) for name, value in pairs])

    def _tensor(self, tensor: StoredInput | StoredOutput) -> tuple[object, ...]:
        return _string(tensor.name), _dtype(tensor.dtype), len(tensor.shape), self._array("size_t", tensor.shape)

    def _input(self, entry: Entry, x: StoredInput) -> str:
        strides, data = self._array("int64_t", x.strides), self._data(entry, x.at, x.bytes)
        return _struct(*self._tensor(x), strides, x.offset, x.bytes, data)

    def _slab(self, entry: Entry, y: StoredOutput, slab: int) -> str:
        box = self._array("size_t", [end for ends in y.slabs[slab] for end in ends] if y.slabs else [])
        if not (y.noise and (noise := y.noise[slab])):
            return _struct(box, "NULL", "NULL", 0, 0, 0)
        size = prod(y.numbers(slab)) * DTYPES[y.dtype].real.compute.dtype.itemsize
        limits = (limit or 0 for limit in (noise.largest, noise.squares, noise.slope))
        return _struct(box, self._data(entry, noise.centre, size), self._data(entry, noise.scale, size), *limits)

    def _output(self, entry: Entry, y: StoredOutput) -> str:
        bounds = [self._data(entry, at, y.bytes) for at in (y.value, y.lo, y.hi)]
        flags, marks = (self._data(entry, at, prod(y.numbers())) for at in (y.flags, y.marks))
        slabs = [self._slab(entry, y, slab) for slab in range(y.slab_count)] if y.slabs or y.noise else []
        is_too_old = y.marks is UNSET and self._goldens.manifest.settings.profile != "relaxed"
        return _struct(*self._tensor(y), *bounds, flags, marks, self._array("opgold_golden_slab", slabs), is_too_old)

    def case(self, entry: Entry) -> str:
        outputs = entry.outputs if entry.judge == "intervals" else []
        return _struct(
            _string(entry.case),
            _string(entry.op),
            _dtype(entry.dtype),
            f"OPGOLD_BY_{entry.judge.upper()}",
            entry.unjudged,
            entry.op in self._goldens.manifest.settings.named,
            len(entry.attrs),
            len(entry.inputs),
            len(outputs),
            outputs[0].slab_count if outputs else 0,
            self._attributes(entry.attrs.items()),
            self._array("opgold_golden_input", [self._input(entry, x) for x in entry.inputs]),
            self._array("opgold_golden_output", [self._output(entry, y) for y in outputs]),
        )


def require_replaceable(path: Path) -> None:
    if is_stream(path) and not path.is_dir():
        return
    with reading(path):
        if path.exists() and path.stat().st_size:
            with path.open("rb") as file:
                if file.read(len(BANNER)) != BANNER:
                    raise UsageError(f"{path} does not hold opgold's arrays, so it is left alone")


def write_c_arrays(goldens: GoldenSet, path: Path) -> str:
    """It returns the name of the array of cases, which comes from the file's, so that a program can hold several."""
    prefix = re.sub(r"^(?![A-Za-z])", "set_", re.sub(r"[^A-Za-z0-9]", "_", path.stem))
    guard = f"OPGOLD_SET_{prefix}"
    with replacing(path) as file:
        file.write(BANNER + f" It holds the set {goldens.manifest.id}. */\n".encode())
        file.write(f'#ifndef {guard}\n#define {guard}\n\n#include "opgold_core.h"\n\n'.encode())
        source = _Source(goldens, file, prefix)
        cases = [f"    {source.case(goldens.entry(number))},\n" for number in range(len(goldens))]
        file.write(f"\nstatic const opgold_golden {prefix}_cases[] = {{\n{''.join(cases)}}};\n".encode())
        file.write(f"#define {prefix}_case_count {len(cases)}u\n\n#endif\n".encode())
    return f"{prefix}_cases"
