"""The files that a backend's answers come from, by which a resumed run tells whether its earlier answers still hold.

A Python backend is watched as it opens files and starts programs. Another program shows only the files that it has
mapped and the words that it was started with, so all the code in the folders that those lie in counts too.
"""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from hashlib import file_digest
from pathlib import Path
from secrets import token_hex
from typing import Any

from xxhash import xxh3_64

import opgold.oracle
from opgold.oracle.backends.environment import ASSIGNMENT, PREFIX, Secrets, command_words
from opgold.oracle.backends.importing import PACKAGE_FOLDERS, STANDARD_LIBRARY

# A digest for each path. A folder stands for the code in it.
Sources = dict[str, str]

MOST_ENTRIES = 100_000  # A folder with more is not read, and always counts as changed.
_CODE_NAME = re.compile(
    r"makefile|.*\.(so(\..*)?|a|dylib|dll|py[xcz]?|[ch]|cc|[ch]pp|cuh?|ptx|cubin|fatbin|cl|hip|metal|wgsl|glsl|comp|spv"
    r"|mlir|ll|wasm|rs|go|zig|swift|mojo|jl|[mc]?js|ts|java|class|jar|lua|rb|pl|r|sh|mk|cmake|toml)",
    re.IGNORECASE,
)
_SYSTEM = ("/usr/lib", "/usr/local/lib", "/usr/local/cuda", "/usr/bin/", "/usr/sbin/", "/usr/share/", "/lib", "/bin/")
_PYTHON = tuple(f"{prefix}/{part}/" for prefix in (sys.prefix, sys.base_prefix) for part in ("bin", "lib"))
_PASSING = ("/proc/", "/sys/", "/dev/", "/etc/", "/run/")
_LAUNCHES = {"subprocess.Popen": 1, "os.exec": 1, "os.posix_spawn": 1, "os.spawn": 2, "os.system": 0}
_OPGOLD = [str(Path(opgold.oracle.__file__).parents[1] / part) for part in ("fast", "oracle", "reference", "spec")]


def _is_installed(path: str) -> bool:
    return path.startswith(_SYSTEM + _PYTHON) or not PACKAGE_FOLDERS.isdisjoint(path.split(os.sep))


def _is_code(path: str) -> bool:
    return os.path.isfile(path) and bool(_CODE_NAME.fullmatch(os.path.basename(path)) or os.access(path, os.X_OK))


def _stamp(path: str) -> str:
    try:
        found = os.stat(path)
    except OSError:
        return ""
    return f"{found.st_size} {found.st_mtime_ns} {found.st_ino}"


def _code_in(folder: str) -> Iterator[str]:
    entries = 0
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(n for n in folders if n[0] != "." and n != "__pycache__" and n not in PACKAGE_FOLDERS)
        if (entries := entries + len(folders) + len(names)) > MOST_ENTRIES:
            raise OSError(f"{folder} holds too many files")
        yield from filter(_is_code, (os.path.join(parent, name) for name in sorted(names)))


def _digest(path: str) -> str:
    """Of a user's file by its content. Libraries are too large for that, and go by their size and time."""
    try:
        if os.path.isdir(path):
            files = list(_code_in(path))
            return xxh3_64(ascii([(each[len(path) :], _digest(each)) for each in files]).encode()).hexdigest()
        if _is_installed(path):
            return xxh3_64(_stamp(path).encode()).hexdigest()
        if not os.path.isfile(path):
            return "absent"
        with open(path, "rb") as file:
            return file_digest(file, xxh3_64).hexdigest()
    except OSError:
        return _unknown()


def _unknown() -> str:
    """A digest that no other equals."""
    return token_hex(8)


def _unit(path: str) -> str | None:
    """What stands for a file: itself, the installed package that it is part of, or nothing."""
    parts = path.split(os.sep)
    if depth := next((n + 1 for n, part in enumerate(parts[:-1]) if part in PACKAGE_FOLDERS), 0):
        return None if parts[depth] == "__pycache__" or "-info" in parts[depth] else os.sep.join(parts[: depth + 1])
    return None if path.startswith((*_PASSING, STANDARD_LIBRARY)) or "__pycache__" in parts else path


def _named_files(words: Iterable[str], folder: str) -> Iterator[str]:
    """The files that a command may mean, also in a flag's value, in a script for a shell, or on the PATH."""
    for word in words:
        for part in {word, *word.translate(str.maketrans("=:,;&|<>()'\"", " " * 12)).split()}:
            path = os.path.normpath(os.path.join(folder, part))
            if found := path if os.path.isfile(path) else "\0" not in part and shutil.which(part):
                yield os.path.abspath(found)


def _with_folders(paths: Iterable[str]) -> Iterator[str]:
    for path in paths:
        yield path
        if _is_code(path) and not _is_installed(real := os.path.realpath(path)):
            yield os.path.dirname(real)


def _of_command(words: list[str]) -> Iterator[str]:
    yield from _with_folders(_named_files(words, os.getcwd()))
    values = [word.partition("=")[2] for word in words if ASSIGNMENT.match(word)]
    searched = ":".join([*values, os.environ.get("PYTHONPATH", "")]).split(":")
    yield from (os.path.abspath(each) for each in searched if os.path.isdir(each))
    program = next((word for word in words if not ASSIGNMENT.match(word)), "")
    if os.sep not in program or _is_installed(os.path.abspath(program)):
        yield os.getcwd()  # `cargo run` and `python -m` name no file.


def _in_use(process: str) -> Iterator[str]:
    """What a process and those under it have mapped, and the code that those were started with. Linux tells this."""
    with suppress(OSError):
        maps = os.fsdecode(Path(f"/proc/{process}/maps").read_bytes()).splitlines()
        yield from {
            line[line.index("/") :].removesuffix(" (deleted)") for line in maps if "xp " in line and "/" in line
        }
    for children in Path(f"/proc/{process}/task").glob("*/children"):
        with suppress(OSError):
            for child in children.read_text().split():
                words = os.fsdecode(Path(f"/proc/{child}/cmdline").read_bytes()).split("\0")
                yield from _with_folders(filter(_is_code, _named_files(words, os.readlink(f"/proc/{child}/cwd"))))
                yield from _in_use(child)


class Watch:
    """Make it before the backend is loaded, in the backend's process. It lasts as long as that process."""

    def __init__(self, backend: str) -> None:
        self._secrets, self._is_busy = Secrets(backend), False
        self._stamps: dict[str, str] = {}  # Of each path when it was first used.
        self._written: set[str] = set()
        self._digests: Sources = {}
        with suppress(ValueError):  # Loading will say what is wrong with the command.
            self._note(_of_command(command_words(backend)) if backend.startswith(PREFIX) else _OPGOLD)
        self._given = set(self._stamps)
        sys.addaudithook(self._audit)

    def _note(self, paths: Iterable[str]) -> None:
        for path in paths:
            if (unit := _unit(path)) and unit not in self._stamps:
                self._stamps[unit] = _stamp(unit)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if self._is_busy or not (event in ("open", "ctypes.dlopen") or event in _LAUNCHES):
            return
        with suppress(TypeError, ValueError, OSError):  # It is no path, or the call itself is about to fail.
            if event in _LAUNCHES:
                command = arguments[_LAUNCHES[event]]
                words = shlex.split(os.fsdecode(command)) if isinstance(command, str | bytes) else command
                folder = os.path.abspath((event == "subprocess.Popen" and arguments[2]) or ".")
                self._note(_with_folders(filter(_is_code, _named_files(map(os.fsdecode, words), folder))))
            elif not os.path.isdir(path := os.path.abspath(os.fsdecode(arguments[0]))):
                if event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
                    self._written.add(path)
                elif os.path.isfile(path) and not path.startswith(tuple(_OPGOLD)):
                    self._note([path])

    def _is_output(self, path: str) -> bool:
        """A log or a scratch file, which the backend wrote itself."""
        is_log = path in self._given and os.path.isfile(path) and not _is_code(path)
        return path in self._written or (is_log and _stamp(path) != self._stamps[path])

    def sources(self, *, has_answered: bool) -> Sources:
        """Until a program has answered, there is no telling how far it has got with starting."""
        self._is_busy = True
        try:
            self._note(_in_use("self") if has_answered else ())
            for path in self._stamps.keys() - self._digests.keys():
                digest = _digest(path)
                is_as_used = os.path.isdir(path) or _stamp(path) == self._stamps[path]
                self._digests[path] = digest if is_as_used else _unknown()
            kept = (path for path in sorted(self._digests) if not self._is_output(path))
            return {self._secrets.hidden(path): self._digests[path] for path in kept}
        finally:
            self._is_busy = False


def sources_of(functions: Iterable[Any]) -> Sources:
    """For functions in this process, the files that define them."""
    paths = {function.__code__.co_filename for function in functions if hasattr(function, "__code__")}
    return {path: _digest(path) for path in sorted(paths)}


def merged(first: Sources, second: Sources) -> Sources:
    return first | {path: each if first.get(path, each) == each else _unknown() for path, each in second.items()}


class Disk:
    """The files as they are now."""

    def __init__(self, backend: str) -> None:
        self._restored: Callable[[str], str] = Secrets(backend).restored
        self._digests: Sources = {}

    def _now(self, path: str) -> str:
        if path not in self._digests:
            self._digests[path] = _digest(self._restored(path))
        return self._digests[path]

    def holds(self, earlier: Mapping[str, str], loaded: Iterable[str]) -> bool:
        """Whether all are unchanged, and the backend has not now `loaded` other code, as from another folder."""
        others = (self._restored(path) for path in loaded if path not in earlier)
        if any(os.path.isdir(path) or _is_code(path) for path in others):
            return False
        return all(self._now(path) == digest for path, digest in earlier.items())

    def contradicts(self, earlier: Mapping[str, str]) -> bool:
        """Whether a user's file among them is here, and differs. They may be those of another machine."""
        here = (path for path in earlier if not _is_installed(path) and os.path.isfile(self._restored(path)))
        return any(self._now(path) != earlier[path] for path in here)
