"""No output destroys an input, a report replaces only a report, and no older report stands in for a run."""

import json
import os

import numpy as np
import pytest
import safetensors.numpy

import opgold

CHECK = "check op exp --depth quick --dtype f32"
FORMATS = ["json", "junit", "html", "markdown"]


@pytest.fixture
def files(write, tmp_path, failing):
    """A user's folder. Calling it gives every file's content."""
    write("k.py", "import numpy as np\nopen('loaded', 'w').close()\ndef exp(x): return np.exp(x)\n")
    write("profile.yaml", "base: relaxed")
    write("known.yaml", "")
    write("data.json", '{"format": 1, "settings": {"mine": true}}')
    write(
        "p.yaml",
        "{format: 1, inputs: {x: {dtype: f32, shape: [2]}}, outputs: [y],"
        " instructions: [{op: exp, inputs: [x], outputs: [y]}]}",
    )
    safetensors.numpy.save_file({"x": np.float32([1, 2])}, tmp_path / "w.safetensors")
    np.save(tmp_path / "y.npy", np.float32([1, 2]))
    os.link(tmp_path / "w.safetensors", tmp_path / "hard.safetensors")
    (tmp_path / "soft.json").symlink_to("k.py")
    for name in ("shard-1.json", "shard-2.json"):
        failing.write(json=tmp_path / name)
    return lambda: {path.name: path.read_bytes() for path in tmp_path.iterdir()}


@pytest.mark.parametrize(
    "command",
    [
        f"{CHECK} --backend k.py --json k.py",
        f"{CHECK} --backend k.py --json soft.json",
        f"{CHECK} --backend k.py --junit data.json",
        f"{CHECK} --backend k.py --json data.json",
        f"{CHECK} --backend k.py --baseline known.yaml --markdown known.yaml",
        f"{CHECK} --backend k.py --profile profile.yaml --html ./profile.yaml",
        f"{CHECK} --backend k.py --supports known.yaml --baseline known.yaml --update-baseline",
        f"{CHECK} --backend k.py --json new --html new",
        "report --html shard-1.json shard-2.json",
        "report shard-1.json --json shard-1.json",
        "run p.yaml --inputs w.safetensors --out w.safetensors",
        "run p.yaml --inputs w.safetensors --out hard.safetensors",
        "run p.yaml --inputs x=y.npy --out .",
        "sweep exp --dtype f16 --backend k.py --json k.py",
        "sweep exp --dtype f16 --backend k.py --json shard-1.json",
        "sweep exp --dtype f16 --backend k.py --state k.py",
    ],
)
def test_a_file_of_the_users_is_not_overwritten_and_no_work_is_done(cli, files, command):
    before = files()
    done = cli(*command.split())
    assert done.returncode == 2
    assert "overwrit" in done.stderr
    assert files() == before


@pytest.mark.parametrize("kind", FORMATS)
def test_a_report_replaces_only_its_own_format_an_empty_file_or_a_device(failing, write, kind):
    path = write("report", "")
    for target in (path, path, os.devnull):
        failing.write(**{kind: target})
    written = path.read_text()
    assert "tanh" in written
    for other in set(FORMATS) - {kind}:
        with pytest.raises(opgold.UsageError, match="is not overwritten"):
            failing.write(**{other: path})
    assert path.read_text() == written


def test_a_report_of_format_1_is_replaced(failing, format1, write):
    path = write("run.json", (format1 / "report.json").read_text())
    failing.write(json=path)
    assert json.loads(path.read_text())["summary"] == failing.summary


def test_a_report_spares_the_inputs_of_its_run(check_tanh, write):
    path = write("known.yaml", "")
    with pytest.raises(opgold.UsageError, match="is an input"):
        check_tanh(37, baseline=path).write(json=path)


@pytest.mark.parametrize(
    "command",
    [f"{CHECK} --backend broken.py", "report absent.json", "golden verify absent out"],
)
def test_a_run_that_ends_early_leaves_no_older_success(cli, write, tmp_path, command):
    write("broken.py", "import absent_module")
    opgold.check({"exp": np.exp}, dtypes="f32", depth="quick").write(**{kind: tmp_path / kind for kind in FORMATS})
    assert cli(*command.split(), *(f"--{kind}={kind}" for kind in FORMATS)).returncode == 2
    assert not json.loads((tmp_path / "json").read_text())["ok"]
    assert "<error" in (tmp_path / "junit").read_text()
    assert all("opgold: Incomplete" in (tmp_path / kind).read_text() for kind in ("html", "markdown"))
    assert cli("report", "json").returncode == 3


def test_a_sweep_that_ends_early_leaves_no_older_success(cli, write, tmp_path):
    sweep = "sweep", "neg", "--dtype", "f16", "--backend", "k.py", "--json", "sweep.json"
    write("k.py", "def neg(x): return -x")
    assert cli(*sweep).returncode == 0
    write("k.py", "import absent_module")
    assert cli(*sweep).returncode == 2
    assert not (tmp_path / "sweep.json").exists()
