"""`opgold run` and `opgold diverge`, and the files that they exchange."""

import re
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import opgold
from opgold.oracle.programs.tensorfiles import as_declared, read_tensors, write_tensors
from opgold.spec.call import Meta
from opgold.spec.dtypes import DTYPES

ROOT = Path(__file__).parents[3]
BLOCK = ROOT / "examples/programs/transformer_block.yaml"
x = np.float32([[1, -2, 3], [-4, 5, -6]])


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.DOTALL)


def replay_of(text):
    return shlex.split(re.search(r"replay +opgold (.*)", text)[1])


def test_the_commands_in_the_manual_work(command, write, tmp_path):
    write("model.yaml", blocks("programs.md", "yaml")[0])
    results = [command(*shlex.split(line)[1:]) for line in blocks("programs.md", "sh")[0].splitlines()]
    assert [code for code, _ in results] == [0, 0, 0]
    assert all("No instruction of 3 diverges: 3 pass" in text for _, text in results[1:])
    np.testing.assert_allclose(np.load(tmp_path / "y.npy").sum(-1), 1, rtol=1e-6)


@pytest.mark.parametrize("page", ["programs.md", "tensors.md"])
def test_the_code_in_the_manual_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = "\n".join(blocks(page, "python"))
    assert "assert" in code
    exec(code, {})


def test_inputs_come_from_files_in_any_form(command, tmp_path):
    opgold.Program.trace(lambda a, b: {"sum": a + b, "first": a}, x, x).save(tmp_path / "p.yaml")
    np.save("a.npy", np.asfortranarray(x).astype(">f4"))
    np.save("other.npy", x)
    safetensors.numpy.save_file({"b": x, "unused": x}, "weights.safetensors")
    assert command("run", "p.yaml", "--inputs", "a.npy", "--inputs", "b=other.npy", "--out", "results")[0] == 0
    assert (np.load("results/sum.npy") == 2 * x).all()
    assert command("run", "p.yaml", "--inputs", ".", "--out", "y.safetensors")[0] == 0
    assert (safetensors.numpy.load_file("y.safetensors")["first"] == x).all()

    np.save("pickled.npy", np.array([{}], object))
    Path("cut.safetensors").write_bytes(Path("weights.safetensors").read_bytes()[:-1])
    Path("cut.npy").write_bytes(Path("a.npy").read_bytes()[:-1])
    for words, cause in [
        (["--inputs", "a.npy"], "the input b, f32[2, 3], is not given"),
        (["--inputs", "a.npy", "--inputs", "a=other.npy"], "the tensor a is in both"),
        (["--inputs", "a=pickled.npy"], "cannot read pickled.npy"),
        (["--inputs", "cut.safetensors"], "cannot read cut.safetensors"),
        (["--inputs", "cut.npy"], "cannot read cut.npy"),
        (["--inputs", "absent.npy"], "No such file"),
        (["--out", "y.npy"], "cannot write 2 tensors to y.npy"),
        (["--dump", "results"], "results is not empty"),
    ]:
        code, text = command("run", "p.yaml", *words)
        assert (code, cause in text) == (2, True), text


@pytest.mark.parametrize("dtype", DTYPES.values(), ids=str)
def test_safetensors_keep_every_dtype_and_layout(dtype, tmp_path):
    tensors = {
        "strided": np.arange(6).reshape(2, 3).astype(dtype).T,
        "one": np.ones((), dtype),
        "no": np.ones(0, dtype),
    }
    write_tensors(tmp_path / "t.safetensors", tensors)
    for name, array in read_tensors(tmp_path / "t.safetensors").items():
        wanted = tensors[name]
        found = as_declared(array, Meta(wanted.shape, wanted.dtype))
        assert (found.dtype, found.shape, found.tobytes()) == (wanted.dtype, wanted.shape, wanted.tobytes())


def test_npy_is_read_as_bf16_but_never_written_so(command, tmp_path):
    half = x.astype(DTYPES["bf16"])
    opgold.Program.trace(lambda x: -x, half).save(tmp_path / "p.yaml")
    np.save("half.npy", half)
    assert "y: bf16[2, 3] = [-1, 2, -3, 4, -5, 6]" in command("run", "p.yaml", "--inputs", "half.npy")[1]
    code, text = command("run", "p.yaml", "--out", "y.npy")
    assert code == 2 and "name a .safetensors file" in text and not Path("y.npy").exists()


@pytest.mark.parametrize(("body", "kind"), [("x * 0", "at ["), ("__import__('os').abort()", "crash")])
def test_the_saved_case_replays_the_fault(body, kind, command, write):
    write("my kernels.py", f"def silu(x): return {body}")
    code, text = command("diverge", BLOCK, "--backend", "my kernels.py")
    assert code == 1 and "FAIL instruction 13 (silu) of 17" in text and kind in text
    code, again = command(*replay_of(text))
    assert code == 1 and "FAIL instruction 0 (silu) of 1" in again
    assert re.search(rf"{re.escape(kind)}.*", again)[0] == re.search(rf"{re.escape(kind)}.*", text)[0]


def test_a_dump_is_judged_and_its_case_replays(command):
    assert command("run", BLOCK, "--dump", "steps")[0] == 0
    assert command("diverge", BLOCK, "--dump", "steps")[0] == 0
    Path("steps/residual.npy").unlink()
    assert command("diverge", BLOCK, "--dump", "steps", "--require-all")[0] == 0
    Path("steps/y.npy").unlink()
    assert command("diverge", BLOCK, "--dump", "steps", "--require-all")[0] == 1
    np.save("steps/residual.npy", np.zeros((8, 16), np.float32))
    code, text = command("diverge", BLOCK, "--dump", "steps", "--out", "case")
    assert code == 1 and "FAIL instruction 9 (add)" in text
    assert command(*replay_of(text))[0] == 1


def test_a_process_in_any_language_runs_a_program(command, write, tmp_path):
    server = write(
        "server.py",
        """
        import array, json, sys
        while line := sys.stdin.buffer.readline():
            request = json.loads(line)
            (x,) = request["inputs"]
            y = array.array("f", (-v for v in array.array("f", sys.stdin.buffer.read(x["bytes"]))))
            reply = {"outputs": [{"dtype": "f32", "shape": x["shape"], "bytes": x["bytes"]}]}
            sys.stdout.buffer.write(json.dumps(reply).encode() + b"\\n" + y.tobytes())
            sys.stdout.flush()
        """,
    )
    backend = f"exec:{shlex.join([sys.executable, str(server)])}"
    opgold.Program.trace(lambda x: x.neg_().abs(), x).save(tmp_path / "p.json")
    np.save("x.npy", x)
    assert "[1.0, -2.0, 3.0, -4.0, 5.0, -6.0]" in command("run", "p.json", "--inputs", "x.npy", "--backend", backend)[1]
    assert "FAIL instruction 1 (abs)" in command("diverge", "p.json", "--inputs", "x.npy", "--backend", backend)[1]


def test_run_says_which_instruction_a_backend_could_not_do(command, write):
    code, text = command("run", BLOCK, "--backend", write("none.py", ""))
    assert code == 3 and "instruction 0 (rms_norm): there is no function named rms_norm" in text
    code, text = command("run", BLOCK, "--backend", write("wrong.py", "def rms_norm(x, **_): return x[0]"))
    assert code == 1 and "instruction 0 (rms_norm)" in text and "has shape [16], expected [8, 16]" in text
