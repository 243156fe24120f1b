"""The tracing tensor that PyTorch functions get. It has the methods of `opgold.Tensor` too."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any
from unittest.mock import patch

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import _get_current_dispatch_mode
from torch.utils._pytree import tree_map_only

from opgold._tensor.dispatch import tracing
from opgold._tensor.storage import Storage, View
from opgold._tensor.tensor import Tensor
from opgold.oracle.programs.importers.aten.stops import Stops
from opgold.oracle.programs.importers.aten.table import UnsupportedError
from opgold.oracle.programs.importers.aten.tracer import Traced, Tracer
from opgold.oracle.programs.tracing import Symbol
from opgold.spec.errors import OpError, UsageError

_METHODS = {name for name in dir(Tensor) if not name.startswith("_") and callable(getattr(Tensor, name))}


class WithoutPyTorch(TorchFunctionMode):
    """It stops a function that calls PyTorch, which would compute a value that only the reference may."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if not sys._getframe(1).f_globals.get("__name__", "").startswith("opgold."):
            raise TypeError("PyTorch's functions do not take an opgold.Tensor")
        return func(*args, **kwargs or {})


def _as_opgold(name: str, *args: Any, **kwargs: Any) -> Any:
    tracer, handles = _get_current_dispatch_mode(), list[tuple[torch.Tensor, Tensor]]()
    if not isinstance(tracer, Tracer):
        raise AttributeError(name)

    def handle_of(x: torch.Tensor) -> Tensor:
        handles.append((x, Tensor._of(View(Storage.traced("cpu", tracer.read(x))))))
        return handles[-1][1]

    def tensor_of(y: Tensor) -> torch.Tensor:
        given = [x for x, handle in handles if handle is y]
        return given[0] if given else tracer.stand_in(y._view.symbol())

    args, kwargs = tree_map_only(torch.Tensor, handle_of, (args, kwargs))
    result = getattr(Tensor, name)(*args, **kwargs)
    for x, handle in handles:
        if (latest := handle._view.symbol()) is not tracer.read(x):
            tracer.contents(x).write(latest)
    return tree_map_only(Tensor, tensor_of, result)


def _of_either(name: str) -> Callable[..., Any]:
    """PyTorch's method, or else opgold's where only that takes the arguments, as in `x.sum(dims=[0])`."""

    def method(*args: Any, **kwargs: Any) -> Any:
        try:
            return getattr(Traced, name)(*args, **kwargs)
        except (TypeError, RuntimeError, OpError) as error:
            try:
                return _as_opgold(name, *args, **kwargs)
            except (TypeError, ValueError, AttributeError):
                raise error from None

    return method


class Both(Traced):
    @property
    def _view(self) -> View:
        return View(Storage.traced("cpu", self.contents.read()))

    def __getattr__(self, name: str) -> Any:
        if name not in _METHODS:
            raise AttributeError(f"neither torch.Tensor nor opgold.Tensor has the attribute {name!r}")
        return partial(_as_opgold, name, self)


for _name in _METHODS - vars(Traced).keys():
    if callable(getattr(Traced, _name, None)):
        setattr(Both, _name, _of_either(_name))


@contextmanager
def _modules_restored(root: torch.nn.Module | None) -> Iterator[None]:
    """A module may keep what it computes, as a cache or a buffer, and that must not be a tracing tensor."""
    saved: dict[int, tuple[dict[str, Any], dict[str, Any]]] = {}

    def save(module: torch.nn.Module, _: Any = None) -> None:
        for table in (vars(module), module._buffers, module._parameters):
            if isinstance(table, dict):  # A scripted module has tables of another kind.
                saved.setdefault(id(table), (table, dict(table)))

    for module in () if root is None else root.modules():
        save(module)
    try:
        with torch.nn.modules.module.register_module_forward_pre_hook(save):
            yield
    finally:
        for table, contents in saved.values():
            table.clear()
            table.update(contents)


class PyTorchTensors:
    def __init__(self, module: torch.nn.Module | None, with_stops: bool) -> None:
        self._module, self.stops = module, Stops()
        self._tracer = Tracer(Both, self.stops if with_stops else None)

    @contextmanager
    def tracing(self) -> Iterator[None]:
        # As under `torch.export`, libraries then leave out shortcuts that look at the data.
        compiling = patch.object(torch.compiler, "_is_compiling_flag", True)
        # Only the function's own `no_grad` stops a gradient, and not its caller's.
        with torch.inference_mode(False), _modules_restored(self._module), compiling, tracing(), self._tracer.tracing():
            yield

    def stand_in(self, symbol: Symbol, example: Any) -> torch.Tensor:
        return self._tracer.stand_in(symbol, example)

    def symbol_of(self, tensor: Any) -> Symbol | None:
        if isinstance(tensor, Tensor):
            return tensor._view.symbol()
        return self._tracer.read(tensor) if isinstance(tensor, torch.Tensor) else None

    def parameters(self) -> Iterator[tuple[str, Any, Symbol]]:
        """Each with its name, a copy of its data, and its symbol."""
        for name, parameter in () if self._module is None else self._module.named_parameters():
            try:
                symbol = self._tracer.declare(parameter)
            except UnsupportedError as error:
                raise UsageError(f"cannot import the module, for its parameter {name}: {error}") from None
            self.stops.parameters.add(symbol)
            yield name, symbol.held, symbol
