"""Earlier answers are kept only while they are those of the backend as it is now."""

import os
import shlex
import sys
from dataclasses import replace

import pytest

from opgold._checks import settings_of
from opgold.oracle.sweeps.blocks import BLOCK, Sweep
from opgold.oracle.sweeps.running import run_sweep
from opgold.spec.dtypes import dtype_of
from opgold.spec.errors import UsageError

FILES = {
    "kernels.py": """
        import pathlib, numpy as np, early
        HERE = pathlib.Path(__file__).parent
        def neg(x):
            import late
            with open(HERE / "log", "a") as log:
                log.write(".")
            wrong = [0.0, early.WRONG, late.WRONG, float((HERE / "table.txt").read_text())]
            return np.where(np.isin(x, [each for each in wrong if each]), x, -x)
    """,
    "early.py": "WRONG = 0.0",
    "late.py": "WRONG = 0.0",
    "table.txt": "0.0",
}
COMMAND = """
import json, os, sys
from words import WHY
for line in sys.stdin.buffer:
    sys.stdin.buffer.read(sum(x["bytes"] for x in json.loads(line)["inputs"]))
    print(json.dumps({"unsupported": WHY}), flush=True)
"""


@pytest.fixture(scope="module")
def folder(golden, tmp_path_factory):
    path = tmp_path_factory.mktemp("neg")
    golden.write(path, ["neg"], ["f32"], max_bytes=12_000)
    return path


@pytest.fixture
def backend(write):
    return {name: write(name, text) for name, text in FILES.items()}["kernels.py"]


def edit(path):
    """Wrong at one input that no probe tries. The file's size and time stay as they were."""
    before = path.stat()
    path.write_text(path.read_text().replace("0.0", "2.5"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("name", FILES)
def test_a_golden_run_starts_again_after_an_edit(golden, folder, backend, tmp_path, name):
    outputs = tmp_path / "outputs"
    total = golden.run(folder, backend, outputs).total()
    (outputs / "000001.out").unlink()
    assert golden.run(folder, backend, outputs, resume=True) == {"kept": total - 1, "outputs": 1}
    edit(tmp_path / name)
    assert golden.run(folder, backend, outputs, resume=True) == {"outputs": total}


def test_a_broken_backend_is_not_certified_by_its_old_answers(cli, write, folder):
    for sign, code in (("-", 0), ("+", 1)):
        write("kernels.py", f"def neg(x): return {sign}x")
        ran = cli("golden", "run", folder, "--backend", "kernels.py", "--out", "outputs", "--resume")
        assert ("starts again" in ran.stderr) == code == cli("golden", "verify", folder, "outputs").returncode


def test_a_command_starts_again_after_an_edit_or_with_other_values(golden, folder, write, tmp_path):
    words, program = write("words.py", "WHY = '0.0'"), shlex.join([sys.executable, "-S", str(write("a.py", COMMAND))])

    def resumed(key):
        return set(golden.run(folder, f"exec:KEY={key} {program}", tmp_path / "outputs", resume=True))

    assert [resumed(1), resumed(1), resumed(2)] == [{"unsupported"}, {"kept"}, {"unsupported"}]
    edit(words)
    assert resumed(2) == {"unsupported"}


def test_a_change_in_no_file_shows_in_a_repeated_answer(golden, folder, write, tmp_path, monkeypatch):
    backend = write("kernels.py", "import os\ndef neg(x): return x if 'BROKEN' in os.environ else -x")
    total = golden.run(folder, backend, tmp_path / "outputs").total()
    monkeypatch.setenv("BROKEN", "1")
    assert golden.run(folder, backend, tmp_path / "outputs", resume=True) == {"outputs": total}


def test_answers_that_do_not_say_where_they_came_from_are_not_kept(golden, stored):
    assert "kept" not in golden.run(stored[0], "reference", stored[1], resume=True)


def test_a_shard_drops_the_other_shards_answers_from_before_an_edit(golden, folder, backend, tmp_path):
    outputs = tmp_path / "outputs"
    total = golden.run(folder, backend, outputs).total()
    golden.run(folder, backend, outputs, shard="1/2")
    assert golden.verify(folder, outputs).ok
    edit(tmp_path / "early.py")
    golden.run(folder, backend, outputs, shard="1/2")
    (other,) = golden.verify(folder, outputs, "2/2").results
    assert [verdict.kind for verdict in other.failures.values()] == ["missing"] * (total // 2)


def test_one_backends_answers_do_not_fill_in_for_anothers(golden, folder, backend, tmp_path):
    golden.run(folder, "numpy", tmp_path / "outputs")
    golden.run(folder, backend, tmp_path / "outputs", shard="1/2")
    with pytest.raises(UsageError, match=r"answers of both .*kernels\.py and numpy"):
        golden.verify(folder, tmp_path / "outputs")
    assert golden.verify(folder, tmp_path / "outputs", "2/2").results[0].backend == "numpy"


def test_a_backend_that_cannot_load_costs_no_answers(golden, folder, backend, tmp_path):
    golden.run(folder, backend, tmp_path / "outputs")
    backend.write_text("def neg(")
    with pytest.raises(UsageError, match="cannot load"):
        golden.run(folder, backend, tmp_path / "outputs", resume=True)
    assert golden.verify(folder, tmp_path / "outputs").ok


@pytest.mark.parametrize("name", ["early.py", "late.py"])
def test_a_sweep_starts_again_after_an_edit(backend, tmp_path, name):
    settings, said = settings_of("standard", "quick", 0, 1, 60, "257/512"), []  # The blocks from 2 and from -2.
    sweep = Sweep("neg", dtype_of("f32"), {}, str(backend), settings.profiles, 60)

    def stop(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_sweep(sweep, settings, tmp_path / "state.json", stop)
    edit(tmp_path / name)
    found = run_sweep(sweep, replace(settings, notify=said.append), tmp_path / "state.json", print)
    assert found.verdicts["fail"] == 1 and found.verdicts["pass"] == 2 * BLOCK - 1
    assert "starts again" in said[0]
