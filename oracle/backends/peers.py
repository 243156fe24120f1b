"""Other libraries as backends. Each is a package of functions, with a module for each family."""

from collections.abc import Iterator, Mapping
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from opgold.spec.registry import all_names, find_op

PEERS = {"numpy": "opgold.oracle.backends.numpy_ops", "torch": "opgold.oracle.backends.torch_ops"}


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
        self._settings = {"ARRAYS": peer, "VALIDATES": import_module(self._package).VALIDATES}

    def __getitem__(self, name: str) -> Any:
        if name.isupper():
            return self._settings[name]
        module = f"{self._package}.{find_op(name).family}"
        return (vars(import_module(module)) if find_spec(module) else {})[name]

    def __iter__(self) -> Iterator[str]:
        return (name for name in all_names() if name in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)
