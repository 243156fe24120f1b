"""The yardstick itself: its correct results are correct, its faults are faults, and it counts them rightly."""

import numpy as np
import pytest

import opgold
from verdicts import loops
from verdicts.problems import BY_NAME, PROBLEMS
from verdicts.report import page
from verdicts.score import OPGOLD, Score, scores, verdict
from verdicts.styles import DAMAGES, FAULTS, STYLES, applying
from verdicts.trials import Label, trial, trials

pytest.importorskip("torch")
pytest.importorskip("onnxruntime")


def relative_error(outputs, truth):
    pairs = zip(outputs, truth, strict=True)
    return max(np.linalg.norm(got.astype(np.float64) - true) / np.linalg.norm(true) for got, true in pairs)


@pytest.mark.parametrize(("dtype", "limit"), [("f32", 2e-5), ("bf16", 3e-2)])
@pytest.mark.parametrize("problem", PROBLEMS, ids=lambda problem: problem.name)
def test_correct_styles_are_close_to_float64(problem, dtype, limit, tmp_path):
    made = trial(Label(problem.name, problem.lengths[0], "normal", dtype), 0, tmp_path)
    errors = {name: relative_error(made.outputs[name], made.truth) for name in made.outputs.keys() - made.faulty}
    assert len(errors) >= 5
    assert max(errors.values()) < limit, errors


@pytest.mark.parametrize("problem", PROBLEMS, ids=lambda problem: problem.name)
def test_every_fault_moves_the_result_from_the_truth_that_opgold_is_asked_for(problem, tmp_path):
    made = trial(Label(problem.name, problem.lengths[0], "small", "f32"), 0, tmp_path)
    assert made.faulty >= applying(FAULTS, {"f32", "wider-than-bf16", *problem.parts.split()}).keys()
    baseline = relative_error(made.outputs["NumPy"], made.truth)
    assert all(relative_error(made.outputs[name], made.truth) > baseline for name in made.faulty)
    op, args, kwargs = problem.call([x if x.dtype.kind == "i" else x.astype(np.float64) for x in made.inputs])
    value = opgold.evaluate(op, *args, **kwargs)
    assert relative_error(value if isinstance(value, tuple) else [value], made.truth) < 1e-12


def test_every_style_and_fault_fits_some_problem():
    for table in STYLES, FAULTS:
        used = [applying(table, {"f32", "wider-than-bf16", *problem.parts.split()}) for problem in PROBLEMS]
        assert set().union(*used) == table.keys()


@pytest.mark.parametrize("damage", DAMAGES.values(), ids=DAMAGES)
def test_damages_change_an_output(damage):
    output = np.arange(1, 65, dtype=np.float32)
    assert (damage(output, np.random.default_rng(0)) != output).any()


@pytest.mark.parametrize(("fraction_bits", "expected"), [(23, 1), (24, 1 + 2**-23), (25, 1 + 2**-22)])
def test_a_tensor_core_truncates_each_product(fraction_bits, expected):
    terms = np.array([[1] + [0.75 * 2**-23] * 3], np.float32)
    assert loops.tensor_core_product(terms, np.ones((4, 1), np.float32), 4, fraction_bits).item() == expected


def test_a_fused_step_keeps_the_digits_that_a_rounded_product_loses():
    a, b = np.array([[-1, 1 + 2**-13]], np.float32), np.array([[1], [1 - 2**-13]], np.float32)
    assert [loops.sequential_product(a, b, fused).item() for fused in (False, True)] == [0, -(2**-26)]


def test_each_rule_passes_pytorch_and_fails_a_gross_fault(tmp_path):
    scored = scores(Label("rms_norm", 4096, "normal", "f32"), 0, tmp_path, {OPGOLD: "standard"})
    verdicts = {score.name: (score.faulty, list(score.verdicts.values())) for score in scored}
    assert verdicts["PyTorch"] == (False, ["pass"] * 3)
    assert verdicts["scale off by 5%"] == (True, ["fail"] * 3)


def test_the_iterator_gives_calls_that_opgold_can_judge(tmp_path):
    [(label, op, args, kwargs, results, faulty)] = trials(
        0, tmp_path, problems=["gated_delta"], data=["normal"], dtypes=["f32"]
    )
    expectation = opgold.expect(op, *args, **kwargs)
    assert op == BY_NAME[label.problem].op
    assert "bf16 operands" in faulty
    assert [verdict(expectation, results[name]) for name in ("PyTorch", "bf16 operands")] == ["pass", "fail"]


def test_the_page_lists_false_alarms_and_counts_no_unjudged_fault_as_caught():
    label = Label("sum", 10_000, "ramp", "f16")
    outcomes = [("a", False, "pass"), ("b", False, "fail"), ("c", True, "fail"), ("d", True, "unjudged")]
    text = page([Score(label, name, faulty, {OPGOLD: outcome}) for name, faulty, outcome in outcomes], 7)
    assert "| opgold | 1 (50.0%) | 0 | 1 (50.0%) |" in text
    assert text.endswith("\n\n- sum 10000 ramp f16: b (opgold)\n")
