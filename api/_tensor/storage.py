"""What handles share: a storage, and a view of it.

While it is traced, a storage has a symbol for its latest contents in place of memory. A view of it then knows the ops
that lead from the whole to itself, so that it can be read again after a write, and written through.
"""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from enum import StrEnum
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from opgold._tensor.places import CPU, CUDA, device_at, machine_at
from opgold.fast.core.tensor import Tensor as Strided
from opgold.fast.core.tensor import dense_strides
from opgold.oracle.programs.instructions import replaced
from opgold.oracle.programs.machines import Resident
from opgold.oracle.programs.outlines import outlined
from opgold.oracle.programs.tracing import Symbol, lineage, recorded
from opgold.spec.call import Meta, describe
from opgold.spec.dtypes import Array, Shape, dtype_of
from opgold.spec.errors import UsageError


class Status(StrEnum):
    UNSCHEDULED = Unscheduled = "unscheduled"
    EVALUATED = Evaluated = "evaluated"
    AVAILABLE = Available = "available"


@cache
def _background_thread() -> ThreadPoolExecutor:
    """Deferred calls run here, in order."""
    return ThreadPoolExecutor(1, "opgold-background")


def value_at(place: str, value: Any) -> Any:
    """An array or a tensor on the GPU, as the machine of a place takes it."""
    return value if place == CUDA and isinstance(value, Resident) else machine_at(place).take(np.asarray(value))


def _compute(symbol: Symbol) -> None:
    nodes = deque(lineage([symbol]))
    while nodes:
        node = nodes.popleft()
        given = replaced(node.given, Symbol, lambda each, place=node.place: value_at(place, each.held))  # type: ignore[misc]
        for output, value in zip(node.outputs, machine_at(node.place).run(node.name, given)[1], strict=True):
            output.held, output.origin = value, None


def record(place: str, name: str, **given: Any) -> list[Symbol]:
    return recorded(outlined(name, given), given, place)


def dense_layout(shape: Shape, dtype: Any) -> Strided:
    return Strided(None, 0, dtype_of(dtype), tuple(shape), dense_strides(tuple(shape)))


class Storage:
    """It has memory, or a symbol, or neither if it is fake. Addresses in a layout count from its first element."""

    def __init__(self, place: str, layout: Strided, status: Status, symbol: Symbol | None = None) -> None:
        self.place, self.layout, self.status, self.symbol = place, layout, status, symbol
        self.memory: Strided | None = None
        self.pending: Future[None] | None = None
        self.pinned = False
        self.why_read_only: str | None = None

    @classmethod
    def over(cls, place: str, memory: Strided, status: Status) -> "Storage":
        storage = cls(place, memory._replace(owner=None, address=0), status)
        storage.memory = memory
        if place == CPU and not memory.owner.flags.writeable:
            storage.why_read_only = "is over read-only memory"
        return storage

    @classmethod
    def traced(cls, place: str, symbol: Symbol) -> "Storage":
        return cls(place, dense_layout(symbol.shape, symbol.dtype), Status.UNSCHEDULED, symbol)

    @property
    def is_fake(self) -> bool:
        return self.memory is None and self.symbol is None

    def can_settle(self) -> bool:
        """Whether it has data, or depends only on tensors that do."""
        if self.symbol is None:
            return not self.is_fake
        leaves = [self.symbol, *(each for node in lineage([self.symbol]) for each in node.inputs())]
        return all(leaf.origin or leaf.held is not None for leaf in leaves)

    def schedule(self) -> None:
        if self.symbol is None or self.pending:
            return
        if not self.can_settle():
            cause = "it stands for a value in a traced function, whose control flow cannot depend on data"
            raise UsageError(f"{describe(self.layout)} has no data: {cause}")
        self.pending, self.status = _background_thread().submit(_compute, self.symbol), Status.EVALUATED

    def settle(self) -> Strided:
        """Its memory, once any deferred calls have filled it."""
        if self.is_fake:
            raise UsageError(f"{describe(self.layout)} is a fake tensor: it is declared but unloaded, and has no data")
        self.schedule()
        if (symbol := self.symbol) and self.pending:
            self.pending.result()
            device = device_at(self.place)
            held = symbol.held.held if self.place == CUDA else device.upload(symbol.held)
            self.memory = device.copy(held)  # Other deferred calls may still read the symbol.
            self.layout, self.symbol = dense_layout(held.shape, held.dtype), None
        assert self.memory
        return self.memory


class Step(NamedTuple):
    """One of the results of an op that gives views."""

    name: str
    attrs: dict[str, Any]
    position: int = 0


class View:
    """Copies of a handle have the same one."""

    def __init__(self, storage: Storage, layout: Strided | None = None, steps: tuple[Step, ...] = ()) -> None:
        self.storage = storage
        self.reshape(layout, steps)

    def reshape(self, layout: Strided | None, steps: tuple[Step, ...]) -> None:
        is_whole = layout in (None, self.storage.layout) and all(step.name != "detach" for step in steps)
        self._layout: Strided | None = None if is_whole else layout
        self.steps: tuple[Step, ...] = () if is_whole else steps
        self._latest: tuple[Symbol, Symbol] | None = None

    @property
    def layout(self) -> Strided:
        return self._layout or self.storage.layout

    @property
    def meta(self) -> Meta:
        return Meta(self.layout.shape, self.layout.dtype.dtype)

    def strided(self) -> Strided:
        memory = self.storage.settle()
        return self.layout._replace(owner=memory.owner, address=memory.address + self.layout.address)

    def array(self) -> Array:
        """The memory itself if it is on the host, or else a copy."""
        return device_at(self.storage.place).download(self.strided())

    def value(self) -> Any:
        return self.array() if self.storage.place == CPU else Resident(device_at(CUDA), self.strided())

    def _through_steps(self, symbol: Symbol) -> Symbol:
        for name, attrs, position in self.steps:
            symbol = record(self.storage.place, name, x=symbol, **attrs)[position]
        return symbol

    def remember(self, symbol: Symbol) -> None:
        """What it reads as until the storage is next written."""
        if self.storage.symbol and self.steps:
            self._latest = self.storage.symbol, symbol

    def symbol(self) -> Symbol:
        """Its contents as they are now, whatever is written later."""
        if (whole := self.storage.symbol) is None:
            device = device_at(self.storage.place)
            copy = device.copy(self.strided())
            return Symbol(*self.meta, device.download(copy) if self.storage.place == CPU else Resident(device, copy))
        if not self.steps:
            return whole
        if not (self._latest and self._latest[0] is whole):
            self._latest = whole, self._through_steps(whole)
        return self._latest[1]

    def write_symbol(self, symbol: Symbol) -> None:
        storage, whole = self.storage, symbol
        assert storage.symbol
        if self.steps:
            (numbers,) = record(storage.place, "arange", start=0, end=storage.layout.size)
            (grid,) = record(storage.place, "reshape", x=numbers, shape=storage.layout.shape)
            (whole,) = record(storage.place, "put", x=storage.symbol, index=self._through_steps(grid), source=symbol)
        storage.symbol, storage.pending, storage.status = whole, None, Status.UNSCHEDULED
        self.remember(symbol)

    def why_unwritable(self) -> str | None:
        layout = self.layout
        repeats = layout.size and any(n > 1 and not step for n, step in zip(layout.shape, layout.strides, strict=True))
        return "has elements that share one place in memory; clone it first" if repeats else self.storage.why_read_only

    def span(self) -> range:
        """The addresses of its storage."""
        if not (memory := self.storage.memory) or not memory.size:
            return range(0)
        reaches = [(n - 1) * step * memory.itemsize for n, step in zip(memory.shape, memory.strides, strict=True)]
        first, last = (memory.address + sum(pick(reach, 0) for reach in reaches) for pick in (min, max))
        return range(first, last + memory.itemsize)


def view_over(array: Array, place: str = CPU, status: Status = Status.AVAILABLE) -> View:
    """The array itself on the host, or a copy on the GPU."""
    return View(Storage.over(place, device_at(place).upload(array), status))
