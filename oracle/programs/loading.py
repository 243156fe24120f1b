"""A program from its file, which is YAML, JSON or ONNX."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from opgold.oracle.programs.code import Code, MisfitError, ProgramError
from opgold.oracle.programs.document import ONNX, read_document, weights_file
from opgold.oracle.programs.tensorfiles import read_tensors
from opgold.spec.call import Meta
from opgold.spec.dtypes import Array
from opgold.spec.errors import UsageError

if TYPE_CHECKING:
    from opgold.oracle.programs.importers.onnx.model import Model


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
    ) -> dict[str, Array]:  # fmt: skip
        """The outputs from ONNX Runtime, and what it keeps of these slots, or of all."""
        from opgold.oracle.programs.importers.onnx.runtime import run_graph

        (code := self.code_for(inputs)).start(inputs)
        slots = [slot for each in code.instructions for slot in each.outputs] if slots is None else slots
        return run_graph(self.model.path, inputs, slots, optimize=optimize, timeout=timeout)


def _graph(path: Path, axes: Mapping[str, int] | None) -> Graph:
    if not find_spec("onnx"):
        raise UsageError(f"cannot read {path}: the onnx package is not installed; opgold's `peers` extra has it")
    from opgold.oracle.programs.importers.onnx.files import read_model
    from opgold.oracle.programs.importers.onnx.model import Model

    with _naming(path):
        model = Model(read_model(path), path, axes)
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
