"""Record the calls of a function over `opgold.Tensor`. The handles load only then, since they read the whole spec."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from opgold.oracle.programs.code import Code
from opgold.oracle.programs.tracing import Symbol, document_of_trace
from opgold.spec.dtypes import dtype_of
from opgold.spec.errors import UsageError

if TYPE_CHECKING:
    from opgold._tensor.tensor import Tensor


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
        from opgold._tensor.storage import Storage, View
        from opgold._tensor.tensor import QTensor, Tensor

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
