"""opgold's own backends: the reference in either number system, and the fast path on either device."""

from dataclasses import dataclass
from typing import Any

from opgold.oracle.backends.interface import Notify, Traits
from opgold.oracle.judging.expectation import true_values
from opgold.spec.call import Call

EXACT_WORK = 24
SIMULATOR_WORK = 600


@dataclass
class ReferenceBackend:
    exact: bool

    @property
    def traits(self) -> Traits:
        return Traits(most_work=EXACT_WORK if self.exact else None)

    def run(self, call: Call) -> Any:
        outputs = true_values(call, exact=self.exact)
        call.deliver(outputs)
        return tuple(outputs)

    def is_lost(self) -> bool:
        return False


class FastBackend:
    def __init__(self, target: str, notify: Notify | None) -> None:
        from opgold.fast import run  # numba is slow to import.

        self._run, self._device = run.run, run.open_device(target)
        simulated = self._device.simulated
        self.traits = Traits(simulated=simulated, reads_saved=True, most_work=SIMULATOR_WORK if simulated else None)
        if notify:
            run.when_compiling(lambda: notify(f"compiling kernels for {target}; {self._device.cache_note}"))

    def run(self, call: Call) -> Any:
        return self._run(self._device, call)

    def is_lost(self) -> bool:
        return self._device.lost
