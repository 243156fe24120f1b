"""The form of manifest.json. Fields may be added, and none may change its meaning.

A field that can fail an answer needs a new format, since an older reader would ignore it and pass that answer.
"""

import json
import re
from collections.abc import Callable, Iterator
from hashlib import sha256
from math import prod
from typing import Annotated, Any, Literal, TypeVar

from msgspec import UNSET, Meta, Raw, Struct, UnsetType
from msgspec.structs import replace

from opgold.oracle.backends.wire import Count, Input, Output, known_dtype
from opgold.reference.arithmetic.model import Profile
from opgold.spec.dtypes import DTYPES, Shape
from opgold.spec.regions import Region

# A set states the oldest format whose readers judge it in full.
INTERVALS_FORMAT, FORMAT = 1, 2
MANIFEST = "manifest.json"
MOST_MANIFEST_BYTES = 1 << 28
MOST_CASE_BYTES = 1 << 20
MOST_ELEMENTS = 1 << 28
MOST_NESTING = 16
# A name holds part of the content's hash, so a new set never writes over a file that the old one needs.
DATA_NAME = re.compile(r"[a-z0-9_-]{1,100}-[0-9a-f]{12}\.safetensors")
# A flag beside those of the intervals: the number may be so far off that its error says nothing of accuracy.
UNMEASURED = 64

Limit = Annotated[float, Meta(gt=0)] | None  # None if there is no limit.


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


class Noise(Struct):
    """What the noise test needs for one slab of an output."""

    centre: Count | None  # None if it is the output's value.
    scale: Count
    largest: Limit
    squares: Limit
    slope: Limit


class StoredOutput(Output, omit_defaults=True):
    name: str
    value: Count
    lo: Count
    hi: Count
    flags: Count | None
    slabs: tuple[list[tuple[Count, Count]], ...] = ()  # If there are several: their start and stop on each axis.
    # For these two tests, None means that the test can find nothing. An older set says nothing of them.
    marks: Count | UnsetType | None = UNSET
    noise: list[Noise | None] | UnsetType | None = UNSET

    def __post_init__(self) -> None:
        super().__post_init__()
        for slab in self.slabs:
            pairs = zip(slab, self.shape, strict=False)
            if len(slab) != len(self.shape) or not all(start <= stop <= extent for (start, stop), extent in pairs):
                raise ValueError(f"a slab does not fit the shape of {self.name}")
        if isinstance(self.noise, list) and (len(self.noise) != self.slab_count or not DTYPES[self.dtype].inexact):
            raise ValueError(f"the noise does not fit {self.name}")

    @property
    def slab_count(self) -> int:
        return len(self.slabs) or 1

    def region(self, slab: int) -> Region:
        return tuple(slice(*ends) for ends in self.slabs[slab]) if self.slabs else ()

    def numbers(self, slab: int | None = None) -> Shape:
        """The shape of its real numbers, or of one slab's. A complex element has two, on a further axis."""
        shape = tuple(stop - start for start, stop in self.slabs[slab]) if self.slabs and slab is not None else None
        return (self.shape if shape is None else shape) + (2,) * self.dtype.startswith("complex")

    def ends(self) -> Iterator[int]:
        yield max(self.value, self.lo, self.hi) + self.bytes
        yield from (at + prod(self.numbers()) for at in (self.flags, self.marks) if isinstance(at, int))
        width = DTYPES[self.dtype].real.compute.dtype.itemsize
        for slab, noise in enumerate(self.noise or ()):
            if noise:
                yield max(noise.centre or 0, noise.scale) + width * prod(self.numbers(slab))


Placed = TypeVar("Placed", bound=Struct)


def _placed(holder: Placed, fields: str, position: Callable[[int], int]) -> Placed:
    places = {field: getattr(holder, field) for field in fields.split()}
    return replace(holder, **{field: position(at) for field, at in places.items() if isinstance(at, int)})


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
    judged: Count | None = None  # How many numbers of the outputs a pass says something of.
    profile: Profile | None = None  # The judge of a case that is marked `verify` may need it.

    def __post_init__(self) -> None:
        if _nests_too_deeply([self.attrs, self.given], MOST_NESTING + 2):
            raise ValueError(f"an attribute nests deeper than {MOST_NESTING} levels")
        if any(prod(filter(None, each.shape)) > MOST_ELEMENTS for each in self.inputs):
            raise ValueError(f"an input has more than {MOST_ELEMENTS:,} elements")
        if len({output.slab_count for output in self.outputs}) > 1:
            raise ValueError("its outputs differ in their number of slabs")

    def ends(self) -> Iterator[int]:
        yield from (each.at + each.bytes for each in self.inputs)
        for output in self.outputs:
            yield from output.ends()

    def placed(self, file: str, position: Callable[[int], int]) -> "Entry":
        """With each position replaced."""
        outputs = [_placed(output, "value lo hi flags marks", position) for output in self.outputs]
        for output in outputs:
            if output.noise:
                output.noise = [each and _placed(each, "centre scale", position) for each in output.noise]
        return replace(self, inputs=[_placed(each, "at", position) for each in self.inputs], outputs=outputs, file=file)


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
    programs: dict[str, str] = {}  # For an op that is a user's program, the data file that holds it.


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
