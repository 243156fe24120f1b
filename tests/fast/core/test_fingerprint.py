"""The disk cache's key changes with all that a kernel reaches, and with nothing else."""

import os
import subprocess
import sys
from types import ModuleType

import pytest

from opgold.fast.core.fingerprint import fingerprint

HELPERS = """
def halve(x):
    return x / 2
"""
SOURCE = """
import numpy as np
from numba.extending import intrinsic, overload
from opgold.fast.scalar.primitives import by_type, scalar

TABLE, UNUSED = np.array([1.5, 2.5]), 100

def make(offset):
    return scalar(lambda x, scale=3: x * scale + offset)

shifted = make(np.float32(4))
chosen = by_type("chosen", float=scalar(lambda x: x - 5))

@intrinsic
def doubled(_, x):
    return x(x), lambda context, builder, _, values: builder.fadd(values[0], values[0])

def stub(x): ...
overload(stub)(lambda x: lambda x: x + 6)

def neighbour():
    return UNUSED + 200

@scalar
def kernel(x):
    def inner():
        return TABLE[0]
    return helpers.halve(shifted(chosen(doubled(stub(x))))) + inner() if x > 0 else kernel(-x)
"""


def key(old="", new="", path="here.py"):
    assert old in HELPERS + SOURCE
    helpers = ModuleType("helpers")
    names = {"__name__": "ops", "helpers": helpers}
    for source, own in ((HELPERS, vars(helpers)), (SOURCE, names)):
        exec(compile(source.replace(old, new), path, "exec"), own)
    return fingerprint(names["kernel"])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("x / 2", "x / 2.0"),
        ("2.5]", "2.75]"),
        ("scale=3", "scale=4"),
        ("float32(4)", "float64(4)"),
        ("x - 5", "x + 5"),
        ("float=", "integer="),
        ("fadd", "fmul"),
        ("x + 6", "x + 7"),
        ("overload(stub)", "overload(stub, jit_options={'fastmath': True})"),
        ("TABLE[0]", "TABLE[1]"),
    ],
)
def test_what_is_reached_changes_the_key(old, new):
    assert key(old, new) != key()


def test_nothing_else_does():
    assert key() == key(path="there.py") == key("100", "101") == key("200", "201") == key("\ndef ", "\n\n\ndef ")


PROGRAM = """
import sys
import numba
from opgold.fast.core.host_code import python_function
def template(x): return x + OFFSET
compiled, _ = python_function(template, (numba.int64,), OFFSET=2)
print(compiled(1), int("numba.np.arraymath" not in sys.modules))  # Only compiling loads the compiler.
"""


def is_cached(root, checkout="first"):
    (root / checkout).mkdir(exist_ok=True)
    (root / checkout / "main.py").write_text(PROGRAM)
    settings = {**os.environ, "NUMBA_CACHE_DIR": str(root / "cache")}
    result, hits = subprocess.check_output([sys.executable, root / checkout / "main.py"], env=settings).split()
    assert int(result) == 3
    return bool(int(hits))


def test_checkouts_share_a_cache(tmp_path):
    assert [is_cached(tmp_path, "first"), is_cached(tmp_path, "second")] == [False, True]


def test_a_damaged_kernel_is_compiled_and_cached_again(tmp_path):
    def flipped(data):
        return data[:500] + bytes([data[500] ^ 1]) + data[501:]

    is_cached(tmp_path)
    for damaged in (lambda data: data[:300], flipped):
        (path,) = tmp_path.rglob("*.o")
        path.write_bytes(damaged(path.read_bytes()))
        assert not is_cached(tmp_path)
    assert is_cached(tmp_path)
