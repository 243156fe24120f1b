"""What a user on Windows gets, as far as Linux can show it."""

import subprocess
import sys
from pathlib import Path

import pytest

from opgold.oracle.reports import locking
from opgold.spec.errors import UsageError


def test_all_that_runs_in_process_works_and_the_rest_says_why_not(tmp_path):
    (tmp_path / "format1").symlink_to(Path(__file__).parents[1] / "fixtures/format1")
    command = [sys.executable, "-X", "warn_default_encoding", Path(__file__).with_name("without_posix.py")]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.endswith("done\n"), done.stderr
    assert done.stderr.count("which need a POSIX system") == 4


def test_a_baseline_is_locked_without_fcntl(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "fcntl", None)
    monkeypatch.setattr(locking, "MOST_WAIT_SECONDS", 0.2)
    path = tmp_path / "known.yaml"
    with locking.locked(path), pytest.raises(UsageError, match="another run is updating it"), locking.locked(path):
        pytest.fail("both hold the lock")
    assert not list(tmp_path.iterdir())
