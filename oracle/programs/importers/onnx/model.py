"""An ONNX model. It gives a program for each choice of lengths for its dynamic axes."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx

from opgold.oracle.cases.templates import evaluated
from opgold.oracle.programs.building import built
from opgold.oracle.programs.code import Code, MisfitError, ProgramError
from opgold.oracle.programs.importers.onnx.files import dtype_of_code, external_tensors, file_of, read_into
from opgold.oracle.programs.importers.onnx.graph import Walk, check_operators, initializers
from opgold.oracle.programs.tracing import Symbol
from opgold.spec.call import Meta, describe
from opgold.spec.dtypes import Shape, dtype_of
from opgold.spec.errors import UsageError, unknown

# For a dynamic axis that is given no length: those of a first axis and of any other, until the graph accepts them.
USUAL_LENGTHS = ((2, 16), (1, 16), (1, 64), (1, 224), (1, 1))
MOST_KEPT = 8
_SUM = re.compile(r"\s*([A-Za-z_]\w*|[1-9]\d*)\s*([-+*]\s*([A-Za-z_]\w*|[1-9]\d*)\s*){1,8}", re.ASCII)


class Declared(NamedTuple):
    shape: tuple[int | str, ...] | None  # A dynamic axis is a name. None stands for any rank.
    dtype: np.dtype[Any]

    def __str__(self) -> str:
        return f"{dtype_of(self.dtype)}[{'...' if self.shape is None else ', '.join(map(str, self.shape))}]"

    def admits(self, shape: Shape) -> bool:
        own = shape if self.shape is None else self.shape
        return len(own) == len(shape) and all(isinstance(m, str) or m == n for m, n in zip(own, shape, strict=True))


def _declared(value: onnx.ValueInfoProto) -> Declared:
    if not value.type.HasField("tensor_type"):
        raise ProgramError(f"the input {value.name} is no tensor")
    tensor = value.type.tensor_type

    def extent(axis: int, dim: Any) -> int | str:
        is_fixed = dim.HasField("dim_value") and dim.dim_value >= 0
        is_named = dim.dim_param not in ("", "?")
        return dim.dim_value if is_fixed else str(dim.dim_param) if is_named else f"{value.name}.{axis}"

    shape = tuple(extent(*each) for each in enumerate(tensor.shape.dim)) if tensor.HasField("shape") else None
    try:
        return Declared(shape, dtype_of_code(tensor.elem_type))
    except UsageError as error:
        raise ProgramError(f"the input {value.name}: {error}") from None


class Model:
    def __init__(self, proto: onnx.ModelProto, path: Path, lengths: Mapping[str, int] | None = None) -> None:
        """`path` is where its external weights are looked for. `lengths` are for when no inputs are given."""
        self.proto, self.path = proto, path
        check_operators(proto)
        try:
            self.files = list(dict.fromkeys([path, *(file_of(each, path) for each in external_tensors(proto))]))
            self._weights = initializers(proto.graph, path)
        except (ValueError, IndexError) as error:
            raise ProgramError(str(error)) from None
        self.inputs = {each.name: _declared(each) for each in proto.graph.input if each.name not in self._weights}
        self.axes = list(dict.fromkeys(n for x in self.inputs.values() for n in x.shape or () if isinstance(n, str)))
        self.is_static = not self.axes and all(x.shape is not None for x in self.inputs.values())
        self._given, self._codes = dict(lengths or {}), dict[tuple[Shape, ...], Code]()
        for name, length in self._given.items():
            if name not in self.axes:
                raise ProgramError(unknown("dynamic axis", name, self.axes))
            if not isinstance(length, int | np.integer) or length < 0:
                raise ProgramError(f"the length of {name} must be a whole number from 0, but is {length!r}")

    def _usual_shapes(self) -> Iterator[dict[str, Shape]]:
        if rankless := next((name for name, x in self.inputs.items() if x.shape is None), None):
            raise MisfitError(f"the input {rankless} has no declared shape, so it must be given")
        shapes = {name: x.shape or () for name, x in self.inputs.items()}
        firsts = {shape[0] for shape in shapes.values() if shape}
        for first, other in USUAL_LENGTHS:
            lengths = {name: first if name in firsts else other for name in self.axes} | self._given
            # An exporter writes the mask of a decoder as `past_sequence_length + 1`.
            sums = {name: evaluated(name, lengths) for name in self.axes if _SUM.fullmatch(name)}
            lengths |= {name: n for name, n in sums.items() if isinstance(n, int) and n >= 0} | self._given
            yield {name: tuple(int(lengths.get(n, n)) for n in shape) for name, shape in shapes.items()}  # type: ignore[arg-type]

    def named_shapes(self) -> dict[str, list[int | str]]:
        """With a word, or arithmetic on words, for each dynamic axis."""
        words = {name: f"axis{number}" for number, name in enumerate(self.axes)}
        for name in filter(_SUM.fullmatch, self.axes):
            if set(re.findall(r"[A-Za-z_]\w*", name)) <= words.keys():
                words[name] = re.sub(r"[A-Za-z_]\w*", lambda word: words[word[0]], name)
        return {name: [words[n] if isinstance(n, str) else n for n in x.shape or ()] for name, x in self.inputs.items()}

    def serialized(self) -> bytes:
        """With its external weights inside."""
        whole = onnx.ModelProto.FromString(self.proto.SerializeToString())
        for tensor in list(external_tensors(whole)):
            read_into(tensor, self.path)
        return whole.SerializeToString()

    def usual_code(self) -> Code:
        misfits = []
        for shapes in {tuple(each.values()): each for each in self._usual_shapes()}.values():
            try:
                return self.code_at(shapes)
            except MisfitError as misfit:
                misfits.append((shapes, misfit))
        shapes, first = misfits[0]
        tried = ", ".join(f"{name} is {list(shape)}" for name, shape in shapes.items())
        raise MisfitError(f"{first}" + f", where {tried}; give inputs, or lengths for the axes" * bool(self.axes))

    def code_for(self, inputs: Mapping[str, Any]) -> Code:
        """For tensors of these shapes."""
        for name in inputs:
            if name not in self.inputs:
                raise ProgramError(unknown("input", name, self.inputs))
        for name, declared in self.inputs.items():
            if name not in inputs:
                raise ProgramError(f"the input {name}, {declared}, is not given")
            if not declared.admits((x := inputs[name]).shape):
                raise ProgramError(f"the input {name} must be {declared}, but is {describe(Meta(x.shape, x.dtype))}")
        return self.code_at({name: tuple(inputs[name].shape) for name in self.inputs})

    def code_at(self, shapes: Mapping[str, Shape]) -> Code:
        """Whatever shapes the graph declares."""
        if (code := self._codes.get(key := tuple(shapes.values()))) is None:
            inputs = {name: Symbol(shape, self.inputs[name].dtype) for name, shape in shapes.items()}
            outputs = (walk := Walk(self.proto, self.path)).outputs(inputs, self._weights)
            masks = {x: (0, 1) for name, x in inputs.items() if "mask" in name.lower() and x.dtype.kind in "iu"}
            code = built(list(inputs.values()), outputs, walk.names, masks | walk.ops.ranges)
            self._codes = dict([*self._codes.items(), (key, code)][-MOST_KEPT:])
        return code
