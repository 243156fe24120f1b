"""What some tests need beyond Python's packages. As a script, it prints the Debian packages that are missing."""

import re
import subprocess
import tempfile
import tomllib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

DEBIAN_CRATES = Path("/usr/share/cargo/registry")
_CRATE = tomllib.loads((Path(__file__).parents[2] / "oracle/sdk/rust/Cargo.toml").read_text(encoding="utf-8"))
_RUST = _CRATE["package"]["rust-version"]


def output_of(*command, source=""):
    """None if the program is absent, or fails."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            done = subprocess.run(command, input=source, cwd=folder, capture_output=True, text=True)
        except OSError:
            return None
    return None if done.returncode else done.stdout


def is_at_least(program, version):
    found = re.search(r"(\d+)\.(\d+)", output_of(program, "--version") or "")
    return bool(found) and tuple(map(int, found.groups())) >= tuple(map(int, version.split(".")))


def _builds(compiler, language, header, *flags):
    source = f"#include <{header}>\nint main(void) {{ return 0; }}\n"
    return output_of(compiler, "-x", language, "-", *flags, source=source) is not None


class Need(NamedTuple):
    what: str
    packages: str
    is_met: Callable[[], bool]


NEEDS = {
    "cc": Need("a C compiler", "build-essential", lambda: _builds("cc", "c", "stdio.h")),
    "sanitizers": Need(
        "cc's sanitizers", "build-essential", lambda: _builds("cc", "c", "stdio.h", "-fsanitize=address,undefined")
    ),
    "g++": Need("g++", "build-essential", lambda: _builds("g++", "c++", "cstdio")),
    "make": Need("make", "build-essential", lambda: output_of("make", "--version") is not None),
    "cjson": Need("cJSON", "libcjson-dev", lambda: _builds("cc", "c", "cjson/cJSON.h", "-lcjson")),
    "cargo": Need(
        f"cargo {_RUST} (if apt's is older: rustup default stable)", "cargo", lambda: is_at_least("cargo", _RUST)
    ),
    "crates": Need(
        "Debian's " + " and ".join(_CRATE["dependencies"]),
        " ".join(f"librust-{name.replace('_', '-')}-dev" for name in _CRATE["dependencies"]),
        lambda: all(any(DEBIAN_CRATES.glob(f"{name}-[0-9]*")) for name in _CRATE["dependencies"]),
    ),
}


@cache
def _is_met(name):
    return NEEDS[name].is_met()


def _packages(names):
    return " ".join(dict.fromkeys(NEEDS[name].packages for name in names))


def why_skipped(names):
    """None if nothing is missing."""
    if missing := [name for name in names if not _is_met(name)]:
        return f"needs {'; '.join(NEEDS[name].what for name in missing)}: sudo apt-get install {_packages(missing)}"
    return None


if __name__ == "__main__":
    print(_packages(name for name in NEEDS if not _is_met(name)))
