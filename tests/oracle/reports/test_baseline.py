import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import yaml

import opgold
from opgold.oracle.reports.baseline import load_baseline
from opgold.oracle.reports.baselinefile import Entry
from opgold.oracle.reports.report import read_report
from opgold.spec.yamlfile import read_yaml, yaml_text

pytestmark = pytest.mark.usefixtures("without_probing")

NEVER = 1 << 40


@pytest.fixture
def known(check_tanh, tmp_path):
    path = tmp_path / "known.yaml"
    assert check_tanh(37, baseline=path, update_baseline=True).ok
    path.write_text(re.sub(r"reason: .*", "reason: the tail loop", path.read_text()))
    return path


def entries(path):
    return yaml.safe_load(path.read_text())["known"]


def test_known_failures_do_not_fail_the_run(check_tanh, failing, known):
    report = check_tanh(37, baseline=known)
    assert report.ok
    assert (report.summary, report.new_failures) == (failing.summary, [])
    assert {failure["known"] for failure in report.as_json()["failures"]} == {"the tail loop"}


def test_a_new_failure_of_a_known_kind_fails_and_is_the_one_shown(check_tanh, failing, known):
    report = check_tanh(3, baseline=known)
    assert not report.ok
    assert set(report.new_failures) == set(report.results[0].failures) - set(failing.results[0].failures)
    assert re.search(r"opgold replay (\S+)", str(report))[1] in report.new_failures


def test_another_dtype_is_new(check_tanh, known):
    assert not check_tanh(37, "f64", baseline=known).ok


def test_on_another_seed_another_kind_of_failure_is_new(check_tanh, known):
    assert check_tanh(37, baseline=known, seed=5).ok
    wrong_otherwise = {"tanh": lambda x: np.tanh(x) if x.size < 9 else 1 / 0}
    assert not opgold.check(wrong_otherwise, dtypes="f32", depth="quick", seed=5, baseline=known).ok


def test_what_now_passes_is_pointed_out_and_removed(check_tanh, failing, known):
    report = check_tanh(NEVER, baseline=known)
    assert report.ok
    assert f"{failing.summary['fail']} known failures now pass, in tanh f32" in str(report)
    assert "may now pass" in str(check_tanh(NEVER, baseline=known, seed=5))
    check_tanh(NEVER, baseline=known, update_baseline=True)
    assert entries(known) == []


def test_an_update_keeps_reasons_and_what_the_run_did_not_cover(check_tanh, known):
    (before,) = entries(known)
    opgold.check({"exp": np.exp}, ["exp", "tanh"], "f32", depth="quick", baseline=known, update_baseline=True)
    check_tanh(NEVER, baseline=known, update_baseline=True, seed=5)
    check_tanh(37, baseline=known, update_baseline=True, shard="1/2")
    assert entries(known) == [before]
    check_tanh(37, "f64", baseline=known, update_baseline=True)
    (after,) = entries(known)
    assert (after["reason"], after["dtypes"]) == ("the tail loop", ["f32", "f64"])
    assert after["cases"].items() > before["cases"].items()


def test_a_shard_removes_only_its_own_cases(check_tanh, known):
    check_tanh(NEVER, baseline=known, update_baseline=True, shard="1/2")
    assert check_tanh(37, baseline=known, shard="2/2").ok
    assert not check_tanh(37, baseline=known, shard="1/2").ok


def test_an_entry_by_hand_covers_a_whole_op_and_is_kept(check_tanh, write):
    path = write("known.yaml", "known: [{op: tanh, reason: being rewritten}]  # as it was")
    assert check_tanh(3, ["f32", "f64"], baseline=path, update_baseline=True).ok
    assert path.read_text().endswith("# as it was")


def test_each_of_several_backends_gets_its_own_entries(failing, tmp_path):
    failing.write(json=tmp_path / "run.json")
    both, other = (read_report(tmp_path / "run.json") for _ in range(2))
    other.results[0].backend = "other.py"
    both.results += other.results
    load_baseline(tmp_path / "known.yaml", update=True).apply(both)
    assert [entry["backend"] for entry in entries(tmp_path / "known.yaml")] == ["functions", "other.py"]


def test_a_baseline_reads_the_same_as_people_save_it(known):
    clean = load_baseline(known, False).entries
    text = (
        known.read_text()
        .replace("[f32", "[Float32")
        .replace("f32 ", "F32 ")
        .replace("tanh\n", "TANH\n")
        .replace("\n", "\r\n\r\n")
    )
    known.write_bytes(b"\xef\xbb\xbf" + text.encode())
    assert load_baseline(known, False).entries == clean


@pytest.mark.parametrize("text", ["1e5432", "012389", "123456", "NULL", "off", "a: b # c", "é\x85"])
def test_written_text_reads_back_as_text(write, text):
    path = write("entry.yaml", yaml_text({"op": "exp", "reason": text}))
    assert read_yaml(path, Entry).reason == text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("known: [{op: tanh}]", "reason"),
        ("known: [{op: tanh, reason: ' '}]", "needs a reason"),
        ("known: [{op: tanhh, reason: r}]", "did you mean tanh"),
        ("known: [{op: tanh, kind: valeu, reason: r}]", "did you mean value"),
        ("known: [{op: tanh, reason: r, cases: {f32 quick 0: abcdef abc}}]", "damaged"),
        ("format: 3\nother: 1", "format 3"),
        ("known: " + "[" * 100, "nests deeper"),
    ],
)
def test_a_bad_baseline_is_named_and_never_overwritten(check_tanh, write, text, cause):
    path = write("known.yaml", text)
    with pytest.raises(opgold.UsageError, match=rf"known\.yaml.*{cause}"):
        check_tanh(37, baseline=path, update_baseline=True)
    assert path.read_text() == text


def test_a_cut_entry_is_refused(known):
    text = known.read_text()
    for end in range(text.index("- op") + 1, text.rindex("reason: ") + 8, 7):
        known.write_text(text[:end])
        with pytest.raises(opgold.UsageError, match=r"known\.yaml"):
            load_baseline(known, update=False)


def test_an_empty_file_knows_no_failure(check_tanh, write):
    assert not check_tanh(37, baseline=write("known.yaml", "")).ok


def test_an_update_keeps_every_comment(check_tanh, known):
    text = known.read_text().replace("- op: tanh", "# Above tanh.\n- op: tanh  # Beside its name.")
    known.write_text(f"{text}\n# Above exp.\n- {{op: exp, reason: 'mine: #1'}}  # Beside exp.\n# The end.\n")
    comments = re.findall(r"# .*", known.read_text())
    for past, options in ((37, {"dtypes": "f64"}), (3, {"seed": 1}), (NEVER, {"dtypes": ["f32", "f64"]})):
        check_tanh(past, baseline=known, update_baseline=True, **options)
        assert re.findall(r"# .*", known.read_text()) == comments
    check_tanh(NEVER, baseline=known, update_baseline=True, seed=1)
    assert sorted(re.findall(r"# .*", known.read_text())) == sorted(comments)
    assert entries(known) == [{"op": "exp", "reason": "mine: #1"}]


def test_an_update_with_another_backend_keeps_the_first_ones_entries(check_tanh, known, write):
    (before,) = entries(known)
    for body in ("np.tanh(x)", "np.tanh(x) * np.float32(0.5 if x.size > 99 else 1)"):
        other = write("other.py", f"import numpy as np\ndef tanh(x): return {body}")
        assert opgold.check(other, "tanh", "f32", depth="quick", baseline=known, update_baseline=True).ok
        assert entries(known)[0] == before
    assert len(entries(known)) == 2
    assert check_tanh(37, baseline=known).ok
    halved = {"tanh": lambda x: np.tanh(x) * np.float32(0.5 if x.size > 99 else 1)}
    assert not opgold.check(halved, dtypes="f32", depth="quick", baseline=known).ok


def test_an_update_keeps_what_was_written_while_it_ran(check_tanh, tmp_path):
    path = tmp_path / "known.yaml"

    def exp(x):
        if not path.exists():
            check_tanh(37, baseline=path, update_baseline=True)
        return np.exp(x) * np.float32(2)

    opgold.check({"exp": exp}, dtypes="f32", depth="quick", baseline=path, update_baseline=True)
    assert {entry["op"] for entry in entries(path)} == {"tanh", "exp"}


def test_updates_at_the_same_moment_all_count(failing, tmp_path):
    names, path = ["sin", "cos", "tan", "exp", "log", "abs"], tmp_path / "known.yaml"
    reports = [replace(failing, results=[replace(failing.results[0], op=name)]) for name in names]
    baselines = [load_baseline(path, update=True) for _ in names]
    with ThreadPoolExecutor(len(names)) as pool:
        list(pool.map(lambda baseline, report: baseline.apply(report), baselines, reports))
    assert {entry["op"] for entry in entries(path)} == set(names)


@pytest.mark.parametrize(
    ("scope", "is_known"),
    [("kind: value", True), ("kind: nan", False), ("dtypes: [f64]", False), ("backend: other.py", False)],
)
def test_an_entry_by_hand_keeps_its_scope(check_tanh, write, scope, is_known):
    path = write("known.yaml", f"known:\n- {{op: tanh, {scope}, reason: mine}}\n")
    (before,) = entries(path)
    assert [check_tanh(past, baseline=path, seed=past).ok for past in (3, 37)] == [is_known] * 2
    check_tanh(37, baseline=path, update_baseline=True)
    assert entries(path)[0] == before
    assert len(entries(path)) == 2 - is_known


def _as_if_of_other_cases(path):
    """As another version would have recorded it: no listed case is planned any more."""
    text = re.sub(
        r"(f32 quick 0)( \w+)?: .*", lambda found: f"{found[1]}{' 0ld' * bool(found[2])}: abcdef", path.read_text()
    )
    path.write_text(text)


def test_an_entry_holds_for_another_version_of_the_cases(check_tanh, known):
    _as_if_of_other_cases(known)
    assert check_tanh(37, baseline=known).ok
    assert not check_tanh(0, baseline=known).ok
    check_tanh(NEVER, baseline=known, update_baseline=True)
    assert entries(known) == []


def test_one_update_carries_over_the_reason_of_format_1(check_tanh, format1, write):
    path = write("known.yaml", (format1 / "baseline.yaml").read_text())
    _as_if_of_other_cases(path)
    softmax, _ = entries(path)
    report = check_tanh(37, baseline=path)
    assert not report.ok
    assert "knows only its listed cases, until it is updated" in str(report)
    check_tanh(37, baseline=path, update_baseline=True)
    assert entries(path)[0] == softmax
    assert "abcdef" not in str(entries(path)[1:])
    report = check_tanh(37, baseline=path, seed=3)
    assert report.ok
    assert set(report.results[0].known.values()) == {"the tail loop scales its result"}


def test_shards_record_a_fault_between_them(check_tanh, tmp_path):
    for shard in ("1/2", "2/2"):
        check_tanh(37, baseline=tmp_path / "known.yaml", update_baseline=True, shard=shard)
    assert all(check_tanh(37, baseline=tmp_path / "known.yaml", seed=seed).ok for seed in (0, 1))
    assert not check_tanh(0, baseline=tmp_path / "known.yaml", seed=1).ok


def test_a_baseline_of_golden_answers_knows_the_size_of_their_error(cli, write):
    def verified(error, *flags):
        write(
            "k.py", f"import numpy as np\ndef sin(x): return np.sin(x) * np.float32({1 + error} if x.size > 9 else 1)"
        )
        assert cli("golden", "run", "set", "--backend", "k.py", "--out", f"{error}").returncode == 0
        return cli("golden", "verify", "set", error, "--baseline", "known.yaml", *flags).returncode

    cli("golden", "write", "op", "sin", "--dtype", "f32", "--depth", "quick", "--out", "set")
    assert verified(0.001, "--update-baseline") == 0
    assert verified(0.01) == 1


def test_an_update_leaves_comments_beside_what_they_explain(check_tanh, write):
    path = write(
        "known.yaml",
        """
        known:
            - op: exp
              reason: |
                Two lines,
                # and no comment.

            # Above tanh.
            - op: tanh
              cases:
                f32 quick 0: abcdef
              # Above its reason.
              reason: the tail loop
        """,
    )
    before = entries(path)
    check_tanh(37, baseline=path, update_baseline=True)
    assert [entry["reason"] for entry in entries(path)] == [entry["reason"] for entry in before]
    assert re.search(r"# Above tanh.\s+- op: tanh.*# Above its reason.\s+reason", path.read_text(), re.DOTALL)
