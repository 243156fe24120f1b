"""What the skeletons need of whatever runs their kernels."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

from opgold.fast.core.specialise import specialise
from opgold.spec.dtypes import Array


class Kernel(NamedTuple):
    function: Callable[..., None]
    # The most threads in a block, and the blocks that must fit on a processor. They limit a thread's registers.
    bounds: tuple[int, int]
    # Whether it has instructions that later architectures lack.
    architecture_specific: bool = False


def kernel(template: Callable[..., None], threads: int, resident: int = 1, **names: Any) -> Kernel:
    """It is compiled at its first launch, and every later launch must have arguments of the same types."""
    return Kernel(specialise(template, (threads, resident), **names), (threads, resident))


class Runtime(ABC):
    name: str
    cache_note: str
    processors: int
    capability: tuple[int, int]
    lost = False

    @abstractmethod
    def allocate(self, size: int) -> tuple[Any, int]:
        """Uninitialised bytes: their owner, and their address, which is a multiple of 256."""

    @abstractmethod
    def write(self, address: int, data: Array) -> None:
        """`data` is a contiguous vector of bytes."""

    @abstractmethod
    def read(self, data: Array, address: int) -> None:
        """This waits for the launches before it, and raises their errors."""

    @abstractmethod
    def wait(self) -> None:
        """For every launch so far. This raises their errors."""

    @abstractmethod
    def is_idle(self) -> bool:
        """Whether every launch so far has ended. It does not wait."""

    @abstractmethod
    def page_locked(self, size: int) -> Array:
        """Uninitialised bytes on the host, which the GPU can copy without staging."""

    @abstractmethod
    def await_foreign(self, address: int) -> None:
        """Wait for another library's work on its memory. A ValueError means that kernels cannot reach it."""

    @abstractmethod
    def launch(self, kernel: Kernel, blocks: int, threads: int, shared: int, *arguments: Any, cluster: int = 1) -> None:
        """Arguments are numbers, buffers, None and tuples of them. The grid may be smaller than `blocks`.

        Each run of `cluster` blocks runs at once. More than 1 needs compute capability 9.0.
        """
