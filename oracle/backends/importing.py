"""Import a user's code as it is on disk now.

Python trusts bytecode whose source has the same size and the same second, and never imports a module twice.
"""

import importlib
import os
import sys
import sysconfig
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType

STANDARD_LIBRARY = sysconfig.get_path("stdlib") + os.sep
PACKAGE_FOLDERS = {"site-packages", "dist-packages", "node_modules"}

_STARTED = time.time_ns()
_cached_code = SourceFileLoader.get_code
_compiled: dict[str, bytes] = {}  # The source of each file, as it was compiled.
_folders: set[str] = set()  # Of the backends that this process has loaded.
_imported: set[str] = set()  # The modules that loading them brought in.


@cache
def _is_users(name: str, path: str) -> bool:
    is_installed = path.startswith(STANDARD_LIBRARY) or not PACKAGE_FOLDERS.isdisjoint(Path(path).parts)
    return not is_installed and name.partition(".")[0] not in ("opgold", "__main__")


def compiled(path: str) -> CodeType:
    source = _compiled[path] = Path(path).read_bytes()
    return compile(source, path, "exec", dont_inherit=True)


def _current_code(self: SourceFileLoader, fullname: str) -> CodeType | None:
    return compiled(self.path) if _is_users(fullname, self.path) else _cached_code(self, fullname)


def _users_modules() -> Iterator[tuple[str, str]]:
    for name, module in sys.modules.copy().items():
        loader = vars(module).get("__loader__") if type(module) is ModuleType else None  # A lazy one would load.
        if type(loader) is SourceFileLoader and _is_users(name, loader.path):
            yield name, loader.path


def _lies_in(folder: str, name: str, path: str) -> bool:
    stem = os.path.join(folder, name.partition(".")[0])
    return path == f"{stem}.py" or path.startswith(stem + os.sep)


def _is_stale(name: str, path: str, folder: str) -> bool:
    """Whether its file has changed, or the backend in `folder` has a module of its own by that name."""
    stem = os.path.join(folder, *name.split("."))
    if not _lies_in(folder, name, path) and any(map(os.path.isfile, (f"{stem}.py", f"{stem}/__init__.py"))):
        return True
    try:
        return Path(path).read_bytes() != _compiled[path] if path in _compiled else os.stat(path).st_ctime_ns > _STARTED
    except OSError:
        return True


@contextmanager
def importing_from(folder: Path) -> Iterator[None]:
    """Load a backend that lies in `folder`. From here on, only installed libraries are taken from bytecode."""
    # A finder would miss editable installs, and files that a backend loads by their path.
    SourceFileLoader.get_code = _current_code  # type: ignore[method-assign,assignment]
    importlib.invalidate_caches()
    _folders.add(str(folder))
    theirs = {
        name: path
        for name, path in _users_modules()
        if name in _imported or any(_lies_in(each, name, path) for each in _folders)
    }
    if any(_is_stale(name, path, str(folder)) for name, path in theirs.items()):
        packages = {name.partition(".")[0] for name in theirs}  # All go, since one may hold a part of another.
        for name in [name for name in sys.modules.copy() if name.partition(".")[0] in packages]:
            del sys.modules[name]
    before = set(sys.modules)
    try:
        yield
    finally:
        _imported.update(set(sys.modules) - before)
