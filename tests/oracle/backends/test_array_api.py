"""`array-api:MODULE`, on two libraries that follow the standard and on copies of them with a fault."""

import re
import sys
from types import ModuleType, SimpleNamespace

import array_api_strict
import numpy as np
import pytest

import opgold
from opgold.oracle.backends.array_api import FUNCTIONS, ArrayApiBackend
from opgold.oracle.backends.loading import load_backend
from opgold.oracle.cases.case import build
from opgold.oracle.cases.plan.planner import checked_dtypes
from opgold.oracle.judging.profiles import load_profile
from opgold.oracle.running.answer import answer
from opgold.oracle.running.trial import Trial
from opgold.spec.registry import all_names
from peers.record import cause_of
from small_cases import main_dtype, small_recipes

STRICT = ArrayApiBackend(array_api_strict)


def verdicts(backend, name, dtype):
    trials = (Trial(build(recipe), load_profile("standard")) for recipe in small_recipes(name, dtype))
    return {trial.case.id: trial.verdict(answer(backend, trial.case)) for trial in trials if trial.call}


def numpy_with(**changes):
    module = ModuleType("changed")
    vars(module).update({name: value for name, value in (vars(np) | changes).items() if value is not None})
    del module.__getattr__
    module.__name__ = "changed"
    return ArrayApiBackend(module)


@pytest.mark.one_in(10)
@pytest.mark.parametrize("name", sorted(FUNCTIONS))
def test_the_strict_library_passes_so_only_the_standard_is_used(name):
    assert all_names()[name].name == name
    dtypes = dict.fromkeys(
        each for each in (main_dtype(name), "i8", "bool", "complex64") if each in checked_dtypes(name)
    )
    found = {case: verdict for dtype in dtypes for case, verdict in verdicts(STRICT, name, dtype).items()}
    failures = {case: verdict for case, verdict in found.items() if verdict.status == "fail"}
    assert [case for case, verdict in failures.items() if not cause_of("numpy", case, verdict)] == []  # It wraps NumPy.
    assert any(verdict.status == "pass" for verdict in found.values())


@pytest.mark.parametrize(
    ("name", "kind", "changes"),
    [
        ("exp", "value", {"exp": np.exp2}),
        ("sqrt", "dtype", {"sqrt": lambda x: np.sqrt(x, dtype=np.float64)}),
        ("neg", "value", {"negative": lambda x: -x.ravel("K").reshape(x.shape)}),
        (
            "cholesky",
            "value",
            {"linalg": SimpleNamespace(cholesky=lambda x, upper: np.linalg.cholesky(x, upper=upper) * 2)},
        ),
        ("rfft", "value", {"fft": SimpleNamespace(rfft=lambda x, **rest: np.fft.rfft(x, **rest).conj())}),
    ],
)
def test_a_fault_is_found(name, kind, changes):
    assert kind in {verdict.kind for verdict in verdicts(numpy_with(**changes), name, "f32").values()}


@pytest.mark.parametrize(
    ("name", "dtype", "changes", "why"),
    [
        ("rfft", "f32", {"fft": None}, "changed has no fft.rfft"),
        ("exp", "f64", {"float64": None}, "changed has no f64"),
        ("exp", "bf16", {}, "the standard has no bf16"),
        ("exp", "i32", {}, "does not define this for i32"),
        ("softmax", "f32", {}, "has no function for softmax"),
        ("tril", "f32", {"tril": lambda x: x}, "changed.tril has no parameter `k`"),
    ],
)
def test_what_is_absent_is_unsupported(name, dtype, changes, why):
    found = verdicts(numpy_with(**changes), name, dtype).values()
    assert found and all(verdict.status == "unsupported" and why in verdict.detail for verdict in found)


def test_a_library_that_copies_its_inputs_still_gets_views():
    seen = []
    backend = numpy_with(asarray=lambda x: x.copy(), negative=lambda x: seen.append(x) or -x)
    assert {verdict.status for verdict in verdicts(backend, "neg", "f32").values()} == {"pass"}
    assert any(0 in x.strides and x.size for x in seen)
    assert any(x.flags.f_contiguous and not x.flags.c_contiguous for x in seen)
    assert any(x.ndim and x.shape[-1] > 1 and min(x.strides) == 2 * x.itemsize for x in seen)


def test_a_library_without_i64_gets_narrower_indices():
    assert {verdict.status for verdict in verdicts(numpy_with(int64=None), "take", "f32").values()} == {"pass"}


def test_a_rust_panic_fails_one_case():
    def negative(_):
        raise type("PanicException", (BaseException,), {})("index out of bounds")

    report = opgold.check({"neg": negative}, dtypes="i8", depth="quick")
    assert "Rust panicked: index out of bounds" in report.results[0].smallest.verdict.detail


def test_on_the_command_line(cli, write, tmp_path):
    write("mine.py", "from numpy import *\nexp = exp2\n")
    words = "check", "op", "exp", "qr", "--dtype", "f32", "--depth", "quick", "--jobs", "1", "--backend"
    assert cli(*words, "array-api:numpy").returncode == 0
    failed = cli(*words, "array-api:mine")
    assert failed.returncode == 1 and "--backend array-api:mine" in failed.stdout
    case = re.search(r"opgold replay (\S+)", failed.stdout)[1]
    assert cli("replay", case, "--backend", "array-api:mine", "--save", "bug").returncode == 1
    assert "array-api:mine" in (tmp_path / "bug/reproduce.py").read_text()


@pytest.mark.parametrize(
    ("module", "cause"), [("json", "has no `asarray`"), ("absent", "absent"), ("", "names no module")]
)
def test_a_module_that_is_no_such_library_is_refused(monkeypatch, module, cause):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    with pytest.raises(opgold.UsageError, match=cause):
        load_backend(f"array-api:{module}")
