"""The noise test in golden sets. test_sdk.py puts the same answers to the C and Rust readers."""

import json
import shutil

import numpy as np
import pytest
from noisy_kernels import SUBJECTS

import opgold
from opgold.oracle.goldens.criteria import stored_criteria
from opgold.oracle.goldens.outputs import Outputs
from opgold.oracle.goldens.reading import GoldenSet
from opgold.oracle.goldens.recomputing import StoredCase
from opgold.oracle.judging.criteria import criteria_for
from opgold.oracle.judging.judge import judge
from opgold.oracle.judging.profiles import Profiles
from opgold.oracle.judging.verdict import allowed_elements, components

LONG_PRODUCT = SUBJECTS["f32"]


def answered(folder, outputs):
    goldens = GoldenSet(folder)
    for number in range(len(goldens)):
        entry = goldens.entry(number)
        yield StoredCase(goldens, entry), Outputs(outputs, goldens).load(number, entry)[1]


def test_verify_gives_the_verdicts_and_the_accuracy_of_check(golden, noisy):
    for fault, checked in noisy.verdicts.items():
        (result,) = golden.verify(noisy.folder, noisy.root / fault).results
        assert result.failures == {case: verdict for case, verdict in checked.items() if verdict.status == "fail"}
        for case, answer in answered(noisy.folder, noisy.root / fault):
            ours, theirs = judge(stored_criteria(case), answer).verdict, checked[case.entry.case]
            assert (ours.status, ours.accuracy) == (theirs.status, theirs.accuracy)


def test_each_fault_is_caught_where_the_intervals_allow_it(noisy):
    assert {"pass"} <= {verdict.status for verdict in noisy.verdicts["right"].values()} <= {"pass", "unjudged"}
    for fault in noisy.verdicts.keys() - {"right"}:
        kinds = set()
        for case, answer in answered(noisy.folder, noisy.root / fault):
            if all(allowed_elements(components(y), own).all() for y, own in zip(answer, case.intervals, strict=True)):
                kinds.add(noisy.verdicts[fault][case.entry.case].kind)
        assert (fault if fault in ("nan", "inf") else "imprecise") in kinds, fault


def test_slabs_are_stored_where_there_are_several(golden, noisy):
    outputs = [y for case in golden.manifest(noisy.folder)["cases"] for y in case["outputs"]]
    assert any(len(y.get("slabs", ())) > 1 for y in outputs) or not noisy.subject.slab_elements
    assert golden.manifest(noisy.folder)["format"] == 2


@pytest.mark.parametrize("noisy", ["gradients"], indirect=True)
def test_a_backward_set_has_saved_tensors_and_slabs_with_empty_regions(golden, noisy):
    for case in golden.manifest(noisy.folder)["cases"]:
        assert [x["name"] for x in case["inputs"]] == ["grad", "x", "weight", "saved_rstd"]
        for y in case["outputs"]:
            sizes = [np.prod([stop - start for start, stop in box]) for box in y["slabs"]]
            assert 0 in sizes and sum(sizes) == np.prod(y["shape"])


@pytest.mark.parametrize("noisy", ["f32"], indirect=True)
def test_a_set_of_format_1_has_its_noise_worked_out_again(golden, noisy, tmp_path):
    old = golden.as_the_release_wrote_it(noisy.folder, tmp_path / "set")
    for fault in ("right", "scale"):
        backend = {"matmul": LONG_PRODUCT.kernels[fault]}
        golden.run(old, backend, tmp_path / fault)
        (verified,) = golden.verify(old, tmp_path / fault).results
        (checked,) = opgold.check(backend, dtypes="f32", cases=noisy.cases, depth="quick").results
        assert (verified.counts, verified.failures) == (checked.counts, checked.failures)

    lost = shutil.copytree(old, tmp_path / "lost")
    manifest = golden.manifest(lost)
    manifest["settings"]["profile"] = str(tmp_path / "absent.yaml")
    (lost / "manifest.json").write_text(json.dumps(manifest))
    assert golden.verify(lost, tmp_path / "scale").results[0].failures == checked.failures


@pytest.mark.parametrize("noisy", ["f32"], indirect=True)
def test_an_f32_centre_is_not_stored_beside_its_value(golden, noisy):
    noises = [each for case in golden.manifest(noisy.folder)["cases"] for each in case["outputs"][0]["noise"] or ()]
    assert noises and all(each["centre"] is None for each in noises)


@pytest.mark.parametrize(("op", "keys"), [("exp", {}), ("amax", {}), ("transpose", {}), ("sum", {"noise": False})])
def test_a_set_that_needs_no_noise_stays_in_format_1(golden, tmp_path, op, keys):
    (tmp_path / "profile.yaml").write_text(json.dumps({"format": 1, "base": "standard", **keys}))
    golden.write(tmp_path / "set", [op], ["f32"], profile=tmp_path / "profile.yaml", max_bytes=30_000)
    manifest = golden.manifest(tmp_path / "set")
    assert manifest["format"] == 1 and all(y["noise"] is None for case in manifest["cases"] for y in case["outputs"])


@pytest.mark.parametrize("dtype", ["f32", "bf16"])
def test_noise_is_left_out_only_where_answers_at_the_bounds_pass(golden, tmp_path, dtype):
    cases = [{"op": "matmul", "shapes": [[16, terms], [terms, 16]]} for terms in (2, 8, 64)]
    golden.write(tmp_path, ["matmul"], [dtype], cases=cases)
    goldens, draws = GoldenSet(tmp_path), np.random.default_rng(0)
    bare = [entry for entry in map(goldens.entry, range(len(goldens))) if entry.outputs[0].noise is None]
    assert bare
    for case in (StoredCase(goldens, entry) for entry in bare):
        ((value, lo, hi, _),) = case.intervals
        for is_high in (value > 0, value < 0, draws.random(value.shape) < 0.5):
            answer = np.where(lo <= hi, np.where(is_high, hi, lo), value).astype(case.call.outputs[0].dtype)
            assert judge(criteria_for(case.call, Profiles("", case.profile)), [answer]).verdict.kind != "imprecise"


def test_f64_subnormals_have_a_noise(golden, tmp_path):
    golden.write(
        tmp_path / "set",
        ["flip"],
        ["f64", "complex128"],
        cases=[{"op": "flip", "shapes": [[7, 19]], "attrs": {"dims": [0]}}],
    )
    golden.run(tmp_path / "set", {"flip": lambda x, dims: np.flip(x, dims).copy()}, tmp_path / "outputs")
    assert golden.verify(tmp_path / "set", tmp_path / "outputs").ok
