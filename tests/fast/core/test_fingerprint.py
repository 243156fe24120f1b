"""The disk cache's key changes with all that a kernel reaches, and with nothing else."""

import os
import shutil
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


def test_checkouts_share_a_cache(tmp_path):
    (tmp_path / "first").mkdir()
    (tmp_path / "first" / "main.py").write_text(
        "import numba\n"
        "from opgold.fast.core.specialise import compile_for_host\n"
        "def template(x): return x + OFFSET\n"
        "compiled = compile_for_host(numba.njit, template, numba.int64(numba.int64), {'OFFSET': 2})\n"
        "print(compiled(1), sum(compiled.stats.cache_hits.values()))\n"
    )
    shutil.copytree(tmp_path / "first", tmp_path / "second")
    settings = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    for folder, printed in (("first", "3 0"), ("second", "3 1")):
        output = subprocess.check_output([sys.executable, tmp_path / folder / "main.py"], env=settings, text=True)
        assert output.strip() == printed
