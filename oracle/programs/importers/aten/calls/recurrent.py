"""LSTM, GRU and plain recurrent layers, unrolled over their steps."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from opgold.oracle.programs.importers.aten.calls.create import require_no_dropout
from opgold.oracle.programs.importers.aten.table import Graph, translates
from opgold.oracle.programs.tracing import Symbol

State = Sequence[Symbol]
# From the input's share of the gates, the hidden state's share, and the state.
Cell = Callable[[Graph, Symbol, Symbol, State], State]


def _lstm(g: Graph, from_input: Symbol, from_hidden: Symbol, state: State) -> State:
    admit, keep, new, emit = g.chunk(g.add(from_input, from_hidden), 4, -1)
    cell = g.add(g.mul(g.sigmoid(keep), state[1]), g.mul(g.sigmoid(admit), g.tanh(new)))
    return g.mul(g.sigmoid(emit), g.tanh(cell)), cell


def _gru(g: Graph, from_input: Symbol, from_hidden: Symbol, state: State) -> State:
    x, h = g.chunk(from_input, 3, -1), g.chunk(from_hidden, 3, -1)
    reset, keep = (g.sigmoid(g.add(x[gate], h[gate])) for gate in (0, 1))
    new = g.tanh(g.add(x[2], g.mul(reset, h[2])))
    return [g.add(new, g.mul(keep, g.sub(state[0], new)))]


def _plain(activation: str, g: Graph, from_input: Symbol, from_hidden: Symbol, _: State) -> State:
    return [g.call(activation, g.add(from_input, from_hidden))]


def _sweep(
    cell: Cell, g: Graph, x: Symbol, state: State, weights: Sequence[Symbol], has_biases: bool, reverse: bool
) -> tuple[Symbol, State]:
    """One layer in one direction, with time first. After the weights come any biases, and then any projection."""
    biases = weights[2:4] if has_biases else (None, None)
    from_inputs, outputs, order = g.linear(x, weights[0], biases[0]), [], -1 if reverse else 1
    for step in range(x.shape[0])[::order]:
        state = cell(g, g.select(from_inputs, 0, step), g.linear(state[0], weights[1], biases[1]), state)
        if len(weights) % 2:
            state = g.linear(state[0], weights[-1]), state[1]
        outputs.append(state[0])
    return g.stack(outputs[::order]), state


def _layers(
    cell: Cell, g: Graph, x: Symbol, start: Any, weights: list[Symbol], has_biases: bool, layers: int, dropout: float,
    training: bool, bidirectional: bool, batch_first: bool,
) -> Any:  # fmt: skip
    require_no_dropout(dropout * (layers > 1), training)
    x, directions = g.transpose(x, 0, 1) if batch_first else x, 1 + bidirectional
    count, ends = len(weights) // (layers * directions), []
    for layer in range(layers):
        outputs = []
        for number in range(layer * directions, (layer + 1) * directions):
            state = [g.select(part, 0, number) for part in (start if isinstance(start, list) else [start])]
            own = weights[number * count : (number + 1) * count]
            y, end = _sweep(cell, g, x, state, own, has_biases, bool(number % directions))
            outputs.append(y)
            ends.append(end)
        x = g.concat(outputs, -1) if bidirectional else outputs[0]
    return g.transpose(x, 0, 1) if batch_first else x, *(g.stack(parts) for parts in zip(*ends, strict=True))


_CELLS: dict[str, Cell] = {"lstm": _lstm, "gru": _gru, **{f"rnn_{f}": partial(_plain, f) for f in ("tanh", "relu")}}
for _name, _cell in _CELLS.items():
    translates(f"{_name}.input")(partial(_layers, _cell))


@translates("mkldnn_rnn_layer")
def lstm_layer(g: Graph, x: Symbol, *rest: Any) -> Any:
    weights, state, reverse, has_biases = rest[:4], rest[4:6], rest[6], rest[11]
    y, end = _sweep(_lstm, g, x, state, weights if has_biases else weights[:2], has_biases, reverse)
    return y, *end, None
