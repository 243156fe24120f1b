"""Conditions on which a kernel chooses its code path, drawn from an op's signature.

`holds` needs only a recipe and its outline. `step` changes a sketch in a way that may change whether it holds.
"""

import operator
from functools import cache
from math import prod
from typing import NamedTuple

import numpy as np

from opgold.oracle.cases.data.layouts import lay_out
from opgold.spec.call import UNKNOWN, first_output, is_tensor
from opgold.spec.dtypes import Kind, dtype_of

from .sketches import SHORT, dtype_parameter

RESULT = "the result"
# Vectors, warps and tiles; then what a block or its shared memory holds; then where a row is split among blocks.
THRESHOLDS = (8, 16, 32, 32, 48, 64, 64, 96, 128, 128, 192, 256, 256, 512, 768, 1024, 2048, 4096, 8192, 16384, 32768)
# Up to these, a kernel for thin operands takes over.
THIN = (1, 2, 4, 8, 16)
TILES = (2, 4, 8, 8, 16, 16, 32, 32, 64, 128)


def _tensors(call, name):
    return [x for x in call.operands(name) if is_tensor(x)]


class Axis(NamedTuple):
    tensor: str
    which: int | str | None  # Its position, or the parameter that gives it. None counts all the elements.

    def length(self, call):
        """None where the call has no such axis."""
        shapes = [first_output(call)] if self.tensor == RESULT else [x.shape for x in _tensors(call, self.tensor)]
        if not shapes or UNKNOWN in (shape := shapes[0]):
            return None
        if self.which is None:
            return prod(shape)
        position = call[self.which] if isinstance(self.which, str) else self.which
        return shape[position] if position is not None and -len(shape) <= position < len(shape) else None

    def __str__(self):
        return f"the size of {self.tensor}" if self.which is None else f"axis {self.which} of {self.tensor}"


LENGTH_TESTS = {
    "is over": operator.gt,
    "is at least": operator.ge,
    "is at most": operator.le,
    "is a multiple of": lambda length, tile: length % tile == 0,
    "is no multiple of": lambda length, tile: length % tile != 0,
}


class Length(NamedTuple):
    axis: Axis
    test: str
    number: int
    topic = "lengths"

    def holds(self, _recipe, call):
        return bool(length := self.axis.length(call)) and LENGTH_TESTS[self.test](length, self.number)

    def step(self, sketch, rng):
        """An axis may be a letter plus or times a small number."""
        n = self.number
        near = [n, n + 1, 2 * n, n + rng.randint(-6, 6), n // rng.randint(2, 16) + 1, rng.choice(SHORT)]
        return sketch.with_length(max(rng.choice(near), 1), rng)

    def __str__(self):
        return f"{self.axis} {self.test} {self.number}"


class Longer(NamedTuple):
    axis: Axis
    than: Axis
    topic = "lengths"

    def holds(self, _recipe, call):
        length, other = self.axis.length(call), self.than.length(call)
        return bool(length and other) and length > other

    def step(self, sketch, rng):
        return sketch.with_length(rng.choice([*SHORT, 2 * max(sketch.lengths.values(), default=1)]), rng)

    def __str__(self):
        return f"{self.axis} is longer than {self.than}"


def _numbers(call, name):
    value = call.written[name]
    return [n for n in (value if isinstance(value, tuple) else [value]) if isinstance(n, int | float)]


def _is_changed(call, name):
    """A stride of [1, 1] only spells the default out."""
    numbers = _numbers(call, name)
    return name in call.chosen and not (numbers and all(n == call.op.params[name].default for n in numbers))


def _is_last_axis(call, name):
    param = call.op.params[name]
    return call[name] in (last := len(call.shape(param.of)) + param.new_axes - 1, (last,))


SETTING_TESTS = {
    "is given": lambda call, name: name in call.chosen,
    "is absent": lambda call, name: name not in call.chosen,
    "is not the default": _is_changed,
    "is above 1": lambda call, name: any(n > 1 for n in _numbers(call, name)),
    "is negative": lambda call, name: any(n < 0 for n in _numbers(call, name)),
    "is a number": lambda call, name: bool(_numbers(call, name)),
    "is the last axis": _is_last_axis,
    "is not the last axis": lambda call, name: not _is_last_axis(call, name),
}
TESTS_OF_TYPE = {
    "int": ["is above 1"], "ints": ["is above 1"], "float": ["is negative"], "scalar": ["is negative"],
    "scalar_or_tensor": ["is a number"], "axis": ["is the last axis", "is not the last axis", "is negative"],
    "axes": ["is the last axis", "is not the last axis"],
}  # fmt: skip


class Setting(NamedTuple):
    """Of an attribute, or of whether an optional tensor is there."""

    name: str
    test: str  # One of SETTING_TESTS, or else the value that it has.
    topic = "attributes"

    def holds(self, _recipe, call):
        if self.test in SETTING_TESTS:
            return SETTING_TESTS[self.test](call, self.name)
        return f"is {call[self.name]}" == self.test

    def step(self, sketch, rng):
        return sketch.with_other_value(self.name, rng)

    def __str__(self):
        return f"{self.name} {self.test}"


@cache
def _strides_and_offset(layout, shape):
    """Without the axes of length 1, whose strides mean nothing."""
    view = lay_out(np.zeros(shape, np.float32), layout)
    return [stride for stride, n in zip(view.strides, shape, strict=True) if n > 1], view.offset


# Each gets the strides that the layout would have if no axis were longer than 2.
LAYOUT_TESTS = {
    "is not contiguous": lambda strides, _: strides[::-1] != [1 << axis for axis in range(len(strides))],
    "has a last stride other than 1": lambda strides, _: strides[-1:] not in ([], [1]),
    "has its axes out of order in memory": lambda strides, _: 0 not in strides and strides != sorted(strides)[::-1],
    "has gaps in memory": lambda strides, _: sum(strides) >= 1 << len(strides),
    "has a stride of 0": lambda strides, _: 0 in strides,
    "is not aligned for vector loads": lambda _, offset: offset % 4 != 0,
}


class Layout(NamedTuple):
    name: str
    test: str
    topic = "layouts"

    def holds(self, recipe, _call):
        slots = [slot for slot in recipe.slots if slot.param == self.name and all(slot.shape)]
        found = (_strides_and_offset(slot.layout, tuple(min(n, 2) for n in slot.shape)) for slot in slots)
        return any(LAYOUT_TESTS[self.test](*each) for each in found)

    def step(self, sketch, rng):
        return sketch.with_other_layout(self.name, rng)

    def __str__(self):
        return f"{self.name} {self.test}"


def _sizes(x):
    return np.abs(x.astype(np.complex128 if x.dtype.kind == "c" else np.float64))


# How to find each, and an example of it. Both get a tensor and a bound.
VALUE_TESTS = {
    "a NaN": (lambda x, _: np.isnan(_sizes(x)), lambda *_: np.nan),
    "an infinity": (lambda x, _: np.isinf(_sizes(x)), lambda *_: np.inf),
    "a zero": (lambda x, _: _sizes(x) == 0, lambda *_: 0),
    "a finite magnitude over": (lambda x, bound: np.isfinite(s := _sizes(x)) & (s > bound), lambda _, bound: 2 * bound),
    "a nonzero magnitude under": (lambda x, bound: ((s := _sizes(x)) > 0) & (s < bound), lambda _, bound: bound / 2),
    "a negative index": (lambda x, _: x < 0, lambda *_: -1),
    "a repeated index": (lambda x, _: np.unique(x).size < x.size, lambda x, _: x.flat[0]),
}


class Value(NamedTuple):
    """Here `holds` says only that there is a tensor to look in. `is_in` looks."""

    name: str
    test: str
    bound: float | None = None
    topic = "values"

    def holds(self, _recipe, call):
        return any(prod(x.shape) for x in _tensors(call, self.name))

    def is_in(self, call):
        return any(np.any(VALUE_TESTS[self.test][0](x, self.bound)) for x in _tensors(call, self.name))

    def planted_in(self, x, rng):
        copy = np.array(x)
        copy.flat[rng.randrange(x.size)] = np.array(VALUE_TESTS[self.test][1](x, self.bound)).astype(x.dtype)
        return copy

    def step(self, sketch, rng):
        return sketch.with_other_value(self.name, rng)

    def __str__(self):
        return f"{self.name} holds {self.test}" + (f" {self.bound:.8g}" if self.bound else "")


def _axis(call, rng):
    name, shape = rng.choice([*((name, x.shape) for name, x in call.tensors()), (RESULT, first_output(call))])
    named = [key for key, param in call.op.params.items() if param.type == "axis" and param.of == name]
    # A kernel counts its tiled axes from the end, and its batch from the front.
    return Axis(name, rng.choice([*range(-min(len(shape), 4), 0), -1, 0, None, *named, *named]))


def _length(call, rng):
    axis = _axis(call, rng)
    options = [
        Length(axis, rng.choice(["is over", "is at least"]), rng.choice(THRESHOLDS)),
        Length(axis, "is at most", rng.choice(THIN)),
        Length(axis, rng.choice(["is a multiple of", "is no multiple of"]), rng.choice(TILES)),
        Longer(axis, _axis(call, rng)),
    ]
    return rng.choices(options, [5, 1, 3, 1])[0]


def _setting_tests(param):
    tests = [f"is {value}" for value in ([True, False] if param.type == "bool" else param.among)]
    if not param.required and param.type != "bool":
        tests += ["is given", "is absent"] if param.takes_tensors else ["is not the default"]
    return tests + TESTS_OF_TYPE.get(param.type, [])


def _setting(call, rng):
    tests = {name: _setting_tests(param) for name, param in call.op.params.items() if not param.inert}
    names = [name for name in tests if tests[name] and name != dtype_parameter(call.op)]
    return Setting(name := rng.choice(names), rng.choice(tests[name])) if names else None


def _layout(call, rng):
    names = [name for name, x in call.tensors() if x.shape]
    return Layout(rng.choice(names), rng.choice(list(LAYOUT_TESTS))) if names else None


def _value(call, rng):
    read = [(name, x) for name, x in call.tensors() if call.op.params[name].data != "unwritten"]
    if not read:
        return None
    name, x = rng.choice(read)
    dtype, tests = dtype_of(x.dtype), [("a zero",)]
    if dtype.inexact:
        # Where an exponential overflows, a square in f16, and a square in f32; then where such squares underflow.
        large = [bound for bound in (88, 256, 1e4, 2e19) if 2 * bound <= dtype.real.largest]
        tiny = [bound for bound in (1e-5, 1e-10, 1e-20) if bound / 2 >= dtype.real.smallest]
        tests += [("a NaN",), ("an infinity",)]
        tests += [("a finite magnitude over", rng.choice(large))] if large else []
        tests += [("a nonzero magnitude under", rng.choice(tiny))] if tiny else []
    elif dtype.kind is Kind.INTEGER and dtype.dtype.itemsize >= 4 and call.op.params[name].promoted:
        tests += [("a finite magnitude over", rng.choice([1 << 15, 1 << 24]))]
    elif dtype.name in ("i32", "i64"):
        tests += [("a negative index",), ("a repeated index",)]
    return Value(name, *rng.choice(tests))


def drawn_condition(calls, rng):
    """`calls` show which tensors the op can take, and their ranks."""
    while True:
        (draw,) = rng.choices([_length, _setting, _layout, _value], [9, 5, 3, 3])
        if condition := draw(rng.choice(calls), rng):
            return condition
