"""Read a printed pattern as a user would, and say whether a call meets it. It shares no code with the product's."""

import re
from math import prod

import numpy as np

from opgold.spec.call import first_output, is_tensor
from opgold.spec.dtypes import dtype_of
from opgold.spec.rules.mixing import mixing_of

from .kernels import has_layout

_OR = ", or where "
_SIZE_TEST = r"(longer than|above|at most|a multiple of|not a multiple of) (\d+)|(0)"
_VALUES = {
    "a NaN": lambda x, _: np.isnan(x),
    "an infinity": lambda x, _: np.isinf(x),
    r"\+inf": lambda x, _: np.isposinf(x),
    "-inf": lambda x, _: np.isneginf(x),
    "a NaN or an infinity": lambda x, _: np.isnan(x) | np.isinf(x),
    "a zero": lambda x, _: x == 0,
    r"-0\.0": lambda x, _: np.isneginf(1 / x) & (x == 0),
    "a subnormal number": lambda x, least: (abs(x) > 0) & (abs(x) < least),
    "a negative number": lambda x, _: x < 0,
    "a positive number": lambda x, _: x > 0,
    "a repeated value": lambda x, _: np.unique(x).size < x.size,
    "a magnitude above (.*)": lambda x, bound: abs(x) > bound,
    "a finite magnitude above (.*)": lambda x, bound: np.isfinite(x) & (abs(x) > bound),
    "a value above (.*)": lambda x, bound: x > bound,
    "a value below (.*)": lambda x, bound: x < bound,
    "a nonzero magnitude below (.*)": lambda x, bound: (x != 0) & (abs(x) < bound),
}
_LAYOUTS = "is (not )?contiguous|has a last stride other than 1|has its axes out of order in memory|has gaps in memory|has a stride of 0|starts at an unaligned address"  # noqa: E501


def clauses_in(pattern):
    """A clause that leaves out its subject has that of the one before."""
    words = re.fullmatch(r"fails only where (.*?)( \(other causes aside\))?", pattern)[1]
    return [words] if _OR in words else _conjuncts(words)


def _conjuncts(text):
    clauses = []
    for words in text.split(" and "):
        is_whole = re.search(" (is|has|holds|starts|are) ", words)
        clauses.append(words if is_whole else f"{clauses[-1].partition(' is ')[0]} is {words}")
    return clauses


def _tensors(call, name):
    return [x for own, x in call.tensors() if name in (own, "an input", "every input")]


def _size(call, subject):
    """None where the call has no such thing."""
    shapes, axes = [x.shape for _, x in call.tensors()], mixing_of(call).axes
    main = {
        "the axis": next((prod(call.shape(name)[axis] for axis in own) for name, own in axes.items()), None),
        "the last axis": prod(first_output(call)[-1:]),
        "the rank": max(map(len, shapes)),
        "the number of elements": max(map(prod, shapes)),
        "the number of rows": prod(first_output(call)[:-1]),
    }
    if subject in main:
        return main[subject]
    what, name = subject.split(" of ")
    shape = first_output(call) if name == "the result" else next((x.shape for x in _tensors(call, name)), None)
    if shape is None or what in ("the size", "the rank"):
        return None if shape is None else prod(shape) if what == "the size" else len(shape)
    word = {"the last axis": "-1", "the first axis": "0"}.get(what, what.removeprefix("axis "))
    place = call[word] if word in call.args else int(word)
    return shape[place] if place is not None and -len(shape) <= place < len(shape) else None


def _of_size(size, test, number):
    tests = {"at most": size <= number, "a multiple of": size % (number or 1) == 0}
    return {**tests, "not a multiple of": not tests["a multiple of"]}.get(test, size > number)


def _of_values(call, name, sort):
    pattern, test = next((found, test) for words, test in _VALUES.items() if (found := re.fullmatch(words, sort)))
    for x in _tensors(call, name):
        dtype = dtype_of(x.dtype)
        number = float(pattern[1]) if pattern.groups() else dtype.smallest_normal if dtype.inexact else 0
        if np.any(test(x.astype(np.float64), number)):
            return True
    return False


def _of_setting(call, name, words):
    value, param = call.written[name], call.op.params[name]
    numbers = [n for n in (value if isinstance(value, tuple) else [value]) if isinstance(n, int | float)]
    if words.endswith("the last axis"):
        last = len(call.shape(param.of)) + param.new_axes - 1
        return (call[name] in (last, (last,))) != words.startswith("not")
    return {
        "given": name in call.chosen,
        "left at its default": name not in call.chosen,
        "a scalar": bool(numbers),
        "above 1": any(n > 1 for n in numbers),
        "negative": any(n < 0 for n in numbers),
    }.get(words, words == (dtype_of(value.dtype).name if is_tensor(value) else str(value)))


@np.errstate(all="ignore")
def meets(call, clause):
    if _OR in clause:
        return any(all(meets(call, each) for each in _conjuncts(side)) for side in clause.split(_OR))
    if found := re.fullmatch("(.*) holds (.*)", clause):
        return _of_values(call, *found.groups())
    if found := re.fullmatch(f"(.*?) ({_LAYOUTS})", clause):
        tensors = [x for x in _tensors(call, found[1]) if x.size]
        if found[2] == "is contiguous":
            return all(x.flags.c_contiguous for x in tensors)
        return any(
            has_layout(found[2].replace("starts at an unaligned address", "is not aligned for vector loads"), x)
            for x in tensors
        )
    axes, shapes = mixing_of(call).axes, [x.shape for _, x in call.tensors()]
    plain = {
        "an input is empty": any(0 in shape for shape in shapes),
        "an operand is broadcast": len(set(shapes)) > 1,
        "the dtypes are mixed": len({x.dtype for _, x in call.tensors()}) > 1,
        "the axis is not the last": any(own and own[0] != len(call.shape(name)) - 1 for name, own in axes.items()),
    }
    if clause in plain:
        return plain[clause]
    subject, words = clause.split(" is ", 1)
    if subject in call.op.params:
        return _of_setting(call, subject, words)
    if (size := _size(call, subject)) is None:
        return False
    if found := re.fullmatch(_SIZE_TEST, words):
        return size == 0 if found[3] else _of_size(size, found[1], int(found[2]))
    return (other := _size(call, words.removeprefix("longer than "))) is not None and size > other
