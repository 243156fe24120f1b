"""A run exits with 0 only if what was asked for was tested."""

import json
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import opgold

QUICK = "--depth", "quick", "--dtype", "f32"
EXP = "import numpy as np\ndef exp(x): return np.exp(x)\n"
MISSPELT = f"{EXP}def sofmax(x, dim): return x\n"
DECLINING = f"{EXP}def softmax(x, dim): raise NotImplementedError\n"
PROGRAM = """
    format: 1
    inputs: {x: {dtype: f32, shape: [4]}}
    instructions:
    - {op: exp, inputs: [x], outputs: [a]}
    - {op: neg, inputs: [a], outputs: [b]}
    - {op: abs, inputs: [b], outputs: [y]}
    outputs: [y]
"""


def test_a_named_op_that_is_misspelt_is_not_tested(cli, write, tmp_path):
    write("k.py", MISSPELT)
    done = cli("check", "op", "exp", "softmax", "--backend", "k.py", *QUICK, "--json", "run.json")
    again = cli("report", "run.json", "--markdown", "run.md")
    for each in (done, again):
        assert each.returncode == 3
        assert "k.py defines sofmax; did you mean softmax?" in each.stdout
    assert not json.loads((tmp_path / "run.json").read_text())["ok"]
    assert (tmp_path / "run.md").read_text().startswith("# opgold: Incomplete")


@pytest.mark.parametrize(("source", "code"), [(EXP, 0), (DECLINING, 3)], ids=["absent", "declined"])
def test_of_a_family_only_the_ops_that_the_file_defines_must_be_tested(cli, write, source, code):
    write(
        "k.py",
        source.replace("softmax(x, dim)", "silu(x)").replace(
            "exp(x): return np.exp(x)", "relu(x): return np.maximum(x, 0)"
        ),
    )
    write("cases.yaml", "[{op: relu, shapes: [[5]]}, {op: silu, shapes: [[5]]}]")
    assert cli("check", "family", "activation", "--backend", "k.py", "--cases", "cases.yaml", *QUICK).returncode == code


@pytest.mark.parametrize(("source", "words"), [(MISSPELT, "op exp softmax"), (DECLINING, "all")])
def test_golden_answers_follow_the_same_rule(cli, write, source, words):
    write("k.py", source)
    write("cases.yaml", "[{op: exp, shapes: [[5]]}, {op: softmax, shapes: [[5]]}]")
    assert cli("golden", "write", *words.split(), *QUICK, "--cases", "cases.yaml", "--out", "set").returncode == 0
    assert cli("golden", "run", "set", "--backend", "k.py", "--out", "answers").returncode == 0
    done = cli("golden", "verify", "set", "answers")
    assert done.returncode == 3
    assert "no case of softmax was judged on k.py" in done.stdout
    assert ("did you mean softmax?" in done.stdout) == (source == MISSPELT)


def _declining(x):
    raise NotImplementedError


@pytest.mark.parametrize(
    ("functions", "ops", "ok"),
    [
        ({}, ["exp", "neg"], False),
        ({"neg": _declining}, None, False),
        ({"neg": lambda x: np.negative(x) if x.ndim > 1 else _declining(x)}, None, True),
        ({"neg": lambda x: np.negative(x) if x.dtype == np.float64 else _declining(x)}, None, True),
    ],
    ids=["absent", "declined", "partly declined", "declined in one dtype"],
)
def test_a_report_is_ok_only_if_each_op_was_judged(functions, ops, ok):
    report = opgold.check({"exp": np.exp, **functions}, ops, ["f32", "f64"], depth="quick")
    assert not report.summary["fail"]
    assert (report.ok, bool(report), report.as_json()["ok"]) == (ok, ok, ok)


def test_a_failure_outranks_an_untested_op(cli, write):
    write("k.py", MISSPELT.replace("np.exp(x)", "x"))
    assert cli("check", "op", "exp", "softmax", "--backend", "k.py", *QUICK).returncode == 1


def test_a_replay_must_be_judged_on_each_chosen_backend(cli, write):
    write("k.py", EXP)
    case = opgold.cases("neg", ["f32"], depth="quick")[0].id
    assert cli("replay", case, "--backend", "reference", "--backend", "k.py").returncode == 3


def test_known_timeouts_that_cut_a_run_short_are_no_success(cli, write):
    write("k.py", f"{EXP}import time\ndef neg(x): return time.sleep(600)\n")
    write("known.yaml", "known: [{op: neg, kind: timeout, reason: it hangs}, {op: exp, reason: a busy machine}]")
    flags = "--timeout", "0.3", "--baseline", "known.yaml"
    done = cli("check", "op", "exp", "neg", "--backend", "k.py", *QUICK, *flags)
    assert done.returncode == 3
    assert "cases of neg were never run" in done.stdout


def test_an_interrupted_run_is_no_success_and_updates_no_baseline(write, tmp_path):
    write("k.py", f"{EXP}import time\ndef neg(x):\n    open('started', 'w').close()\n    time.sleep(600)\n")
    flags = "--jobs", "1", "--json", "run.json", "--baseline", "known.yaml", "--update-baseline"
    command = [sys.executable, "-m", "opgold", "check", "op", "exp", "neg", "--backend", "k.py", *QUICK, *flags]
    opgold.check({"exp": np.exp}, dtypes="f32", depth="quick").write(json=tmp_path / "run.json")
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
        while not (tmp_path / "started").exists() and process.poll() is None:
            time.sleep(0.05)
        meanwhile = json.loads((tmp_path / "run.json").read_text())  # What a kill would leave.
        process.send_signal(signal.SIGINT)
        assert "INCOMPLETE: the run was interrupted" in process.communicate()[0]
    assert process.returncode == 3
    assert not meanwhile["ok"]
    assert not json.loads((tmp_path / "run.json").read_text())["ok"]
    assert not (tmp_path / "known.yaml").exists()


STALLS_AFTER_TWENTY = """
import time
calls = 0
def neg(x):
    global calls
    if (calls := calls + 1) > 20:
        open("stalled", "w").close()
        time.sleep(600)
    return {}x
"""


@pytest.mark.parametrize(("sign", "code", "dtypes"), [("-", 3, ["--dtype", "f32"]), ("+", 1, [])])
def test_a_terminated_run_keeps_every_answer_that_it_had(write, tmp_path, sign, code, dtypes):
    """Without a dtype there are enough of them for each job to get a process."""
    write("k.py", STALLS_AFTER_TWENTY.format(sign))
    flags = "--depth", "quick", *dtypes, "--jobs", "2", "--json", "run.json", "--require-all"
    ops = ["neg", "abs"] if not dtypes else ["neg"]
    command = [sys.executable, "-m", "opgold", "check", "op", *ops, "--backend", "k.py", *flags]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
        while not (tmp_path / "stalled").exists() and process.poll() is None:
            time.sleep(0.05)
        process.terminate()
        printed = process.communicate()[0]
    report = json.loads((tmp_path / "run.json").read_text())
    assert process.returncode == code
    assert "INCOMPLETE: the run was interrupted" in printed
    assert ("FAIL" in printed) == (code == 1)
    assert not report["ok"]
    assert 20 <= report["summary"]["pass"] + report["summary"]["fail"] <= 40
    assert "crash" not in printed


def test_a_dumped_result_is_judged_across_what_the_dump_lacks(cli, write, tmp_path):
    write("p.yaml", PROGRAM)
    (tmp_path / "dump").mkdir()
    x = np.float32([0, 1, 2, 3])
    for name, array in {"x": x, "a": np.exp(x)}.items():
        np.save(tmp_path / "dump" / f"{name}.npy", array)
    assert cli("diverge", "p.yaml", "--dump", "dump").returncode == 0
    np.save(tmp_path / "dump" / "y.npy", x * np.nan)
    done = cli("diverge", "p.yaml", "--dump", "dump")
    assert done.returncode == 1
    assert "FAIL instruction 2 (abs) of 3, which ends a span of 2" in done.stdout


@pytest.mark.parametrize(("source", "code"), [(EXP, 0), (f"{EXP}def neg(x): raise NotImplementedError", 3)])
def test_diverge_must_judge_each_op_that_the_file_defines(cli, write, source, code):
    write("p.yaml", PROGRAM)
    write("k.py", source)
    assert cli("diverge", "p.yaml", "--backend", "k.py").returncode == code
