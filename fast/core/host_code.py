"""Compile a template for this machine, keep its object code on the disk, and load that.

numba's own cache does not fit. It files code under its source's path, runs a damaged file, and loads the whole compiler
before the first kernel, which takes longer than many checks do.
"""

import ctypes
import json
import sys
from collections.abc import Callable
from functools import cache
from typing import Any

import llvmlite
import numba
import numpy as np
from llvmlite import binding
from numba import _dynfunc
from numba.core.environment import Environment
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys

from opgold.fast.core.disk import kept
from opgold.fast.core.specialise import specialise

# A library of numba's, and the names in it that a loader needs.
Compiler = Callable[[Callable[..., Any], Any], tuple[Any, list[str]]]

_OPTIONS = {"error_model": "numpy"}
# Code stays loaded for good, since other code holds its address.
_ENGINES: list[Any] = []


@cache
def toolchain() -> tuple[Any, ...]:
    """What machine code depends on, besides its source."""
    context, config = cpu_target.target_context, numba.config
    rtsys.initialize(context)  # Compiled code calls numba's allocator.
    versions = sys.version, numba.__version__, llvmlite.__version__, np.__version__
    return versions, context.codegen().magic_tuple(), config.BOUNDSCHECK, config.ENABLE_CUDASIM, _OPTIONS


def target_machine() -> Any:
    return binding.Target.from_triple(binding.get_process_triple()).create_target_machine(opt=0, jit=True)


def loaded(code: bytes) -> Any:
    """Each object file gets an engine of its own, since two may use one name for different functions."""
    engine = binding.create_mcjit_compiler(empty := binding.parse_assembly(""), target_machine())
    engine.remove_module(empty)
    engine.add_object_file(binding.ObjectFileRef.from_data(code))
    engine.finalize_object()
    _ENGINES.append(engine)
    return engine


def _engine(compiler: Compiler, template: Any, signature: Any, names: dict[str, Any]) -> tuple[Any, list[str]]:
    function = specialise(template, (compiler, str(signature), toolchain()), **names)

    def compiled() -> bytes:
        library, symbols = compiler(function, signature)
        assert not library.has_dynamic_globals, f"{template.__name__} holds an address, which a later run cannot use"
        return f"{json.dumps(symbols)}\n".encode() + bytes(library._get_compiled_object())

    header, _, code = kept(f"{function.__name__}.o", compiled).partition(b"\n")
    return loaded(code), json.loads(header)


def _for_c(function: Callable[..., Any], signature: Any) -> tuple[Any, list[str]]:
    compiled = numba.cfunc(signature, **_OPTIONS)(function)
    return compiled._library, [compiled.native_name]


def _for_numba(function: Callable[..., Any], signature: Any) -> tuple[Any, list[str]]:
    dispatcher = numba.njit(signature, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)(function)
    (compiled,) = dispatcher.overloads.values()
    return compiled.library, [compiled.fndesc.llvm_func_name]


def _for_python(function: Callable[..., Any], arguments: Any) -> tuple[Any, list[str]]:
    (compiled,) = numba.njit(arguments, no_cfunc_wrapper=True, **_OPTIONS)(function).overloads.values()
    own, result = compiled.fndesc, numba.types.unliteral(compiled.signature.return_type)
    return compiled.library, [own.llvm_cpython_wrapper_name, own.env_name, str(result)]


def c_function(template: Callable[..., Any], signature: Any, **names: Any) -> int:
    """The address of a function in C's calling convention."""
    engine, (symbol,) = _engine(_for_c, template, signature, names)
    return int(engine.get_function_address(symbol))


def numba_function(template: Callable[..., Any], signature: Any, **names: Any) -> int:
    """The address of a function in numba's calling convention, in which it can fail."""
    engine, (symbol,) = _engine(_for_numba, template, signature, names)
    return int(engine.get_function_address(symbol))


def python_function(template: Callable[..., Any], arguments: Any, **names: Any) -> tuple[Callable[..., Any], str]:
    """A function that gives a number or None, and numba's name for that type. It trusts its arguments' types."""
    engine, (symbol, variable, result) = _engine(_for_python, template, arguments, names)
    environment, address = Environment({}), engine.get_function_address(symbol)
    ctypes.c_void_p.from_address(engine.get_global_value_address(variable)).value = id(environment)
    return _dynfunc.make_function(sys.modules[__name__], template.__name__, "", address, environment, ()), result
