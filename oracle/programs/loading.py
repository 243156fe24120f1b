"""A program from its file, which is YAML, JSON or ONNX."""

import json
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from opgold.oracle.programs.code import Code, MisfitError, ProgramError
from opgold.oracle.programs.diverging import Shown
from opgold.oracle.programs.document import ONNX, document_of, plain_document, read_document, weights_file
from opgold.oracle.programs.tensorfiles import from_safetensors, read_tensors, reading, to_safetensors
from opgold.spec.call import Meta
from opgold.spec.dtypes import Array
from opgold.spec.errors import UsageError

if TYPE_CHECKING:
    from opgold.oracle.programs.importers.onnx.model import Model

MOST_PACKED_BYTES = 1 << 30


class Source:
    """A program whose inputs have fixed shapes."""

    is_dynamic = False

    def __init__(self, code: Code, files: list[Path] | None = None) -> None:
        self._code, self.files = code, files or []

    @property
    def code(self) -> Code:
        return self._code

    @property
    def inputs(self) -> dict[str, Meta]:
        """A dynamic axis has any length here."""
        return self.code.inputs

    def code_for(self, _: Mapping[str, Any], /) -> Code:
        """For inputs of these shapes."""
        return self.code


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except ProgramError as error:
        raise type(error)(f"cannot use {path}: {error}", error.instruction) from None


class Graph(Source):
    """An ONNX model, which is imported anew for each shape of its inputs."""

    def __init__(self, model: "Model") -> None:
        self.model, self.files, self.is_dynamic = model, model.files, not model.is_static
        self._usual: Code | MisfitError
        try:
            with _naming(model.path):
                self._usual = model.usual_code()
        except MisfitError as misfit:
            if model.is_static:
                raise
            self._usual = misfit  # The user's inputs may still fit.

    @property
    def code(self) -> Code:
        if isinstance(self._usual, MisfitError):
            raise self._usual
        return self._usual

    @property
    def inputs(self) -> dict[str, Meta]:
        return {name: Meta((0,) * len(x.shape or ()), x.dtype) for name, x in self.model.inputs.items()}

    def code_for(self, inputs: Mapping[str, Any], /) -> Code:
        return self.model.code_for(inputs)

    def on_runtime(
        self, inputs: Mapping[str, Array], slots: Collection[str] | None = None, *, optimize: bool = True,
        timeout: float | None = None,
    ) -> Shown:  # fmt: skip
        """The outputs from ONNX Runtime, and what it keeps of these slots, or of all."""
        from opgold.oracle.programs.importers.onnx.runtime import run_graph

        (code := self.code_for(inputs)).start(inputs)
        slots = [slot for each in code.instructions for slot in each.outputs] if slots is None else slots
        return run_graph(self.model.path, inputs, slots, optimize=optimize, timeout=timeout)


def _graph(path: Path, axes: Mapping[str, int] | None = None, content: bytes | None = None) -> Graph:
    if not find_spec("onnx"):
        raise UsageError(f"cannot read {path}: the onnx package is not installed; opgold's `peers` extra has it")
    from opgold.oracle.programs.importers.onnx.files import parsed_model, read_model
    from opgold.oracle.programs.importers.onnx.model import Model

    with _naming(path):
        model = Model(read_model(path) if content is None else parsed_model(content, path), path, axes)
    return Graph(model)


def load_source(path: Path, axes: Mapping[str, int] | None = None) -> Source:
    if path.suffix.lower() == ONNX:
        return _graph(path, axes)
    document = read_document(path)
    with _naming(path):
        if axes:
            raise ProgramError("only an ONNX model has dynamic axes")
        try:
            weights = weights_file(path, document)
        except UsageError as error:
            raise ProgramError(f"its weights cannot be read: {error}") from None
        return Source(Code(document, read_tensors(weights) if weights else None), [path, *filter(None, [weights])])


def packed(source: Source) -> bytes:
    """With its weights, as one safetensors file."""
    if isinstance(source, Graph):
        if sum(file.stat().st_size for file in source.files) >= MOST_PACKED_BYTES:
            raise UsageError(f"{source.files[0]} is too large to be one op; `opgold diverge` takes a whole model")
        return to_safetensors({"onnx": np.frombuffer(source.model.serialized(), np.uint8)})
    text = json.dumps(plain_document(source.code.document) | {"weights": None}).encode()
    weights = {f"weights/{slot}": array for slot, array in source.code.weights.items()}
    return to_safetensors({"document": np.frombuffer(text, np.uint8), **weights})


def unpacked(content: bytes, origin: Path) -> Source:
    with reading(origin):
        tensors = from_safetensors(content)
        if "onnx" in tensors:
            return _graph(origin, content=tensors["onnx"].tobytes())
        document = document_of(json.loads(bytes(tensors.get("document", b"{}"))))
        return Source(
            Code(document, {name.removeprefix("weights/"): array for name, array in tensors.items() if "/" in name})
        )
