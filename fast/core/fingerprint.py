"""A digest of everything that a kernel's compiled code depends on, and of nothing else.

It follows globals, closures, defaults and overloads from function to function. Line numbers, paths and the neighbours
of a function in its file play no part.
"""

import dis
import sys
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, partial
from hashlib import sha256
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba.core.typing.templates import builtin_registry

# Their functions are known by name. A cache is kept apart for each version of the compilers.
_LIBRARIES = sys.stdlib_module_names | {"numba", "numba_cuda", "llvmlite", "numpy", "ml_dtypes"}


def _is_library(module: str | None) -> bool:
    return (module or "").partition(".")[0] in _LIBRARIES


@cache
def _read_code(code: CodeType) -> tuple[str, frozenset[str], frozenset[str]]:
    """Its digest, the globals that it loads, and all its names, with those of the functions inside it."""
    loaded = {each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL"}
    names, constants = set(code.co_names), []
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            constant, inner_loaded, inner_names = _read_code(constant)
            loaded |= inner_loaded
            names |= inner_names
        constants.append(sorted(map(repr, constant)) if isinstance(constant, frozenset) else constant)
    arguments = code.co_argcount, code.co_kwonlyargcount, code.co_flags, code.co_varnames
    text = repr((code.co_code, code.co_exceptiontable, code.co_names, arguments, constants))
    return sha256(text.encode()).hexdigest(), frozenset(loaded), frozenset(names)


class _Overloads:
    """What numba compiles in place of a function, on any device. numba's own list of them only grows."""

    def __init__(self) -> None:
        self._known = 0
        self._by_function: dict[int, dict[int, Any]] = defaultdict(dict)

    def of(self, function: FunctionType) -> list[Any]:
        known, entries = self._known, builtin_registry.globals[self._known :]
        for place, (key, kind) in enumerate(entries, known):
            for template in getattr(kind, "templates", ()):
                if hasattr(template, "_overload_func") and template.metadata.get("target") != "cuda":
                    self._by_function[id(key)][place] = template._overload_func, template._jit_options
        self._known = known + len(entries)
        return list(self._by_function.get(id(function), {}).values())


_OVERLOADS = _Overloads()


def _function_words(function: FunctionType, seen: dict[int, int]) -> Iterator[str]:
    digest, loaded, names = _read_code(function.__code__)
    yield digest
    reached = [function.__globals__.get(name) for name in sorted(loaded)]
    reached += [cell.cell_contents for cell in function.__closure__ or ()]
    for value in reached:
        if isinstance(value, ModuleType) and not _is_library(value.__name__):
            value = {name: vars(value)[name] for name in sorted(names & vars(value).keys())}
        yield from _words(value, seen)
    yield from _words((function.__defaults__, function.__kwdefaults__, _OVERLOADS.of(function)), seen)


def _words(value: Any, seen: dict[int, int]) -> Iterator[str]:
    if isinstance(value, tuple | list | dict):
        yield f"{type(value).__name__} of {len(value)} {getattr(value, '_fields', '')}"
        for item in value.items() if isinstance(value, dict) else value:
            yield from _words(item, seen)
    elif isinstance(value, np.ndarray | np.generic):
        yield f"{value.dtype} {value.shape} {value.tobytes().hex()}"
    elif isinstance(value, set | frozenset):
        yield repr(sorted(map(repr, value)))
    elif isinstance(value, ModuleType):
        yield value.__name__
    elif isinstance(value, type):
        yield f"{value.__module__}.{value.__qualname__} {getattr(value, '_fields', '')}"
    elif isinstance(value, partial):
        yield from _words((value.func, value.args, value.keywords), seen)
    elif isinstance(value, FunctionType):
        if _is_library(value.__module__):
            yield f"{value.__module__}.{value.__qualname__}"
        elif id(value) in seen:
            yield f"function {seen[id(value)]}"
        else:
            seen[id(value)] = len(seen)
            yield from _function_words(value, seen)
    elif hasattr(value, "__wrapped__"):  # An intrinsic, or a function under `njit` or `cache`.
        yield from _words((type(value), value.__wrapped__, getattr(value, "targetoptions", None)), seen)
    else:
        yield repr(value)


def fingerprint(value: Any) -> str:
    return sha256("\n".join(_words(value, {})).encode()).hexdigest()[:24]
