"""Record the calls of a function. The handles load only then, since they read the whole spec.

A function that uses PyTorch gets tracing tensors that are PyTorch's and have opgold's methods too. One that does not
gets plain `opgold.Tensor`s, so its trace is the same whether or not PyTorch is loaded.
"""

import inspect
import re
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from opgold.oracle.programs.building import Builder, built
from opgold.oracle.programs.code import Code
from opgold.oracle.programs.fused import leaves_of
from opgold.oracle.programs.importers.source import users_line
from opgold.oracle.programs.tracing import Symbol, document_of_trace, lineage
from opgold.spec.dtypes import dtype_of
from opgold.spec.errors import OpError, UsageError

Function = Callable[..., Any]
# As methods, these take the same arguments in PyTorch and mean something else. For `detach`, a write through it does.
_FALSE_FRIENDS = ("unfold", "svd", "detach")


def has_axes(value: Any) -> bool:
    """Whether a function's argument is a tensor, and not a setting such as `eps`."""
    return hasattr(value, "shape") and hasattr(value, "dtype") and not isinstance(value, np.generic)


def module_of(function: Any) -> Any:
    """The `nn.Module` that a function is, or is a method of."""
    torch, owner = sys.modules.get("torch"), getattr(function, "__self__", function)
    return owner if torch and isinstance(owner, torch.nn.Module) else None


def signature_of(function: Function) -> inspect.Signature:
    try:
        return inspect.signature(function.forward if function is module_of(function) else function)
    except ValueError:  # PyTorch's own functions have none.
        return inspect.signature(lambda *x, **given: (x, given))


def with_tensors(name: str, value: Any, replace: Callable[[str, Any], Any]) -> Any:
    """Replace each tensor in an argument. Those in lists and dicts are named as `name.0` and `name.key`."""
    if has_axes(value):
        return replace(name, value)
    if type(value) is dict:
        return {key: with_tensors(f"{name}.{key}", item, replace) for key, item in value.items()}
    if type(value) in (list, tuple) or hasattr(value, "_make"):
        items = (with_tensors(f"{name}.{position}", item, replace) for position, item in enumerate(value))
        return getattr(value, "_make", type(value))(items)
    return value


def arguments_with(
    function: Function, args: Sequence[Any], kwargs: Mapping[str, Any], replace: Callable[[str, Any], Any]
) -> tuple[list[Any], dict[str, Any]]:
    """Replace each tensor among a function's arguments, in the order of its parameters."""
    try:
        bound = signature_of(function).bind(*args, **kwargs)
    except TypeError as error:
        raise UsageError(f"the arguments do not fit the function: {error}") from None
    bound.arguments.update({name: with_tensors(name, value, replace) for name, value in bound.arguments.items()})
    return list(bound.args), bound.kwargs


class Tensors(Protocol):
    """A kind of tracing tensor."""

    def tracing(self) -> Any: ...

    def stand_in(self, symbol: Symbol, example: Any) -> Any: ...

    def symbol_of(self, tensor: Any) -> Symbol | None: ...

    def parameters(self) -> Iterator[tuple[str, Any, Symbol]]: ...


class _Handles:
    @contextmanager
    def tracing(self) -> Iterator[None]:
        from opgold._tensor.dispatch import tracing

        if "torch" in sys.modules:
            from opgold._trace_torch import WithoutPyTorch
        with tracing(), WithoutPyTorch() if "torch" in sys.modules else nullcontext():
            yield

    def stand_in(self, symbol: Symbol, _: Any) -> Any:
        from opgold._tensor.storage import Storage, View
        from opgold._tensor.tensor import Tensor

        return Tensor._of(View(Storage.traced("cpu", symbol)))

    def symbol_of(self, tensor: Any) -> Symbol | None:
        from opgold._tensor.tensor import Tensor

        return tensor._view.symbol() if isinstance(tensor, Tensor) else None

    def parameters(self) -> Iterator[tuple[str, Any, Symbol]]:
        return iter(())


class Trace:
    """A function's calls on some examples. A tensor among the arguments is an input, and all else is built in.

    A module's parameters are further inputs, in the order of `parameters()`. Its buffers are constants.
    """

    labels: list[str] | None = None  # For the outputs, where their places would say too little.

    def __init__(self, function: Function, args: Sequence[Any], kwargs: Mapping[str, Any], tensors: Tensors) -> None:
        self._tensors = tensors
        self.examples: dict[str, Any] = {}
        self.inputs: dict[str, Symbol] = {}
        self._stand_ins: dict[str, Any] = {}
        args, kwargs = arguments_with(function, args, kwargs, self._stand_in)
        self.parameters = [self._declare(*each) for each in tensors.parameters()]
        with tensors.tracing():
            result = function(*args, **kwargs)
            returned = {name: tensors.symbol_of(each) for name, each in leaves_of(result).items()}
            latest = {slot: tensors.symbol_of(each) for slot, each in self._stand_ins.items()}
        # What the function left in the inputs that it wrote to.
        self.written = {slot: symbol for slot, symbol in latest.items() if symbol and symbol is not self.inputs[slot]}
        self.returns_nothing, self.returns_mapping = result is None, isinstance(result, Mapping)
        self.outputs = self.written if result is None else {name: y for name, y in returned.items() if y}
        strays = [f"{name} is a {type(y).__name__}" for name, y in leaves_of(result).items() if not returned[name]]
        if strays or not self.outputs:
            wanted = "an opgold.Tensor or a torch.Tensor, or tuples, lists or dicts of them"
            raise UsageError(f"a traced function must return {wanted}, but {(*strays, 'it returns none')[0]}")
        self.returns_one = len(self.outputs) == 1 and not isinstance(result, list | tuple | Mapping)

    def _declare(self, name: str, example: Any, symbol: Symbol) -> str:
        slot = re.sub(r"[^\w.-]", "_", name, flags=re.ASCII)[-100:].lstrip(".-")
        while slot in self.inputs:
            slot += "_"
        self.examples[slot], self.inputs[slot] = example, symbol
        return slot

    def _stand_in(self, name: str, value: Any) -> Any:
        from opgold._tensor.tensor import QTensor, Tensor

        if isinstance(value, Tensor) and value.is_quantized():
            return QTensor(**with_tensors(name, value._scheme._asdict(), self._stand_in))
        slot = self._declare(name, value, Symbol(tuple(value.shape), dtype_of(value.dtype).dtype))
        self._stand_ins[slot] = self._tensors.stand_in(self.inputs[slot], value)
        return self._stand_ins[slot]

    def _slots_of(self, outputs: Mapping[str, Symbol]) -> dict[Symbol, str]:
        """Each output is the result of a call of its own."""
        slots: dict[Symbol, str] = {}
        for name, y in outputs.items():
            slots[y if y.origin and y not in slots else Builder().clone(y)] = name + ".out" * (name in self.inputs)
        return slots

    def code_of(self, outputs: Mapping[str, Symbol]) -> Code:
        slots = self._slots_of(outputs)
        return Code(document_of_trace(self.inputs, list(slots), list(slots.values())))

    @cached_property
    def code(self) -> Code:
        return self.code_of(self.outputs)

    @cached_property
    def closed_code(self) -> Code:
        """With a module's parameters as constants, so that it takes what the module does."""
        if not self.parameters:
            return self.code
        results, names = self._slots_of(self.outputs), {symbol: slot for slot, symbol in self.inputs.items()}
        code = built([x for x in names if names[x] not in self.parameters], list(results), names | results)
        for instruction in code.document.instructions:
            instruction.source = None  # A trace has a device there.
        return code


def _names_pytorch(function: Any) -> bool:
    """Such a function may tell PyTorch's tensors and dtypes from ours, with `isinstance` or `is`."""
    function = getattr(function, "func", function)
    with suppress(TypeError, ValueError):
        found = inspect.getclosurevars(function)
        if any(value is sys.modules["torch"] for value in (*found.globals.values(), *found.nonlocals.values())):
            return True
    return module_of(function) is not None


def _on_handles(function: Function, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Trace:
    try:
        return Trace(function, args, kwargs, _Handles())
    except UsageError as error:
        if type(error) is UsageError:
            error.args = (f"{error}{users_line(reversed(list(traceback.walk_tb(error.__traceback__))))}",)
        raise


def _on_pytorch(function: Function, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Trace:
    from opgold._trace_torch import PyTorchTensors

    found = Trace(function, args, kwargs, tensors := PyTorchTensors(module_of(function), with_stops=True))
    has_stops = any(node.name == "detach" for node in lineage([*found.outputs.values(), *found.written.values()]))
    if not has_stops or any(map(tensors.stops.varies, found.outputs.values())):
        return found
    # Stops that leave no gradient at all, as `@torch.no_grad()` does, are there only to save memory.
    return Trace(function, args, kwargs, PyTorchTensors(module_of(function), with_stops=False))


def _has_pytorch_tensors(args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
    torch, found = sys.modules.get("torch"), list[Any]()
    with_tensors("", [list(args), dict(kwargs)], lambda _, x: found.append(x))
    return torch is not None and any(isinstance(x, torch.Tensor) for x in found)


def trace(function: Function, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Trace:
    """Of a PyTorch function or module, or a function over `opgold.Tensor`.

    One that fails on one kind of tensor is tried on the other, as `x.dtype` cannot be of both libraries at once.
    """
    if hasattr(type(function), "own_trace"):
        return function.own_trace(args, kwargs)  # type: ignore[attr-defined]
    given_pytorch = _has_pytorch_tensors(args, kwargs)
    if "torch" in sys.modules and _names_pytorch(function):
        try:
            return _on_pytorch(function, args, kwargs)
        except (TypeError, AttributeError, RuntimeError):
            with suppress(Exception):
                return _on_handles(function, args, kwargs)
            raise
    try:
        found = _on_handles(function, args, kwargs)
    except Exception as error:
        if "torch" not in sys.modules:
            raise
        own = error
    else:
        if not (given_pytorch and any(node.name in _FALSE_FRIENDS for node in lineage(found.outputs.values()))):
            return found
        return _on_pytorch(function, args, kwargs)
    try:
        return _on_pytorch(function, args, kwargs)
    except Exception:
        if given_pytorch or not isinstance(own, UsageError | OpError):
            raise
    raise own
