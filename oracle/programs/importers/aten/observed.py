"""A PyTorch call that really runs, as core calls on copies of the tensors that it was given."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils._pytree import tree_leaves

from opgold.oracle.backends.arrays import to_numpy
from opgold.oracle.judging.expectation import true_values
from opgold.oracle.programs.building import constant
from opgold.oracle.programs.code import Code
from opgold.oracle.programs.fused import chain_call
from opgold.oracle.programs.importers.aten.table import Graph
from opgold.oracle.programs.importers.aten.tracer import Traced, Tracer
from opgold.oracle.programs.instructions import replaced
from opgold.oracle.programs.tracing import Node, Symbol, document_of_trace, lineage
from opgold.spec.binding import bind
from opgold.spec.call import Call
from opgold.spec.dtypes import Array, dtype_of


class Part(NamedTuple):
    """A call that gives some of the results, and what PyTorch gave for them."""

    call: Call
    got: list[Array]


def _as_array(value: Any) -> Array:
    return to_numpy(value) if isinstance(value, torch.Tensor) else np.asarray(value)


def _alone(node: Node, got: Mapping[Symbol, Array]) -> Part:
    """Where the op has more outputs than PyTorch returned, the reference's stand in for them."""
    call = bind(node.name, replaced(node.given, Symbol, lambda x: x.held))
    true = [] if all(y in got for y in node.outputs) else true_values(call, exact=False)
    return Part(call, [got[y] if y in got else true[position] for position, y in enumerate(node.outputs)])


def _chained(name: str, got: Mapping[Symbol, Array]) -> Part:
    leaves = dict.fromkeys(x for node in lineage(got) for x in node.inputs() if x.origin is None)
    inputs = {f"x{position}": x for position, x in enumerate(leaves)}
    code = Code(document_of_trace(inputs, list(got), [f"y{position}" for position in range(len(got))]))
    return Part(chain_call(name, code, {slot: x.held for slot, x in inputs.items()}, len(got) == 1), list(got.values()))


class Observed:
    """Make it before the call, which may write to its tensors."""

    def __init__(self, tensors: Sequence[torch.Tensor]) -> None:
        self._tracer = Tracer()
        for x in tensors:
            self._tracer.declare(x)

    def stand_in(self, x: torch.Tensor) -> torch.Tensor:
        """For a function that reads or changes the tensor's shape, which the real call may have changed since."""
        return Traced.of(self._tracer.contents(x), x.device)

    def trace(self, function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        with self._tracer.tracing():
            self._traced = tree_leaves(function(*args, **kwargs))

    def check_data(self) -> None:
        """Raise an OpError if some op does not take its data. Binding checks that of the random ones."""
        self.core_calls()
        for y in self._traced:
            if isinstance(y, torch.Tensor):
                Graph().folded(self._tracer.read(y))

    def core_calls(self) -> list[Call]:
        """Those that give a result straight from the real tensors, which they are bound to."""
        real = {before: to_numpy(x) for x, before, _ in self._tracer.met.values()}
        nodes = dict.fromkeys(self._tracer.read(y).origin for y in self._traced if isinstance(y, torch.Tensor))
        direct = (node for node in nodes if node and not any(x.origin for x in node.inputs()))
        return [bind(node.name, replaced(node.given, Symbol, lambda x: real.get(x, x.held))) for node in direct]

    def _written(self) -> list[tuple[torch.Tensor, Symbol]]:
        met = self._tracer.met.values()
        return [(x, contents.read()) for x, before, contents in met if contents.read() is not before]

    def _symbols(self, result: Any) -> Iterator[tuple[Symbol, Array]]:
        g, results = Graph(), tree_leaves(result)
        for position, (traced, real) in enumerate(zip(self._traced, results, strict=True)):
            if traced is None or real is None:
                continue
            got = _as_array(real)
            symbol = self._tracer.read(traced) if isinstance(traced, torch.Tensor) else constant(np.asarray(traced))
            # The precision of what a call saves for its backward pass differs between devices.
            yield g.typed(symbol, got.dtype) if position and dtype_of(got.dtype).inexact else symbol, got
        yield from ((symbol, to_numpy(x)) for x, symbol in self._written() if not any(x is y for y in results))

    def parts(self, name: str, result: Any) -> Iterator[Part]:
        """A core op on the call's own tensors is judged as that op. The other results are judged as one chain."""
        groups: dict[Node | None, dict[Symbol, Array]] = defaultdict(dict)
        for symbol, got in self._symbols(result):
            is_new = symbol.origin and not any(symbol in group for group in groups.values())
            own = symbol if is_new else Graph().clone(symbol)
            assert own.origin
            groups[None if any(x.origin for x in own.origin.inputs()) else own.origin][own] = got
        return (_alone(node, got) if node else _chained(name, got) for node, got in groups.items())

    def changed_input(self) -> torch.Tensor | None:
        """One that the call should only have read."""
        written = {x.untyped_storage().data_ptr() for x, _ in self._written()}
        for x, before, _ in self._tracer.met.values():
            if x.untyped_storage().data_ptr() not in written and not _same_bits(to_numpy(x), before.held):
                return x
        return None


def _same_bits(a: Array, b: Array) -> bool:
    if a.dtype.kind == "c":
        return _same_bits(a.real, b.real) and _same_bits(a.imag, b.imag)
    return np.array_equal(a.view(f"u{a.itemsize}"), b.view(f"u{b.itemsize}"))
