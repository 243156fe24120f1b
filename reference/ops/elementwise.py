from opgold.reference import division, functions, selection
from opgold.reference.ball import Ball
from opgold.reference.ops.activation import activate


def _scaled(x: Ball, alpha: Ball) -> Ball:
    return x if alpha.is_one() else (alpha * x).narrowed()


def add(x: Ball, other: Ball, alpha: Ball, activation: str | None) -> Ball:
    return activate(x + _scaled(other, alpha), activation)


def sub(x: Ball, other: Ball, alpha: Ball, activation: str | None) -> Ball:
    return activate(x - _scaled(other, alpha), activation)


def mul(x: Ball, other: Ball, activation: str | None) -> Ball:
    return activate(x * other, activation)


def div(x: Ball, other: Ball, rounding_mode: str | None, activation: str | None) -> Ball:
    return activate(division.whole_quotient(x, other, rounding_mode) if rounding_mode else x / other, activation)


def remainder(x: Ball, other: Ball) -> Ball:
    return division.remainder(x, other)


def maximum(x: Ball, other: Ball) -> Ball:
    return selection.maximum(x, other)


def exp(x: Ball) -> Ball:
    return functions.exp(x)


def log(x: Ball) -> Ball:
    return functions.log(x)


def tanh(x: Ball) -> Ball:
    return functions.tanh(x)


def cast(x: Ball) -> Ball:
    return x
