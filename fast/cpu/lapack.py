"""Call a routine of SciPy's LAPACK or BLAS on each matrix of a batch, as one launch."""

from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
from numba import types
from numba.extending import get_cython_function_address

from opgold.fast.core.hosted import Workspace
from opgold.fast.core.tensor import Tensor
from opgold.fast.cpu.compiling import Kernel, kernel
from opgold.fast.cpu.machine import call
from opgold.fast.cpu.mapping import scratch
from opgold.fast.cpu.threads import WORK_PER_THREAD, in_parallel

MOST_ARGUMENTS = 16
LONGEST_SHARED_SIDE = 64  # The library puts its own threads to larger matrices.
# The columns of the table of arguments, which Fortran takes by address. A constant lies in the table itself.
KIND, VALUE = range(2)
TENSOR, CONSTANT, WORKSPACE = range(3)
_PREFIXES = {"f32": "s", "f64": "d", "complex64": "c", "complex128": "z"}


def _drive(start: int, stop: int, routine: int, room: int, addresses: Any, table: Any) -> None:
    memory, workspace = scratch(room)
    p = np.zeros(MOST_ARGUMENTS, np.int64)
    for item in range(start, stop):
        for i in range(len(table)):
            if table[i, KIND] == CONSTANT:
                p[i] = np.int64(table.ctypes.data) + i * table.strides[0] + 8 * VALUE
            else:
                p[i] = (
                    addresses[i] + item * table[i, VALUE] if table[i, KIND] == TENSOR else workspace + table[i, VALUE]
                )
        first, second = (
            (p[0], p[1], p[2], p[3], p[4], p[5], p[6], p[7]),
            (p[8], p[9], p[10], p[11], p[12], p[13], p[14]),
        )
        call(routine, (*first, *second, p[15]))
    memory[0] = 0  # numba frees an array after its last use.


@cache
def _driver() -> Kernel:
    return kernel(_drive, types.intp, types.intp, types.UniTuple(types.int64, MOST_ARGUMENTS), types.int64[:, ::1])


@cache
def _address(name: str) -> int:
    library = import_module("scipy.linalg.cython_lapack")
    return get_cython_function_address(
        library.__name__ if name in library.__pyx_capi__ else "scipy.linalg.cython_blas", name
    )


def run(name: str, arguments: tuple[Any, ...]) -> None:
    tensors = [x for x in arguments if isinstance(x, Tensor)]
    dtypes: dict[type, Any] = {str: "S1", int: np.int32, float: tensors[0].dtype.dtype}
    table, addresses, room = np.zeros((len(arguments), 3), np.int64), [0] * MOST_ARGUMENTS, 0
    for i, argument in enumerate(arguments):
        if isinstance(argument, Tensor):
            table[i, :2], addresses[i] = (TENSOR, argument.strides[0] * argument.itemsize), argument.address
        elif isinstance(argument, Workspace):
            table[i, :2], room = (WORKSPACE, room), room + argument.elements * tensors[0].itemsize + 63 & -64
        else:
            value = np.array(argument, dtypes[type(argument)])
            table[i, KIND], table[i, VALUE:].view(np.uint8)[: value.itemsize] = CONSTANT, value[None].view(np.uint8)
    count, side = tensors[0].shape[0], max(max(x.shape[1:], default=1) for x in tensors)
    # OpenBLAS takes a lock for each `trsm`, over which threads would lose more time than they save.
    is_shared = side <= LONGEST_SHARED_SIDE and name != "trsm"
    work = count * (1024 + 4 * side**3) if is_shared else WORK_PER_THREAD
    in_parallel(
        _driver(), count, work, _address(_PREFIXES[tensors[0].dtype.name] + name), room, tuple(addresses), table
    )
