import json
import os
import shlex
import sys
from contextlib import closing

import numpy as np
import pytest

import opgold
from opgold.oracle.backends.wire import attribute_from_json, attribute_to_json
from opgold.oracle.cases.case import build
from opgold.oracle.cases.recipe import Place, Recipe, Slot
from opgold.oracle.running.hosts import Worker
from opgold.spec.dtypes import DTYPES
from opgold.spec.errors import UsageError

# It echoes its input, but misbehaves on a length of 3. Its log has its pid, its requests and its goodbye.
ECHO = """
import json, os, sys, time
log, out = open(sys.argv[1], "a", buffering=1), open(1, "wb", buffering=0)
print(os.getpid(), file=log)
for line in sys.stdin.buffer:
    log.write(line.decode())
    x = json.loads(line)["inputs"][0]
    data = sys.stdin.buffer.read(x["bytes"])
    reply = json.dumps({"outputs": [{key: x[key] for key in ("dtype", "shape", "bytes")}]}).encode() + b"\\n" + data
    if x["shape"] == [3]:
        exec(sys.argv[2])
    out.write(reply)
time.sleep(0.05)
print("goodbye", file=log)
"""


def case(length):
    return build(Recipe("softmax", "f32", "normal", (Slot("x", (length,)),)))


def echo(write, tmp_path, fault="pass"):
    return "exec:" + shlex.join([sys.executable, "-S", str(write("echo.py", ECHO)), str(tmp_path / "log"), fault])


def ask(backend, lengths, timeout=30):
    with closing(Worker(backend, timeout, print)) as worker:
        return worker.ask([case(length) for length in lengths])


def test_one_process_gets_the_documented_lines_and_then_the_end_of_its_input(write, tmp_path):
    answers = ask(echo(write, tmp_path), [2, 300_000, 0])
    assert [y.tobytes() for (y,) in answers] == [case(n).views[0].buffer for n in (2, 300_000, 0)]
    _, request, _, _, last = (tmp_path / "log").read_text().splitlines()
    x = {"name": "x", "dtype": "f32", "shape": [2], "strides": [1], "offset": 0, "bytes": 8}
    assert json.loads(request) == {
        "case": case(2).id,
        "op": "softmax",
        "attrs": {"dim": -1, "dtype": None},
        "inputs": [x],
    }
    assert last == "goodbye"


# The gradient of exp, from the result that the forward pass saved.
EXP_BACKWARD = """
import array, json, struct, sys
for line in sys.stdin.buffer:
    inputs = {x["name"]: (x, sys.stdin.buffer.read(x["bytes"])) for x in json.loads(line)["inputs"]}
    def values(name):
        x, data = inputs[name]
        return [struct.unpack_from("f", data, 4 * (x["offset"] + i * x["strides"][0]))[0] for i in range(*x["shape"])]
    dx = [g * y for g, y in zip(values("grad"), values(sys.argv[1]))]
    reply = {"outputs": [{"dtype": "f32", "shape": [len(dx)], "bytes": 4 * len(dx)}]}
    sys.stdout.buffer.write(json.dumps(reply).encode() + b"\\n" + array.array("f", dx).tobytes())
    sys.stdout.buffer.flush()
"""


@pytest.mark.parametrize("read", ["saved_y", "x"])
def test_a_process_serves_a_backward_op_from_a_saved_tensor(golden, write, tmp_path, read):
    backend = "exec:" + shlex.join([sys.executable, "-S", str(write("backward.py", EXP_BACKWARD)), read])
    cases = [{"op": "exp_backward", "dtype": "f32", "shapes": {"x": [9]}}]
    checked = opgold.check(backend, ["exp_backward"], cases=cases, depth="quick", jobs=1)
    golden.write(tmp_path / "set", ["exp_backward"], ["f32"], cases=cases)
    golden.run(tmp_path / "set", backend, tmp_path / "outputs")
    assert golden.verify(tmp_path / "set", tmp_path / "outputs").summary == checked.summary
    assert checked.ok == (read == "saved_y"), checked
    if checked.ok:
        assert opgold.evaluate("exp_backward", np.float32([2]), np.float32([0]), backend=backend).tolist() == [2]


def replying(text):
    return f"reply = {text!r} + b'\\n'"


FAULTS = {
    "exited with status 1; it last printed 'no memory'": "sys.exit('no memory')",
    "was killed: Segmentation fault": "os.kill(os.getpid(), 11)",
    "exited with status 0": "out.write(reply[:-1]); os._exit(0)",
    "exited with status 4": "os.fork() or time.sleep(20); os._exit(4)",
    "closed its standard output": "os.close(1); time.sleep(20)",
    "which is not an answer": "reply = b'\\xff\\x1b[2Jdebug\\n' + reply",
    "exactly one of": replying(b"{}"),
    "nests too deeply": replying(b'{"a":' + b"[" * 50_000),
    "there is no dtype": replying(b'{"outputs": [{"dtype": "f33", "shape": [], "bytes": 4}]}'),
    "takes 12 bytes, not 8": replying(b'{"outputs": [{"dtype": "f32", "shape": [3], "bytes": 8}]}'),
    "larger than": replying(b'{"outputs": [{"dtype": "u8", "shape": [1000000000000], "bytes": 1000000000000}]}'),
    "with no end of line": "while True: out.write(b'x' * 99999)",
    "after its answer": "reply *= 2",
    "no answer within 2 seconds": "while True: os.write(2, b'x' * 999); time.sleep(0.001)",
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_fault_costs_one_case_and_a_restart(write, tmp_path, cause):
    stalls = "seconds" in cause
    before, verdict, after = ask(echo(write, tmp_path, FAULTS[cause]), [2, 3, 4], 2 if stalls else 30)
    assert verdict.kind == ("timeout" if stalls else "crash") and cause in verdict.detail
    assert [before[0].shape, after[0].shape] == [(2,), (4,)]
    pids = [int(line) for line in (tmp_path / "log").read_text().splitlines() if line.isdigit()]
    assert len(pids) == 2
    with pytest.raises(ProcessLookupError):
        os.kill(pids[1], 0)


def test_a_flood_of_stderr_and_a_refusal_cost_no_restart(write, tmp_path):
    fault = "sys.stderr.write('x' * 20_000_000); " + replying(b'{"unsupported": "too odd"}')
    verdict, after = ask(echo(write, tmp_path, fault), [3, 4])
    assert (verdict.status, verdict.detail, after[0].shape) == ("unsupported", "too odd", (4,))
    assert len((tmp_path / "log").read_text().splitlines()) == 4


@pytest.mark.parametrize(
    ("command", "cause"),
    [("", "no command"), ("./absent --flag", "absent: No such file"), ("a 'b", "no closing quotation")],
)
def test_a_command_that_cannot_start_is_a_usage_error(command, cause):
    with pytest.raises(UsageError, match=cause):
        opgold.evaluate("exp", np.ones(2), backend=f"exec:{command}")


def test_evaluate_goes_through_a_process(server):
    x = np.arange(6, dtype=np.int64).reshape(2, 3).T
    assert opgold.evaluate("add_", x, 2**53 + 1, backend=server) is x
    assert x.tolist() == [[2**53 + 1 + n + 3 * m for m in range(2)] for n in range(3)]


def test_check_carries_every_layout_lists_scalars_and_invalid_calls(server):
    ours, theirs = (
        opgold.check(backend, ["concat", "add_", "topk"], ["bf16", "complex64"], depth="quick", jobs=1)
        for backend in (server, "reference")
    )
    assert ours.ok and not ours.summary["unsupported"], ours
    assert ours.summary["pass"] > theirs.summary["pass"]


def test_check_carries_lists_of_gradients_both_ways(server):
    report = opgold.check(server, ["chunk_backward", "concat_backward"], ["bf16"], depth="quick", jobs=1)
    assert report.ok and not report.summary["unsupported"], report


@pytest.mark.parametrize(
    ("value", "kind", "text"),
    [
        (-(2**53), "int", "-9007199254740992"),
        (2**53 + 1, "scalar", '"9007199254740993"'),
        ((float("nan"), -np.inf, -0.0, 0.1), "floats", '["NaN", "-Infinity", -0.0, 0.1]'),
        (complex(np.inf, -2), "scalar", '{"re": "Infinity", "im": -2.0}'),
        (DTYPES["bf16"], "text", '"bf16"'),
        ("NaN", "text", '"NaN"'),
        ({"re": [[1], []]}, "value", '{"re": [[1], []]}'),
        (
            (1, None, ..., Place.TENSOR, slice(2, None, -1)),
            "index",
            '[1, null, "...", "tensor", {"start": 2, "stop": null, "step": -1}]',
        ),
    ],
)
def test_attributes_are_plain_json(value, kind, text):
    assert json.dumps(attribute_to_json(value), allow_nan=False) == text
    assert str(attribute_from_json(json.loads(text), kind)) == str(value)
