"""Huge cases, with 2³¹ lowered to 2¹⁷. `make huge` runs them at their true size."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import opgold
from opgold.oracle.cases.case import build, case_from_id
from opgold.oracle.cases.claims.reading import load_claims
from opgold.oracle.cases.plan import huge
from opgold.oracle.cases.plan.planner import checked_dtypes, plan
from opgold.oracle.cases.plan.space import Space
from opgold.oracle.cases.tiling import expanded, may_repeat, tile_of, tiling_of
from opgold.oracle.judging.folding import verdict_on
from opgold.oracle.judging.profiles import load_profile
from opgold.oracle.judging.verdict import Verdict
from opgold.oracle.reports.report import read_report
from opgold.oracle.running.hosts import InProcess
from opgold.oracle.running.trial import Trial
from opgold.spec.registry import all_names, find_op

LIMIT = 1 << 17


@pytest.fixture
def lowered(monkeypatch):
    monkeypatch.delenv("OPGOLD_HUGE_GB", raising=False)
    for name, value in {"ELEMENTS": LIMIT, "ROWS": 2048, "TILE_ELEMENTS": 1024, "WIDE": 64}.items():
        monkeypatch.setattr(huge, name, value)


def check(backend, op=None, dtype="f32", **options):
    return opgold.check(backend, op, dtype, **{"depth": "quick", "huge": True, **options})


def failures(report):
    return report.results[0].failures


def wrapped(x):
    """What a kernel reads, if its offsets wrap at LIMIT."""
    return x.reshape(-1)[np.arange(x.size) % LIMIT].reshape(x.shape)


def softmax(x, dim):
    e = np.exp(x.astype(np.float64) - x.max(dim, keepdims=True, initial=-np.inf))
    return (e / e.sum(dim, keepdims=True)).astype(x.dtype)


KERNELS = {
    "neg": lambda read: lambda x: -read(x),
    "softmax": lambda read: lambda x, dim: softmax(read(x), dim),
    "cumsum": lambda read: lambda x, dim: np.cumsum(read(x), dim, np.float64).astype(x.dtype).reshape(x.shape),
    "sum": lambda read: lambda x, dims: read(x).sum(tuple(dims) or None, np.float64).astype(x.dtype),
    "embedding": lambda read: lambda x, weight: read(weight)[x],
    "take": lambda read: lambda x, index: np.take(read(x), index),
    "bmm": lambda read: lambda x, other: (x.astype(np.float64) @ read(other)).astype(x.dtype),
}


@pytest.mark.usefixtures("lowered")
@pytest.mark.parametrize("op", KERNELS)
def test_an_offset_that_wraps_is_caught_and_its_twin_passes(op):
    claim = {"mixed_dtypes": False, "empty": False, "finite": True}
    claim |= {} if op in ("embedding", "take") else {"rank": [3]}
    faulty = {op: KERNELS[op](wrapped)}
    without, twin = check(faulty, supports=claim, huge=False), check({op: KERNELS[op](np.asarray)}, supports=claim)
    assert without.ok, without
    assert "Huge cases are left out; --huge runs them." in without.notes
    assert twin.ok, twin
    assert twin.summary["pass"] > without.summary["pass"]
    caught = failures(check(faulty, supports=claim))
    assert caught
    assert all(":times" in case for case in caught)


@pytest.mark.usefixtures("lowered")
def test_the_worst_error_of_any_tile_is_reported():
    def exp(x):
        y = np.array(np.exp(x.astype(np.float64)), np.float32, order="C")
        late = y.reshape(-1)[LIMIT:]
        late[(late > 1.01) & (late < 1.99)] -= np.float32(2 * 2.0**-23)
        return y

    (figures,) = check({"exp": exp}, supports={"rank": [3]}).accuracy.values()
    assert figures.max_ulp == 2 and ":times" in figures.worst_case


def test_the_true_sizes_pass_every_limit():
    for op in ("add", "softmax", "sum", "embedding", "matmul"):
        recipes = huge.huge_recipes(Space(op, "f16"))
        shapes = [slot.whole_shape for recipe in recipes for slot in recipe.slots]
        assert max(map(np.prod, shapes)) > 2**31
        assert any(shape[0] > 65_535 * 256 for shape in shapes)
        for recipe in recipes:
            assert recipe.elements < 1 << 18
            assert case_from_id(build(recipe).id).recipe == recipe
            sizes = [np.prod(slot.shape) for slot in recipe.slots if slot.repeats > 1]
            assert all((2**32 * 65_535) % int(size) for size in sizes)
        assert not any(recipe.is_huge for recipe in plan(op, "f16", "quick", 0))


@pytest.mark.one_in(4)
@pytest.mark.usefixtures("lowered")
@pytest.mark.parametrize("op", [name for name in all_names() if may_repeat(find_op(name))])
def test_the_reference_of_the_whole_is_that_of_the_tile_repeated(op, monkeypatch):
    for name, value in {"ELEMENTS": 256, "ROWS": 8, "TILE_ELEMENTS": 128, "WIDE": 8}.items():
        monkeypatch.setattr(huge, name, value)
    dtypes = checked_dtypes(op)
    for recipe in huge.huge_recipes(Space(op, "f32" if "f32" in dtypes else dtypes[0])):
        trial = Trial(build(recipe), load_profile("standard"))
        assert trial.call, recipe
        folded = InProcess("reference").ask_huge(trial.case, 1)
        assert not isinstance(folded, Verdict), (str(recipe), folded)
        assert verdict_on(trial.call, trial.pieces, folded).status != "fail", str(recipe)


@pytest.mark.parametrize(
    "claim",
    [
        {"rank": [4], "last_axis": {"multiple_of": 128, "max": 512}},
        {"shapes": {"x": ["rows", 4096]}, "axes": {"rows": {"multiple_of": 16}}},
        {"rank": [2], "layouts": ["transposed"]},
    ],
)
def test_they_lie_inside_a_claim(claim):
    own = load_claims(claim, ["softmax"], ["softmax"])["softmax"]
    recipes = huge.huge_recipes(Space("softmax", "f32", 0, own))
    assert any(expanded(recipe).elements > 2**31 for recipe in recipes)
    assert all(own.covers(expanded(recipe)) and own.covers(tile_of(recipe)) for recipe in recipes)


def test_a_claim_may_rule_them_out():
    own = load_claims({"indices": {"x": {"min": 0, "max": 999}}}, ["embedding"], ["embedding"])["embedding"]
    assert not any(tiling_of(recipe).periods for recipe in huge.huge_recipes(Space("embedding", "f32", 0, own)))
    report = check({"neg": np.negative}, supports={"shapes": {"x": ["n"]}, "axes": {"n": {"max": 4096}}})
    assert report.ok
    assert "there is no huge case of neg" in str(report)


def one_ulp_off(x):
    """exp, where half of the elements are rounded the other way, and no two tiles alike."""
    true = np.exp(x.astype(np.float64))
    y = true.astype(np.float32)
    other = np.nextafter(y, np.where(true > y, np.inf, -np.inf).astype(np.float32))
    return np.where((x.size > LIMIT // 64) & (np.random.default_rng(0).random(x.shape) < 0.5), other, y)


@pytest.mark.usefixtures("lowered")
@pytest.mark.parametrize("kernel", [np.exp, one_ulp_off])
@pytest.mark.parametrize("wrong", [None, -1.0, 1e9, np.nan])
def test_every_tile_is_judged_and_a_failure_names_its_true_position(kernel, wrong):
    def exp(x):
        y = kernel(x)
        if wrong is not None and x.size > LIMIT:
            y[LIMIT - 5] = wrong
        return y

    claim = {"rank": [1], "finite": True, "last_axis": {"min": 1}}
    found = {case: each for case, each in failures(check({"exp": exp}, supports=claim)).items() if ":times" in case}
    assert [each.where for each in found.values()] == [f"[{LIMIT - 5}]"] * (wrong is not None)


@pytest.mark.usefixtures("lowered")
@pytest.mark.parametrize("layout", ["contiguous", "transposed", "padded"])
def test_torch_tensors_in_place_and_a_grid_that_stops(layout):
    pytest.importorskip("torch")
    claim = {"rank": [2], "layouts": [layout]}
    assert check({"ARRAYS": "torch", "neg_": lambda x: x.neg_()}, dtype="bf16", supports=claim).ok
    report = check({"ARRAYS": "torch", "neg_": lambda x: x[:2048].neg_()}, dtype="bf16", supports=claim)
    assert any(":times" in case for case in failures(report))


@pytest.mark.usefixtures("lowered")
def test_a_changed_input_is_caught():
    def neg(x):
        y = -x
        if x.size > LIMIT:
            x[LIMIT] += 1
        return y

    assert [each.kind for each in failures(check({"neg": neg})).values()] == ["overwrite"]


@pytest.mark.usefixtures("lowered")
def test_a_failure_is_run_once_and_replays_and_a_baseline_knows_it(tmp_path):
    backend, log = tmp_path / "kernel.py", tmp_path / "log"
    backend.write_text(
        f"def neg(x):\n    y = -x\n    if x.size > {LIMIT}:\n        y[{LIMIT}:] = 0\n"
        f"        print(x.size, file=open({str(log)!r}, 'a'))\n    return y\n"
    )
    report = check(backend, "neg", baseline=tmp_path / "known.yaml", update_baseline=True)
    (case,) = failures(report)
    assert report.ok
    assert len(log.read_text().split()) == 1
    report.write(json=tmp_path / "report.json")
    assert read_report(tmp_path / "report.json").results[0].smallest.case == case
    words = [sys.executable, "-m", "opgold", "replay", case, "--backend", str(backend)]
    replayed = subprocess.run(words, capture_output=True, text=True, check=False)
    assert replayed.returncode == 1
    assert "x repeats to" in replayed.stdout


def test_too_little_memory_is_no_failure(monkeypatch):
    monkeypatch.setenv("OPGOLD_HUGE_GB", "0")
    report = check({"neg": np.negative})
    assert report.ok
    assert "2 huge cases of neg left out: too little memory is free (17.2 GB would do)." in str(report)
    deep = check({"neg": np.negative}, depth="deep", huge=False, supports={"rank": [1], "layouts": ["contiguous"]})
    assert "(51.5 GB would do, or 17.2 GB with --huge)" in str(deep)
    monkeypatch.setenv("OPGOLD_HUGE_GB", "much")
    with pytest.raises(opgold.UsageError, match="OPGOLD_HUGE_GB"):
        check({"neg": np.negative})


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits what a process allocates")
@pytest.mark.usefixtures("lowered")
def test_a_backend_that_runs_out_of_memory_does_not_fail(monkeypatch):
    monkeypatch.setenv("OPGOLD_HUGE_GB", "0.5")
    report = check({"neg": lambda x: (np.empty(10**9 * (x.size > LIMIT), np.uint8), -x)[1]})
    assert report.ok
    assert "1 huge case of neg left out: it ran out of memory" in str(report)


def test_a_command_is_not_sent_them():
    server = Path(__file__).parents[1] / "goldens" / "server.py"
    report = check(f"exec:{sys.executable} {server}", "softmax")
    assert report.ok, report
    assert "2 huge cases of softmax left out: `exec:`" in str(report)
