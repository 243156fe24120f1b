import json
import os
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import opgold
from opgold.oracle.goldens.manifest import SetId
from opgold.spec.errors import UsageError

SUMMARY = {"pass": 172, "fail": 0, "unsupported": 0, "unjudged": 2}


def test_format_1_verifies_without_planning_or_the_reference(golden, format_1, monkeypatch):
    monkeypatch.setattr("opgold.oracle.cases.case._values", None)
    monkeypatch.setattr("opgold.oracle.judging.expectation.intervals", None)
    assert golden.verify(*format_1).summary == SUMMARY


def test_format_1_still_runs(golden, format_1, server, tmp_path):
    golden.run(format_1[0], server, tmp_path)
    assert golden.verify(format_1[0], tmp_path).summary == SUMMARY


def edit(folder, change, *, seal=False):
    """A sealed edit has the right id, as if another version had written the set."""
    manifest = json.loads((folder / "manifest.json").read_bytes())
    change(manifest)
    if seal:
        set_id = SetId()
        for case in manifest["cases"]:
            set_id.add(json.dumps(case).encode())
        manifest["id"] = str(set_id)
    (folder / "manifest.json").write_text(json.dumps(manifest))


def test_a_manifest_saved_another_way_reads_the_same(golden, stored):
    text = json.dumps({**golden.manifest(stored[0]), "later field": 1}, indent=2, sort_keys=True)
    (stored[0] / "manifest.json").write_text(f"\n{text}\n\n", encoding="utf-8-sig", newline="\r\n")
    assert golden.verify(*stored).summary == SUMMARY


def test_an_op_that_this_version_lacks_is_still_judged(golden, stored, tmp_path):
    def rename(manifest):
        manifest["cases"] = [{**manifest["cases"][0], "op": "later.Op", "case": "later.Op/id"}]

    edit(stored[0], rename, seal=True)
    assert golden.run(stored[0], {"softmax": None}, tmp_path / "new") == {"unsupported": 1}
    line, _, data = (stored[1] / "000000.out").read_bytes().partition(b"\n")
    line = json.dumps({**json.loads(line), "set": golden.manifest(stored[0])["id"], "case": "later.Op/id"}).encode()
    for answer, status in ((data, "pass"), (bytes(len(data)), "fail")):
        (tmp_path / "new/000000.out").write_bytes(line + b"\n" + answer)
        assert golden.verify(stored[0], tmp_path / "new").results[0].counts == {status: 1}


def first(manifest):
    return manifest["cases"][0]


def nested(depth):
    return [nested(depth - 1)] if depth else 0


NOISE = {"centre": None, "scale": 0, "largest": 1, "squares": 1, "slope": None}
FAULTS = {
    "has format 3": lambda m: m.update(format=3, cases={}),
    "missing required field `format`": lambda m: m.pop("format"),
    "holds no cases": lambda m: m.update(cases=[]),
    "points outside": lambda m: m["files"].update({"../a-0123456789ab.safetensors": m["files"][first(m)["file"]]}),
    "case 0: .* points outside": lambda m: first(m).update(file="/a-0123456789ab.safetensors"),
    "past the end": lambda m: first(m)["inputs"][0].update(at=1 << 39),
    "reaches outside its buffer": lambda m: first(m)["inputs"][0].update(offset=1000),
    "more than 268,435,456": lambda m: first(m)["inputs"][0].update(shape=[1 << 30], strides=[0]),
    "bytes, not": lambda m: first(m)["outputs"][0].update(shape=[1 << 30]),
    "a slab does not fit": lambda m: first(m)["outputs"][0].update(slabs=[[[0, 1], [0, 2]]]),
    "the noise does not fit": lambda m: first(m)["outputs"][0].update(noise=[NOISE, NOISE]),
    "a tensor lies past": lambda m: first(m)["outputs"][0].update(noise=[{**NOISE, "scale": 1 << 39}]),
    "float` > 0": lambda m: first(m)["outputs"][0].update(noise=[{**NOISE, "slope": 0}]),
    "nests deeper than 16": lambda m: first(m)["given"].update(dim=nested(17)),
    "longer than 1,048,576": lambda m: first(m).update(case="x" * (1 << 20)),
    "damaged or was edited": lambda m: m["cases"].pop(),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_faulty_manifest_is_named_with_its_cause(golden, stored, cause):
    edit(stored[0], FAULTS[cause])
    with pytest.raises(UsageError, match=rf"manifest\.json: .*{cause}"):
        golden.verify(*stored)


def test_limits_are_checked_before_reading(golden, stored):
    path = stored[0] / "manifest.json"
    path.write_text('{"format": 1, "cases": ' + "[" * 200_000)
    with pytest.raises(UsageError, match="nests too deeply"):
        golden.verify(*stored)
    os.truncate(path, 1 << 34)
    with pytest.raises(UsageError, match="larger than 268,435,456 bytes"):
        golden.verify(*stored)
    path.unlink()
    os.mkfifo(path)
    with pytest.raises(UsageError, match="not a file"):
        golden.verify(*stored)


@pytest.mark.parametrize("length", [0, 10, -1])
def test_a_cut_output_is_missing(golden, stored, length):
    path = stored[1] / "000000.out"
    path.write_bytes(path.read_bytes()[:length])
    assert [failure["kind"] for failure in golden.verify(*stored).as_json()["failures"]] == ["missing"]


@pytest.mark.parametrize(
    ("cause", "change"),
    [
        ("has format 2", lambda own, _: own.replace(b'"format":1', b'"format":2')),
        ("bytes follow its line", lambda own, _: own + b"\0"),
        ("but case 0 is", lambda _, other: other),
        ("malformed", lambda own, _: b"rubbish\n" + own),
    ],
)
def test_a_damaged_output_is_named(golden, stored, cause, change):
    path = stored[1] / "000000.out"
    path.write_bytes(change(path.read_bytes(), (stored[1] / "000001.out").read_bytes()))
    with pytest.raises(UsageError, match=rf"000000\.out: .*{cause}"):
        golden.verify(*stored)


def test_outputs_of_another_set_are_refused(golden, format_1, tmp_path):
    golden.write(tmp_path, ["softmax"], ["f32"], seed=1, max_bytes=5_000)
    with pytest.raises(UsageError, match="another golden set"):
        golden.verify(tmp_path, format_1[1])
    with pytest.raises(UsageError, match="absent: No such file"):
        golden.verify(tmp_path, tmp_path / "absent")


@pytest.fixture(scope="module")
def small(golden, tmp_path_factory):
    root = tmp_path_factory.mktemp("small")
    golden.write(root / "set", ["topk", "cast", "softmax"], ["f32"], max_bytes=12_000)
    golden.run(root / "set", "reference", root / "outputs")
    return root


@given(st.data())
def test_damaged_bytes_give_no_traceback(golden, small, data):
    path = data.draw(st.sampled_from(sorted(small.glob(data.draw(st.sampled_from(["set/*", "outputs/*"]))))))
    whole = path.read_bytes()
    start = data.draw(st.integers(0, len(whole) - 1))
    end = data.draw(st.sampled_from([start, start + 1, start + 9, len(whole)]))
    damaged = whole[:start] + data.draw(st.binary(max_size=3) | st.sampled_from([b"9", b"-", b"null"])) + whole[end:]
    path.write_bytes(damaged)
    try:
        repr(golden.verify(small / "set", small / "outputs"))
        assert path.suffix != ".safetensors" or damaged == whole
    except UsageError as error:
        assert "cannot read" in str(error)
    finally:
        path.write_bytes(whole)


VALUES = st.recursive(
    st.sampled_from([None, True, -1, 0, 1, 3, 2**40, 2**70, 0.5, "", "x", "NaN", "f64", "i4", "verify", "refusal"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["re", "im", "k"]), inner, max_size=2),
    max_leaves=3,
)


@settings(max_examples=200)
@given(st.data())
def test_a_sealed_manifest_with_any_value_gives_no_traceback(golden, small, data):
    def change(manifest):
        holder = data.draw(st.sampled_from(manifest["cases"]))
        while True:
            key = data.draw(st.sampled_from(list(holder) if isinstance(holder, dict) else range(len(holder))))
            if not (isinstance(holder[key], dict | list) and holder[key] and data.draw(st.integers(0, 5))):
                holder[key] = data.draw(VALUES)
                return
            holder = holder[key]

    edited = shutil.copytree(small / "set", small / "edited", dirs_exist_ok=True)
    edit(edited, change, seal=True)
    backend = {
        name: lambda *args, _name=name, **attrs: opgold.evaluate(_name, *args, **attrs)
        for name in ("topk", "cast", "softmax")
    }
    try:
        total = golden.run(edited, backend, small / "answers").total()
        assert sum(golden.verify(edited, small / "answers").summary.values()) == total
    except UsageError as error:
        assert "manifest.json" in str(error)
