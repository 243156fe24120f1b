"""Compile kernels to PTX, and keep it on disk. The driver assembles PTX, and has its own cache of the result."""

from contextlib import suppress
from functools import cache
from hashlib import sha256
from importlib.metadata import version
from typing import Any

import numba
import numpy as np
from numba.core import event

from opgold.fast.core.arguments import compiled_type, kind_of
from opgold.fast.core.fingerprint import fingerprint
from opgold.fast.core.specialise import cache_folder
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
    folder = cache_folder()
    if folder is None:
        return compile_ptx(kernel, arguments, capability)
    target = sha256(f"{_compilers()} {capability} {driver} {compiled_type(kind_of(arguments))}".encode()).hexdigest()[
        :16
    ]
    path = folder / f"{kernel.function.__name__}-{target}.ptx"
    with suppress(OSError, ValueError):
        digest, _, ptx = path.read_text().partition("\n")
        if digest == _digest(ptx):
            return ptx
    ptx = compile_ptx(kernel, arguments, capability)
    with suppress(OSError):  # A file that is cut short, or that two processes mixed, fails its digest.
        path.write_text(f"{_digest(ptx)}\n{ptx}")
    return ptx


def _digest(ptx: str) -> str:
    return f"// {sha256(ptx.encode()).hexdigest()}"
