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
from opgold.oracle.programs.diverging import Divergence, Dump, diverge_in, diverge_on
from opgold.oracle.programs.document import document_of, read_document, write_document
from opgold.oracle.programs.inputs import drawn_inputs, inputs_among
from opgold.oracle.programs.machines import machine_for, run_code
from opgold.oracle.programs.tensorfiles import read_tensors
from opgold.oracle.running.hosts import open_host
from opgold.spec.call import Meta
from opgold.spec.dtypes import Array
from opgold.spec.errors import UsageError

PathName = str | PathLike[str]
Inputs = Mapping[Any, Any] | Sequence[Any]


class Program:
    """A list of op calls over slots. Making one checks it, and raises ProgramError with the instruction at fault."""

    def __init__(self, document: Mapping[str, Any] | Code) -> None:
        """From what a program's file holds."""
        self._code = document if isinstance(document, Code) else Code(document_of(document))

    @classmethod
    def load(cls, path: PathName) -> Self:
        """From a YAML or JSON file."""
        try:
            return cls(Code(read_document(Path(path))))
        except ProgramError as error:
            raise ProgramError(f"cannot use {path}: {error}", error.instruction) from None

    @classmethod
    def trace(cls, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Self:
        """Record a PyTorch function or module, or a function over `opgold.Tensor`.

        Of each array or tensor given, only the shape and dtype count. A module's parameters become constants.
        """
        return cls(trace(function, args, kwargs).closed_code)

    def save(self, path: PathName) -> None:
        """As JSON if the name ends in `.json`, and else as YAML."""
        write_document(Path(path), self._code.document)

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
            if len(inputs) != len(self.inputs):
                raise ProgramError(f"the program has {len(self.inputs)} inputs, but {len(inputs)} are given")
            inputs = dict(zip(self.inputs, inputs, strict=True))
        return {str(slot): to_numpy(value) for slot, value in inputs.items()}

    def run(self, inputs: Inputs = (), backend: BackendLike = "reference") -> dict[str, Array]:
        """The outputs by slot, from inputs by slot or in order. It runs in this process, and changes no input."""
        return run_code(self._code, self._named(inputs), machine_for(backend))

    def diverge(
        self,
        inputs: Inputs | None = None,
        backend: BackendLike | None = None,
        *,
        dump: PathName | Mapping[str, Any] | None = None,
        profile: ProfileLike = "standard",
        timeout: float = DEFAULT_TIMEOUT,
    ) -> Divergence:
        """Find the first wrong instruction on a backend, or in a dump. Absent inputs are the dump's, or drawn."""
        settings, code = settings_of(profile, "standard", 0, None, timeout), self._code
        if backend is not None and dump is None:
            given = self.draw_inputs() if inputs is None else self._named(inputs)
            with closing(open_host(backend, settings)) as host:
                return diverge_on(code, given, host, settings.profiles)
        if backend is not None or dump is None:
            raise UsageError("name either a backend or a dump of intermediates")
        tensors = self._named(dump) if isinstance(dump, Mapping) else read_tensors(Path(dump))
        given = inputs_among(code, tensors) | self._named({} if inputs is None else inputs)
        return diverge_in(code, given, Dump(code, tensors), settings.profiles)
