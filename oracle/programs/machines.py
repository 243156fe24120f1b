"""Run one call after another on a backend. No call changes a tensor: what it would write in place is a new value."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from opgold.oracle.backends.interface import Backend
from opgold.oracle.backends.invoking import in_library, invoke
from opgold.oracle.backends.loading import BUILT_IN, BackendLike, describe_exception, load_backend
from opgold.oracle.judging.verdict import Verdict, misfit
from opgold.oracle.programs.code import Code, label
from opgold.oracle.programs.instructions import Instruction
from opgold.spec.binding import bind
from opgold.spec.call import Call
from opgold.spec.composite import Value
from opgold.spec.dtypes import Array
from opgold.spec.errors import OpError, UsageError

if TYPE_CHECKING:
    from opgold.fast.core.device import Device
    from opgold.fast.core.tensor import Tensor


# Sees each instruction's number, call and results.
Watch = Callable[[int, Instruction, Call, list[Array]], None]


class BackendError(UsageError):
    """A backend raised an exception, or gave something that cannot be the call's result."""


class Machine(Protocol):
    def take(self, array: Array) -> Any: ...

    def give(self, value: Any) -> Array: ...

    def run(self, name: str, given: Mapping[str, Any]) -> tuple[Call, list[Any]]: ...


class OnHost:
    """Values are NumPy arrays."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def take(self, array: Array) -> Array:
        return array

    def give(self, value: Array) -> Array:
        return value

    def run(self, name: str, given: Mapping[str, Any]) -> tuple[Call, list[Array]]:
        call = bind(name, given)
        if call.op.name == "detach":  # It computes nothing, so a backend need not have it.
            return call, [call["x"]]
        own = in_library(call, self._backend.traits.arrays)
        if own is call:
            own = call.on({target: call[target].copy() for target in call.targets.values()})
        try:
            with np.errstate(all="ignore"):
                outputs = invoke(self._backend, own)
        except (NotImplementedError, OpError):
            raise
        except Exception as error:
            raise BackendError(f"the backend raised {describe_exception(error)}") from error
        if wrong := outputs if isinstance(outputs, Verdict) else misfit(call, outputs):
            raise BackendError(f"the backend's result is wrong: {wrong.detail}")
        return call, outputs  # type: ignore[return-value]


class Resident(Value, NDArrayOperatorsMixin):
    """A tensor on a device. It acts as an array for the rules that check its values, and only they download it."""

    __hash__ = object.__hash__

    def __init__(self, device: "Device", tensor: "Tensor") -> None:
        super().__init__(tensor.shape, tensor.dtype.dtype, tensor)
        self.device, self.size = device, tensor.size
        self._downloaded: Array | None = None

    @property
    def data(self) -> Array:
        if self._downloaded is None:
            self._downloaded = self.device.download(self.held)
        return self._downloaded

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.data, dtype, copy=copy)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        return getattr(ufunc, method)(*(x.data if isinstance(x, Resident) else x for x in inputs), **options)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        return getattr(self.data, name)

    def __getitem__(self, index: Any) -> Any:
        return self.data[index]

    def __len__(self) -> int:
        return self.shape[0]

    def __int__(self) -> int:
        return int(self.data)

    def __float__(self) -> float:
        return float(self.data)


class OnDevice:
    """Values stay on one of the fast path's devices."""

    def __init__(self, target: str) -> None:
        load_backend(target)  # It explains what is missing.
        from opgold.fast import run

        self.device, self._results_on = run.open_device(target), run.results_on

    def take(self, array: Array) -> Resident:
        return Resident(self.device, self.device.upload(array))

    def give(self, value: Resident) -> Array:
        return value.data

    def run(self, name: str, given: Mapping[str, Any]) -> tuple[Call, list[Resident]]:
        call = bind(name, given)
        return call, [Resident(self.device, y) for y in self._results_on(self.device, call)]


@cache
def _built_in(name: str) -> Machine:
    return OnDevice(name) if name in ("cpu", "cuda") else OnHost(load_backend(name))


def machine_for(backend: BackendLike) -> Machine:
    return _built_in(backend) if isinstance(backend, str) and backend in BUILT_IN else OnHost(load_backend(backend))


def run_code(code: Code, inputs: Mapping[str, Array], machine: Machine, watch: Watch | None = None) -> dict[str, Array]:
    def perform(number: int, instruction: Instruction, given: dict[str, Any]) -> tuple[Call, list[Any]]:
        try:
            call, values = machine.run(instruction.op, given)
        except BackendError as error:
            raise BackendError(f"{label(number, instruction.op)}: {error}") from error.__cause__
        if watch:
            watch(number, instruction, call, list(map(machine.give, values)))
        return call, values

    slots = {slot: machine.take(array) for slot, array in code.start(inputs).items()}
    # A result may be a view of an input, a constant or another result.
    return {slot: np.array(machine.give(value), order="C") for slot, value in code.walk(slots, perform).items()}
