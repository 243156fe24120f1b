"""Files of format 1 open in every later version, and damaged ones are refused by name."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import opgold
from opgold.oracle.judging.profiles import load_profile
from opgold.oracle.reports import jsonfile, junit, markdown, page
from opgold.oracle.reports.baseline import load_baseline
from opgold.oracle.reports.merging import combine
from opgold.oracle.reports.report import read_report
from opgold.spec.registry import find_op

VALUES = st.sampled_from([None, True, -1, 10**400, 1.5, "", "x", "2/1", "\ud800", [], [[]], {}, {"a": None}])


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("damage")


def test_the_report_of_format_1_opens(format1):
    report = read_report(format1 / "report.json")
    assert report.summary == {"pass": 125, "fail": 25, "unsupported": 72, "unjudged": 0}
    for render in (str, junit.render, markdown.render, page.render):
        assert "replay softmax/f32/logits/2/723d07 --backend kernels.py --profile profile.yaml" in render(report)


def test_the_baseline_of_format_1_still_knows_its_cases(format1):
    report = read_report(format1 / "report.json")
    load_baseline(format1 / "baseline.yaml", update=False).apply(report)
    assert report.ok
    assert (len(report.results[1].known), report.notes) == (25, [])


def test_the_profile_of_format_1_opens(format1):
    profile = load_profile(format1 / "profile.yaml").of(find_op("softmax"))
    assert (profile.flush, profile.overflow, profile.compute, profile.ulps["exp"]) == (True, False, "io", 8)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_report_reads_the_same_as_windows_saves_it(format1, scratch, encoding):
    (scratch / "saved.json").write_text((format1 / "report.json").read_text(), encoding, newline="\r\n")
    assert read_report(scratch / "saved.json") == read_report(format1 / "report.json")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"format": 1', '"format": 2, "results": 0', "format 2"),
        ('"format": 1,', "", "not a report"),
        ('"pass": 125', '"pass": 126', "not the sum"),
        ('"seed": 0', '"seed": ' + "[" * 40 + "]" * 40, "nests deeper"),
        ('"seed": 0', '"seed": ' + "[" * 100_000, "nests deeper"),
        ('"op": "gelu"', '"op": "exp"', "twice"),
        ("\n}", "", "cut short"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_report_is_named_with_the_cause(format1, write, old, new, cause):
    with pytest.raises(opgold.UsageError, match=rf"run\.json: .*{cause}"):
        read_report(write("run.json", (format1 / "report.json").read_text().replace(old, new)))


def test_a_huge_report_is_refused_unread(scratch):
    with (scratch / "huge.json").open("wb") as file:
        file.truncate(jsonfile.MAX_BYTES + 1)
    with pytest.raises(opgold.UsageError, match="larger than"):
        read_report(scratch / "huge.json")


@pytest.mark.parametrize("name", ["report.json", "baseline.yaml", "profile.yaml"])
@given(data=st.data())
def test_damaged_bytes_give_no_traceback(format1, scratch, name, data):
    content, path = (format1 / name).read_bytes(), scratch / name
    start = data.draw(st.integers(0, len(content)))
    end = start + data.draw(st.sampled_from([0, 1, 7, len(content)]))
    noise = st.binary(max_size=4) | st.text("{}[]:,-&*!?|<'\"\n 09e.", max_size=4).map(str.encode)
    path.write_bytes(content[:start] + data.draw(noise) + content[end:])
    try:
        if name == "profile.yaml":
            assert load_profile(path).name == str(path)
        else:
            report = read_report(path if name == "report.json" else format1 / "report.json")
            load_baseline(path if name == "baseline.yaml" else format1 / "baseline.yaml", False).apply(report)
            assert "125 pass" in str(report)
    except opgold.UsageError as error:
        assert name in str(error)


@given(data=st.data())
def test_a_wrong_value_anywhere_in_a_report_gives_no_traceback(failing, scratch, data):
    holder = document = json.loads(jsonfile.render(failing))
    while True:
        key = data.draw(st.sampled_from(list(holder) if isinstance(holder, dict) else range(len(holder))))
        if not (isinstance(holder[key], dict | list) and holder[key] and data.draw(st.integers(0, 4))):
            break
        holder = holder[key]
    holder[key] = data.draw(VALUES)
    (scratch / "run.json").write_text(json.dumps(document))
    try:
        report = combine({"run.json": read_report(scratch / "run.json")})
    except opgold.UsageError as error:
        assert "run.json" in str(error)
    else:
        assert all(render(report) for render in (str, jsonfile.render, junit.render, markdown.render, page.render))
