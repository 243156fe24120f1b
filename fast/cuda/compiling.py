"""Compile kernels to PTX, and keep it on disk. The driver assembles PTX, and has its own cache of the result."""

from functools import cache
from importlib.metadata import version
from typing import Any

import numba
import numpy as np
from numba.core import event

from opgold.fast.core.arguments import compiled_type, kind_of
from opgold.fast.core.disk import kept
from opgold.fast.core.fingerprint import fingerprint
from opgold.fast.cuda.runtime import Kernel
from opgold.fast.cuda.special_units import register_f32_functions


def compile_ptx(kernel: Kernel, arguments: tuple[Any, ...], capability: tuple[int, int]) -> str:
    vars(np).setdefault("row_stack", np.vstack)  # numba-cuda 0.30 refers to it, and NumPy 2.5 has dropped it.
    from numba import cuda

    register_f32_functions()
    signature = numba.void(*compiled_type(kind_of(arguments)))
    target = (*capability, "a") if kernel.architecture_specific else capability
    with event.trigger_event("numba:compile", data={"dispatcher": kernel.function, "args": signature.args}):
        return str(cuda.compile_ptx(kernel.function, signature, cc=target, launch_bounds=kernel.bounds)[0])


@cache
def _compilers() -> str:
    return f"{version('numba')} {version('numba-cuda')} {fingerprint(register_f32_functions)}"


def cached_ptx(kernel: Kernel, arguments: tuple[Any, ...], capability: tuple[int, int], driver: int) -> str:
    """numba's own cache would tie a kernel to its launcher. A kernel's name holds a hash of its source."""
    target = fingerprint((_compilers(), capability, driver, str(compiled_type(kind_of(arguments)))))
    name = f"{kernel.function.__name__}-{target}.ptx"
    return kept(name, lambda: compile_ptx(kernel, arguments, capability).encode()).decode()
