"""Reports that once misled: each now shows every cause, gravest first, with its worst example and a true pattern."""

import json
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import opgold
from opgold.oracle.failures.causes import Gravity
from opgold.oracle.judging.verdict import failure
from opgold.oracle.reports import junit, markdown, page
from opgold.oracle.reports.groups import groups_of
from opgold.oracle.reports.merging import combine
from opgold.oracle.reports.model import Result
from opgold.oracle.reports.report import read_report
from opgold.oracle.reports.terminal import CAUSE_LINES


def blocks_of(report):
    return re.findall(r"^FAIL .*(?:\n  .*)*", str(report), re.MULTILINE)


def rows(text, label):
    return re.findall(rf"^  {label} +(.*)$", str(text), re.MULTILINE)


def rounded(function):
    return lambda x: np.asarray(function(x.astype(np.float64))).astype(x.dtype)


def cumsum(x, dim):
    if not x.ndim:
        raise ValueError("rank 0 is not supported")
    y = np.cumsum(x.astype(np.float64), dim).astype(x.dtype)
    np.moveaxis(y, dim, -1)[..., 16:] = 0
    return y


@pytest.fixture(scope="module")
def two_causes(check):
    return check({"cumsum": cumsum})


def test_a_refusal_does_not_hide_wrong_values(two_causes):
    wrong, refusal = blocks_of(two_causes)
    assert "x: f32[17]" in wrong and "got 0.0, expected" in wrong and "an unwritten tail" in wrong
    assert rows(wrong, "pattern") == ["fails only where the axis is longer than 16 (other causes aside)"]
    assert "rank 0 is not supported" in refusal
    assert rows(refusal, "pattern") == ["fails only where the rank is 0 (other causes aside)"]


@pytest.mark.parametrize("render", [junit.render, markdown.render, page.render])
def test_every_format_has_every_cause(two_causes, render):
    assert "an unwritten tail" in render(two_causes) and "rank 0 is not supported" in render(two_causes)


def test_the_json_puts_each_failure_in_a_group(two_causes):
    document = two_causes.as_json()
    counts = Counter(each["group"] for each in document["failures"])
    assert [(group["gravity"], group["count"]) for group in document["groups"]] == [
        ("gross", counts[0]),
        ("exception", counts[1]),
    ]
    assert counts.total() == two_causes.summary["fail"]


def test_shards_merge_to_the_same_groups(check, two_causes, tmp_path):
    for number in "123":
        check({"cumsum": cumsum}, shard=f"{number}/3").write(json=tmp_path / number)
    merged = combine({number: read_report(tmp_path / number) for number in "123"})
    assert merged.as_json()["groups"] == two_causes.as_json()["groups"]
    assert rows(merged, "pattern") == rows(two_causes, "pattern")


def test_a_cause_with_cases_that_did_not_fail_is_refused(two_causes, write):
    document = two_causes.as_json()
    document["causes"][0]["cases"].append("cumsum/f32/normal/1/000000")
    with pytest.raises(opgold.UsageError, match="not among its failures"):
        read_report(write("run.json", json.dumps(document)))


def test_a_baseline_leaves_only_the_new_cause(check, write):
    path = write("known.yaml", "known: [{op: cumsum, kind: error, reason: scalars come later}]")
    report = check({"cumsum": cumsum}, baseline=path)
    (block,) = blocks_of(report)
    assert "an unwritten tail" in block and "scalars come later" in page.render(report)


def test_one_cause_in_many_ops_is_one_group(check, write):
    backend = {
        "softsign": lambda x: np.where(np.isinf(x), x * 0, x / (1 + np.abs(x))),
        "rsqrt": lambda x: 1 / np.sqrt(x),
        "cumsum": lambda x, dim: np.cumsum(x, dim).reshape(x.shape),
    }
    report = check(backend, "f16")
    (group,) = (each for each in groups_of(report.results) if each.label.gravity is Gravity.IMPRECISE)
    assert group.label.title == "imprecision, as from 16-bit intermediates"
    assert {result.op for result, _ in group.members} == set(backend)
    for result, cause in group.members:
        again = check({result.op: backend[result.op]}, "f16", profile=write("p.yaml", "\n".join(cause.remedy.lines)))
        assert len(set(cause.cases) - set(again.new_failures)) == cause.remedy.cleared + cause.remedy.unjudged


def test_no_group_is_left_out_of_a_large_run():
    def result(op, kind, detail, count):
        failures = {f"{op}/f16/normal/{n}/0": failure(kind, detail) for n in range(count)}
        return Result("library", op, "f16", counts=Counter({"fail": count, "pass": 9}), failures=failures)

    words = [f"{one}{other}" for one in "abcde" for other in "vwxyz"]
    results = [result(f"wrong_{word}", "nan", "got nan, expected 1.0", 30) for word in words]
    results += [result(f"refusing_{word}", "error", f"ValueError: no {word}", 2) for word in words[:12]]
    results += [result(f"crashing_{word}", "crash", "the worker was killed: Aborted", 1) for word in words[:22]]
    found = blocks_of(opgold.Report({}, results))
    assert "22 of 220 cases" in found[0] and "Aborted" in found[0]
    assert all(each.op in "".join(found) for each in results) and all(
        f"no {word}" in "".join(found) for word in words[:12]
    )
    assert sum(block.count("\n") + 1 for block in found) <= CAUSE_LINES


def test_a_fault_in_one_value_gets_a_pattern_about_values(check):
    report = check({"sin": rounded(lambda x: np.sin(x) + 0.0)})
    assert rows(report, "pattern") == ["fails only where x holds -0.0"]
    assert re.fullmatch(r"x(\[\d+\])? = -0\.0", rows(report, "values")[0])


def test_zeros_from_an_overflow_are_shown_beside_a_miss_of_one_place(check):
    def rms_norm(x, eps):
        return x / np.sqrt((x * x).mean(-1, np.float32, keepdims=True).astype(x.dtype) + x.dtype.type(eps))

    report = check({"rms_norm": rms_norm}, "f16")
    gross, *_, mild = blocks_of(report)
    assert re.search(r"worst .*\n.*got -?0\.0, expected -?\d\.\d", gross) and "imprecision" in mild
    assert "would accept it" not in str(report)
    counts = re.findall(r"the relaxed profile clears (\d+) of \d+(?: and leaves (\d+) unjudged)?", str(report))
    cleared, unjudged = (sum(int(each or 0) for each in column) for column in zip(*counts, strict=True))
    relaxed = check({"rms_norm": rms_norm}, "f16", profile="relaxed")
    assert cleared + unjudged == report.summary["fail"] - relaxed.summary["fail"]
    assert unjudged == len(set(report.new_failures) & set(relaxed.results[0].unjudged))


def test_the_mildest_effects_of_a_fault_are_not_put_down_to_rounding(check):
    def rms_norm(x, eps):
        wide = x.astype(np.float32)
        return (wide / (np.sqrt((wide * wide).mean(-1, keepdims=True)) + eps)).astype(x.dtype)

    report = check({"rms_norm": rms_norm}, "f16", supports={"rank": [2], "finite": True})
    assert report.summary["fail"] and not re.search("as from|a constant factor|positive number", str(report))


def test_the_worst_of_a_tanh_is_not_an_error_in_a_tiny_number(check):
    report = check({"tanh": lambda x: np.copysign(2 / (1 + np.exp(-2 * x)) - 1, x)})
    (cause,) = report.results[0].causes
    expected, ulps = re.search(r"expected (\S+), .*; ([\d,]+) ULP off", cause.worst.verdict.detail).groups()
    assert 1e-5 < abs(float(expected)) < 1e-3 and int(ulps.replace(",", "")) > 1000
    assert cause.worst.verdict.detail in str(report)


def attention(fills_masked_rows=True, at_the_end=False):
    def scaled_dot_product_attention(x, key, value, attn_mask, is_causal):
        q, k, v = (each.astype(np.float64) for each in (x, key, value))
        scores = q @ k.swapaxes(-1, -2) / np.sqrt(q.shape[-1])
        queries, keys = scores.shape[-2:]
        if attn_mask is not None:
            scores = np.where(attn_mask, scores, -np.inf) if attn_mask.dtype == bool else scores + attn_mask
        if is_causal:
            scores = np.where(np.tri(queries, keys, (keys - queries) * at_the_end, bool), scores, -np.inf)
        top = scores.max(-1, keepdims=True)
        weights = np.exp(scores - top)
        y = weights @ v / weights.sum(-1, keepdims=True)
        return np.where(fills_masked_rows & (top == -np.inf), 0, y).astype(x.dtype)

    shapes = {name: ["B", "H", length, "D"] for name, length in (("x", "L"), ("key", "N"), ("value", "N"))}
    claim = {"finite": True, "empty": False, "shapes": shapes, "axes": {name: {"max": 20} for name in "BHLND"}}
    return {
        "scaled_dot_product_attention": scaled_dot_product_attention,
        "SUPPORTS": {"scaled_dot_product_attention": claim},
    }


def test_a_masked_row_is_named_with_its_key(check):
    (block,) = blocks_of(check(attention(fills_masked_rows=False)))
    assert "a fully masked row" in block
    assert re.fullmatch(
        r"adding `masked_row: either` to a profile file clears (\d+) of \1 \(100%\)", rows(block, "profile")[0]
    )


def test_the_other_causal_anchor_is_named(check):
    (block,) = blocks_of(check(attention(at_the_end=True)))
    assert "anchored at the bottom right" in block


def test_a_key_that_clears_few_is_not_called_the_cause(check):
    def sum_(x, dims, keepdim):
        x = np.array(x, np.float64)
        x.reshape(-1)[::7] = 0
        return x.sum(tuple(dims) if x.ndim else None, keepdims=keepdim).astype(np.float16)

    first = groups_of(check({"sum": sum_}, "f16").results)[0]
    assert first.label.title == "grossly wrong values"


def test_a_lost_nan_is_not_hidden_by_a_factor(check):
    report = check({"sin": rounded(lambda x: np.nan_to_num(2 * np.sin(x)))})
    assert [group.label.title for group in groups_of(report.results)] == [
        "grossly wrong values: a constant factor of 2",
        "a NaN or an infinity is lost",
    ]


def test_two_faults_that_look_alike_are_told_apart_by_their_triggers(check):
    def neg(x):
        is_wrong = not x.flags.c_contiguous or x.size > 300
        return np.asarray(np.cos(np.arange(x.size).reshape(x.shape)) + 3 if is_wrong else -x, x.dtype)

    assert sorted(rows(check({"neg": neg}), "pattern")) == [
        "fails only where the number of elements is above 300, or where x is not contiguous",
        "fails only where x is not contiguous, or where the number of elements is above 300",
    ]


def test_the_tail_of_each_row_is_told_from_that_of_the_whole(check):
    def neg(x):
        y = np.array(-x, order="C", ndmin=1)
        if x.flags.c_contiguous:
            y[..., 4:] = 0
        else:
            y.reshape(-1)[x.size // 2 :] = 0
        return y.reshape(x.shape)

    causes = check({"neg": neg}).results[0].causes
    assert [cause.label.title for cause in causes] == ["grossly wrong values: an unwritten tail"] * 2


def test_a_report_of_the_last_release_is_grouped_by_its_verdicts():
    report = read_report(Path(__file__).parents[2] / "fixtures/format1/report.json")
    assert sum(group.count for group in groups_of(report.results, "all")) == report.summary["fail"]


def test_the_arguments_of_an_assertion_in_the_wrong_order_are_named():
    x = np.float32([1, 2])
    with pytest.raises(opgold.UsageError, match="first argument must be an op's name"):
        opgold.assert_conforms(x, "neg", x)
    opgold.assert_conforms("sum", np.float32(3), x, dim=0)
