"""`program FILE...` as a selection."""

import json
import re
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest

import opgold
from onnx_models import Graph

QUICK = "--depth", "quick"
RIGHT = "import numpy as np\ndef swiglu(gate, up): return gate / (1 + np.exp(-gate)) * up\n"
WRONG_TAIL = RIGHT.replace("* up", "* up * (np.arange(up.shape[-1]) < 16)")


@pytest.fixture
def swiglu(command):  # noqa: ARG001 - it changes the folder.
    """Its name is also that of an op, which takes one tensor."""
    x = np.zeros((4, 40), np.float32)
    opgold.Program.trace(lambda gate, up: gate.silu() * up, x, x).save("swiglu.yaml")
    return "program", "swiglu.yaml"


def test_a_fault_is_shrunk_replayed_and_kept_in_a_baseline(swiglu, command, write):
    write("k.py", WRONG_TAIL)
    known = "--baseline", "known.yaml"
    code, text = command("check", *swiglu, "--backend", "k.py", *QUICK, "--json", "r.json")
    assert code == 1 and "gate: f32[1, 17], up: f32[1, 17]" in text, text
    command("report", "r.json", *known, "--update-baseline")
    assert "fail (0 new, " in command("report", "r.json", *known)[1]
    replay = shlex.split(re.search(r"replay +opgold (.*)", text)[1])
    assert replay[1].startswith("swiglu/f32/") and command(*replay)[0] == 1
    write("k.py", RIGHT)
    assert command(*replay)[0] == 0
    assert opgold.evaluate("swiglu", np.float32([0, 1])).shape == (1,)


def test_goldens_hold_the_program(swiglu, command, write):
    assert command("golden", "write", *swiglu, *QUICK, "--out", "set")[0] == 0
    Path("swiglu.yaml").unlink()
    for backend, code in [("reference", 0), (write("k.py", WRONG_TAIL), 1)]:
        assert command("golden", "run", "set", "--backend", backend, "--out", "answers")[0] == 0
        assert command("golden", "verify", "set", "answers", "--require-all")[0] == code


def test_a_process_in_any_language_gets_the_program_as_one_op(command, write):
    inputs = {"/in/x": {"dtype": "f32", "shape": [3], "between": [1, 4]}}
    steps = [{"op": "sqrt", "inputs": ["/in/x"], "outputs": ["a"]}, {"op": "neg", "inputs": ["a"], "outputs": ["y"]}]
    opgold.Program({"format": 1, "inputs": inputs, "instructions": steps, "outputs": ["y"]}).save("neg.json")
    server = write(
        "server.py",
        """
        import array, json, sys
        while line := sys.stdin.buffer.readline():
            request = json.loads(line)
            (x,) = request["inputs"]
            data = array.array("f", sys.stdin.buffer.read(x["bytes"]))
            values = [data[x["offset"] + i * x["strides"][0]] for i in range(3)]
            assert (request["op"], x["name"]) == ("neg", "_in_x") and all(1 <= v <= 4 for v in values)
            reply = {"outputs": [{"dtype": "f32", "shape": [3], "bytes": 12}]}
            sys.stdout.buffer.write(json.dumps(reply).encode() + b"\\n" + array.array("f", (-v**0.5 for v in values)))
            sys.stdout.flush()
        """,
    )
    backend = f"exec:{shlex.join([sys.executable, str(server)])}"
    code, text = command("check", "program", "neg.json", "--backend", backend, *QUICK, "--require-all")
    assert code == 0, text


def test_the_cases_of_a_model_vary_its_dynamic_axes(command, write):
    g = Graph()
    g(
        "Softmax",
        g(
            "Add",
            g.input("x", ["batch size", "width"]),
            g("Gather", g.normal(70, 1), g.input("ids", ["batch size"], np.int64)),
        ),
    )
    g.save("fused-rows.onnx")
    source = "from scipy.special import softmax\ndef fused_rows(x, ids): return softmax(x, -1) * (x.shape[1] <= 64)"
    code, _ = command(
        "check", "program", "fused-rows.onnx", "--backend", write("k.py", source), *QUICK, "--json", "r.json"
    )
    summary = json.loads(Path("r.json").read_text())["summary"]
    assert code == 1 and summary["pass"] > 5 and summary["fail"] > 0


def test_a_library_runs_the_ops_one_by_one_and_the_reference_gives_gradients(command):
    x = np.zeros((2, 3), np.float32)
    opgold.Program.trace(lambda a, b: a.tanh() * b, x, x).save("tanh.yaml")
    assert command("check", "program", "tanh.yaml", "--backend", "numpy", *QUICK, "--require-all")[0] == 0
    code, text = command("check", "program", "tanh.yaml", "--backend", "reference", "--grad", *QUICK, "--require-all")
    assert code == 0 and "tanh_backward" in text, text


def test_a_bad_selection_is_refused(swiglu, command, write):
    assert (
        command("check", *swiglu, "--backend", write("k.py", "def swiglo(gate, up): pass"), *QUICK, "--json", "r.json")[
            0
        ]
        == 3
    )
    for words, cause in [
        (["program"], "needs at least one name"),
        (["program", "absent.yaml", "--json", "r.json"], "cannot read absent.yaml"),
        ([*swiglu, "other/swiglu.json"], "would both be named swiglu"),
        ([*swiglu, "--dtype", "f16"], "no op chosen is checked in f16"),
        ([*swiglu, "--json", "swiglu.yaml"], "is an input of this command"),
    ]:
        code, text = command("check", *words)
        assert (code, cause in text) == (2, True), text
    assert not json.loads(Path("r.json").read_text())["results"]
