import json
import shlex
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from markdown_it import MarkdownIt

import opgold
from opgold.oracle.atomic import replacing
from opgold.oracle.failures.plot import plot_of_arrays
from opgold.oracle.reports import jsonfile, junit, markdown, page
from opgold.oracle.reports.groups import groups_of
from opgold.oracle.reports.grouptext import full_rows
from opgold.oracle.reports.report import read_report
from opgold.oracle.reports.text import printable

RENDERERS = [str, jsonfile.render, junit.render, markdown.render, page.render]


def test_json_reads_back_as_it_was_written(failing, odd, tmp_path):
    for report in (failing, odd):
        report.write(json=tmp_path / "run.json")
        again = read_report(tmp_path / "run.json")
        assert (again.as_json(), str(again)) == (report.as_json(), str(report))


def test_junit_has_a_test_for_each_result():
    report = opgold.check({"exp": np.exp, "log": np.exp}, ["exp", "log", "tanh"], "f32", depth="quick")
    root = ElementTree.fromstring(junit.render(report))
    always = "properties", "system-out"
    outcomes = {test.get("name"): [e.tag for e in test if e.tag not in always] for test in root.iter("testcase")}
    assert outcomes == {"exp[f32]": [], "log[f32]": ["failure"], "tanh[f32]": ["skipped"], "completeness": ["error"]}
    assert [root.get(name) for name in ("tests", "failures", "skipped", "errors")] == ["4", "1", "1", "1"]
    assert all(result.seconds > 0 for result in report.results)
    report.results[0].seconds, report.results[1].seconds, report.results[2].seconds = 1.5, 0.25, 0
    times = [each.get("time") for each in ElementTree.fromstring(junit.render(report)).iter() if "test" in each.tag]
    assert times == ["1.750", "1.750", "1.500", "0.250", "0.000", "0.000", "0.000"]
    report.require_all = True
    assert ElementTree.fromstring(junit.render(report)).get("failures") == "2"


@pytest.mark.parametrize("render", RENDERERS)
def test_simulated_results_are_marked(odd, render):
    assert "simulated" in render(odd)
    assert "ran on the simulator" in render(odd) or render in (jsonfile.render, junit.render)


@pytest.mark.parametrize("render", RENDERERS[1:])
def test_files_record_versions_and_settings(failing, render):
    assert all(word in render(failing) for word in (np.__version__, "cores", "standard", "seed"))


def test_a_backends_words_stay_text(odd):
    words = printable(odd.results[0].backend)
    assert all(line.isprintable() and not line.startswith("# forged") for line in str(odd).split("\n"))
    assert ElementTree.fromstring(junit.render(odd)).find("testsuite").get("name") == f"{words} (simulated)"
    html = page.render(odd)
    assert "<img" not in html
    assert html.count("</script>") == 2
    tokens = MarkdownIt("commonmark").enable("table").parse(markdown.render(odd))
    inline = [child for token in tokens for child in token.children or ()]
    assert {child.type for child in inline} == {"text"}
    assert f"{words} (simulated)" in [child.content for child in inline]


def test_the_replay_command_is_quoted(failing):
    result = replace(failing.results[0], backend="exec:./run 'a b' $HOME; x")
    assert shlex.split(dict(full_rows(failing, groups_of([result])[0]))["replay"])[-2:] == ["--backend", result.backend]


def test_a_large_run_reads_short(large):
    text = str(large)
    assert len(text.splitlines()) < 70
    assert text.count("FAIL") == 2 and all(
        f"{result.op}," in text or f"{result.op} " in text for result in large.results if result.failures
    )
    assert "(likewise for 119 more ops)" in text
    assert len(markdown.render(large)) < 65_536  # The most that a comment on GitHub holds.


@pytest.mark.parametrize("render", RENDERERS)
def test_a_report_may_be_empty(render):
    assert "0" in render(opgold.Report({}, []))


def test_the_plot_is_in_ulps_and_keeps_the_worst():
    value = np.ones(1000, np.float32)
    got = value.copy()
    got[[500, 900]] = 1 + 2**-20, np.nan
    plot = plot_of_arrays(got, value, value - np.float32(2**-23), value + np.float32(2**-22))
    outside = [(point.index, point.error, point.below, point.above) for point in plot.points if not point.allowed]
    assert (plot.elements, plot.outside, outside) == (1000, 2, [(500, 8, -1, 2), (900, None, -1, 2)])


def test_the_plot_of_integers_is_exact():
    value = np.array([2**63 + 1], np.uint64)
    assert plot_of_arrays(value - 1, value, value, value).points[0].error == -1
    assert plot_of_arrays(value - 1, value, value, value).outside == 1


@pytest.mark.parametrize("dtype", ["bf16", "complex64", "i8", "bool"])
def test_a_numeric_failure_has_a_plot(dtype):
    report = opgold.check({"mul": lambda x, other: np.asarray(x + other).astype(x.dtype)}, dtypes=dtype, depth="quick")
    (smallest,) = json.loads(jsonfile.render(report))["smallest"]
    assert any(not point["allowed"] for point in smallest["plot"]["points"])


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "run.json"
    path.write_text("old")
    with pytest.raises(opgold.UsageError, match=r"run\.json: No space"), replacing(path) as file:
        file.write(b"half")
        raise OSError(28, "No space left on device")
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("run.json", "old")]


def test_one_file_that_cannot_be_written_does_not_cost_the_others(failing, tmp_path):
    with pytest.raises(opgold.UsageError, match="gone"):
        failing.write(json=tmp_path / "gone" / "run.json", markdown=tmp_path / "run.md")
    assert (tmp_path / "run.md").read_text().startswith("# opgold: Failed")
