"""Other libraries as backends. Each is a package of functions, with a module for each family."""

from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from opgold.oracle.backends.arrays import to_numpy
from opgold.oracle.backends.autograd import by_jax
from opgold.oracle.backends.functions import FunctionBackend
from opgold.oracle.backends.interface import Functions
from opgold.oracle.backends.invoking import in_library, invoke
from opgold.oracle.judging.verdict import Verdict
from opgold.spec.call import Call, map_tensors
from opgold.spec.composite import MadeOp, Value
from opgold.spec.errors import UsageError
from opgold.spec.interpreter import interpret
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
        self._settings["SUPPORTS"] = getattr(import_module(self._package), "SUPPORTS", {})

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
        if isinstance(call.op, MadeOp):
            values = interpret(map_tensors(call, to_numpy), self._step, lambda value: value.data)
            return tuple(value.held for value in values)
        with self._running():
            return super().run(call)

    def _step(self, inner: Call) -> list[Value]:
        """A library has no kernel for a user's program, so it runs the ops one by one."""
        outputs = invoke(self, in_library(map_tensors(inner, lambda x: np.array(x.held)), self.traits.arrays))
        if isinstance(outputs, Verdict):
            raise TypeError(f"{inner.name} {outputs.detail}")
        return [Value(y.shape, y.dtype, y) for y in outputs]
