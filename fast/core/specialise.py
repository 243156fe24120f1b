"""Make a kernel from a template, under a name that a disk cache can trust."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from itertools import count, takewhile
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
from numba.core.caching import FunctionCache
from xxhash import xxh3_128

from opgold.fast.core.fingerprint import fingerprint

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


def specialise(template: Callable[..., Any], variant: object, **names: Any) -> Callable[..., Any]:
    """A copy of a module-level function, with some of its global names bound to other values.

    A closure would read better, but numba keys its cache on a pickle of the closure, which differs between runs.
    `variant` is whatever else changes the compiled code, such as the signature.
    """
    copy = FunctionType(template.__code__, {**template.__globals__, **names})
    copy.__name__ = copy.__qualname__ = f"{template.__name__}_{fingerprint((copy, variant))}"
    return copy


def _seal(path: Path, content: bytes) -> bytes:
    return xxh3_128(path.name.encode() + content).digest()


def _unsealed_files(stem: Path) -> Iterator[tuple[Path, bytes]]:
    """Those of a kernel's index and code that do not end in their own checksum, which numba reads past."""
    for path in takewhile(Path.exists, (Path(f"{stem}.{n}.nbc" if n else f"{stem}.nbi") for n in count())):
        content = path.read_bytes()
        if content[-SEAL_BYTES:] != _seal(path, content[:-SEAL_BYTES]):
            yield path, content


@contextmanager
def _checked_cache(function: Callable[..., Any]) -> Iterator[None]:
    """numba would raise on a cut file, and run the machine code in a damaged one."""
    own = FunctionCache(function)
    stem = Path(own.cache_path) / own._impl.filename_base
    if any(_unsealed_files(stem)):
        Path(f"{stem}.nbi").unlink(missing_ok=True)
        for path in stem.parent.glob(f"{stem.name}.*.nbc"):
            path.unlink(missing_ok=True)
    yield
    with suppress(OSError):
        for path, content in _unsealed_files(stem):
            with path.open("ab") as file:
                file.write(_seal(path, content))


def compile_for_host(
    decorator: Callable[..., Any], template: Callable[..., Any], signature: Any, names: dict[str, Any], **options: Any
) -> Any:
    """Specialise a template and compile it with `njit` or `cfunc`, or load it from the disk."""
    config, options = numba.config, {"error_model": "numpy", **options}
    settings = config.CPU_NAME, config.CPU_FEATURES, config.BOUNDSCHECK, config.ENABLE_CUDASIM
    function = specialise(template, (decorator, str(signature), options, settings), **names)
    with suppress(RuntimeError, OSError):  # There is no folder to cache in, or no room there.
        if folder := cache_folder():
            # numba files code under its source's path, line and content. An empty source leaves only the name.
            source = folder / "kernel.py"
            source.open("ab").close()
            function.__code__ = function.__code__.replace(co_filename=str(source), co_firstlineno=1)
            with _checked_cache(function):
                return decorator(signature, cache=True, **options)(function)
    return decorator(signature, **options)(function)
