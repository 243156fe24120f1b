"""Apply an op to views: as further views, or recorded for later, or at once."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from opgold._tensor.places import CPU, CUDA, device_at, machine_at
from opgold._tensor.storage import Status, Step, Storage, View, dense_layout, record, value_at, view_over
from opgold.fast.core.tensor import Tensor as Strided
from opgold.oracle.programs.instructions import items_of, replaced
from opgold.oracle.programs.outlines import outlined
from opgold.oracle.programs.tracing import recorded
from opgold.spec.call import UNKNOWN, Call
from opgold.spec.composite import Value
from opgold.spec.dtypes import DType, Shape
from opgold.spec.errors import ArgumentError
from opgold.spec.registry import find_op

TRACING = ContextVar("tracing", default=False)


@contextmanager
def tracing() -> Iterator[None]:
    """Within this block, ops on tensors are recorded. Each runs when its result is scheduled or read."""
    token = TRACING.set(True)
    try:
        yield
    finally:
        TRACING.reset(token)


class _NeedsMemoryError(Exception):
    """The result cannot be a view."""


class _Restriding:
    """A device that can only look at a tensor in another way. A kernel that asks no more of it gives views."""

    def reshape(self, x: Strided, shape: Shape) -> Strided:
        return x.view(shape) or self.copy(x)

    def contiguous(self, x: Strided) -> Strided:
        return x if x.is_contiguous else self.copy(x)

    def cast(self, x: Strided, dtype: DType) -> Strided:
        return x if x.dtype is dtype else self.copy(x)

    def __getattr__(self, name: str) -> Any:
        raise _NeedsMemoryError


def _layouts(call: Call, given: Mapping[str, Any]) -> list[Strided] | None:
    from opgold.fast.run import results_on  # numba is slow to import.

    values = replaced(given, View, lambda view: Value(view.meta.shape, view.meta.dtype, view.layout))
    try:
        return results_on(_Restriding(), call.on({name: values[name] for name, _ in call.tensors()}))  # type: ignore[arg-type]
    except _NeedsMemoryError:
        return None


def _as_views(call: Call, given: Mapping[str, Any]) -> list[View] | None:
    x, others = given["x"], [name for name, _ in call.tensors() if name != "x"]
    if any(call.op.params[name].type == "index" for name in others) or not (layouts := _layouts(call, given)):
        return None
    if call.name == "detach" and others and TRACING.get():  # A step cannot say where the gradient goes.
        return None
    name, attrs = call.name, {key: value for key, value in given.items() if key != "x"}
    if others:  # Only its shape counts.
        name, attrs = "reshape" if layouts[0].size == x.layout.size else "broadcast_to", {"shape": layouts[0].shape}
    views = [View(x.storage, layout, (*x.steps, Step(name, attrs, i))) for i, layout in enumerate(layouts)]
    if x.storage.symbol:
        for view, symbol in zip(views, record(x.storage.place, name, x=x.symbol(), **attrs), strict=True):
            view.remember(symbol)
    return views


def _views_in(given: Mapping[str, Any]) -> Iterator[tuple[str, View]]:
    for name, value in given.items():
        yield from ((name, item) for item in (value if type(value) is list else [value]) if isinstance(item, View))


def _common_place(name: str, views: list[tuple[str, View]]) -> str:
    """A single number, or an index, may stay on the host."""
    if all(view.storage.place == CPU for _, view in views):
        return CPU
    for key, view in views:
        if view.storage.place == CPU and view.layout.shape and find_op(name).params[key].type != "index":
            raise ArgumentError(name, key, "is on cpu, but another tensor is on cuda; move one with `to`")
    return CUDA


def owning(place: str, value: Any, operands: list[Any]) -> View:
    """A result in memory of its own."""
    if place == CPU:
        return view_over(value, CPU, Status.EVALUATED)
    shares = any(isinstance(x, Value) and x.held.owner is value.held.owner for x in operands)
    memory = device_at(CUDA).copy(value.held) if shares or not value.held.is_contiguous else value.held
    return View(Storage.over(CUDA, memory, Status.EVALUATED))


def overwrite(target: View, source: View) -> None:
    """They have one shape, dtype and place, and no memory in common."""
    if target.storage.symbol and TRACING.get():
        target.write_symbol(source.symbol())
    else:
        device_at(target.storage.place).assign(target.strided(), source.strided())


def require_writable(name: str, key: str, view: View) -> None:
    if why := view.why_unwritable():
        raise ArgumentError(name, key, why)


def _results(call: Call, given: Mapping[str, Any], place: str) -> list[View]:
    targets = [given[key] for key in call.targets.values()]
    # Memory may be in another's hands too, so a write to it cannot wait.
    if TRACING.get() and all(target.storage.symbol for target in targets):
        symbols = recorded(call, replaced(given, View, View.symbol), place)
        return [View(Storage.traced(place, symbol)) for symbol in symbols]
    for key, view in _views_in(given) if TRACING.get() else ():
        if not view.storage.can_settle():
            rule = f"holds data, and cannot take a result that depends on the traced {key}; write to a clone of it"
            raise ArgumentError(call.name, next(iter(call.targets.values())), rule)
    values = replaced(given, View, lambda view: value_at(place, view.value()))
    operands = list(items_of(values))
    return [owning(place, value, operands) for value in machine_at(place).run(call.name, values)[1]]


def apply(name: str, given: Mapping[str, Any], place: str | None = None) -> tuple[Call, list[View]]:
    """An output that is written into one of the arguments is that argument."""
    op, views = find_op(name), list(_views_in(given))
    place = place or _common_place(name, views)
    for _, view in views:
        if UNKNOWN in view.layout.shape and (op.view or not TRACING.get()) and view.storage.can_settle():
            view.storage.settle()
    call = outlined(name, replaced(given, View, lambda view: view.meta))
    is_sized = all(UNKNOWN not in view.layout.shape for _, view in views)
    if op.view and is_sized and (found := _as_views(call, given)):
        return call, found
    for key in call.targets.values():
        require_writable(name, key, given[key])
    fakes = {key for key, view in views if view.storage.is_fake}
    if fakes and fakes.issuperset(call.targets.values()):
        results = [View(Storage(place, dense_layout(*output), Status.UNSCHEDULED)) for output in call.outputs]
    else:
        results = _results(call, given, place)
        for position, key in call.targets.items():
            overwrite(given[key], results[position])
    for result in results if op.view and not is_sized else ():
        result.storage.why_read_only = "is a view whose shape depends on the data, so a write to it cannot be traced"
    return call, [given[call.targets[i]] if i in call.targets else result for i, result in enumerate(results)]


def moved(view: View, place: str) -> View:
    """A contiguous copy."""
    if view.storage.is_fake:
        return View(Storage(place, dense_layout(*view.meta), Status.UNSCHEDULED))
    if TRACING.get():
        return View(Storage.traced(place, *record(place, "clone", x=view.symbol())))
    device = device_at(place)
    source = view.strided() if view.storage.place == place else device.upload(view.array())
    return View(Storage.over(place, device.copy(source), Status.EVALUATED))
