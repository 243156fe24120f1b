"""What every backend offers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from opgold.oracle.cases.claims.claim import Claims
from opgold.spec.call import Call

Notify = Callable[[str], None]
# With the names of each function's parameters, or None if it takes any keyword.
Functions = Mapping[str, tuple[str, ...] | None]


@dataclass(frozen=True)
class Traits:
    arrays: str = "numpy"
    validates: bool = False
    simulated: bool = False
    # Its backward ops read the saved tensors that they are given, and recompute the others.
    reads_saved: bool = False
    # A slow backend is given only the cases up to this much work.
    most_work: int | None = None
    claims: Claims = field(default_factory=dict)
    # The functions of a user's own backend, each under the name of the op that it would serve.
    functions: Functions = field(default_factory=dict)


class Backend(Protocol):
    @property
    def traits(self) -> Traits: ...

    def run(self, call: Call) -> Any:
        """The output, or a tuple of them. NotImplementedError means that the case is unsupported, and says why."""

    def is_lost(self) -> bool:
        """Whether a fault has left it unusable in this process, as one in a CUDA kernel does."""
