"""Where a PyTorch function stops its gradient: at `detach` and `.data`, and under `no_grad`."""

import torch

from opgold.oracle.programs.importers.aten.table import Graph
from opgold.oracle.programs.tracing import Symbol
from opgold.spec.gradients.table import is_real_float


def in_custom_forward() -> bool:
    """Of an `autograd.Function`, which is differentiated as it is written. Only there is forward-mode AD off alone."""
    return not (torch._C._is_fwd_grad_enabled() or torch.is_inference_mode_enabled())


class Stops:
    """It records a `detach` only where a gradient could pass, so that most programs have none."""

    def __init__(self) -> None:
        self.parameters: set[Symbol] = set()  # They hold data as constants do, but have gradients.
        self._varies: dict[Symbol, bool] = {}

    def varies(self, symbol: Symbol) -> bool:
        waiting = [symbol]
        while waiting:
            y = waiting[-1]
            sources = _sources(y) if y not in self._varies else []
            if unknown := [x for x in sources if x not in self._varies]:
                waiting += unknown
            elif waiting.pop() not in self._varies:
                is_input = y.origin is None and (y.held is None or y in self.parameters)
                self._varies[y] = is_real_float(y.dtype) and (is_input or any(map(self._varies.get, sources)))
        return self._varies[symbol]

    def stopped(self, symbol: Symbol) -> Symbol:
        return Graph().detach(symbol) if self.varies(symbol) else symbol

    def unnoticed(self, new: Symbol, old: Symbol) -> Symbol:
        """After a write that autograd does not see, the gradient goes where it did before."""
        return Graph().detach(new, old) if self.varies(old) else self.stopped(new)


def _sources(y: Symbol) -> list[Symbol]:
    if y.origin is None:
        return []
    if y.origin.name == "detach":
        return [x for name, x in y.origin.given.items() if name == "through"]
    return list(y.origin.inputs())
