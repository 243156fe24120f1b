"""Other libraries as backends. Each is a package of functions, with a module for each family."""

from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from opgold.oracle.backends.autograd import by_jax
from opgold.oracle.backends.functions import FunctionBackend
from opgold.oracle.backends.interface import Functions
from opgold.spec.call import Call
from opgold.spec.errors import UsageError
from opgold.spec.registry import all_names, find_op

PEERS = {peer: f"opgold.oracle.backends.{peer}_ops" for peer in ("numpy", "torch", "jax", "onnxruntime")}


class Library:
    """A module that is imported on first use, so that a peer's ops can be listed where it is not installed."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        return getattr(import_module(self._name), attribute)


class PeerFunctions(Mapping[str, Any]):
    """A peer's functions and settings. A family's module is loaded when one of its ops is asked for."""

    def __init__(self, peer: str) -> None:
        self._package = PEERS[peer.partition(":")[0]]
        # PyTorch refuses a bad index on a GPU with an assertion there, after which the process cannot use it.
        validates = import_module(self._package).VALIDATES and peer != "torch:cuda"
        self._settings = {"ARRAYS": peer if peer.startswith("torch") else "numpy", "VALIDATES": validates}

    def __getitem__(self, name: str) -> Any:
        if name.isupper():
            return self._settings[name]
        module = f"{self._package}.{find_op(name).family}"
        return (vars(import_module(module)) if find_spec(module) else {})[name]

    def __iter__(self) -> Iterator[str]:
        return (name for name in all_names() if name in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)


class PeerBackend(FunctionBackend):
    """A package may have `running`, a context that holds the library's settings."""

    def __init__(self, peer: str) -> None:
        library = peer.partition(":")[0]
        for needed in (library, *["onnx"] * (library == "onnxruntime")):
            if not find_spec(needed):
                raise UsageError(f"{needed} is not installed; opgold's `peers` extra has it")
        super().__init__(PeerFunctions(peer))
        self._autograd = by_jax if library == "jax" else self._autograd
        self._running = getattr(import_module(PEERS[library]), "running", nullcontext)

    def _defined(self) -> Functions:
        return {}  # These functions are not the user's.

    def run(self, call: Call) -> Any:
        with self._running():
            return super().run(call)
