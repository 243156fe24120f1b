"""Write a file whole or not at all, and never over an input."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from opgold.spec.errors import UsageError


def is_stream(path: Path) -> bool:
    """A pipe or device cannot be replaced. Nor can /dev/stdout, even where the shell has sent it to a file."""
    is_descriptor = os.path.abspath(path).startswith(("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/"))
    return is_descriptor or (os.path.exists(path) and not os.path.isfile(path))


def is_same_file(one: Path, other: Path) -> bool:
    """By any link or spelling, whether or not it exists yet."""
    with suppress(OSError, ValueError):
        return one.samefile(other)
    return os.path.realpath(one) == os.path.realpath(other)


def require_apart(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Refuse an output that is one of the inputs, or another of the outputs."""
    written, read = [path for path in outputs if path and not path.is_char_device()], list(filter(None, inputs))
    for position, path in enumerate(written):
        if source := next((source for source in read if is_same_file(path, source)), None):
            raise UsageError(f"cannot write {path}: {source} is an input of this command, and would be overwritten")
        if any(is_same_file(path, other) for other in written[:position]):
            raise UsageError(f"{path} is named by two flags, and one would overwrite the other")


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once the block ends. A kill or a full disk leaves the old one as it was."""
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{target.name[:100]}.{os.getpid()}")
    try:
        if is_stream(path):
            with path.open("ab") as file:
                yield file
            return
        try:
            with draft.open("wb") as file:
                yield file
            if target.exists():
                draft.chmod(target.stat().st_mode)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None


def write_whole(path: Path, content: str | bytes) -> None:
    with replacing(path) as file:
        file.write(content.encode(errors="backslashreplace") if isinstance(content, str) else content)


def remove(path: Path) -> None:
    """A link to the file stays, for the next one to be written through."""
    try:
        path.resolve().unlink()
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None
