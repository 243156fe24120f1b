"""The form of manifest.json, format 1. Fields may be added; none may change its meaning."""

import json
import re
from collections.abc import Callable, Iterator
from hashlib import sha256
from math import prod
from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Raw, Struct, UnsetType
from msgspec.structs import replace

from opgold.oracle.backends.wire import Count, Input, Output, known_dtype
from opgold.reference.arithmetic.model import Profile

FORMAT = 1
MANIFEST = "manifest.json"
MOST_MANIFEST_BYTES = 1 << 28
MOST_CASE_BYTES = 1 << 20
MOST_ELEMENTS = 1 << 28
MOST_NESTING = 16
# A name holds part of the content's hash, so a new set never writes over a file that the old one needs.
DATA_NAME = re.compile(r"[a-z0-9_-]{1,100}-[0-9a-f]{12}\.safetensors")


class StoredInput(Input):
    at: Count
    layout: str

    def __post_init__(self) -> None:
        size = known_dtype(self.dtype).dtype.itemsize
        if len(self.strides) != len(self.shape) or any(abs(stride) > 1 << 40 for stride in self.strides):
            raise ValueError(f"the strides of {self.name} do not fit its shape")
        reaches = [(extent - 1) * stride for extent, stride in zip(self.shape, self.strides, strict=True)]
        first, last = (self.offset + sum(pick(reach, 0) for reach in reaches) for pick in (min, max))
        if self.offset * size > self.bytes or (all(self.shape) and not 0 <= first <= last < self.bytes // size):
            raise ValueError(f"{self.name} reaches outside its buffer")


class Rounding(Struct):
    """Where the marks of the test for truncation lie, and the number of each element's slab, if there are several."""

    marks: Count
    parts: Count | None


class StoredOutput(Output):
    name: str
    value: Count
    lo: Count
    hi: Count
    flags: Count | None
    rounding: Rounding | UnsetType | None = UNSET  # None if the test can find nothing, and absent if nothing is said.

    @property
    def components(self) -> int:
        """How many real numbers it holds. Each has a byte of flags."""
        return prod(self.shape) * (2 if self.dtype.startswith("complex") else 1)


def _nests_too_deeply(value: Any, levels: int) -> bool:
    if not isinstance(value, list | dict):
        return False
    items = value.values() if isinstance(value, dict) else value
    return not levels or any(_nests_too_deeply(item, levels - 1) for item in items)


class Entry(Struct, omit_defaults=True):
    """A case as `exec:` describes it, with what judges it. Positions count bytes from the start of `file`."""

    case: str
    op: str
    dtype: str
    attrs: dict[str, Any]
    given: dict[str, Any]
    inputs: list[StoredInput]
    outputs: list[StoredOutput]
    judge: Literal["intervals", "verify", "refusal"]
    unjudged: bool
    file: str
    profile: Profile | None = None  # The judge of a case that is marked `verify` may need it.

    def __post_init__(self) -> None:
        if _nests_too_deeply([self.attrs, self.given], MOST_NESTING + 2):
            raise ValueError(f"an attribute nests deeper than {MOST_NESTING} levels")
        if any(prod(filter(None, each.shape)) > MOST_ELEMENTS for each in self.inputs):
            raise ValueError(f"an input has more than {MOST_ELEMENTS:,} elements")

    def ends(self) -> Iterator[int]:
        yield from (each.at + each.bytes for each in self.inputs)
        for output in self.outputs:
            yield max(output.value, output.lo, output.hi) + output.bytes
            if output.flags is not None:
                yield output.flags + output.components
            if isinstance(rounding := output.rounding, Rounding):
                yield rounding.marks + output.components
                yield 0 if rounding.parts is None else rounding.parts + 2 * output.components

    def placed(self, file: str, position: Callable[[int], int]) -> "Entry":
        """With each position replaced."""
        inputs = [replace(each, at=position(each.at)) for each in self.inputs]
        outputs = []
        for output in self.outputs:
            places = {field: getattr(output, field) for field in ("value", "lo", "hi", "flags")}
            moved = replace(output, **{field: position(at) for field, at in places.items() if at is not None})
            if isinstance(old := output.rounding, Rounding):
                moved.rounding = Rounding(position(old.marks), None if old.parts is None else position(old.parts))
            outputs.append(moved)
        return replace(self, inputs=inputs, outputs=outputs, file=file)


class DataFile(Struct):
    bytes: Count
    sha256: str
    crc32: Count  # For readers that have no SHA-256 at hand.


class Settings(Struct, omit_defaults=True):
    opgold: str
    profile: str
    depth: str
    seed: Annotated[str, Meta(pattern="^[0-9]{1,100}$")]  # It may be past 2^53.
    shard: str = "1/1"
    named: list[str] = []  # Ops that were asked for by name, and so must be judged.
    digests: dict[str, str] = {}  # What sets that are shards of one another have in common.


class Manifest(Struct):
    format: int
    settings: Settings
    cases: list[Raw]  # Decoded one at a time, so that memory stays flat.
    files: dict[str, DataFile]
    left_out: Count
    id: str


class SetId:
    """A hash of the cases, which name their files by content. Laying the JSON out anew does not change it."""

    def __init__(self) -> None:
        self._digest = sha256()

    def add(self, case: bytes | Raw) -> None:
        self._digest.update(json.dumps(json.loads(bytes(case)), sort_keys=True).encode())

    def __str__(self) -> str:
        return self._digest.hexdigest()[:32]
