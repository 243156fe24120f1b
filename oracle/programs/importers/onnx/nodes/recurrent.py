"""Recurrent layers, unrolled."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from opgold.oracle.programs.building import constant
from opgold.oracle.programs.importers.onnx.builder import Ops, Translation, refuse
from opgold.oracle.programs.tracing import Symbol

State = tuple[Symbol, ...]
Activation = Callable[[Symbol], Symbol]
# The next state, from a step's projected input, the state, the recurrent weight and bias, and the activations.
Cell = Callable[[Symbol, State, Symbol, Symbol | None, list[Activation]], State]
_ACTIVATIONS = ("sigmoid", "tanh", "relu", "softsign", "softplus")


def _activation(g: Ops, name: str, clip: float | None, x: Symbol) -> Symbol:
    refuse(name.lower() not in _ACTIVATIONS, f"the activation {name}")
    return g.call(name.lower(), x if clip is None else g.clamp(x, -clip, clip))


def _unrolled(
    g: Ops, cell: Cell, usual: list[str], x: Symbol, w: Symbol, r: Symbol, b: Symbol | None, lengths: Symbol | None,
    initial: Sequence[Symbol | None], *, hidden_size: int | None = None, direction: str = "forward", layout: int = 0,
    activations: Sequence[str] = (), clip: float | None = None,
) -> tuple[Symbol, ...]:  # fmt: skip
    """A sequence keeps its state past its length, and gives zeros there."""
    x, width, sides = g.transpose(x, 0, 1) if layout else x, hidden_size or r.shape[-1], w.shape[0]
    steps, zeros, outputs, finals = range(x.shape[0]), constant(np.zeros((x.shape[1], width)), x.dtype), [], []
    if lengths:
        g.ranges[lengths] = 1, len(steps)
    for side in range(sides):
        names = (list(activations) or usual * sides)[side * len(usual) :][: len(usual)]
        functions: list[Activation] = [partial(_activation, g, name, clip) for name in names]
        input_bias, state_bias = g.chunk(g.select(b, 0, side), 2) if b else (None, None)
        projected, weight = g.linear(x, g.select(w, 0, side), input_bias), g.select(r, 0, side)
        state, ys = tuple(g.select(each, layout, side) if each else zeros for each in initial), {}
        for step in steps[::-1] if side or direction == "reverse" else steps:
            new = cell(g.select(projected, 0, step), state, weight, state_bias, functions)
            ys[step] = new[0]
            if lengths:
                is_live = g.unsqueeze(g.gt(lengths, step), 1)
                new = tuple(g.where(is_live, *pair) for pair in zip(new, state, strict=True))
                ys[step] = g.where(is_live, ys[step], zeros)
            state = new
        outputs.append(g.stack([ys[step] for step in steps], layout))
        finals.append(state)
    return g.stack(outputs, 1 + layout), *(g.stack(list(each), layout) for each in zip(*finals, strict=True))


def _rnn(
    g: Ops, x: Symbol, w: Symbol, r: Symbol, b: Any = None, lengths: Any = None, h: Any = None, **options: Any
) -> Any:
    def cell(projected: Symbol, state: State, weight: Symbol, bias: Symbol | None, f: list[Activation]) -> State:
        return (f[0](g.add(projected, g.linear(state[0], weight, bias))),)

    return _unrolled(g, cell, ["tanh"], x, w, r, b, lengths, [h], **options)


def _gru(
    g: Ops, x: Symbol, w: Symbol, r: Symbol, b: Any = None, lengths: Any = None, h: Any = None, *,
    linear_before_reset: int = 0, **options: Any,
) -> Any:  # fmt: skip
    def cell(projected: Symbol, state: State, weight: Symbol, bias: Symbol | None, f: list[Activation]) -> State:
        own, recurrent = g.chunk(projected, 3, -1), g.chunk(g.linear(state[0], weight, bias), 3, -1)
        update, reset = (f[0](g.add(own[gate], recurrent[gate])) for gate in (0, 1))
        if linear_before_reset:
            recalled = g.mul(reset, recurrent[2])
        else:
            recalled = g.linear(g.mul(reset, state[0]), g.chunk(weight, 3)[2], bias and g.chunk(bias, 3)[2])
        fresh = g.mul(g.sub(constant(1, x.dtype), update), f[1](g.add(own[2], recalled)))
        return (g.add(fresh, g.mul(update, state[0])),)

    return _unrolled(g, cell, ["sigmoid", "tanh"], x, w, r, b, lengths, [h], **options)


def _lstm(
    g: Ops, x: Symbol, w: Symbol, r: Symbol, b: Any = None, lengths: Any = None, h: Any = None, c: Any = None,
    peepholes: Any = None, *, input_forget: int = 0, **options: Any,
) -> Any:  # fmt: skip
    refuse(peepholes or input_forget or "clip" in options, "an LSTM with peepholes, coupled gates or clipping")

    def cell(projected: Symbol, state: State, weight: Symbol, bias: Symbol | None, f: list[Activation]) -> State:
        write, read, keep, fresh = g.chunk(g.add(projected, g.linear(state[0], weight, bias)), 4, -1)
        memory = g.add(g.mul(f[0](keep), state[1]), g.mul(f[0](write), f[1](fresh)))
        return g.mul(f[0](read), f[2](memory)), memory

    return _unrolled(g, cell, ["sigmoid", "tanh", "tanh"], x, w, r, b, lengths, [h, c], **options)


NODES: dict[str, Translation] = {"RNN": _rnn, "GRU": _gru, "LSTM": _lstm}
