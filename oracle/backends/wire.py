"""Cases and answers as JSON and bytes, which `exec:` and golden folders share. docs/backends.md fixes the form."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta, Struct

from opgold.oracle.backends.arrays import view_of
from opgold.oracle.backends.saving import saved_tensors
from opgold.oracle.cases.case import Case
from opgold.oracle.cases.data.layouts import View
from opgold.oracle.cases.recipe import INDEX_WORDS, Place
from opgold.spec.binding import with_defaults
from opgold.spec.call import Call, is_tensor
from opgold.spec.dtypes import BOOL, DTYPES, Array, DType, dtype_of
from opgold.spec.errors import OpError

MOST_RANK = 32
MOST_LINE_BYTES = 1 << 20
MOST_ANSWER_BYTES = 1 << 32

Count = Annotated[int, Meta(ge=0, le=1 << 40)]
Extents = Annotated[tuple[Count, ...], Meta(max_length=MOST_RANK)]

_SPELLED_FLOATS = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}
_SPELLED_INTEGER = re.compile(r"-?[0-9]{16,20}")


def attribute_to_json(value: Any) -> Any:
    """Many JSON libraries refuse NaN, and round an integer past 2^53, so those are strings."""
    if isinstance(value, tuple | list):
        return [attribute_to_json(item) for item in value]
    if isinstance(value, dict):
        return attributes_to_json(value)
    if isinstance(value, complex):
        return attributes_to_json({"re": value.real, "im": value.imag})
    if isinstance(value, slice):
        return attributes_to_json({"start": value.start, "stop": value.stop, "step": value.step})
    if isinstance(value, np.generic):
        return attribute_to_json(value.item())
    if isinstance(value, float) and not math.isfinite(value):
        return _SPELLED_FLOATS[str(value)]
    if isinstance(value, DType) or (isinstance(value, int) and abs(value) > 2**53):
        return str(value)
    if value is Place.TENSOR or is_tensor(value):
        return "tensor"
    return "..." if value is Ellipsis else value


def attribute_from_json(value: Any, kind: str) -> Any:
    """The inverse, for a parameter of this type."""
    if isinstance(value, list):
        return (list if kind == "value" else tuple)(attribute_from_json(item, kind) for item in value)
    if isinstance(value, dict):
        parts = {key: attribute_from_json(item, kind) for key, item in value.items()}
        if kind == "index":
            return slice(parts["start"], parts["stop"], parts["step"])
        return parts if kind == "value" else complex(parts["re"], parts["im"])
    if not isinstance(value, str) or kind == "text":
        return value
    if value in _SPELLED_FLOATS.values():
        return float(value)
    if _SPELLED_INTEGER.fullmatch(value):
        return int(value)
    return INDEX_WORDS.get(value, value) if kind == "index" else value


def attributes_to_json(attributes: Mapping[str, Any]) -> dict[str, Any]:
    return {name: attribute_to_json(value) for name, value in attributes.items()}


def known_dtype(name: str) -> DType:
    if name not in DTYPES:
        raise ValueError(f"there is no dtype {name[:40]!r}")
    return DTYPES[name]


class Input(Struct):
    """A view of a buffer."""

    name: str
    dtype: str
    shape: Extents
    strides: tuple[int, ...]
    offset: Count
    bytes: Count


class Output(Struct):
    """A row-major tensor."""

    dtype: str
    shape: Extents
    bytes: Count

    def __post_init__(self) -> None:
        size = known_dtype(self.dtype).dtype.itemsize
        if math.prod(filter(None, self.shape)) > 1 << 40:
            raise ValueError(f"the shape {list(self.shape)} is too large")
        if self.bytes != (needed := math.prod(self.shape) * size):
            raise ValueError(f"{self.dtype}{list(self.shape)} takes {needed} bytes, not {self.bytes}")

    def over(self, data: Any, start: int = 0) -> Array:
        raw: Array = np.frombuffer(data, np.uint8, self.bytes, start)
        if self.dtype == BOOL:
            raw = raw != 0
        elif (bits := DTYPES[self.dtype].bits) < 8:
            raw = raw & (1 << bits) - 1
        return np.require(raw.view(DTYPES[self.dtype].dtype), requirements="A").reshape(self.shape)


class Request(Struct):
    case: str
    op: str
    attrs: dict[str, Any]
    inputs: Sequence[Input]


class Reply(Struct, omit_defaults=True, kw_only=True):
    outputs: list[Output] | None = None
    unsupported: str | None = None
    error: str | None = None

    def __post_init__(self) -> None:
        if [self.outputs, self.unsupported, self.error].count(None) != 2:
            raise ValueError("it must have exactly one of `outputs`, `unsupported` and `error`")
        if self.size > MOST_ANSWER_BYTES:
            raise ValueError(f"its outputs are larger than {MOST_ANSWER_BYTES:,} bytes")

    @property
    def size(self) -> int:
        """How many bytes follow the line."""
        return sum(output.bytes for output in self.outputs or ())

    def arrays(self, data: Any) -> list[Array]:
        arrays, start = [], 0
        for output in self.outputs or ():
            arrays.append(output.over(data, start))
            start += output.bytes
        return arrays


def output_of(array: Array) -> Output:
    return Output(dtype_of(array.dtype).name, array.shape, array.nbytes)


def decoded(text: Any, schema: Any) -> Any:
    """Any fault is a ValueError that says what it is."""
    try:
        return msgspec.json.decode(text, type=schema)
    except msgspec.MsgspecError as error:
        raise ValueError(str(error)) from None
    except RecursionError:
        raise ValueError("it nests too deeply") from None


def request_of(case_id: str, call: Call, views: Iterable[tuple[str, View]]) -> tuple[Request, list[bytes]]:
    """A call's description, and its buffers in the order of the op's parameters. An absent tensor is left out."""
    params = call.op.params
    views = [*views, *((name, view_of(x)) for name, x in saved_tensors(call).items())]
    ordered = sorted(views, key=lambda pair: list(params).index(pair[0]))
    tensors = {name for name, _ in ordered}
    attrs = {
        name: value
        for name, value in call.written.items()
        if params[name].type == "index" or not (name in tensors or (params[name].takes_tensors and value is None))
    }
    inputs = [Input(name, x.dtype.name, x.shape, x.strides, x.offset, len(x.buffer)) for name, x in ordered]
    return Request(case_id, call.name, attributes_to_json(attrs), inputs), [view.buffer for _, view in ordered]


def request_for(case: Case, bound: Call | OpError) -> tuple[Request, list[bytes]]:
    call = with_defaults(case.recipe.name, case.arguments()) if isinstance(bound, OpError) else bound
    return request_of(case.id, call, zip((slot.param for slot in case.recipe.slots), case.views, strict=True))
