"""Run a PyTorch function on tensors that have no data, and record the core ops that its ATen calls come down to."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from math import prod
from typing import Any, ClassVar, NoReturn

import numpy as np
import torch
from torch.utils._mode_utils import no_dispatch
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_leaves, tree_map_only

from opgold.oracle.backends.arrays import to_numpy, torch_dtype
from opgold.oracle.programs.code import ProgramError
from opgold.oracle.programs.importers.aten.stops import Stops, in_custom_forward
from opgold.oracle.programs.importers.aten.table import (
    Graph,
    UnsupportedError,
    arguments_of,
    functional_name,
    translated,
    unless,
)
from opgold.oracle.programs.importers.aten.views import Contents, Detached, Viewed
from opgold.oracle.programs.importers.source import users_line
from opgold.oracle.programs.tracing import Symbol
from opgold.spec.call import UNKNOWN
from opgold.spec.dtypes import Array, dtype_of
from opgold.spec.errors import ArgumentError, DTypeError, OpError, ShapeError, UsageError

aten = torch.ops.aten
COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd
_FOREACH = "_foreach_"
_FOREACH_NAMES = {
    "norm": "linalg_vector_norm", "maximum": "clamp_min", "maximum_": "clamp_min_", "minimum": "clamp_max",
    "minimum_": "clamp_max_",
}  # fmt: skip
_ON_DATA = "depends on an input's values. A traced tensor has no data, so control flow and shapes cannot depend on it"


class RefusalError(ProgramError):
    """An ATen call that cannot be imported."""

    def __init__(self, call: str, reason: str) -> None:
        super().__init__(f"cannot import {call}: {reason}{users_line()}")
        self.call, self.reason = call, reason


class Traced(torch.Tensor):
    """It has a shape, strides, a dtype and a device, and no memory."""

    contents: Contents
    __torch_function__: ClassVar[Any] = torch._C._disabled_torch_function_impl

    @classmethod
    def of(cls, contents: Contents, device: Any) -> "Traced":
        outline = contents.outline
        tensor = torch.Tensor._make_wrapper_subclass(
            cls, outline.shape, outline.stride(), outline.storage_offset(), dtype=outline.dtype, device=device
        )
        tensor.contents = contents
        return tensor

    def _array(self, call: str) -> Array:
        if (array := Graph().folded(self.contents.read())) is None:
            raise RefusalError(call, f"its result {_ON_DATA}")
        return array

    @classmethod
    def __torch_dispatch__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        """A function may have kept one in a cache. If it is a constant, such as a mask, it is still of use."""

        def real(x: Traced) -> torch.Tensor:
            data = np.array(x._array(str(func)), order="C").reshape(-1).view(np.uint8)
            return torch.from_numpy(data).view(x.dtype).reshape(x.shape).to(x.device)

        args, kwargs = tree_map_only(Traced, real, (args, kwargs or {}))
        return func(*args, **kwargs)

    def tolist(self) -> Any:
        return self._array("Tensor.tolist").tolist()

    def numpy(self, *, force: bool = False) -> Array:  # noqa: ARG002
        return self._array("Tensor.numpy")

    def __deepcopy__(self, _: Any) -> torch.Tensor:
        return self.clone()

    def data_ptr(self) -> NoReturn:
        raise RefusalError("Tensor.data_ptr", "a reference must be made of PyTorch's ops")

    def __repr__(self) -> str:
        return f"Traced({dtype_of(self.dtype)}{list(self.shape)})"


def _dense(like: torch.Tensor) -> torch.Tensor:
    """An outline without gaps, whose axes lie in the same order."""
    return torch.empty_like(like, device="meta")


def _outline(symbol: Symbol) -> torch.Tensor:
    return torch.empty(symbol.shape, dtype=torch_dtype(dtype_of(symbol.dtype)), device="meta")


@cache
def _decompositions() -> Mapping[Any, Callable[..., Any]]:
    """It takes a while to load, and few functions need it."""
    from torch._decomp import decomposition_table

    # This one also counts the labels after a row's first -1, which PyTorch's kernel does not.
    return {op: f for op, f in decomposition_table.items() if op is not aten.multilabel_margin_loss_forward.default}


def _plain(value: Any) -> Any:
    return list(map(_plain, value)) if isinstance(value, list | tuple) else value


def _one_by_one(name: str, func: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any] | None:
    """A `_foreach_` call, as the same op on each item of its lists."""
    given = arguments_of(func, args, kwargs)
    if isinstance(given.get("scalars"), torch.Tensor):
        given["scalars"] = Traced.tolist(given["scalars"].detach())
    name, found = _FOREACH_NAMES.get(name, name), []
    unless("out" in given or not hasattr(aten, name), "opgold has no op for it")
    for position in range(max(len(value) for value in given.values() if isinstance(value, list | tuple))):
        own = {key: value[position] if isinstance(value, list | tuple) else value for key, value in given.items()}
        keywords: dict[str, Any] = {key: own.pop(key) for key in ("alpha", "dtype") if key in own}
        keywords |= {"value": own.popitem()[1]} if name.startswith("addc") else {}
        found.append(getattr(aten, name)(*own.values(), **keywords))
    return found if func._schema.returns else None


class Tracer(TorchDispatchMode):
    """A real tensor that a call meets is a constant, unless it was declared. Its memory is never written."""

    def __init__(self, kind: type[Traced] = Traced, stops: Stops | None = None) -> None:
        """`stops` is for a trace that may be differentiated."""
        super().__init__()
        self._kind, self._stops = kind, stops
        # By id: each real tensor, what it held when it was met, and what it holds now.
        self.met: dict[int, tuple[torch.Tensor, Symbol, Contents]] = {}
        self._depth = 0
        self._refusal: RefusalError | None = None

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # It would import the compiler, which takes seconds.

    @contextmanager
    def tracing(self) -> Iterator[None]:
        """Below autograd, ops such as `layer_norm` arrive whole. Other modes see nothing of the trace."""
        with _disable_current_modes(), torch._C._AutoDispatchBelowADInplaceOrView(), self:
            yield
        if self._refusal:  # The function caught it, and went another way than it does on real tensors.
            raise self._refusal

    def stand_in(self, symbol: Symbol, like: Any = None) -> Traced:
        with _disable_current_modes():
            if isinstance(like, torch.Tensor):
                return self._kind.of(Contents(symbol, _dense(like)), like.device)
            return self._kind.of(Contents(symbol, _outline(symbol)), "cpu")

    def declare(self, x: torch.Tensor) -> Symbol:
        """The symbol of a real tensor as it was, which holds a copy of its data."""
        if id(x) not in self.met:
            unless(
                x.layout != torch.strided or x.is_nested or x.is_quantized,
                "it has a sparse, nested or quantized tensor",
            )
            unless(torch.nn.parameter.is_lazy(x), "it has a lazy parameter; call the module once first")
            unless(x.is_meta, "it has a tensor on the meta device")
            with _disable_current_modes():
                symbol = Symbol(tuple(x.shape), dtype_of(x.dtype).dtype, to_numpy(x).copy(order="K"))
                self.met[id(x)] = x, symbol, Contents(symbol, _dense(x))
        return self.met[id(x)][1]

    def contents(self, x: torch.Tensor) -> Contents:
        if isinstance(x, Traced):
            return x.contents
        self.declare(x)
        return self.met[id(x)][2]

    def read(self, x: torch.Tensor) -> Symbol:
        return self.contents(x).read()

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        """An error names the outermost call, which is the one that the user made."""
        self._depth += 1
        try:
            if self._stops and self._depth == 1 and not in_custom_forward():
                return self._as_autograd_sees(self._stops, func, args, kwargs or {})
            return self._call(func, args, kwargs or {})
        except (UnsupportedError, UsageError, OpError, RuntimeError, IndexError) as error:
            if self._depth > 1:
                raise
            raise self._explained(func, error) from None
        finally:
            self._depth -= 1

    def _explained(self, func: Any, error: Exception) -> Exception:
        name = str(func).removesuffix(".default")
        if isinstance(error, OpError):
            return type(error)(name, error.argument, error.rule + users_line())
        if isinstance(error, RuntimeError | IndexError):
            return ArgumentError(name, "is refused by PyTorch:", str(error).partition("\n")[0] + users_line())
        self._refusal = self._refusal or RefusalError(name, getattr(error, "reason", str(error)))
        return self._refusal

    def _detached(self, stops: Stops, x: torch.Tensor) -> Traced:
        base = self.contents(x)
        now = base.read()
        return self._kind.of(
            Detached(stops.stopped(now), base.outline, base, now, stops.stopped, stops=stops), x.device
        )

    def _as_autograd_sees(self, stops: Stops, func: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        if func is aten.detach.default:
            return self._detached(stops, args[0])
        if func is aten.detach_.default and isinstance(args[0], Traced):
            args[0].contents = self._detached(stops, args[0]).contents
            return args[0]
        if torch.is_grad_enabled() or torch.Tag.inplace_view in func.tags:
            return self._call(func, args, kwargs)
        originals: dict[int, torch.Tensor] = {}

        def detached(x: torch.Tensor) -> torch.Tensor:
            own = self._detached(stops, x) if stops.varies(self.read(x)) else x
            originals[id(own)] = x
            return own

        given = tree_map_only(torch.Tensor, detached, (args, kwargs))
        result = self._call(func, *given)
        return (
            tree_map_only(torch.Tensor, lambda y: originals.get(id(y), y), result)
            if func._schema.is_mutable
            else result
        )

    def _call(self, func: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        if func is aten._local_scalar_dense.default:
            return self._number(self.read(args[0]))
        if torch.Tag.inplace_view in func.tags:
            return self._restrided(func, args, kwargs)
        arguments = {name: _plain(value) for name, value in arguments_of(func, args, kwargs).items()}
        if func is aten.as_strided.default:
            return self._as_strided(arguments)
        g = Graph(self._stops.varies if self._stops else None)
        symbols = tree_map_only(torch.Tensor, self.read, arguments)
        schema = func._schema.arguments
        outs = [arguments[each.name] for each in schema if each.is_out]
        if outs and "dtype" not in arguments and not any(map(torch.is_tensor, tree_leaves(args))):
            result = self._made_like(func, outs[0], args)
        elif (result := translated(func, g, symbols)) is NotImplemented:
            return self._decomposed(func, args, kwargs)
        for name, x in arguments.items():
            if isinstance(x, torch.Tensor) and symbols[name] in g.updates:
                self._write(x, g.updates[symbols[name]])
        is_in_place = func.overloadpacket.__name__ != functional_name(func)
        if targets := outs or args[:is_in_place]:
            for x, symbol in zip(targets, tree_leaves(result), strict=True):
                self._write(x, symbol)
            return targets[0] if len(targets) == 1 else tuple(targets)
        if str(func._schema.returns[0].type) == "bool":
            return self._number(result)
        return self._results(func, arguments, symbols, result)

    def _made_like(self, func: Any, out: torch.Tensor, args: Sequence[Any]) -> Symbol:
        """The `out=` form of a factory has its dtype from that tensor."""
        with self:
            return self.read(func.overloadpacket(*args, dtype=out.dtype))

    def _number(self, symbol: Symbol) -> Any:
        array = Graph().folded(symbol)
        unless(array is None, f"its result {_ON_DATA}")
        return np.asarray(array).item()

    def _write(self, x: torch.Tensor, symbol: Symbol) -> None:
        if symbol.shape != tuple(x.shape):
            unless(not x.numel() and prod(symbol.shape), "it resizes its `out` tensor")
            raise ShapeError(
                "", "the result", f"has the shape {list(symbol.shape)}, and cannot go into {list(x.shape)}"
            )
        if dtype_of(symbol.dtype).kind > dtype_of(x.dtype).kind:
            raise DTypeError("", "the result", f"is {dtype_of(symbol.dtype)}, and cannot go into {dtype_of(x.dtype)}")
        self.contents(x).write(Graph().typed(symbol, x.dtype))

    def _decomposed(self, func: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        with self:
            if (name := func.overloadpacket.__name__).startswith(_FOREACH):
                return _one_by_one(name.removeprefix(_FOREACH), func, args, kwargs)
            if func.has_kernel_for_dispatch_key(COMPOSITE):
                return func._op_dk(COMPOSITE, *args, **kwargs)
            decomposition = _decompositions().get(func)
            result = decomposition(*args, **kwargs) if decomposition else NotImplemented
        inner = "" if self._depth == 1 else f", which needs {func}"
        unless(result is NotImplemented, f"opgold has no op for it{inner}")
        return result

    def _outlined(self, func: Any, arguments: Mapping[str, Any]) -> list[Any]:
        outlines = tree_map_only(torch.Tensor, lambda x: self.contents(x).outline, dict(arguments))
        outlines |= {"device": "meta"} if outlines.get("device") else {}
        schema = func._schema.arguments
        keywords = {each.name: outlines.pop(each.name) for each in schema if each.kwarg_only}
        return tree_leaves(func(*outlines.values(), **keywords))

    def _results(self, func: Any, arguments: dict[str, Any], symbols: dict[str, Any], result: Any) -> Any:
        found, tensors = tree_leaves(result), [x for x in tree_leaves(arguments) if isinstance(x, torch.Tensor)]
        device = arguments.get("device") or next((x.device for x in tensors if x.device.type != "cpu"), "cpu")
        for symbol in found:
            if symbol and UNKNOWN in symbol.shape:
                array = Graph().folded(symbol)
                unless(array is None, f"the shape of its result {_ON_DATA}")
                symbol.shape = np.asarray(array).shape
        outlines = self._outlined(func, arguments) if func.is_view else []
        if not func.is_view and (arguments.get("memory_format") or not all(x.is_contiguous() for x in tensors)):
            with suppress(RuntimeError, ValueError):  # Only the order of the axes in memory is wanted.
                outlines = self._outlined(func, arguments)

        def contents_of(position: int, symbol: Symbol) -> Contents:
            outline = outlines[position] if outlines else None
            if outline is None or (outline.shape, dtype_of(outline.dtype)) != (symbol.shape, dtype_of(symbol.dtype)):
                return Contents(symbol, _outline(symbol))
            base = self.contents(tensors[0])
            if outline.untyped_storage()._cdata != base.outline.untyped_storage()._cdata:
                return Contents(symbol, _dense(outline))
            first, *settings = symbols
            view = partial(_viewed, func, symbols, first, position)
            return Viewed(
                symbol, outline, base, base.read(), view, functional_name(func), tuple(map(symbols.get, settings))
            )

        results = [symbol and self._kind.of(contents_of(i, symbol), device) for i, symbol in enumerate(found)]
        if len(func._schema.returns) > 1:
            return tuple(results)
        return results if isinstance(result, list) else results[0]

    def _as_strided(self, arguments: dict[str, Any]) -> Traced:
        x, func = arguments["self"], aten.as_strided.default
        unless(not isinstance(x, Traced) and (x.storage_offset() or x.stride() != _dense(x).stride()), "it reads gaps")
        (outline,), memory = self._outlined(func, arguments), self.contents(x).memory()
        view = partial(_viewed, func, arguments | {"storage_offset": outline.storage_offset()}, "self", 0)
        return self._kind.of(Viewed(view(memory.read()), outline, memory, memory.read(), view), x.device)

    def _restrided(self, func: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> torch.Tensor:
        """Such as `unsqueeze_`. The tensor becomes a view of what it was."""
        x, name = args[0], functional_name(func)
        unless(name in ("resize", "resize_as", "set") or not isinstance(x, Traced), "it changes a tensor's storage")
        with self:
            x.contents = self.contents(getattr(aten, name)(*args, **kwargs))
        with no_dispatch(), torch._C._IncludeDispatchKeyGuard(torch._C.DispatchKey.Meta):
            func(*args, **kwargs)
        return x


def _viewed(func: Any, arguments: dict[str, Any], name: str, position: int, base: Symbol) -> Symbol:
    return tree_leaves(translated(func, Graph(), arguments | {name: base}))[position]
