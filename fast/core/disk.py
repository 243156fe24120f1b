"""Keep compiled code on the disk."""

import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

import numba
from xxhash import xxh3_128

SEAL_BYTES = 16


@cache
def cache_folder() -> Path | None:
    """The first place that can be written, in the order that numba tries for its own cache."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    chosen = [Path(numba.config.CACHE_DIR) / "opgold"] if numba.config.CACHE_DIR else []
    for folder in (*chosen, Path(__file__).parent / "__pycache__" / "kernels", home / "opgold"):
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            return folder
    return None


def _seal(name: str, content: bytes) -> bytes:
    return xxh3_128(name.encode() + content).digest()


def kept(name: str, make: Callable[[], bytes]) -> bytes:
    """The file of this name, which is made if need be. One that is cut short or damaged fails its checksum."""
    if (folder := cache_folder()) is None:
        return make()
    with suppress(OSError):
        sealed = (folder / name).read_bytes()
        if sealed[-SEAL_BYTES:] == _seal(name, content := sealed[:-SEAL_BYTES]):
            return content
    content = make()
    with suppress(OSError):  # There is no room.
        (folder / name).write_bytes(content + _seal(name, content))
    return content
