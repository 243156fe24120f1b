import os
import signal
import subprocess
import sys
import textwrap
from hashlib import sha256

import pytest
from hypothesis import settings

from opgold.spec.registry import all_names, find_op, names_in
from system_packages import why_skipped

# Started in the background, the suite would inherit an ignored SIGINT, and pass that on to the runs that it interrupts.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=150, database=None)
settings.load_profile("seeded")

OPS_OF_A_SMALL_DIALECT = 60


def pytest_addoption(parser):
    parser.addoption("--family", action="append", default=[], help="Run tests/ops on this family or dialect only.")
    parser.addoption("--op", action="append", default=[], help="Run tests/ops on this op only.")
    parser.addoption("--depth", default="quick", help="How thoroughly backends are checked.")
    parser.addoption("--sample", action="store_true", help="Run only a share of the tests that are marked `one_in`.")
    parser.addoption("--every-dtype", action="store_true", help="Check backends in every dtype, not in a sample.")


def _thinning(params):
    """A dialect's ops run on the core's kernels, so a large dialect gets no more tests than a small one."""
    name = params.get("op_name") or getattr(params.get("op"), "name", "")
    dialect = name and name in all_names() and find_op(name).dialect
    return len(names_in(dialect)) // OPS_OF_A_SMALL_DIALECT + 1 if dialect else 1


def _is_sampled(item):
    """Tests that share their cases are drawn together. The rest are drawn apart, to reach more ops between them."""
    if item.get_closest_marker("slow"):
        return False
    if not (mark := item.get_closest_marker("one_in")):
        return True
    params = item.callspec.params if hasattr(item, "callspec") else {}
    key = params.get("cases", item.name)
    return int.from_bytes(sha256(repr(key).encode()).digest()) % (mark.args[0] * _thinning(params)) == 0


def pytest_collection_modifyitems(config, items):
    if config.option.sample:
        config.hook.pytest_deselected(items=[item for item in items if not _is_sampled(item)])
        items[:] = filter(_is_sampled, items)


def pytest_generate_tests(metafunc):
    """`op` is each spec entry, `op_name` each name that can be called, and `family` each file of entries."""
    if (
        not (wanted := {"op", "op_name", "family"} & set(metafunc.fixturenames))
        or metafunc.definition.path.parent.name != "ops"
    ):
        return
    option = metafunc.config.option
    names = {name: op for family in option.family for name, op in names_in(family).items()}
    for op in map(find_op, option.op):
        names |= dict.fromkeys(filter(None, (op.name, op.in_place, *op.aliases)), op)
    names = names or all_names()
    if "op" in wanted:
        metafunc.parametrize("op", [op for name, op in names.items() if name == op.name], ids=lambda op: op.name)
    if "op_name" in wanted:
        metafunc.parametrize("op_name", names)
    if "family" in wanted:
        families = {op.family: [name for name in names if names[name].family == op.family] for op in names.values()}
        metafunc.parametrize("family", families.values(), ids=families)


@pytest.fixture(scope="session")
def needs():
    """Skip the test without these of support/system_packages.py. Under CI=true, nothing is skipped."""

    def skip_without(*names):
        if os.environ.get("CI", "").lower() not in ("true", "1") and (reason := why_skipped(names)):
            pytest.skip(reason)

    return skip_without


@pytest.fixture
def cli(tmp_path):
    """Run the command line in a scratch folder."""

    def run(*words, **environment):
        command = [sys.executable, "-m", "opgold", *map(str, words)]
        return subprocess.run(command, cwd=tmp_path, env={**os.environ, **environment}, capture_output=True, text=True)

    return run


@pytest.fixture
def write(tmp_path):
    def write_file(name, text):
        path = tmp_path / name
        path.write_text(textwrap.dedent(text), encoding="utf-8")
        return path

    return write_file
