"""Every core name as a method, at once and through a saved program."""

import inspect
import subprocess
import sys

import numpy as np
import pytest

import opgold
from opgold import Program, Tensor
from opgold.oracle.cases.case import build
from opgold.oracle.cases.plan.planner import plan_invalid
from opgold.oracle.cases.plan.space import Space
from opgold.oracle.programs.diverging import diverge_on
from opgold.oracle.programs.instructions import replaced
from opgold.oracle.programs.machines import machine_for
from opgold.oracle.running.hosts import InProcess
from opgold.spec.binding import bind
from opgold.spec.registry import all_names, families, names_in
from small_cases import STANDARD, main_dtype

# C++ gives these another meaning on the handle, which test_tensor.py covers.
OVERLOADED = ("max", "min", "ndim", "numel", "squeeze_", "unsqueeze_")


def small_call(name):
    cases = (build(form.plain) for form in Space(name, main_dtype(name)).forms)
    return next(case.arguments() for case in cases if not isinstance(case.bound(), Exception))


def arrays_of(result):
    items = result.values() if isinstance(result, dict) else result if isinstance(result, list | tuple) else [result]
    return [(x.dtype, x.shape, x.tobytes()) for x in map(np.asarray, items)]


def by_method(name, given):
    first, *_ = all_names()[name].params
    if isinstance(inspect.getattr_static(Tensor, name), staticmethod):
        return getattr(Tensor, name)(**given)
    return getattr(given[first], name)(**{key: value for key, value in given.items() if key != first})


@pytest.mark.parametrize("group", families())
def test_a_method_and_its_saved_trace_give_what_evaluate_does(group, tmp_path):
    for name, op in names_in(group).items():
        assert name in dir(Tensor) and getattr(Tensor, name).__doc__
        if name in OVERLOADED:
            continue
        given = small_call(name) | ({"seed": 1} if "seed" in op.params else {})
        wanted = arrays_of(opgold.evaluate(name, **replaced(given, np.ndarray, np.array)))
        assert arrays_of(by_method(name, replaced(given, np.ndarray, Tensor))) == wanted, name

        tensors = {key: value for key, value in given.items() if op.params[key].takes_tensors}
        traced = Program.trace(lambda **own: by_method(name, given | own), **tensors)  # noqa: B023
        traced.save(tmp_path / "p.yaml")
        arrays = [x for value in tensors.values() for x in (value if isinstance(value, list) else [value])]
        inputs = [x for x in arrays if isinstance(x, np.ndarray)]
        assert arrays_of(Program.load(tmp_path / "p.yaml").run(inputs)) == wanted, name
        named = dict(zip(traced.inputs, inputs, strict=True))
        assert diverge_on(traced._code, named, InProcess("reference"), STANDARD).instruction is None, name


def test_values_are_checked_on_a_device_as_they_are_on_the_host():
    machine, refused = machine_for("cpu"), 0
    for name, op in all_names().items():
        if name == op.name and (op.data_constraints or any(param.indexes for param in op.params.values())):
            bind(name, replaced(small_call(name), np.ndarray, machine.take))
            recipes = [r for r in plan_invalid(name, main_dtype(name), 0) if r.outline()]
            for case in map(build, recipes[:6]):
                if isinstance(error := case.bound(), opgold.DataError):
                    with pytest.raises(opgold.DataError) as refusal:
                        machine.run(name, replaced(case.arguments(), np.ndarray, machine.take))
                    assert str(refusal.value) == str(error)
                    refused += 1
    assert refused > 50


def test_a_method_has_its_ops_signature():
    assert str(inspect.signature(Tensor([1.0]).softmax)) == "(dim=-1, dtype=None)"
    assert list(inspect.signature(Tensor.zeros).parameters) == ["shape", "dtype", "device", "pinned_for"]


def test_the_handles_load_on_first_use_and_without_numba():
    code = """if True:
        import sys, opgold
        assert "Tensor" in dir(opgold) and "opgold._tensor" not in sys.modules
        opgold.Tensor, opgold.tenferro.Tensor, opgold.burn.int_add, opgold.Program
        assert not {"numba", "torch", "safetensors"} & set(sys.modules)
    """
    subprocess.run([sys.executable, "-P", "-c", code], check=True)
