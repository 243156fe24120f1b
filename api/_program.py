"""`opgold.Program`."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from opgold._calls import ProfileLike
from opgold._checks import DEFAULT_TIMEOUT, settings_of
from opgold.oracle.backends.arrays import to_numpy
from opgold.oracle.backends.loading import BackendLike
from opgold.oracle.programs.code import Code, ProgramError
from opgold.oracle.programs.diverging import Divergence, Dump, diverge_in, diverge_on
from opgold.oracle.programs.document import document_of, read_document, write_document
from opgold.oracle.programs.inputs import drawn_inputs, inputs_among
from opgold.oracle.programs.machines import machine_for, run_code
from opgold.oracle.programs.tensorfiles import read_tensors
from opgold.oracle.programs.tracing import Symbol, document_of_trace
from opgold.oracle.running.hosts import open_host
from opgold.spec.call import Meta
from opgold.spec.dtypes import Array, dtype_of
from opgold.spec.errors import UsageError

if TYPE_CHECKING:
    from opgold._tensor.tensor import Tensor

PathName = str | PathLike[str]
Inputs = Mapping[Any, Any] | Sequence[Any]


def has_axes(value: Any) -> bool:
    """Whether a function's argument is a tensor, and not a setting such as `eps`."""
    return hasattr(value, "shape") and hasattr(value, "dtype") and not isinstance(value, np.generic)


def _outputs_of(result: Any) -> dict[str, "Tensor"]:
    from opgold._tensor.tensor import Tensor

    if isinstance(result, list | tuple):
        result = {f"y{position}": each for position, each in enumerate(result)}
    named = result if isinstance(result, Mapping) else {"y": result}
    if not named or not all(isinstance(each, Tensor) for each in named.values()):
        raise UsageError("a traced function must return an opgold.Tensor, or a tuple, list or dict of them")
    return {str(name): each for name, each in named.items()}


class Trace:
    """A function's calls on some examples. A tensor among the arguments is an input, and all else is built in."""

    def __init__(self, function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        from opgold._tensor.dispatch import tracing

        try:
            signature = inspect.signature(function)
            bound = signature.bind(*args, **kwargs)
        except TypeError as error:
            raise UsageError(f"the arguments do not fit the function: {error}") from None
        self.examples: dict[str, Any] = {}
        self._inputs: dict[str, Symbol] = {}
        bound.arguments.update({name: self._stand_in(name, value) for name, value in bound.arguments.items()})
        with tracing():
            result = function(*bound.args, **bound.kwargs)
            outputs, symbols = _outputs_of(result), list[Symbol]()
            for tensor in outputs.values():
                symbol = tensor._view.symbol()
                symbols.append(symbol if symbol.origin and symbol not in symbols else tensor.clone()._view.symbol())
        self.returns_one = not isinstance(result, list | tuple | Mapping)
        names = [f"{name}.out" if name in self._inputs else name for name in outputs]
        self.code = Code(document_of_trace(self._inputs, symbols, names))

    def _stand_in(self, name: str, value: Any) -> Any:
        from opgold._tensor.quantized import QTensor
        from opgold._tensor.storage import Storage, View
        from opgold._tensor.tensor import Tensor

        if type(value) in (list, tuple):
            return type(value)(self._stand_in(f"{name}.{position}", item) for position, item in enumerate(value))
        if type(value) is dict:
            return {key: self._stand_in(f"{name}.{key}", item) for key, item in value.items()}
        if isinstance(value, Tensor) and value.is_quantized():
            return QTensor(**self._stand_in(name, value._scheme._asdict()))
        if not has_axes(value):
            return value
        self.examples[name] = value
        self._inputs[name] = Symbol(tuple(value.shape), dtype_of(value.dtype).dtype)
        return Tensor._of(View(Storage.traced("cpu", self._inputs[name])))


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
        """Record a function over `opgold.Tensor`. Of each array or tensor given, only the shape and dtype count."""
        return cls(Trace(function, args, kwargs).code)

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
