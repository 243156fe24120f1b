import json
import re
import subprocess
import sys
from hashlib import sha256

import numpy as np
import pytest
import safetensors

import opgold
from opgold.oracle.cases.ids import parse_id
from opgold.oracle.goldens import writing
from opgold.spec.call import UNKNOWN
from opgold.spec.dtypes import DTYPES
from opgold.spec.errors import UsageError
from opgold.spec.registry import all_names
from small_cases import limit_slabs

SOFTMAX = ("op", "softmax", "--dtype", "f32", "--depth", "quick")


def softmax(x, dim):
    e = np.exp(x - x.max(dim, keepdims=True, initial=-np.inf))
    return e / e.sum(dim, keepdims=True)


def short_sighted(x, dim):
    """Right until the axis is longer than 32."""
    return softmax(x, dim) * np.float32(1.01 if x.ndim and x.shape[dim] > 32 else 1)


@pytest.fixture(scope="module")
def folder(golden, tmp_path_factory):
    path = tmp_path_factory.mktemp("softmax")
    golden.write(path, ["softmax"], ["f32"])
    return path


def test_the_commands_repeat_their_bytes_and_cpu_verifies(cli, golden, folder, tmp_path):
    assert cli("golden", "write", *SOFTMAX, "--out", "set", PYTHONHASHSEED="1").returncode == 0
    assert golden.contents(tmp_path / "set") == golden.contents(folder)
    assert cli("golden", "run", "set", "--backend", "cpu", "--out", "outputs").returncode == 0
    assert cli("golden", "verify", "set", "outputs", "--require-all", "--json", "run.json").returncode == 0
    cases = len(golden.manifest(folder)["cases"])
    assert json.loads((tmp_path / "run.json").read_text())["summary"]["pass"] == cases > 50
    assert len(golden.contents(tmp_path / "outputs")) == cases

    (tmp_path / "empty").mkdir()
    assert cli("golden", "verify", "set", "empty").returncode == 1
    data = next((tmp_path / "set").glob("*.safetensors"))
    data.write_bytes(data.read_bytes()[:-1])
    refused = cli("golden", "verify", "set", "outputs")
    assert refused.returncode == 2 and data.name in refused.stderr and "Traceback" not in refused.stderr


@pytest.mark.parametrize("kernel", [softmax, short_sighted, lambda x, _: np.zeros_like(x), lambda x, _: x.ravel()])
def test_verify_reports_what_check_does(golden, folder, tmp_path, kernel):
    def with_every_parameter(x, dim, dtype):
        """A shorter signature would narrow the cases of `check`, and a stored set cannot know it."""
        if dtype:
            raise NotImplementedError("no casts")
        return kernel(x, dim)

    backend = {"softmax": with_every_parameter}
    golden.run(folder, backend, tmp_path)
    verified, checked = golden.verify(folder, tmp_path), opgold.check(backend, dtypes="f32", depth="quick")
    assert verified.ok == checked.ok == (kernel is softmax)
    assert verified.settings == checked.settings
    (ours,), (theirs,) = verified.results, checked.results
    assert (ours.counts, ours.failures, ours.unsupported) == (theirs.counts, theirs.failures, theirs.unsupported)
    assert sorted(ours.passed) == sorted(theirs.passed)
    if kernel is short_sighted:
        assert "longer than 32" in ours.smallest.pattern and ours.smallest.plot.outside


def _one_name_of_each_sort():
    """The smallest entry with each type of parameter, and with each feature that the format must carry."""
    found = {}
    for name, op in sorted(all_names().items(), key=lambda item: len(item[1].params)):
        sorts = [param.type for param in op.params.values()] + [f"judge {key}" for key in op.judge or ()][:1]
        sorts += ["no tensor"] * (not any(param.takes_tensors for param in op.params.values()))
        sorts += ["in place"] * (name == op.in_place) + ["dialect"] * bool(op.dialect)
        for sort in sorts:
            found.setdefault(sort.partition(" ")[0], name)
    return sorted({*found.values(), *({"chunk", "nonzero", "unique", "svd", "bernoulli"} & set(all_names()))})


@pytest.mark.parametrize("name", _one_name_of_each_sort())
def test_every_sort_of_op_survives_storing(golden, tmp_path, name):
    dtypes = all_names()[name].cases.dtypes
    written = golden.write(tmp_path / "set", [name], ["f32" if "f32" in dtypes else dtypes[0]], max_bytes=60_000)
    required = [key for key, param in all_names()[name].params.items() if param.required and param.takes_tensors]

    def reference(*tensors, **others):
        return opgold.evaluate(name, **dict(zip(required, tensors, strict=True)), **others)

    golden.run(tmp_path / "set", {name: reference}, tmp_path / "a")
    report = golden.verify(tmp_path / "set", tmp_path / "a")
    assert report.ok and report.summary["pass"] + report.summary["unjudged"] == written.cases, report
    goldens = writing.read_manifest(tmp_path / "set")
    assert all(re.fullmatch(r"[a-z0-9_.-]+", file) for file in goldens.files)
    assert all(
        UNKNOWN not in y["shape"] for case in golden.manifest(tmp_path / "set")["cases"] for y in case["outputs"]
    )


def test_slabs_are_joined_and_large_groups_are_split(golden, tmp_path, monkeypatch):
    limit_slabs(monkeypatch, 64)
    monkeypatch.setattr(writing, "FILE_BYTES", 20_000)
    assert golden.write(tmp_path / "set", ["sum", "mul"], ["complex64"], max_bytes=400_000).bytes <= 400_000
    monkeypatch.undo()
    assert len(golden.manifest(tmp_path / "set")["files"]) > 4
    golden.run(tmp_path / "set", "reference", tmp_path / "outputs")
    assert golden.verify(tmp_path / "set", tmp_path / "outputs").ok


def test_the_safetensors_library_opens_every_file(golden, tmp_path):
    golden.write(tmp_path, ["cast"], max_bytes=600_000)
    manifest = golden.manifest(tmp_path)
    assert {case["inputs"][0]["dtype"] for case in manifest["cases"]} == set(DTYPES)
    for name, stated in manifest["files"].items():
        data = (tmp_path / name).read_bytes()
        assert sha256(data).hexdigest() == stated["sha256"]
        tensors = {bytes(tensor["data"]) for _, tensor in safetensors.deserialize(data)}
        for case in (case for case in manifest["cases"] if case["file"] == name):
            (x,), (y,) = case["inputs"], case["outputs"]
            assert {data[x["at"] :][: x["bytes"]], data[y["hi"] :][: y["bytes"]]} <= tensors
            assert x["at"] % DTYPES[x["dtype"]].dtype.itemsize == 0


def test_max_bytes_keeps_every_kind_that_fits(cli, golden, folder, tmp_path):
    def kinds(path):
        recipes = [parse_id(case["case"])[0] for case in golden.manifest(path)["cases"]]
        return {kind for r in recipes for kind in (r.data, r.slots[0].layout, *r.attrs.items(), len(r.slots[0].shape))}

    printed = cli("golden", "write", *SOFTMAX, "--max-bytes", 240_000, "--out", "set").stdout
    left_out = len(golden.manifest(folder)["cases"]) - len(golden.manifest(tmp_path / "set")["cases"])
    assert 160_000 < sum(map(len, golden.contents(tmp_path / "set").values())) <= 240_000
    assert kinds(tmp_path / "set") == kinds(folder)
    assert f"left out {left_out} cases" in printed and "axes of 4097 to 8192" in printed


def test_a_tight_budget_reaches_every_op_or_says_which_it_lacks(golden, tmp_path):
    written = golden.write(tmp_path / "set", ["exp", "log", "tanh"], ["f16", "f32"], max_bytes=5_000)
    kept = {(case["op"], case["dtype"]) for case in golden.manifest(tmp_path / "set")["cases"]}
    assert written.bytes <= 5_000 and {op for op, _ in kept} == {"exp", "log", "tanh"}
    assert len(kept | set(written.omissions.pairs)) == len(kept) + len(written.omissions.pairs) == 6
    with pytest.raises(UsageError, match="no case fits in 300 bytes"):
        golden.write(tmp_path / "none", ["exp"], ["f32"], max_bytes=300)
    assert not (tmp_path / "none").exists()


def test_a_new_set_replaces_the_old_and_spares_other_files(golden, folder, stored):
    ours = dict.fromkeys(["README.md", "weights-f32-0123456789ab.safetensors"], b"ours")
    for name, content in ours.items():
        (stored[0] / name).write_bytes(content)
    golden.write(stored[0], ["softmax"], ["f32"])
    assert golden.contents(stored[0]) == {**golden.contents(folder), **ours}


def test_a_file_that_only_has_one_of_our_names_is_not_replaced(golden, folder, stored):
    (stored[0] / next(iter(golden.manifest(folder)["files"]))).write_text("ours")
    (stored[1] / "000000.out").write_text("ours\n")
    before = list(map(golden.contents, stored))
    with pytest.raises(UsageError, match="not part of the old set"):
        golden.write(stored[0], ["softmax"], ["f32"])
    with pytest.raises(UsageError, match="not a folder of outputs"):
        golden.run(stored[0], {"softmax": softmax}, stored[1])
    assert list(map(golden.contents, stored)) == before


@pytest.mark.parametrize("name", ["notes.txt", "manifest.json", "model-0123456789ab.safetensors"])
def test_a_folder_of_something_else_is_left_alone(golden, folder, tmp_path, name):
    (tmp_path / name).write_text('{"format": 1}')
    with pytest.raises(UsageError, match="not a golden set"):
        golden.write(tmp_path, ["softmax"], ["f32"])
    with pytest.raises(UsageError, match="not a folder of outputs"):
        golden.run(folder, {"softmax": softmax}, tmp_path)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, '{"format": 1}')]


FULL_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))"
KILL_BEFORE_THE_SWITCH = """
import os, pathlib
replace = pathlib.Path.replace
pathlib.Path.replace = lambda path, to: os.kill(os.getpid(), 9) if path.name == "manifest.json" else replace(path, to)
"""


@pytest.mark.parametrize(("trouble", "code"), [(FULL_DISK, 2), (KILL_BEFORE_THE_SWITCH, -9)], ids=["full", "kill"])
def test_an_interrupted_write_leaves_the_old_set_whole(golden, folder, stored, tmp_path, trouble, code):
    before = golden.contents(stored[0])
    for out in (stored[0], tmp_path / "new"):
        program = f"from opgold._cli import main\n{trouble}\nmain()"
        command = [sys.executable, "-B", "-c", program, "golden", "write", *SOFTMAX, "--out", out]
        assert subprocess.run(command, capture_output=True).returncode == code
    assert golden.contents(stored[0]).items() >= before.items() and golden.verify(*stored).ok
    for out in (stored[0], tmp_path / "new"):
        golden.write(out, ["softmax"], ["f32"])
        assert sorted(path.name for path in out.iterdir()) == sorted(golden.contents(folder))


def test_an_interrupted_run_keeps_what_it_finished_and_nothing_older(golden, folder, tmp_path):
    calls = []

    def interrupted(x, dim, dtype):
        calls.append(x)
        if len(calls) == 11:
            raise KeyboardInterrupt
        return opgold.evaluate("softmax", x, dim, dtype)

    total = golden.run(folder, {"softmax": softmax}, tmp_path).total()
    with pytest.raises(KeyboardInterrupt):
        golden.run(folder, {"softmax": interrupted}, tmp_path)
    (result,) = golden.verify(folder, tmp_path).results
    assert result.counts == {"pass": 10, "fail": total - 10}
    assert {verdict.kind for verdict in result.failures.values()} == {"missing"}
    assert golden.run(folder, {"softmax": interrupted}, tmp_path, resume=True) == {"kept": 10, "outputs": total - 10}
    assert golden.verify(folder, tmp_path).summary["pass"] == total


def test_shards_share_one_folder_of_outputs(golden, folder, tmp_path):
    golden.run(folder, {"softmax": softmax}, tmp_path, shard="1/2")
    assert golden.verify(folder, tmp_path, "1/2").ok and not golden.verify(folder, tmp_path).ok
    golden.run(folder, {"softmax": softmax}, tmp_path, shard="2/2")
    assert golden.verify(folder, tmp_path).ok


def test_a_slow_backend_is_spared_the_large_cases(golden, folder, tmp_path):
    golden.run(folder, "exact", tmp_path)
    (result,) = golden.verify(folder, tmp_path).results
    assert result.withheld and set(result.counts) == {"pass"}


def test_invalid_calls_must_be_refused(golden, tmp_path):
    golden.write(tmp_path / "set", ["softmax"], ["f32"], invalid=True)
    invalid = sum(case["judge"] == "refusal" for case in golden.manifest(tmp_path / "set")["cases"])

    def outcome(**backend):
        golden.run(tmp_path / "set", backend, tmp_path / "outputs")
        return golden.verify(tmp_path / "set", tmp_path / "outputs").results[0]

    assert outcome(softmax=softmax).unsupported["invalid calls go only to a backend that sets VALIDATES"] == invalid > 0
    assert not outcome(softmax=softmax, VALIDATES=True).failures
    lenient = outcome(softmax=lambda x, dim: softmax(x, dim % max(x.ndim, 1)), VALIDATES=True)
    assert [verdict.kind for verdict in lenient.failures.values()] == ["no-error"] * invalid
