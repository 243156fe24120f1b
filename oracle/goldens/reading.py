"""Open a golden folder. Nothing here plans a case or runs the reference: a set means what it stores."""

import codecs
import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from math import inf, prod
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import Struct

from opgold.oracle.backends.wire import attribute_from_json, decoded
from opgold.oracle.cases.case import Case
from opgold.oracle.cases.data.layouts import CONTIGUOUS, OVERLAPS, View
from opgold.oracle.cases.recipe import Recipe, Slot
from opgold.oracle.cases.shards import Shard
from opgold.oracle.goldens import manifest
from opgold.oracle.goldens.manifest import DATA_NAME, MANIFEST, Entry, Manifest, SetId, StoredOutput
from opgold.oracle.judging.noise import ExpectedNoise, Limits
from opgold.oracle.running.settings import Packed
from opgold.reference.arithmetic.interval import Interval
from opgold.spec.dtypes import DTYPES, Array, DType, Shape
from opgold.spec.errors import UsageError
from opgold.spec.registry import find_op
from opgold.spec.yamlfile import check_format, read_limited


class _Format(Struct):
    format: Any = None


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Any fault is a UsageError that names the file."""
    try:
        yield
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"cannot read {path}: {error}") from None


def size_of(path: Path) -> int:
    size = path.stat().st_size
    if not path.is_file():  # Opening a pipe would wait for ever.
        raise ValueError("it is not a file")
    return size


def versioned(text: bytes | memoryview, schema: Any, newest: int) -> Any:
    """Check the format first, since validation would only complain of a newer one's fields."""
    check_format({"format": decoded(text, _Format).format}, newest)
    return decoded(text, schema)


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    with reading(path):
        size_of(path)
        text = read_limited(path, manifest.MOST_MANIFEST_BYTES).removeprefix(codecs.BOM_UTF8)
        return versioned(text, Manifest, manifest.FORMAT)


class GoldenSet:
    """Opening it checks the whole manifest and every file's hash, so that damage shows before any work is done."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.manifest = folder, read_manifest(folder)
        with reading(folder / MANIFEST):
            self._check_manifest()
        for name, stated in self.manifest.files.items():
            with reading(path := folder / name):
                if (size := size_of(path)) != stated.bytes:
                    raise ValueError(f"it is cut or damaged: it has {size:,} bytes, not {stated.bytes:,}")
                with path.open("rb") as file:
                    digest = hashlib.file_digest(file, "sha256").hexdigest()
                if digest != stated.sha256:
                    raise ValueError(f"it is damaged: its hash is not the one in {MANIFEST}")

    def _check_manifest(self) -> None:
        files, set_id = self.manifest.files, SetId()
        for name in files:
            _check_name(name)
        for name, file in self.manifest.settings.programs.items():
            if file not in files or not name.isidentifier():
                raise ValueError(f"the program {name[:100]!r} is not among the files")
        if not self.manifest.cases:
            raise ValueError("it holds no cases")
        for number, text in enumerate(self.manifest.cases):
            try:
                if len(text) > manifest.MOST_CASE_BYTES:
                    raise ValueError(f"it is longer than {manifest.MOST_CASE_BYTES:,} bytes")
                entry = decoded(text, Entry)
                if entry.file not in files:
                    _check_name(entry.file)
                    raise ValueError(f"{entry.file} is not among the files")
                if max(entry.ends(), default=0) > files[entry.file].bytes:
                    raise ValueError(f"a tensor lies past the end of {entry.file}")
            except ValueError as error:
                raise ValueError(f"case {number}: {error}") from None
            set_id.add(text)
        if str(set_id) != self.manifest.id:
            raise ValueError("it is damaged or was edited: its cases do not have the hash in `id`")

    def programs(self) -> dict[str, Packed]:
        """Those among its ops. They must be registered before its cases are used."""
        with reading(self.folder):
            files = self.manifest.settings.programs.items()
            return {name: Packed(str(self.folder), (self.folder / file).read_bytes()) for name, file in files}

    def __len__(self) -> int:
        return len(self.manifest.cases)

    def numbers(self, shard: Shard) -> range:
        return range(shard.index - 1, len(self), shard.count)

    def entry(self, number: int) -> Entry:
        return decoded(self.manifest.cases[number], Entry)

    def read(self, entry: Entry, spans: list[tuple[int, int]]) -> list[bytes]:
        """Each span is a position in the case's file, and a number of bytes."""
        parts = []
        with reading(path := self.folder / entry.file), path.open("rb") as file:
            for start, count in spans:
                file.seek(start)
                parts.append(file.read(count))
                if len(parts[-1]) < count:
                    raise ValueError("it was cut while in use")
        return parts

    def case(self, entry: Entry) -> Case | None:
        """None if this version lacks the op or one of its parameters. Inputs that shared a buffer do so again."""
        try:
            params = find_op(entry.op).params
            attrs = {name: attribute_from_json(value, params[name].type) for name, value in entry.given.items()}
        except (UsageError, KeyError, TypeError):
            return None
        if not all(x.name in params for x in entry.inputs):
            return None
        buffers = self.read(entry, [(x.at, x.bytes) for x in entry.inputs])
        pairs = zip(entry.inputs, buffers, strict=True)
        views = [View(buffer, DTYPES[x.dtype], x.shape, x.strides, x.offset) for x, buffer in pairs]
        slots = tuple(
            Slot(x.name, x.shape, dtype=x.dtype, layout=x.layout if _overlaps(entry, position) else CONTIGUOUS)
            for position, x in enumerate(entry.inputs)
        )
        case = Case(Recipe(entry.op, entry.dtype, "stored", slots, attrs), views)
        case.id = entry.case
        return case

    def _array(self, entry: Entry, at: int, dtype: DType, shape: Shape) -> Array:
        (data,) = self.read(entry, [(at, prod(shape) * dtype.dtype.itemsize)])
        return np.frombuffer(data, dtype).reshape(shape)

    def interval(self, entry: Entry, output: StoredOutput) -> Interval:
        """As the reference gives it."""
        dtype, shape = DTYPES[output.dtype].real, output.numbers()
        places = output.value, output.lo, output.hi
        value, lo, hi = (self._array(entry, at, dtype, shape).astype(dtype.compute) for at in places)
        flags = np.zeros((), np.uint8) if output.flags is None else self.bytes_at(entry, output, output.flags)
        return Interval(value, lo, hi, flags)

    def bytes_at(self, entry: Entry, output: StoredOutput, at: int) -> Array:
        """One for each number of the output: its flags, or its marks."""
        return self._array(entry, at, DTYPES["u8"], output.numbers())

    def noise(self, entry: Entry, output: StoredOutput, slab: int, value: Array) -> ExpectedNoise | None:
        """`value` is that of the slab."""
        if not (output.noise and (stored := output.noise[slab])):
            return None
        dtype, shape = DTYPES[output.dtype].real.compute, output.numbers(slab)
        centre = value if stored.centre is None else self._array(entry, stored.centre, dtype, shape)
        limits = Limits(*(limit or inf for limit in (stored.largest, stored.squares, stored.slope)))
        return ExpectedNoise(
            np.where(np.isfinite(centre), centre, 0), self._array(entry, stored.scale, dtype, shape), limits
        )


def _overlaps(entry: Entry, position: int) -> bool:
    """Whether an input is a view of the first one's buffer."""
    first, x = entry.inputs[0], entry.inputs[position]
    return position > 0 and x.layout in OVERLAPS and (x.at, x.bytes, x.dtype) == (first.at, first.bytes, first.dtype)


def unknown_call(entry: Entry) -> str:
    return f"this version of opgold does not know {entry.op} as the set calls it"


def _check_name(name: str) -> None:
    if not DATA_NAME.fullmatch(name):
        outside = any(mark in name for mark in ("/", "\\", ":", ".."))
        raise ValueError(f"{name[:200]!r} {'points outside the folder' if outside else 'is no name of a golden file'}")
