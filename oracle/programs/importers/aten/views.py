"""What a traced tensor holds now. A view is read again after a write to what it views, and can be written through."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from opgold.oracle.programs.importers.aten.calls.movement import select_scatter, slice_scatter, written_through
from opgold.oracle.programs.importers.aten.stops import Stops
from opgold.oracle.programs.importers.aten.table import Graph, unless
from opgold.oracle.programs.tracing import Symbol

_KEEP_ORDER = (
    "view", "view_as", "reshape", "reshape_as", "_reshape_alias", "flatten", "unflatten", "squeeze", "unsqueeze",
    "alias", "detach", "lift_fresh",
)  # fmt: skip


@dataclass(eq=False)
class Contents:
    """Of a tensor that owns its memory."""

    symbol: Symbol
    outline: torch.Tensor  # On the meta device, where PyTorch works out the strides of views.

    def read(self) -> Symbol:
        return self.symbol

    def write(self, symbol: Symbol) -> None:
        self.symbol = symbol

    def memory(self) -> "Contents":
        """The whole storage, with one axis."""
        order = sorted(range(self.outline.ndim), key=lambda axis: -self.outline.stride(axis))
        outline, g = self.outline.permute(order).view(-1), Graph()

        def flat(x: Symbol) -> Symbol:
            return g.reshape(g.permute(x, order), outline.shape)

        return Viewed(flat(self.symbol), outline, self, self.symbol, flat)


@dataclass(eq=False)
class Viewed(Contents):
    base: Contents
    seen: Symbol  # What the base held when `symbol` was read from it.
    view: Callable[[Symbol], Symbol]
    # The ATen op and its other arguments. The commonest have a short way back.
    name: str = ""
    settings: tuple[Any, ...] = ()

    def read(self) -> Symbol:
        if (latest := self.base.read()) is not self.seen:
            self.symbol, self.seen = self.view(latest), latest
        return self.symbol

    def write(self, symbol: Symbol) -> None:
        self.base.write(self._into(self.base.read(), symbol))
        self.symbol, self.seen = symbol, self.base.read()

    def memory(self) -> Contents:
        return self.base.memory()

    def _into(self, whole: Symbol, symbol: Symbol) -> Symbol:
        g = Graph()
        unless(whole.dtype != symbol.dtype or self.outline.is_conj(), f"it writes through {self.name}")
        if self.name in _KEEP_ORDER:
            return g.shaped(symbol, whole.shape)
        if self.name in ("t", "transpose"):
            return self.view(symbol)
        if self.name in ("slice", "select"):
            return (slice_scatter if self.name == "slice" else select_scatter)(g, whole, symbol, *self.settings)
        return written_through(g, whole, self.view, symbol)


@dataclass(eq=False, kw_only=True)
class Detached(Viewed):
    stops: Stops

    def _into(self, whole: Symbol, symbol: Symbol) -> Symbol:
        return self.stops.unnoticed(symbol, whole)
