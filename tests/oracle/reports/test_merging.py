import json
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

import opgold
from opgold.oracle.reports import junit, markdown, page
from opgold.oracle.reports.comparison import difference_table
from opgold.oracle.reports.merging import combine

HALVES = "1/2", "2/2"


@pytest.fixture(scope="module")
def shards(check_tanh):
    return {f"{index}.json": check_tanh(37, shard=f"{index}/3") for index in (1, 2, 3)}


def test_shards_of_one_op_add_up_to_the_whole(shards, failing):
    (whole,) = failing.results
    parts = [shard.results[0] for shard in shards.values()]
    assert all(part.counts.total() > whole.counts.total() / 6 for part in parts)
    assert sorted(mark for part in parts for mark in part.passed) == sorted(whole.passed)
    merged = combine(shards)
    assert (merged.summary, merged.settings, merged.missing) == (failing.summary, failing.settings, [])
    assert merged.results[0].failures == whole.failures


def test_invalid_calls_are_shared_out_too():
    def check(shard=None):
        backend = {"softmax": lambda x, **_: np.zeros(x.shape), "VALIDATES": True}
        return set(opgold.check(backend, dtypes="f32", depth="quick", shard=shard).results[0].failures.items())

    whole = check()
    assert any(verdict.kind == "no-error" for _, verdict in whole)
    assert check("1/2") ^ check("2/2") == whole


def test_a_missing_shard_is_flagged_everywhere(check_tanh):
    merged = combine({f"{index}.json": check_tanh(1 << 40, shard=f"{index}/3") for index in (1, 3)})
    assert not merged.ok
    for render in (str, markdown.render, page.render, junit.render):
        assert "shard 2 of 3 is missing" in render(merged)
    assert ElementTree.fromstring(junit.render(merged)).get("errors") == "1"


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"shard": "1/3"}, "overlap"), ({"shard": "1/2"}, "overlap"), ({}, "overlap"), ({"seed": 1}, "seed 0")],
)
def test_shards_that_do_not_belong_together_are_refused(shards, check_tanh, options, cause):
    with pytest.raises(opgold.UsageError, match=rf"not of one run: .*{cause}"):
        combine({**shards, "other.json": check_tanh(37, **options)})


def test_two_runs_are_compared_and_not_added_up(check_tanh, failing):
    compared = combine({"before": failing, "after": check_tanh(1 << 40)})
    assert difference_table(compared) == [
        ["op", "dtype", "functions in before", "functions in after"],
        ["tanh", "f32", f"{failing.summary['fail']} fail", "pass"],
    ]
    assert difference_table(combine({"before": failing, "again": failing}))[1:] == []


def test_the_command_merges_shards_and_applies_a_baseline(cli, shards, failing, tmp_path):
    for name, shard in shards.items():
        shard.write(json=tmp_path / name)
    done = cli("report", *shards, "--json", "all.json", "--html", "a.html", "--junit", "a.xml", "--markdown", "a.md")
    assert done.returncode == 1, done.stderr
    assert json.loads((tmp_path / "all.json").read_text())["summary"] == failing.summary
    assert all("opgold replay tanh/f32/" in (tmp_path / name).read_text() for name in ("a.html", "a.xml", "a.md"))
    assert cli("report", "all.json", "--baseline", "known.yaml", "--update-baseline").returncode == 0
    assert cli("report", "1.json", "--baseline", "known.yaml").returncode == 1


def test_shards_of_different_dtypes_are_refused(check_tanh):
    with pytest.raises(opgold.UsageError, match="different ops or dtypes"):
        combine({"a": check_tanh(37, "f32", shard="1/2"), "b": check_tanh(37, "f16", shard="2/2")})


def test_two_whole_sharded_runs_of_different_dtypes_are_added_up(check_tanh):
    parts = {dtype + shard: check_tanh(1 << 40, dtype, shard=shard) for dtype in ("f32", "f64") for shard in HALVES}
    assert combine(parts).ok


@pytest.mark.parametrize(
    ("option", "texts", "cause"),
    [
        ("profile", ("base: standard", "base: relaxed"), "profile changed"),
        ("supports", ("tanh: {rank: [1]}", "tanh: {rank: [2]}"), "different claims"),
        ("cases", ("[{op: tanh, shapes: [[5]]}]", "[{op: tanh, shapes: [[6]]}]"), "different listed cases"),
    ],
)
def test_shards_between_which_a_file_changed_are_refused(check_tanh, write, option, texts, cause):
    def run(shard, text):
        return check_tanh(37, shard=shard, **{option: write("file.yaml", text)})

    first = run("1/2", texts[0])
    assert not combine({"a": first, "b": run("2/2", f"# The same.\n{texts[0]}")}).missing
    with pytest.raises(opgold.UsageError, match=cause):
        combine({"a": first, "b": run("2/2", texts[1])})


def test_shards_between_which_the_backends_own_claim_changed_are_refused():
    def run(shard, rank):
        backend = {"tanh": np.tanh, "SUPPORTS": {"tanh": {"rank": [rank]}}}
        return opgold.check(backend, dtypes="f32", depth="quick", shard=shard)

    with pytest.raises(opgold.UsageError, match="different cases or claims for tanh"):
        combine({"a": run("1/2", 1), "b": run("2/2", 2)})


def test_shards_of_separate_processes_merge_and_a_part_is_still_written(cli, write, tmp_path):
    write("profile.yaml", "{ulps: {exp: 9, log: 9}, ops: {exp: {flush: false}}}")
    write("claims.yaml", "exp: {dtypes: [f32, f64], layouts: [contiguous, padded, strided], rank: [1, 2]}")
    flags = "--backend", "reference", "--depth", "quick", "--profile", "profile.yaml", "--supports", "claims.yaml"
    for n in "12":
        cli("check", "op", "exp", *flags, "--shard", f"{n}/2", "--json", f"{n}.json", PYTHONHASHSEED=n)
    assert cli("report", "1.json", "2.json").returncode == 0
    assert cli("report", "1.json", "--markdown", "part.md").returncode == 1
    assert "shard 2 of 2 is missing" in (tmp_path / "part.md").read_text()


def test_golden_sets_that_are_shards_of_different_runs_are_refused(cli):
    for name, (dtype, shard) in {"a": ("f32", "1/2"), "b": ("f32", "2/2"), "c": ("f16", "2/2")}.items():
        cli("golden", "write", "op", "neg", "--depth", "quick", "--dtype", dtype, "--shard", shard, "--out", name)
        cli("golden", "run", name, "--backend", "reference", "--out", f"{name}-out")
        cli("golden", "verify", name, f"{name}-out", "--json", f"{name}.json")
    assert [cli("report", "a.json", other).returncode for other in ("b.json", "c.json")] == [0, 2]


def test_reports_work_in_the_c_locale(cli, failing, tmp_path):
    results = [replace(failing.results[0], backend="zoë.py")]
    replace(failing, results=results).write(json=tmp_path / "zoë.json")
    flags = "--markdown", "ë.md", "--baseline", "ë.yaml", "--update-baseline"
    done = cli("report", "zoë.json", *flags, LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0")
    assert (done.returncode, done.stderr) == (0, "")
    assert all("zoë" in text for text in (done.stdout, *((tmp_path / name).read_text("utf-8") for name in flags[1::2])))
