import json
from xml.etree import ElementTree

import numpy as np
import pytest

import opgold
from opgold.oracle.reports import junit, markdown, page
from opgold.oracle.reports.comparison import difference_table
from opgold.oracle.reports.merging import combine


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
