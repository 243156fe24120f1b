"""The form of a program's file. docs/programs.md explains each field."""

import json
from collections.abc import Mapping
from math import prod
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np

from opgold.oracle.atomic import write_whole
from opgold.oracle.backends.wire import Extents, Output, attribute_from_json, attribute_to_json
from opgold.oracle.programs.tensorfiles import as_declared, file_beside, write_safetensors
from opgold.spec.call import Meta, describe
from opgold.spec.dtypes import BOOL, Array, Kind, dtype_of
from opgold.spec.errors import UsageError
from opgold.spec.yamlfile import check_format, read_yaml, yaml_text

FORMAT = 1
ONNX, WEIGHTS = ".onnx", ".safetensors"
MOST_BYTES = 16 << 20
MOST_INSTRUCTIONS = 20_000
MOST_NODES = 50 * MOST_INSTRUCTIONS
# A larger constant is written as its bytes.
MOST_LISTED = 64

SlotName = Annotated[int, msgspec.Meta(ge=0)] | str


class _Part(msgspec.Struct, forbid_unknown_fields=True, kw_only=True, omit_defaults=True):
    """A mistyped key is an error."""


class Declared(_Part, kw_only=True):
    dtype: str
    shape: Extents

    @property
    def meta(self) -> Meta:
        return Meta(self.shape, dtype_of(self.dtype).dtype)


class Input(Declared, kw_only=True):
    between: tuple[float, float] | None = None


class Constant(Declared, kw_only=True):
    """One with neither `data` nor `base64` is among the program's weights."""

    data: Any = None
    base64: bytes | None = None

    @classmethod
    def of(cls, array: Array) -> "Constant":
        dtype = dtype_of(array.dtype)
        if array.size > MOST_LISTED:
            return cls(dtype=dtype.name, shape=array.shape, base64=array.tobytes())
        return cls(dtype=dtype.name, shape=array.shape, data=attribute_to_json(array.reshape(-1).tolist()))

    def array(self, weight: Array | None = None) -> Array:
        dtype = dtype_of(self.dtype)
        if weight is not None and self.data is None and self.base64 is None:
            if ((weight := as_declared(weight, self.meta)).shape, weight.dtype) != self.meta:
                raise ValueError(f"it is {describe(self.meta)}, but the weights have {describe(weight)}")
            return weight
        if (self.data is None) == (self.base64 is None):
            raise ValueError("it needs one of `data` and `base64`, or a tensor of its name in the `weights` file")
        if self.base64 is not None:
            return Output(dtype.name, self.shape, len(self.base64)).over(self.base64)
        numbers = np.array(attribute_from_json(self.data, "scalar"), object).reshape(-1).tolist()
        if len(numbers) != prod(self.shape):
            raise ValueError(f"its shape has {prod(self.shape)} elements, but its data has {len(numbers)}")
        types = (bool, int, float, complex)[: max(dtype.kind, Kind.INTEGER) + 1]
        for number in numbers:
            if type(number) not in types or not (dtype.inexact or dtype.bounds[0] <= number <= dtype.bounds[1]):
                raise ValueError(f"{number!r:.40} is not a value of {dtype}")
        with np.errstate(over="ignore"):
            wide = np.array(numbers, np.float64 if dtype.kind is Kind.FLOAT else BOOL if dtype is BOOL else dtype)
            return wide.astype(dtype).reshape(self.shape)


class Written(_Part, kw_only=True):
    """An instruction, as the file has it."""

    op: str
    inputs: list[SlotName] | dict[str, SlotName | list[SlotName]] = []
    attrs: dict[str, Any] = {}
    outputs: list[SlotName] = []
    last_use: list[bool] | None = None
    dtype: str | None = None
    output_shapes: list[list[Any]] | None = None
    source: str | None = None  # What it was imported from, such as a graph's node.


class Document(_Part, kw_only=True):
    format: int
    dialect: str | None = None
    n_slots: int | None = None
    weights: str | None = None
    inputs: dict[SlotName, Input] = {}
    constants: dict[SlotName, Constant] = {}
    instructions: Annotated[list[Written], msgspec.Meta(max_length=MOST_INSTRUCTIONS)]
    outputs: list[SlotName]


def read_document(path: Path) -> Document:
    return read_yaml(path, Document, FORMAT, MOST_BYTES, MOST_NODES)


def weights_file(path: Path, document: Document) -> Path | None:
    return None if document.weights is None else file_beside(path, document.weights)


def document_of(mapping: Mapping[str, Any]) -> Document:
    try:
        check_format(mapping, FORMAT)
        if mapping.get("weights") is not None:
            raise ValueError("only a program that is loaded from a file can have `weights`")
        return msgspec.convert(mapping, Document, strict=False)
    except (msgspec.ValidationError, ValueError) as error:
        raise UsageError(f"this is not a program: {error}") from None


def _line(value: dict[str, Any] | list[str]) -> str:
    return yaml_text(value, one_line=True).strip()


def _yaml_lines(key: str, value: Any) -> list[str]:
    """One line for each tensor and instruction."""
    if key == "instructions" and value:
        return [f"{key}:", *(f"  - {_line(item)}" for item in value)]
    if isinstance(value, dict):
        return [f"{key}:", *(f"  {_line([name])[1:-1]}: {_line(item)}" for name, item in value.items())]
    return [_line({key: value})[1:-1]]


def plain_document(document: Document) -> dict[str, Any]:
    return json.loads(json.dumps(msgspec.to_builtins(document)))


def write_document(path: Path, document: Document, weights: Mapping[str, Array] | None = None) -> None:
    """The weights go into a file of their own, beside it. So do constants that would fill the text."""
    if path.suffix.lower() == ONNX:
        raise UsageError(f"cannot write {path}: a program is saved as YAML or JSON")
    inline = {slot: each for slot, each in document.constants.items() if each.base64}
    if sum(len(each.base64 or b"") for each in inline.values()) > MOST_BYTES // 2:
        weights = {**(weights or {}), **{str(slot): each.array() for slot, each in inline.items()}}
        moved = {slot: Constant(dtype=each.dtype, shape=each.shape) for slot, each in inline.items()}
        document = msgspec.structs.replace(document, constants=document.constants | moved)
    document = msgspec.structs.replace(document, weights=f"{path.name}{WEIGHTS}" if weights else None)
    plain = plain_document(document)
    if path.suffix.lower() == ".json":
        text = json.dumps(attribute_to_json(plain), ensure_ascii=False)
    else:
        text = "\n".join(line for key, value in plain.items() for line in _yaml_lines(key, value))
    if len(text.encode()) >= MOST_BYTES or len(document.instructions) > MOST_INSTRUCTIONS:
        limits = f"{MOST_BYTES:,} bytes and {MOST_INSTRUCTIONS:,} instructions"
        raise UsageError(f"cannot write {path}: a program's file holds at most {limits}")
    if weights:
        write_safetensors(path.with_name(f"{path.name}{WEIGHTS}"), weights)
    write_whole(path, text + "\n")
