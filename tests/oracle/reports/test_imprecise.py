"""Failures of the noise test, in baselines and in the plot."""

import re

import numpy as np
import pytest
import yaml

from opgold.oracle.failures.plot import plot_of
from opgold.oracle.judging.expectation import expected
from opgold.oracle.judging.profiles import load_profile
from opgold.oracle.reports.model import fingerprint
from opgold.oracle.reports.report import read_report
from opgold.spec.binding import bind


def scaled(error):
    return lambda x, other: error * (x @ other)


def of_the_bound(times):
    """In units of the worst error of a sum that rounds to nearest. With tensor cores, the interval allows 2."""
    return lambda x, other: times * x.shape[1] * 2.0**-24 * (np.abs(x) @ np.abs(other))


def kinds(report):
    return {verdict.kind for verdict in report.results[0].failures.values()}


def entries(path):
    return [(entry["kind"], entry["reason"]) for entry in yaml.safe_load(path.read_text())["known"]]


def test_a_known_imprecision_excuses_neither_a_larger_one_nor_a_gross_error(check_long_products, tmp_path):
    path = tmp_path / "known.yaml"
    check_long_products(scaled(3e-4), baseline=path, update_baseline=True)
    assert [kind for kind, _ in entries(path)] == ["imprecise"]
    for seed in (0, 1):
        same, larger, gross = (check_long_products(scaled(e), baseline=path, seed=seed) for e in (3e-4, 4e-3, 0.5))
        assert (kinds(same), kinds(larger), kinds(gross)) == ({"imprecise"}, {"imprecise"}, {"value"})
        assert (same.ok, larger.ok, gross.ok) == (True, False, False)


def test_a_value_entry_knows_its_fault_once_the_interval_is_wider(check_long_products, write, tmp_path):
    path, narrow = tmp_path / "known.yaml", write("narrow.yaml", "tensor_cores: false")
    check_long_products(of_the_bound(1.5), profile=narrow, baseline=path, update_baseline=True)
    path.write_text(re.sub(r"reason: .*", "reason: a bias", path.read_text()))
    assert entries(path) == [("value", "a bias")]
    for seed in (0, 1):
        report = check_long_products(of_the_bound(1.5), baseline=path, seed=seed)
        assert kinds(report) == {"imprecise"} and report.ok
    assert not check_long_products(of_the_bound(50), baseline=path).ok
    assert check_long_products(of_the_bound(1.5), baseline=path, update_baseline=True).ok
    assert entries(path) == [("imprecise", "a bias")]


def test_so_does_a_value_entry_of_format_1(check_long_products, write):
    recipes = (case.rpartition("/")[0] for case in check_long_products(of_the_bound(1.5)).new_failures)
    cases = {"f32 quick 0": " ".join(f"{fingerprint(recipe):06x}" for recipe in recipes)}
    entry = {"op": "matmul", "kind": "value", "dtypes": ["f32"], "reason": "a bias", "cases": cases}
    path = write("known.yaml", yaml.safe_dump({"format": 1, "known": [entry]}))
    assert check_long_products(of_the_bound(1.5), baseline=path).ok
    check_long_products(of_the_bound(1.5), baseline=path, update_baseline=True)
    assert entries(path) == [("imprecise", "a bias")]


@pytest.mark.parametrize(
    ("kind", "error", "is_known"), [("value", 3e-4, True), ("imprecise", 3e-4, True), ("imprecise", 0.5, False)]
)
def test_an_entry_by_hand_for_values_covers_imprecision_too(check_long_products, write, kind, error, is_known):
    path = write("known.yaml", f"known: [{{op: matmul, kind: {kind}, reason: mine}}]")
    assert check_long_products(scaled(error), baseline=path).ok == is_known


def test_the_plot_shows_an_error_against_the_noise():
    x, other = (np.random.default_rng(0).standard_normal(shape, np.float32) for shape in ((6, 4096), (4096, 20)))
    got, call = (x.astype(np.float64) @ other).astype(np.float32), bind("matmul", {"x": x, "other": other})
    got[4, 7] += 0.3  # The interval reaches about 1.3.
    plot = plot_of(call, expected(call, load_profile("standard").of(call.op)), [got])
    (wrong,) = (point for point in plot.points if not point.allowed)
    assert (plot.unit, plot.elements, plot.outside, wrong.index) == ("noise", 120, 1, 4 * 20 + 7)
    assert wrong.error > wrong.above > 1
    assert all(abs(point.error) < 1 for point in plot.points if point.allowed)


def test_a_report_names_the_kind_and_keeps_the_plot(check_long_products, tmp_path):
    check_long_products(scaled(3e-4)).write(json=tmp_path / "run.json")
    report = read_report(tmp_path / "run.json")
    assert "imprecise" in str(report)
    assert report.results[0].smallest.plot.unit == "noise"
