"""The `each` skeleton: a thread for each position."""

from functools import cache
from math import prod
from typing import Any

from opgold.fast.core.arguments import kind_of
from opgold.fast.core.device import Scalar
from opgold.fast.cuda.machine import BLOCK, block_count, block_index, thread_index, visit
from opgold.fast.cuda.runtime import Kernel, Runtime, kernel
from opgold.spec.dtypes import Shape

THREADS = BLOCK // 2  # Small blocks spread a few long loops over more processors.
FUNCTION: Any = None  # Bound by `specialise`.


def _each(count: int, grid: Any, arguments: Any) -> None:
    item = block_index() * THREADS + thread_index()
    while item < count:
        visit(FUNCTION, item, grid, arguments)
        item += block_count() * THREADS


@cache
def _kernel(function: Scalar, _kinds: Any) -> Kernel:
    return kernel(_each, THREADS, FUNCTION=function)


def run_each(runtime: Runtime, function: Scalar, grid: int | Shape, arguments: tuple[Any, ...]) -> None:
    count, compiled = grid if isinstance(grid, int) else prod(grid), _kernel(function, kind_of((grid, arguments)))
    runtime.launch(compiled, -(-count // THREADS), THREADS, 0, count, grid, arguments)
