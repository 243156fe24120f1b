"""The tests of the C and Rust examples, on a machine that has no compiler."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import system_packages

ROOT = Path(__file__).parents[2]


def run_without_programs(folder, *words, **environment):
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-p",
        "no:cacheprovider",
        "tests/oracle/goldens/test_sdk.py",
        *words,
    ]
    environment = {**os.environ, "PATH": str(folder), **environment}
    return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)


def test_they_are_skipped_with_the_command_that_installs_what_they_need(tmp_path):
    done = run_without_programs(tmp_path, CI="")
    assert done.returncode == 0 and " passed" in done.stdout, done.stdout
    assert "apt-get install build-essential libcjson-dev" in done.stdout
    assert "apt-get install build-essential cargo" in done.stdout


def test_under_ci_they_run(tmp_path):
    done = run_without_programs(tmp_path, "-k", "cpp or test_through_exec", CI="true")
    assert done.returncode == 1 and "FileNotFoundError" in done.stdout and "skipped" not in done.stdout


def test_both_crates_are_needed(tmp_path, monkeypatch):
    monkeypatch.setattr(system_packages, "DEBIAN_CRATES", tmp_path)
    crates = system_packages.NEEDS["crates"]
    assert crates.packages == "librust-crc32fast-dev librust-serde-json-dev"
    for name in ("serde_json-1.0.87", "crc32fast-1.3.2"):
        assert not crates.is_met()
        (tmp_path / name).mkdir()
    assert crates.is_met()


@pytest.mark.parametrize(
    ("script", "is_met"), [("echo cargo 1.100.0", True), ("echo cargo 1.65.0", False), ("exit 1", False)]
)
def test_cargo_must_work_and_be_recent(write, tmp_path, monkeypatch, script, is_met):
    write("cargo", f"#!/bin/sh\n{script}").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert system_packages.NEEDS["cargo"].is_met() == is_met
