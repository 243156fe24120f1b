"""Find a backend by its name, path, entry point or module."""

import importlib.util
import inspect
import sys
import traceback
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from importlib.machinery import SourceFileLoader
from importlib.metadata import EntryPoints, entry_points
from itertools import count
from pathlib import Path
from types import ModuleType
from typing import Any

from opgold.oracle.backends.command import CommandBackend
from opgold.oracle.backends.environment import PREFIX, public_name
from opgold.oracle.backends.forks import ending_forks
from opgold.oracle.backends.functions import FunctionBackend, find_function
from opgold.oracle.backends.importing import compiled, importing_from
from opgold.oracle.backends.interface import Backend, Notify
from opgold.oracle.backends.own import FastBackend, ReferenceBackend
from opgold.oracle.backends.peers import PEERS, PeerBackend, PeerFunctions
from opgold.oracle.cases.plan.planner import typical_call
from opgold.spec.errors import UsageError, unknown
from opgold.spec.gradients.mapping import ON_DEVICE
from opgold.spec.gradients.signature import SUFFIX
from opgold.spec.interpreter import ops_called
from opgold.spec.registry import find_op
from opgold.spec.schema import Op

BUILT_IN = ("reference", "exact", "cpu", "cuda", *PEERS, "torch:cuda")
ARRAY_API = "array-api:"
ENTRY_POINT = "opgold.backends"

BackendLike = str | Path | ModuleType | Mapping[str, Any]


def backend_name(backend: BackendLike) -> str:
    """As it may be shown or stored."""
    return public_name(str(backend)) if isinstance(backend, str | Path) else getattr(backend, "__name__", "functions")


def backend_names(backends: Sequence[BackendLike]) -> list[str]:
    """For one run, in which two commands that differ only in their environment's values must be told apart."""
    given = [backend if isinstance(backend, str) else backend_name(backend) for backend in backends]
    names = {each: each for each in given if public_name(each) == each}
    for each in given:
        if each not in names:
            names[each] = next(name for number in count(1) if (name := public_name(each, number)) not in names.values())
    return [names[each] for each in given]


def _import_file(path: Path) -> ModuleType:
    if not path.is_file():
        raise UsageError("there is no such file")
    folder = path.resolve().parent
    sys.path[:] = [str(folder), *(entry for entry in sys.path if entry != str(folder))]
    with importing_from(folder):
        name = path.stem if path.stem not in sys.modules else f"{path.stem}_backend"
        loader = SourceFileLoader(name, str(path.absolute()))
        spec = importlib.util.spec_from_file_location(name, loader.path, loader=loader)
        assert spec
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        exec(compiled(loader.path), vars(module))
    return module


def _import_module(name: str, registered: EntryPoints) -> ModuleType:
    if "" not in sys.path:
        sys.path.insert(0, "")  # As `python -m` would, look in the current folder first.
    package = name.partition(".")[0]
    if not package.isidentifier() or not importlib.util.find_spec(package):
        raise UsageError(unknown("backend or module", name, [*BUILT_IN, *sorted(registered.names)]))
    return import_module(name)


def namespace_of(name: str) -> Mapping[str, Any]:
    """A registered name stands for a module, a dict of functions, or any object that has them as attributes."""
    if name.lower().endswith(".py"):
        return vars(_import_file(Path(name)))
    registered = entry_points(group=ENTRY_POINT)
    if len(targets := sorted({point.value for point in registered.select(name=name)})) > 1:
        raise UsageError(f"several packages register that name, as {' and '.join(targets)}")
    with importing_from(Path.cwd()):
        if not targets:
            return vars(_import_module(name, registered))
        target = registered[name].load()
    return target if isinstance(target, Mapping) else dict(inspect.getmembers(target))


def _array_api_backend(module: str) -> Backend:
    from opgold.oracle.backends.array_api import ArrayApiBackend

    if not module:
        raise UsageError(f"it names no module, as {ARRAY_API}numpy does")
    with importing_from(Path.cwd()):
        return ArrayApiBackend(_import_module(module, EntryPoints()))


def _load(backend: BackendLike, notify: Notify | None) -> Backend:
    if not isinstance(backend, str | Path):
        return FunctionBackend(backend if isinstance(backend, Mapping) else vars(backend))
    name = str(backend)
    if name.startswith(PREFIX):
        return CommandBackend(name)
    if name.startswith(ARRAY_API):
        return _array_api_backend(name[len(ARRAY_API) :])
    if name in ("reference", "exact"):
        return ReferenceBackend(exact=name == "exact")
    if name in ("cpu", "cuda"):
        return FastBackend(name, notify)
    if name in BUILT_IN:
        return PeerBackend(name)
    return FunctionBackend(namespace_of(name))


def describe_exception(error: BaseException) -> str:
    """The exception, and the last line outside opgold and installed libraries that it passed through."""
    text = "".join(traceback.format_exception_only(error)).strip()
    frames = traceback.extract_tb(error.__traceback__)
    ours = (str(Path(__file__).parents[1]), sys.prefix, sys.base_prefix, "<")
    users = [frame for frame in frames if not frame.filename.startswith(ours)]
    return text[:2000] + (f" ({Path(users[-1].filename).name}, line {users[-1].lineno})" if users else "")


def load_backend(backend: BackendLike, notify: Notify | None = None) -> Backend:
    try:
        with ending_forks():
            return _load(backend, notify)
    except (Exception, SystemExit) as error:
        cause = str(error) if isinstance(error, UsageError) else describe_exception(error)
        raise UsageError(f"cannot load the backend {backend_name(backend)}: {cause}") from error


def _has_gpu() -> bool:
    from cuda.bindings import driver

    try:
        return not driver.cuInit(0)[0] and bool(driver.cuDeviceGetCount()[1])
    except RuntimeError:  # There is no driver.
        return False


def default_backends() -> list[str]:
    return ["exact", "cpu", *["cuda"] * bool(importlib.util.find_spec("numba_cuda") and _has_gpu())]


def _core_ops(name: str) -> list[Op]:
    """Those that a name runs: itself, or what its mapping calls in a typical case."""
    op = find_op(name)
    return ops_called(replace(typical_call(name), placement={ON_DEVICE: True})) if op.forward or op.dialect else [op]


def implementers(name: str) -> list[str]:
    """The built-in backends that implement an op, whether or not they can run here."""
    from opgold.fast.core.hosted import HostOnly
    from opgold.fast.run import kernel_for

    kernels = [kernel_for(op) for op in _core_ops(name)]
    on_host = any(kernel and isinstance(kernel[0], HostOnly) for kernel in kernels)
    devices = ["cpu", "cuda"][: 2 - on_host] * all(kernels)
    peers, own = (("torch", "jax"), name.removesuffix(SUFFIX)) if find_op(name).forward else (PEERS, name)
    return ["reference", "exact", *devices, *(peer for peer in peers if find_function(PeerFunctions(peer), own))]
