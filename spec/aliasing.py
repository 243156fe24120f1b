"""Which inputs' memory a right result may lie in."""

from collections.abc import Callable

from opgold.spec.call import Call, map_tensors
from opgold.spec.composite import Value
from opgold.spec.dtypes import dtype_of
from opgold.spec.interpreter import interpret


def _keeps_dtype(call: Call) -> bool:
    return bool(call.outputs[0].dtype == call["x"].dtype)


# Besides the ops that are views here, those for which NumPy or PyTorch gives a view or the input, and when.
_MAY_BE_VIEWS: dict[str, Callable[[Call], bool]] = {
    **dict.fromkeys(("conj", "real", "imag", "flip", "fliplr", "flipud", "rot90"), lambda _: True),
    **dict.fromkeys(("cast", "cast_like"), _keeps_dtype),
    **dict.fromkeys(("floor", "ceil", "trunc", "round"), lambda call: not dtype_of(call["x"].dtype).inexact),
    "diag": lambda call: len(call.shape("x")) == 2,
    "diff": lambda call: call["n"] == 0,
    "einsum": lambda call: len(call["tensors"]) == 1,
}
# In place, these replace every element without reading it.
_FILLS = ("fill", "zero_", "uniform_", "normal_", "exponential_", "random_")
# A cache keeps its other rows, unless they come from this parameter.
_FILLED_FROM = {"out_present_key": "past_key", "out_present_value": "past_value"}


def only_written(call: Call) -> set[str]:
    """The parameters that take a result, and whose contents do not matter to it."""

    def is_unread(name: str) -> bool:
        return name == "out" or call.op.name in _FILLS or call.args.get(_FILLED_FROM.get(name, "")) is not None

    return set(filter(is_unread, call.targets.values()))


def _may_be_view(call: Call) -> bool:
    # PyTorch takes an index of rank 0 for a plain number.
    gathers = any(call.op.params[name].type == "index" and x.shape for name, x in call.tensors())
    if gathers or call.args.get("force_copy"):
        return False
    return bool(call.op.view) or _MAY_BE_VIEWS.get(call.op.name, lambda _: False)(call)


def viewed_params(call: Call) -> list[set[str]]:
    """For each output, the parameters that it may be a view of, or be."""
    if call.op.outputs:
        return [{call.receiver} if _may_be_view(call) else set() for _ in call.outputs]
    outline = map_tensors(call, lambda x: Value(x.shape, x.dtype))
    sources = {value: {name} for name, value in outline.tensors()}

    def step(inner: Call) -> list[Value]:
        values = [Value(*output) for output in inner.outputs]
        # Where a function or a mapping returns its input, that is recorded as a clone.
        viewed = [{"x"}] if inner.op.name == "clone" else viewed_params(inner)
        for value, names in zip(values, viewed, strict=True):
            sources[value] = {source for x in inner.operands(*names) for source in sources.get(x, ())}
        return values

    return [sources.get(value, set()) for value in interpret(outline, step, lambda _: None)]
