"""A digest of everything that a kernel's compiled code depends on, and of nothing else.

It follows globals, closures, defaults and overloads from function to function. Line numbers, paths and the neighbours
of a function in its file play no part.
"""

import dis
import sys
from collections import defaultdict
from collections.abc import Iterable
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
def _read_code(code: CodeType) -> tuple[str, list[str], frozenset[str]]:
    """Its digest, the globals that it loads, and all its names, with those of the functions inside it."""
    loaded = {each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL"}
    names, constants = set(code.co_names), []
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            constant, inner_loaded, inner_names = _read_code(constant)
            loaded.update(inner_loaded)
            names |= inner_names
        constants.append(sorted(map(repr, constant)) if isinstance(constant, frozenset) else constant)
    arguments = code.co_argcount, code.co_kwonlyargcount, code.co_flags, code.co_varnames
    text = repr((code.co_code, code.co_exceptiontable, code.co_names, arguments, constants))
    return sha256(text.encode()).hexdigest(), sorted(loaded), frozenset(names)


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


def _reached(function: FunctionType) -> list[Any]:
    digest, loaded, names = _read_code(function.__code__)
    values = [function.__globals__.get(name) for name in loaded]
    values += [cell.cell_contents for cell in function.__closure__ or ()]
    for place, value in enumerate(values):
        if isinstance(value, ModuleType) and not _is_library(value.__name__):
            values[place] = {name: vars(value)[name] for name in sorted(names & vars(value).keys())}
    return [digest, *values, function.__defaults__, function.__kwdefaults__, _OVERLOADS.of(function)]


def _opened(value: Any, seen: dict[int, int]) -> tuple[str, Iterable[Any]]:
    """A word for the value, and the values that it holds or reaches."""
    if value is None or type(value) in (str, int, float):
        return repr(value), ()
    if isinstance(value, tuple | list | dict):
        word = f"{type(value).__name__} of {len(value)} {getattr(value, '_fields', '')}"
        return word, value.items() if isinstance(value, dict) else value
    if isinstance(value, FunctionType):
        if _is_library(value.__module__):
            return f"{value.__module__}.{value.__qualname__}", ()
        is_new = id(value) not in seen
        return f"function {seen.setdefault(id(value), len(seen))}", _reached(value) if is_new else ()
    if isinstance(value, np.ndarray | np.generic):
        return f"{value.dtype} {value.shape} {value.tobytes().hex()}", ()
    if isinstance(value, set | frozenset):
        return repr(sorted(map(repr, value))), ()
    if isinstance(value, ModuleType):
        return value.__name__, ()
    if isinstance(value, type):
        return f"{value.__module__}.{value.__qualname__} {getattr(value, '_fields', '')}", ()
    if isinstance(value, partial):
        return "partial", (value.func, value.args, value.keywords)
    if hasattr(value, "__wrapped__"):  # An intrinsic, or a function under `njit` or `cache`.
        return "wrapper", (type(value), value.__wrapped__, getattr(value, "targetoptions", None))
    return repr(value), ()


def fingerprint(value: Any) -> str:
    words, waiting, seen = [], [value], dict[int, int]()
    while waiting:
        word, inner = _opened(waiting.pop(), seen)
        words.append(word)
        waiting += inner
    return sha256("\n".join(words).encode()).hexdigest()[:24]
