"""Where a tensor lies: in host memory, where the reference computes, or on the GPU, where the fast path does."""

from dataclasses import dataclass
from typing import Any

from opgold.oracle.programs.machines import Machine, OnDevice, machine_for
from opgold.spec.dtypes import Array
from opgold.spec.errors import UsageError, unknown

CPU, CUDA = PLACES = "cpu", "cuda"


@dataclass(frozen=True)
class Stream:
    """The order in which a device does its work. Each device has one, its default stream."""

    device: str

    def native_handle(self) -> int:
        return 0

    def synchronize(self) -> None:
        if self.device == CUDA:
            device_at(CUDA).runtime.wait()


def _word(where: Any) -> str:
    return where.device if isinstance(where, Stream) else str(where).lower().removesuffix(":0")


def is_place(where: Any) -> bool:
    return isinstance(where, Stream) or (type(where).__name__ in ("str", "Word", "device") and _word(where) in PLACES)


def place_of(where: Any, default: str = CPU) -> str:
    """From a name, a stream or a torch device."""
    if where is not None and not is_place(where):
        raise UsageError(unknown("device", str(where), PLACES))
    return default if where is None else _word(where)


def machine_at(place: str) -> Machine:
    return machine_for("reference" if place == CPU else CUDA)


def device_at(place: str) -> Any:
    machine = machine_for(place)
    assert isinstance(machine, OnDevice)
    return machine.device


def page_locked(size: int, peer: Any) -> Array:
    if place_of(peer, CUDA) != CUDA:
        raise UsageError("memory is pinned for a GPU: name `cuda` as the peer")
    return device_at(CUDA).runtime.page_locked(size)
