"""A backend made of Python functions that are named after ops."""

import inspect
import sys
from collections.abc import Callable, Hashable, Mapping
from difflib import get_close_matches
from functools import cache, partial
from typing import Any

from opgold.oracle.backends.autograd import Autograd, by_torch
from opgold.oracle.backends.interface import Functions, Traits
from opgold.oracle.backends.saving import with_saved
from opgold.oracle.cases.claims.reading import parse_claims
from opgold.spec.call import Call
from opgold.spec.errors import UsageError, unknown
from opgold.spec.gradients.signature import SUFFIX, extras, for_a_kernel
from opgold.spec.registry import all_names, dialects, find_op
from opgold.spec.schema import Op
from opgold.spec.spellings import own_name, spelled_value

ARRAY_LIBRARIES = ("numpy", "torch", "torch:cuda")
_Parameter = inspect.Parameter
_POSITIONAL = (_Parameter.POSITIONAL_ONLY, _Parameter.POSITIONAL_OR_KEYWORD)
_VARIADIC = (_Parameter.VAR_POSITIONAL, _Parameter.VAR_KEYWORD)


@cache
def _parameters(function: Callable[..., Any]) -> list[_Parameter]:
    try:
        return list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):  # A builtin without a signature takes the tensors alone.
        return []


def _keywords(function: Callable[..., Any]) -> tuple[str, ...] | None:
    own = _parameters(function) if isinstance(function, Hashable) else []
    takes_any = any(parameter.kind is _Parameter.VAR_KEYWORD for parameter in own)
    return None if takes_any else tuple(parameter.name for parameter in own if parameter.kind not in _VARIADIC)


def _words(op: Op, own: list[_Parameter]) -> dict[str, str]:
    """What a function calls each of the op's parameters that it names. The op's own name comes first."""
    named = [parameter.name for parameter in own if parameter.kind not in _VARIADIC]
    spelled = {own_name(op, word): word for word in reversed(named)}
    return {name: name if name in named else spelled[name] for name in op.params if name in spelled}


def _arrange(function: Callable[..., Any], call: Call) -> tuple[list[Any], dict[str, Any]]:
    """Required tensors go by position where they can, and every other parameter that the function names by keyword."""
    own = _parameters(function)
    words = _words(call.op, own)
    takes_any = any(parameter.kind is _Parameter.VAR_KEYWORD for parameter in own)
    demanded = {each.name for each in own if each.kind is _Parameter.KEYWORD_ONLY and each.default is each.empty}
    places = [parameter for parameter in own if parameter.kind in _POSITIONAL]
    requests = any(call.op.params[name].on_request for name in words)
    tensors, keywords, given = [], {}, for_a_kernel(call)
    for name, param in call.op.params.items():
        word = words.get(name, name)
        if param.takes_tensors and param.required and word not in demanded:
            tensors.append(given[name])
        elif name in extras(call.op) and name not in words:
            continue  # A backward kernel may recompute what it does not name, and return further gradients.
        elif name in words or (takes_any and (requests or not param.on_request)):
            keywords[word] = spelled_value(call.op, word, given[name])
        elif name in call.chosen:
            raise NotImplementedError(f"{call.name}() has no parameter `{name}`; add it to cover these")
    positional = []
    for parameter in places:  # A signature in the spec's order, such as (x, dim, index), has attributes among tensors.
        if parameter.name in keywords and (tensors or parameter.kind is _Parameter.POSITIONAL_ONLY):
            positional.append(keywords.pop(parameter.name))
        elif tensors:
            positional.append(tensors.pop(0))
        else:
            break
    if call.op.forward and set(extras(call.op)) & set(words) and not any(p.kind is p.VAR_POSITIONAL for p in own):
        tensors.clear()  # It reads a saved tensor in place of the inputs.
    return positional + tensors, keywords


def require_arrays(library: str) -> None:
    if library not in ARRAY_LIBRARIES:
        raise UsageError(unknown("ARRAYS", library, ARRAY_LIBRARIES))
    if library != "numpy":
        import torch

        if library == "torch:cuda" and not torch.cuda.is_available():
            raise UsageError("PyTorch sees no GPU")


class FunctionBackend:
    def __init__(self, namespace: Mapping[str, Any]) -> None:
        self._namespace = namespace
        self._dialect = namespace.get("DIALECT")
        if self._dialect not in (None, *dialects()):
            raise UsageError(unknown("DIALECT", self._dialect, dialects()))
        arrays = namespace.get("ARRAYS", "numpy")
        require_arrays(arrays)
        self._autograd: Autograd | None = None if arrays == "numpy" else by_torch
        claims = parse_claims(namespace.get("SUPPORTS") or {}, self._dialect, self._parameters_named)
        validates = bool(namespace.get("VALIDATES"))
        self.traits = Traits(arrays=arrays, validates=validates, claims=claims, functions=self._defined())

    def _defined(self) -> Functions:
        prefix = f"{self._dialect}." if self._dialect else ""
        functions = ((name, each) for name, each in self._namespace.items() if isinstance(name, str) and callable(each))
        return {prefix + name.removeprefix(prefix): _keywords(function) for name, function in functions}

    def _parameters_named(self, name: str) -> list[str]:
        function = find_function(self._namespace, name)
        return list(_words(find_op(name), _parameters(function))) if function else []

    def arranged(self, call: Call) -> tuple[Callable[..., Any], list[Any], dict[str, Any]]:
        """The function that serves a call, and its arguments."""
        function = find_function(self._namespace, call.name)
        if call.op.forward and function:
            call = with_saved(call, self._parameters_named(call.name), self.traits.arrays)
        if function is None and call.op.dialect != self._dialect:
            wanted = f'set DIALECT = "{call.op.dialect}"' if call.op.dialect else "leave DIALECT out"
            raise NotImplementedError(f"the functions are in another dialect; {wanted} to cover these")
        if function is None:
            raise NotImplementedError(f"there is no function named {_local(call.name)}; define it to cover these")
        return function, *_arrange(function, call)

    def goes_through_autograd(self, call: Call) -> bool:
        """Whether it is a backward call, and only the forward op has a function."""
        if not (call.op.forward and self._autograd) or find_function(self._namespace, call.name):
            return False
        return find_function(self._namespace, call.name.removesuffix(SUFFIX)) is not None

    def run(self, call: Call) -> Any:
        if self._autograd and self.goes_through_autograd(call):
            gradients = self._autograd(partial(FunctionBackend.run, self), call)
            self._wait()
            return gradients
        function, positional, keywords = self.arranged(call)
        result = function(*positional, **keywords)
        self._wait()
        return result

    def _wait(self) -> None:
        """A kernel's fault shows only once the GPU has caught up."""
        if self.traits.arrays == "torch:cuda":
            sys.modules["torch"].cuda.synchronize()

    def is_lost(self) -> bool:
        try:
            self._wait()
        except RuntimeError:
            return True
        return False


def _local(name: str) -> str:
    return name.rpartition(".")[2]


def find_function(namespace: Mapping[str, Any], name: str) -> Callable[..., Any] | None:
    """An alias falls back on the op's own name. In a backend of one dialect, names may go without its prefix."""
    op, dialect = find_op(name), namespace.get("DIALECT")
    keys = [name] if name == op.in_place else [name, op.name]
    if dialect:
        keys = [*keys, *map(_local, keys)] if op.dialect == dialect else []
    return next((namespace[key] for key in keys if callable(namespace.get(key))), None)


def similar_function(op: str, functions: Functions) -> str:
    """The function that was probably meant to serve an op which has none."""
    spare = {name.lower(): name for name in sorted(functions) if name.removesuffix(SUFFIX) not in all_names()}
    return next((spare[name] for name in get_close_matches(op.lower(), spare, 1, 0.7) if op not in functions), "")
