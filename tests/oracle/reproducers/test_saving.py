"""A saved script gives the verdict of `replay`, with opgold out of its reach."""

import os
import subprocess
import sys
from importlib import import_module

import numpy as np
import pytest
from typer.testing import CliRunner

import opgold
from opgold._commands.replay import app
from opgold.oracle.backends.peers import PEERS, PeerFunctions
from opgold.oracle.reproducers import script
from opgold.spec.errors import UsageError
from opgold.spec.registry import find_op

SOFTMAX = """
import numpy as np
def softmax(x, dim):
    wide = x.astype(np.float64)
    e = np.exp(wide - wide.max(dim, keepdims=True))
    y = e / e.sum(dim, keepdims=True)
    {}
    return y.astype(x.dtype)
"""
SUM = """
import numpy as np
def sum(x, dims, keepdim):
    y = x.astype(np.float64).sum(dims or None, keepdims=keepdim)
    {}
    return np.asarray(y).astype(x.dtype)
"""
RMS_NORM = """
import numpy as np
def rms_norm(x, weight, eps):
    wide = x.astype(np.float64)
    y = wide / np.sqrt((wide * wide).mean(-1, keepdims=True) + eps) * weight
    {}
    return y.astype(x.dtype)
"""
NEG = "import os, time\ndef neg(x):\n    {}\n    return -x\n"
NEG_IN_PLACE = "def neg_(x):\n    {}\n    x[...] = -x\n"
TOPK = """
import numpy as np
def topk(x, k, dim):
    order = np.argsort(-x, dim, kind="stable").take(range(k), dim)
    values = np.take_along_axis(x, order, dim)
    {}
    return values, order
"""
TRUNCATED = "y = (y.astype(np.float32).view(np.uint32) & 0xFFFF0000).view(np.float32)"
FAULTS = {
    "a lost tail": ("softmax", "f32", SOFTMAX, "y[..., -1] = 0", [4, 300]),
    "truncation": ("rms_norm", "bf16", RMS_NORM, TRUNCATED, [16, 300]),
    "imprecision": ("sum", "f32", SUM, "y = y + 0.3", [64, 4096]),
    "a wrong dtype": ("softmax", "f32", SOFTMAX, "return y", [4, 3]),
    "an exception": ("neg", "f32", NEG, "raise ValueError", [3]),
    "a crash": ("neg", "f32", NEG, "os.abort()", [3]),
    "an exit": ("neg", "f32", NEG, "os._exit(0)", [3]),
    "a hang": ("neg", "f32", NEG, "time.sleep(600)", [3]),
    "an overwritten input": ("neg", "f32", NEG, "y = -x; x[0] = 7; return y", [3]),
    "nothing written": ("neg_", "i32", NEG_IN_PLACE, "return -x", [3]),
    "a wrong index": ("topk", "f32", TOPK, "order[..., 0] = order[..., 1]", [3, 9]),
}


@pytest.fixture
def reproduce(tmp_path):
    def run(*words, hidden=("opgold",)):
        (blocked := tmp_path / "blocked").mkdir(exist_ok=True)
        (blocked / "sitecustomize.py").write_text(f"import sys\nsys.modules.update(dict.fromkeys({hidden}))")
        path = os.pathsep.join([str(blocked), os.environ.get("PYTHONPATH", "")])
        command = [sys.executable, tmp_path / "bug" / "reproduce.py", *words]
        environment = {**os.environ, "PYTHONPATH": path, "PYTHONDONTWRITEBYTECODE": "1"}
        return subprocess.run(command, env=environment, capture_output=True, text=True, cwd=blocked)

    return run


def saved(case, backend, folder, *flags):
    words = ["replay", case, "--backend", str(backend), "--save", str(folder), *flags]
    return CliRunner().invoke(app, words, catch_exceptions=False)


def case_of(op, dtype, shape, **attributes):
    shapes = {"x": shape} | ({"weight": shape[1:]} if op == "rms_norm" else {})
    cases = opgold.cases(op, [dtype], cases=[{"op": op, "shapes": shapes, "attrs": attributes}], depth="quick")
    return next(case.id for case in cases if "/normal/" in case.id)


@pytest.mark.parametrize("fault", FAULTS)
def test_the_script_fails_until_the_kernel_is_mended(fault, write, reproduce, tmp_path):
    op, dtype, source, line, shape = FAULTS[fault]
    case = case_of(op, dtype, shape, **{"topk": {"k": 2, "dim": 1}, "sum": {"dims": [1]}}.get(op, {}))
    done = saved(
        case, write("k.py", source.format(line)), tmp_path / "bug", "--timeout", "2" if "hang" in fault else "60"
    )
    assert done.exit_code == 1
    assert ("imprecise" in done.stdout, "towards zero" in done.stdout) == (
        fault == "imprecision",
        fault == "truncation",
    )
    hidden = ("opgold", *["ml_dtypes"] * (dtype != "bf16"))
    before = reproduce(hidden=hidden)
    assert (before.returncode, before.stdout[:4]) == (1, "FAIL"), before.stderr
    write("k.py", source.format("pass"))
    after = reproduce(hidden=hidden)
    assert (after.returncode, after.stdout) == (0, "PASS\n"), after.stderr


def test_the_inputs_keep_their_strides(write, reproduce, tmp_path):
    ignoring = "from numpy.lib.stride_tricks import *\ndef neg(x): return -as_strided(x, strides=x.copy().strides)"
    report = opgold.check(
        write("k.py", ignoring), ["neg"], ["f32"], depth="quick", supports={"neg": {"layouts": ["strided"]}}
    )
    assert saved(report.new_failures[0], tmp_path / "k.py", tmp_path / "bug").exit_code == 1
    assert reproduce().returncode == 1
    assert reproduce(write("other.py", "def neg(x): return -x")).returncode == 0
    assert reproduce(tmp_path / "absent.py").returncode == 2


def test_another_of_several_answers_is_left_to_opgold(write, reproduce, tmp_path):
    case = case_of("topk", "f32", [3, 9], k=2, dim=1)
    saved(case, write("k.py", TOPK.format("order[..., 0] = order[..., 1]")), tmp_path / "bug")
    write("k.py", TOPK.format("order[..., 1] = order[..., 0]"))
    assert reproduce().returncode == 3
    assert reproduce(hidden=()).returncode == 1


@pytest.mark.parametrize(("peer", "op"), [("numpy", "sum"), ("torch", "softmax"), ("onnxruntime", "exp")])
def test_a_peer_is_called_without_opgold(peer, op, reproduce, tmp_path):
    assert saved(case_of(op, "f32", [3, 9]), peer, tmp_path / "bug").exit_code == 0
    assert (done := reproduce()).returncode == 0, done.stderr
    inputs = dict(np.load(tmp_path / "bug" / "inputs.npz"))
    np.savez(tmp_path / "bug" / "inputs.npz", x=inputs["x"] * 2)
    assert reproduce().returncode == 1


@pytest.mark.parametrize("peer", PEERS)
def test_every_function_of_a_peer_can_be_copied_out(peer):
    excerpt, functions = script._excerpt(), PeerFunctions(peer)
    names = [excerpt.take(import_module(f"{PEERS[peer]}.{find_op(name).family}").__name__, name) for name in functions]
    source = f"{excerpt.imports()}\n{excerpt.definitions()}"
    assert "opgold." not in source
    assert "__file__" not in source
    exec(source, namespace := {})
    assert all(callable(namespace[name]) for name in names)


def test_a_backend_that_only_opgold_can_call_is_replayed(reproduce, tmp_path):
    assert saved(case_of("neg", "f32", [3]), "reference", tmp_path / "bug").exit_code == 0
    assert reproduce(hidden=()).stdout.startswith("PASS")


def test_only_an_earlier_report_is_replaced(write, tmp_path):
    case, backend = case_of("neg", "f32", [3]), write("k.py", NEG.format("pass"))
    assert [saved(case, backend, tmp_path / "bug").exit_code for _ in range(2)] == [0, 0]
    own = write("inputs.npz", "mine")
    with pytest.raises(UsageError, match="would be overwritten"):
        saved(case, backend, tmp_path)
    assert own.read_text() == "mine"
