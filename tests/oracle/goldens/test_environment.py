"""The values in `exec:KEY=value ...` reach the process, and nothing that is shown or stored."""

import json
import re
import shlex
import sys

import pytest

from opgold.oracle.backends.environment import command_words, public_name
from opgold.oracle.backends.loading import backend_names

SECRET = "hunter2-sesame"
# It negates if its key is `right`, and otherwise gives the key away by every means that it has.
TELLTALE = """
import json, os, sys
key, out = os.environ["KEY"], sys.stdout.buffer
for number, line in enumerate(sys.stdin.buffer):
    x = json.loads(line)["inputs"][0]
    data = bytearray(sys.stdin.buffer.read(x["bytes"]))
    if key == "right":
        data[3::4] = bytes(byte ^ 128 for byte in data[3::4])
        out.write(json.dumps({"outputs": [{k: x[k] for k in ("dtype", "shape", "bytes")}]}).encode() + b"\\n" + data)
    elif x["shape"] == [2]:
        sys.exit("cannot log in with " + key)
    elif x["shape"] == [3]:
        out.write(b"x" * 90 + key.encode() + b"\\n")
    else:
        out.write(json.dumps({"error" if x["shape"] == [1] else "unsupported": "bad key " + key}).encode() + b"\\n")
    out.flush()
"""
SELECTION = ("op", "neg", "--dtype", "f32", "--depth", "quick", "--cases", "cases.json", "--supports", "claim.json")
REPORTS = ("--json", "r.json", "--junit", "r.xml", "--html", "r.html", "--markdown", "r.md")


@pytest.fixture
def backend(write):
    write("telltale.py", TELLTALE)
    write("cases.json", json.dumps([{"op": "neg", "shapes": [[length]]} for length in (1, 2, 3, 4)]))
    write("claim.json", '{"neg": {"layouts": "contiguous"}}')
    return lambda key=SECRET: f"exec:KEY={key} {shlex.quote(sys.executable)} -S telltale.py"


def assert_hidden(folder, *runs):
    """Not even its first half shows, as it would if a text were cut before the value was taken out."""
    for run in runs:
        assert "hunter2" not in run.stdout + run.stderr and "Traceback" not in run.stderr
    for path in filter(lambda path: path.is_file(), folder.rglob("*")):
        assert b"hunter2" not in path.read_bytes(), path


def test_reports_baselines_and_replays_lack_the_value(cli, backend, tmp_path):
    checked = cli("check", *SELECTION, "--backend", backend(), *REPORTS)
    assert checked.returncode == 1 and "bad key ${KEY}" in checked.stdout
    recorded = cli("check", *SELECTION, "--backend", backend(), "--backend", "numpy", "--baseline", "known.yaml",
                   "--update-baseline")  # fmt: skip
    assert "exec:KEY=$KEY " in (tmp_path / "known.yaml").read_text()
    _, *replay = shlex.split(re.search(r"opgold replay .*", checked.stdout)[0])
    exported, unset, typed = cli(*replay, KEY=SECRET), cli(*replay), cli(*replay[:2], "--backend", backend())
    assert [run.returncode for run in (exported, unset, typed)] == [1, 2, 1]
    assert "KEY is not set" in unset.stderr and cli(*replay, KEY="right").returncode == 0
    assert_hidden(tmp_path, checked, recorded, exported, typed)


def test_answers_and_sweeps_lack_it(cli, backend, tmp_path):
    assert cli("golden", "write", *SELECTION, "--out", "set").returncode == 0
    ran = cli("golden", "run", "set", "--backend", backend(), "--out", "outputs")
    verified = cli("golden", "verify", "set", "outputs", *REPORTS)
    swept = cli("sweep", "neg", "--dtype", "f16", "--backend", backend(), "--json", "sweep.json")
    assert [run.returncode for run in (ran, verified, swept)] == [0, 1, 3]
    assert_hidden(tmp_path, ran, verified, swept)


@pytest.mark.parametrize("command", ["KEY={} ./absent", "KEY={}", "KEY='{} ./unclosed"])
def test_errors_lack_it(cli, tmp_path, command):
    refused = cli("check", "op", "neg", "--depth", "quick", "--backend", "exec:" + command.format(SECRET))
    assert refused.returncode == 2 and "cannot load the backend exec:KEY=" in refused.stderr
    assert_hidden(tmp_path, refused)


def test_a_value_in_older_answers_stays_out_of_new_reports(golden, stored):
    for path in stored[1].iterdir():
        line = json.loads(path.read_bytes().partition(b"\n")[0])
        kept = {key: line[key] for key in ("format", "set", "case")}
        path.write_text(json.dumps({**kept, "backend": f"exec:KEY={SECRET} ./backend", "error": SECRET}) + "\n")
    text = json.dumps(golden.verify(*stored).as_json())
    assert "exec:KEY=$KEY ./backend" in text and SECRET not in text


def test_commands_that_differ_only_in_a_value_keep_their_own_verdicts(cli, backend, tmp_path):
    checked = cli("check", *SELECTION, "--backend", backend(), "--backend", backend("right"), "--json", "r.json")
    rows = json.loads((tmp_path / "r.json").read_text())["results"]
    assert checked.returncode == 1
    assert [(row["backend"].split()[0], row["pass"] > 0) for row in rows] == [
        ("exec:KEY=$KEY", False),
        ("exec:KEY=$KEY_2", True),
    ]
    assert backend_names(["exec:A=1 b", "exec:A=$A b"]) == ["exec:A=$A_2 b", "exec:A=$A b"]


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("A=1 b='two words' ./run tile=8", "A=$A b=$b ./run tile=8"),
        ("VALIDATES=1  ./run", "VALIDATES=1  ./run"),
        ("env token=x ./run", "env token=$token ./run"),
        ("docker run -e token=x --env=B=y image", "docker run -e token=$token --env=B=$B image"),
        ("sh -c 'token=\"x y\" ./run'", "sh -c 'token=$token ./run'"),
    ],
)
def test_a_shown_command_is_stable_and_runs(command, shown, monkeypatch):
    assert public_name(f"exec:{command}") == public_name(f"exec:{shown}") == f"exec:{shown}"
    for name, value in {"A": "1", "b": "two words", "token": "x", "B": "y"}.items():
        monkeypatch.setenv(name, value)
    assert command_words(f"exec:{shown}") == shlex.split(shown if command.startswith("sh") else command)
