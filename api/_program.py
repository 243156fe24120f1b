"""`opgold.Program`."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from os import PathLike
from pathlib import Path
from typing import Any, Self

from opgold._calls import ProfileLike
from opgold._checks import DEFAULT_TIMEOUT, settings_of
from opgold._trace import has_axes, trace
from opgold.oracle.backends.arrays import to_numpy
from opgold.oracle.backends.loading import BackendLike
from opgold.oracle.programs.code import Code, ProgramError
from opgold.oracle.programs.divergence import Divergence
from opgold.oracle.programs.diverging import Dump, diverge_in, diverge_on
from opgold.oracle.programs.document import document_of, write_document
from opgold.oracle.programs.inputs import drawn_inputs, inputs_among
from opgold.oracle.programs.loading import Graph, Source, load_source
from opgold.oracle.programs.machines import machine_for, run_code
from opgold.oracle.programs.tensorfiles import read_tensors
from opgold.oracle.running.hosts import SETUP_SECONDS, open_host
from opgold.spec.call import Meta
from opgold.spec.dtypes import Array
from opgold.spec.errors import UsageError

PathName = str | PathLike[str]
Inputs = Mapping[Any, Any] | Sequence[Any]


class Program:
    """A list of op calls over slots. Making one checks it, and raises ProgramError with the instruction at fault."""

    def __init__(self, document: Mapping[str, Any] | Code | Source) -> None:
        """From what a program's file holds."""
        if not isinstance(document, Source):
            document = Source(document if isinstance(document, Code) else Code(document_of(document)))
        self._source = document

    @classmethod
    def load(cls, path: PathName, axes: Mapping[str, int] | None = None) -> Self:
        """From a YAML, JSON or ONNX file.

        A model's dynamic axes follow the inputs of each run. `axes` has their lengths for everything else, such as
        `inputs`, `draw_inputs` and `save`.
        """
        return cls(load_source(Path(path), axes))

    @property
    def _code(self) -> Code:
        return self._source.code

    @classmethod
    def trace(cls, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Self:
        """Record a PyTorch function or module, or a function over `opgold.Tensor`.

        Of each array or tensor given, only the shape and dtype count. A module's parameters become constants.
        """
        return cls(trace(function, args, kwargs).closed_code)

    def save(self, path: PathName) -> None:
        """As JSON if the name ends in `.json`, and else as YAML. Weights go into PATH.safetensors."""
        write_document(Path(path), self._code.document, self._code.weights)

    @property
    def inputs(self) -> dict[str, Meta]:
        """The `shape` and `dtype` of each input."""
        return dict(self._code.inputs)

    @property
    def outputs(self) -> dict[str, Meta | None]:
        """The same for each output. An extent that depends on the data is -1; None means that more than that does."""
        return dict(self._code.outputs)

    @property
    def ops(self) -> list[str]:
        """The op of each instruction."""
        return [instruction.op for instruction in self._code.instructions]

    def __len__(self) -> int:
        return len(self._code.instructions)

    def __repr__(self) -> str:
        return f"Program({', '.join(self.inputs)} -> {', '.join(self.outputs)}; {len(self)} instructions)"

    def draw_inputs(self, seed: int = 0) -> dict[str, Array]:
        """Random inputs, which are the same on every machine."""
        return drawn_inputs(self._code, seed)

    def _named(self, inputs: Inputs) -> dict[str, Array]:
        if has_axes(inputs):
            inputs = [inputs]
        if not isinstance(inputs, Mapping):
            if len(inputs) != len(slots := self._source.inputs):
                raise ProgramError(f"the program has {len(slots)} inputs, but {len(inputs)} are given")
            inputs = dict(zip(slots, inputs, strict=True))
        return {str(slot): to_numpy(value) for slot, value in inputs.items()}

    def run(self, inputs: Inputs = (), backend: BackendLike = "reference") -> dict[str, Array]:
        """The outputs by slot, from inputs by slot or in order. It changes no input."""
        given = self._named(inputs)
        code = self._source.code_for(given)
        if graph := self._graph_on(backend):
            tensors = graph.on_runtime(given, code.output_slots).tensors
            return {slot: tensors[slot] for slot in code.output_slots}
        return run_code(code, given, machine_for(backend))

    def _graph_on(self, backend: BackendLike | None) -> Graph | None:
        """ONNX Runtime runs an ONNX model as a whole."""
        return self._source if isinstance(self._source, Graph) and backend == "onnxruntime" else None

    def diverge(
        self,
        inputs: Inputs | None = None,
        backend: BackendLike | None = None,
        *,
        dump: PathName | Mapping[str, Any] | None = None,
        profile: ProfileLike = "standard",
        timeout: float = DEFAULT_TIMEOUT,
        optimize: bool = True,
    ) -> Divergence:
        """Find the first wrong instruction on a backend, or in a dump. Absent inputs are the dump's, or drawn.

        The backend `onnxruntime` runs an ONNX model as a whole, with its optimiser on unless `optimize` is false.
        """
        settings, graph = settings_of(profile, "standard", 0, None, timeout), self._graph_on(backend)
        if (backend is None) == (dump is None):
            raise UsageError("name either a backend or a dump of intermediates")
        if not (optimize or graph):
            raise UsageError("only an ONNX model on the backend onnxruntime has an optimiser to turn off")
        if dump is not None:
            tensors = self._named(dump) if isinstance(dump, Mapping) else read_tensors(Path(dump))
            given = inputs_among(self._source.inputs, tensors) | self._named({} if inputs is None else inputs)
        else:
            given = self.draw_inputs() if inputs is None else self._named(inputs)
        code = self._source.code_for(given)
        if graph:
            shown = graph.on_runtime(given, optimize=optimize, timeout=max(timeout, SETUP_SECONDS))
            return diverge_in(code, given, Dump(code, *shown), settings.profiles)
        if backend is not None:
            with closing(open_host(backend, settings)) as host:
                return diverge_on(code, given, host, settings.profiles)
        return diverge_in(code, given, Dump(code, tensors), settings.profiles)
