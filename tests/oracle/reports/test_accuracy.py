"""The worst error in ULP and the share of elements judged, from the cases to every format."""

import json
from collections import Counter
from itertools import count
from xml.etree import ElementTree

import numpy as np
import pytest

import opgold
from opgold.oracle.cases.case import build, case_from_id
from opgold.oracle.cases.ids import parse_id
from opgold.oracle.cases.plan.planner import Kernel
from opgold.oracle.judging.profiles import load_profile
from opgold.oracle.reports import jsonfile, junit, markdown, page
from opgold.oracle.reports.accuracy import Figures, share_text
from opgold.oracle.reports.merging import combine
from opgold.oracle.reports.model import Result
from opgold.oracle.reports.ranking import ranking
from opgold.oracle.reports.report import read_report
from opgold.oracle.running.tally import Tally
from opgold.oracle.running.trial import Trial


def check(backend, ops=None, dtypes="f32", **options):
    return opgold.check(backend, ops, dtypes, depth="quick", **options)


def test_the_worst_error_is_the_planted_one_and_its_case_shows_it(ranked):
    rough, fine = (ranked.accuracy[f"functions in {run}", "exp", "f32"] for run in ("rough", "fine"))
    assert (rough.max_ulp, rough.share_judged, fine.max_ulp, fine.worst_case) == (3, 1, 0, None)
    x = case_from_id(rough.worst_case).arguments()["x"]
    assert ((x > 0) & (x < np.log(2))).any()


def test_a_sum_in_float64_ranks_above_one_in_float32(cli, write, tmp_path):
    source = "import numpy as np\ndef cumsum(x, dim): return np.cumsum(x, dim, np.{}).astype(x.dtype).reshape(x.shape)"
    write("plain.py", source.format("float32"))
    write("wide.py", source.format("float64"))
    backends = "--backend", "plain.py", "--backend", "wide.py"
    done = cli("check", "op", "cumsum", "--dtype", "f32", "--depth", "quick", *backends, "--json", "run.json")
    assert done.returncode == 0
    assert "wide.py is more accurate than plain.py in cumsum f32" in done.stdout
    plain, wide = (row["accuracy"] for row in json.loads((tmp_path / "run.json").read_text())["results"])
    assert wide["max_ulp"] <= 1 and plain["max_ulp"] > 4


def test_the_references_own_cancellation_is_not_counted_as_an_error():
    rows = [[2.0**40, 2.0**40 + 1, 2.0**40 + 1], [0.0, 3.0, 6.0]]
    assert opgold.evaluate("var", np.array(rows), dims=-1)[0] != 1 / 3
    assert opgold.assert_conforms("var", np.array([1 / 3, 9.0]), np.array(rows), dims=-1).max_ulp == 0


def test_every_format_shows_the_figures(ranked):
    case = ranked.results[0].accuracy.worst_case
    assert [line.split()[-2:] for line in str(ranked).splitlines()[1:3]] == [["3", "100%"], ["0", "100%"]]
    for render in (str, markdown.render, page.render):
        assert "functions in fine is more accurate than functions in rough" in render(ranked)
    assert "| exp | pass, 3 ULP |" in markdown.render(ranked)
    assert all(case in render(ranked) for render in (markdown.render, page.render))
    test = ElementTree.fromstring(junit.render(ranked)).find(".//testcase")
    properties = {each.get("name"): each.get("value") for each in test.iter("property")}
    assert properties.items() >= {"max_ulp": "3.0", "worst_case": case, "share_judged": "1.0"}.items()


@pytest.mark.parametrize(
    ("dtype", "counts", "elements", "is_ranked"),
    [("f32", {}, 10, True), ("f32", {"fail": 1}, 10, False), ("f32", {}, 5, False), ("f64", {}, 10, False)],
    ids=["alike", "failing", "fewer cases", "no finer than the reference"],
)
def test_only_comparable_results_are_ranked(dtype, counts, elements, is_ranked):
    one = Result("one", "exp", dtype, counts=Counter(counts), accuracy=Figures(1, "a", elements, elements))
    other = Result("other", "exp", dtype, accuracy=Figures(2, "b", 10, 10))
    assert bool(ranking(opgold.Report({}, [one, other]))) == is_ranked


def test_shards_give_the_figures_of_the_whole(ranked, exp_off_by, tmp_path):
    paths = {f"{index}/3": tmp_path / f"{index}.json" for index in (3, 1, 2)}
    for shard, path in paths.items():
        check({"exp": exp_off_by(3)}, shard=shard).write(json=path)
    merged = combine({shard: read_report(path) for shard, path in paths.items()})
    assert merged.results[0].accuracy == ranked.results[0].accuracy


def test_a_shard_without_figures_leaves_the_whole_without(exp_off_by, write):
    first, second = (check({"exp": exp_off_by(3)}, shard=shard) for shard in ("1/2", "2/2"))
    document = second.as_json()
    del document["results"][0]["accuracy"]
    merged = combine({"new": first, "old": read_report(write("old.json", json.dumps(document)))})
    assert merged.ok and first.accuracy and not merged.accuracy


def test_a_report_of_format_1_shows_no_figure(format1):
    report = combine({"old": read_report(format1 / "report.json")})
    assert report.accuracy == {}
    assert not any(word in render(report) for render in (str, markdown.render, junit.render) for word in ("ULP", "%"))
    assert all(row["accuracy"] is None for row in report.as_json()["results"] if row["pass"])


def test_a_golden_set_has_the_figures_of_a_check(cli, write, tmp_path):
    write("k.py", "import numpy as np\ndef sin(x): return np.sin(x.astype(np.float64)).astype(x.dtype)")
    cli("golden", "write", "op", "sin", "--dtype", "f32", "--depth", "quick", "--out", "set")
    cli("golden", "run", "set", "--backend", "k.py", "--out", "answers")
    cli("golden", "verify", "set", "answers", "--json", "run.json")
    assert read_report(tmp_path / "run.json").results[0].accuracy == check(tmp_path / "k.py", "sin").results[0].accuracy


def test_a_golden_set_of_format_1_gives_no_figure_for_plain_ops(cli, format1, tmp_path):
    cli("golden", "verify", format1 / "goldens", format1 / "outputs", "--json", "run.json")
    softmax = [result for result in read_report(tmp_path / "run.json").results if result.op == "softmax"]
    assert [(result.counts["pass"] > 0, result.accuracy) for result in softmax] == [(True, None)] * 2


def test_the_worst_of_repeated_runs_counts(ranked, exp_off_by):
    runs = count()
    report = check({"exp": lambda x: exp_off_by(2 * (next(runs) % 3 == 2))(x)}, repeat=3)
    figures = report.results[0].accuracy
    assert (figures.max_ulp, figures.elements) == (2, ranked.results[0].accuracy.elements)


@pytest.mark.parametrize(("op", "dtype"), [("qr", "f32"), ("rand_like", "f32"), ("argmax", "f32"), ("neg", "i32")])
def test_some_results_have_no_ulp(op, dtype):
    (figures,) = check("reference", op, dtype, jobs=1).accuracy.values()
    assert figures.max_ulp is None and figures.judged > 0


def test_an_unjudged_case_lowers_the_share_and_says_why():
    tally = Tally(Result("mine", "solve_triangular", "f32"), Kernel())
    for shapes in ("9x9,9x15", "9x9:nan,9x5"):
        case = build(parse_id(f"solve_triangular/f32/normal/{shapes}/upper=true/")[0])
        tally.record(Trial(case, load_profile("standard")), [opgold.evaluate("solve_triangular", **case.arguments())])
    report = opgold.Report({}, [tally.result])
    assert (list(tally.result.unjudged), tally.result.accuracy.share_judged) == ([case.id], 0.75)
    assert "| solve_triangular | 1 of 2 pass, 75% judged |" in markdown.render(report)
    for render in (str, markdown.render, junit.render, jsonfile.render, page.render):
        assert "the true result is not finite" in render(report)


def test_a_ranking_counts_both_ways_and_names_the_widest_lead():
    errors = {"one": {"exp": 1, "sum": 90, "sin": 4, "log": 2}, "other": {"exp": 2, "sum": 3, "sin": 1, "log": 2}}
    results = [
        Result(name, op, "f32", accuracy=Figures(ulp, "a", 9, 9)) for name in errors for op, ulp in errors[name].items()
    ]
    assert ranking(opgold.Report({}, results)) == [
        "other is more accurate than one in 2 of 4 comparable results, and less in 1. "
        "Its widest lead: sum f32, at 3 ULP against 90."
    ]


def test_an_error_beside_failures_is_marked_as_leaving_them_out(failing, ranked):
    for render in (str, markdown.render):
        assert ["in brackets is the worst" in render(report) for report in (failing, ranked)] == [True, False]


def test_a_share_is_never_rounded_up_to_all():
    assert share_text(Figures(judged=999_999, elements=1_000_000)) == "99.9%"
