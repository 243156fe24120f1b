"""Make a Python function of an op's entry."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from opgold._tensor.answers import Count
from opgold._tensor.dispatch import apply
from opgold._tensor.exchange import Exchanging
from opgold._tensor.handle import Handle
from opgold._tensor.places import CPU, is_place, place_of
from opgold._tensor.storage import View, view_over
from opgold.oracle.backends.arrays import is_array, to_numpy
from opgold.spec.binding import by_name
from opgold.spec.dtypes import dtype_of
from opgold.spec.errors import ArgumentError
from opgold.spec.registry import find_op
from opgold.spec.schema import Op, Param

_Parameter = inspect.Parameter
# ClikaRT lets these choose where their result goes.
_PLACED_FAMILIES = ("create", "random")


def _view_of(value: Any) -> View:
    if hasattr(type(value), "_view"):  # A handle, or a PyTorch tensor that is being traced.
        return value._view
    array = to_numpy(value)
    dtype_of(array.dtype)
    return view_over(array)


def _plain(value: Any) -> Any:
    """A tensor may stand for a number or a list of them."""
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(_plain, value))
    if isinstance(value, slice):
        return slice(*map(_plain, (value.start, value.stop, value.step)))
    return (
        value.tolist() if isinstance(value, Exchanging | np.ndarray) else int(value) if type(value) is Count else value
    )


def _entry(entry: Any) -> Any:
    if isinstance(entry, list | tuple):
        return _view_of(entry if len(entry) else np.zeros(0, np.int64))
    return _view_of(entry) if is_array(entry) and not isinstance(entry, np.generic) else _plain(entry)


def _argument(param: Param, value: Any) -> Any:
    if value is None or (isinstance(value, Handle) and not value.defined() and not param.required):
        return None
    if not param.takes_tensors:
        return _plain(value)
    if param.type == "tensors":
        return list(map(_view_of, value)) if isinstance(value, list | tuple) else value
    if param.type == "index":
        return list(map(_entry, value if isinstance(value, list | tuple) else [value]))
    if param.type == "scalar_or_tensor" and isinstance(value, bool | int | float | complex | np.generic):
        return value.item() if isinstance(value, np.generic) else _plain(value)
    return _view_of(value)


def is_placed(op: Op) -> bool:
    return op.family in _PLACED_FAMILIES or not any(param.takes_tensors for param in op.params.values())


def _placement(op: Op, positional: Sequence[Any], keywords: dict[str, Any]) -> tuple[Sequence[Any], Any, Any]:
    """Take out the device, and the peer to pin for. By position, they come last."""
    cut = next((i for i, value in enumerate(positional) if is_place(value)), len(op.params))
    where, peer, *extra = [*positional[cut:], None, None]
    if len(extra) > 2:
        return positional, None, None
    return positional[:cut], keywords.pop("device", keywords.pop("where", where)), keywords.pop("pinned_for", peer)


def _gathered(op: Op, positional: Sequence[Any]) -> Sequence[Any]:
    """`x.reshape(2, 3)` means `x.reshape([2, 3])`."""
    if len(positional) < 3 or len(op.params) < 2 or any(isinstance(n, bool | list | tuple) for n in positional):
        return positional
    _, numbers, *rest = op.params.values()
    takes_list = numbers.required and numbers.type in ("shape", "axes", "ints")
    return (positional[0], positional[1:]) if takes_list and all(param.type == "bool" for param in rest) else positional


def call_op(handle: type[Exchanging], name: str, positional: Sequence[Any], keywords: dict[str, Any]) -> Any:
    op, where, peer = find_op(name), None, None
    if is_placed(op):
        positional, where, peer = _placement(op, positional, keywords)
    originals, given = by_name(name, _gathered(op, positional), keywords), {}
    for key, value in originals.items():
        try:
            given[key] = _argument(op.params[key], value)
        except (ValueError, TypeError, BufferError) as error:
            raise ArgumentError(name, key, f"cannot be read: {error}") from None
    has_tensors = any(isinstance(value, View) for value in given.values())
    call, views = apply(name, given, None if has_tensors or not is_placed(op) else place_of(where, CPU))
    results = []
    for position, view in enumerate(views):
        original = originals.get(call.targets.get(position, ""))
        result = original if isinstance(original, Exchanging) else handle._of(view)
        if place_of(where, result.device) != result.device:
            if position in call.targets:
                raise ArgumentError(name, "device", f"must be that of the tensor that it writes, {result.device}")
            result = result.copy(where)
        results.append(result._pinned_if(peer))
    return results if call.returns_list else results[0] if len(results) == 1 else tuple(results)


def _signature(op: Op, further: Sequence[str]) -> inspect.Signature:
    parameters: list[_Parameter] = []
    for key, param in op.params.items():
        follows_default = any(parameter.default is not _Parameter.empty for parameter in parameters)
        default = param.default if not param.required else ... if follows_default else _Parameter.empty
        parameters.append(_Parameter(key, _Parameter.POSITIONAL_OR_KEYWORD, default=default))
    further = [*further, *["device", "pinned_for"] * is_placed(op)]
    parameters += [_Parameter(key, _Parameter.POSITIONAL_OR_KEYWORD, default=None) for key in further]
    return inspect.Signature(parameters)


def _docstring(name: str, op: Op) -> str:
    notes = ["It writes its result into the first tensor, and returns that."] * (name == op.in_place)
    notes += [f"The result is a view{'' if op.view == 'always' else ', where it can be'}."] * bool(op.view)
    return "\n\n".join([op.summary, op.formula, *notes, *op.assumes])


def function_of(
    name: str, call: Callable[[str, Sequence[Any], dict[str, Any]], Any], further: Sequence[str] = ()
) -> Callable[..., Any]:
    """With the op's description and signature. `call` takes the `further` optional parameters too."""

    def function(*positional: Any, **keywords: Any) -> Any:
        return call(name, positional, keywords)

    op = find_op(name)
    function.__name__ = function.__qualname__ = name.rpartition(".")[2]
    function.__doc__ = _docstring(name, op)
    function.__signature__ = _signature(op, further)  # type: ignore[attr-defined]
    return function
