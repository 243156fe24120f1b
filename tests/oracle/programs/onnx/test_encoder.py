"""A transformer layer on ONNX Runtime, which fuses most of it."""

import re
import shlex
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pytest

from onnx_models import Graph, encoder, runtimes_dump, shown_by_runtime, slots_of
from opgold import Program, ProgramError
from opgold.oracle.judging.profiles import load_profile
from opgold.oracle.programs.diverging import Dump, diverge_in
from opgold.oracle.programs.machines import machine_for


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return encoder().save(tmp_path_factory.mktemp("model") / "encoder.onnx")


@pytest.fixture(scope="module")
def program(path):
    return Program.load(path)


def batch(rows, tokens):
    ids = np.random.default_rng(1).integers(0, 50, (rows, tokens))
    return {
        "input_ids": ids,
        "attention_mask": (np.arange(tokens) < tokens - np.arange(rows)[:, None]).astype(np.int64),
    }


def with_fault(program, inputs, node, error=1e-3):
    """Every intermediate, from a run in which this node's result is off."""
    dump, code = dict(inputs), program._source.code_for(inputs)

    def perform(_, instruction, given):
        call, values = machine_for("reference").run(instruction.op, given)
        if instruction.outputs[0].startswith(node):
            values = [values[0] * np.float32(1 + error)]
        dump.update(zip(instruction.outputs, values, strict=True))
        return call, values

    code.walk(code.start(inputs), perform)
    return dump


@pytest.mark.parametrize("optimize", [False, True])
@pytest.mark.parametrize("quantized", [False, True])
def test_every_instruction_passes(quantized, optimize, tmp_path):
    program = Program.load(encoder(quantized=quantized).save(tmp_path / "m.onnx"))
    found = program.diverge(dump=runtimes_dump(program, batch(3, 11), optimize))
    assert found.summary["pass"] == len(program), str(found)
    assert (len(found.hidden) > len(program) / 3) == optimize


def test_f16_that_the_runtime_keeps_in_f32_passes(tmp_path):
    g = Graph()
    x = g.input("x", [8, 64], np.float16)
    centred = g("Sub", x, g("ReduceMean", g("Mul", x, x), axes=[-1]))
    g("Tanh", centred)
    program = Program.load(g.save(tmp_path / "m.onnx"))
    inputs = program.draw_inputs()
    tensors, unrounded = shown_by_runtime(program, inputs)

    def found(**changes):
        return diverge_in(
            program._code, inputs, Dump(program._code, tensors | changes, unrounded), load_profile("standard")
        )

    assert found().summary["pass"] == 4
    assert found(**{centred: tensors[centred] * np.float16(1.01)}).span == [2]


def test_shape_arithmetic_is_folded(program):
    assert not {"concat", "shape_range"} & set(program.ops)
    assert program.ops.count("index") == 1


@pytest.mark.parametrize("shape", [(1, 1), (3, 5)])
def test_dynamic_axes_follow_the_inputs(program, shape):
    inputs = batch(*shape)
    ((slot, y),) = program.run(inputs).items()
    assert y.shape == (*shape, 32)
    np.testing.assert_allclose(y, runtimes_dump(program, inputs)[slot], atol=2e-5)


def test_axes_have_lengths_for_drawn_inputs(path, program):
    assert program.inputs["input_ids"].shape == (2, 16)
    drawn = Program.load(path, {"tokens": 40}).draw_inputs()
    assert drawn["input_ids"].shape == (2, 40)
    assert 40 < drawn["input_ids"].max() < 50
    with pytest.raises(ProgramError, match=r"unknown dynamic axis 'token'; did you mean tokens"):
        Program.load(path, {"token": 3})
    with pytest.raises(ProgramError, match=r"input_ids must be i64\[batch, tokens\], but is i64\[3\]"):
        program.run({"input_ids": np.arange(3), "attention_mask": np.arange(3)})


def fused(program, dump):
    """What a runtime shows that has one kernel for each norm, for the attention with its mask, and for GELU."""
    slots = slots_of(program)
    scopes = [slot.split("/")[1].replace("mask", "attention") for slot in slots]
    ends = [slot for slot, own, after in zip(slots, scopes, [*scopes[1:], ""], strict=True) if own != after]
    return {slot: dump[slot] for slot in (*program.inputs, *ends)}


@pytest.mark.parametrize(
    "node", ["/norm/Sqrt", "/norm/ReduceMean", "/gelu/Erf", "/attention/Div", "/attention/Softmax"]
)
def test_a_small_error_inside_a_fused_op_is_traced_to_its_span(program, node):
    inputs = batch(3, 11)
    found = program.diverge(dump=fused(program, with_fault(program, inputs, node)))
    assert any(name.startswith(node) for name in found.nodes), str(found)
    assert {name.split("/")[1] for name in found.nodes} <= {node.split("/")[1], "mask"}
    assert "ends a span" in str(found)


def test_without_the_error_those_spans_pass(program):
    found = program.diverge(dump=fused(program, runtimes_dump(program, batch(3, 11))))
    assert found.summary["pass"] == len(program), str(found)


def test_the_whole_model_is_judged_from_its_output_alone(program):
    inputs, (slot,) = batch(2, 7), program.outputs
    y = runtimes_dump(program, inputs, True)[slot]
    assert program.diverge(inputs, dump={slot: y}).summary["pass"] == len(program)
    assert len(program.diverge(inputs, dump={slot: y * np.float32(1.001)}).span) == len(program)


def test_a_fused_quantized_product_allows_either_code_at_a_tie_and_no_more(tmp_path):
    g = Graph()
    weight = g.codes(4, 8, dtype=np.int8)
    g("com.microsoft.DynamicQuantizeMatMul", g.input("x", [2, 4]), weight, 1.0)
    program = Program.load(g.save(tmp_path / "m.onnx"))
    scale = np.float32(3 / 255)
    x = np.float32([[0, 255, 10.5, 7], [1, 2, 3, 4]]) * scale

    def verdict(code):
        y = np.float32([[0, 255, code, 7], [1, 2, 3, 4]]) @ weight * scale
        return program.diverge({"x": x}, dump=dict.fromkeys(program.outputs, y)).verdicts[-1].status

    assert [verdict(code) for code in (10, 11, 13)] == ["pass", "pass", "fail"]


def test_the_commands_in_the_manual_work(command):
    encoder().save("model.onnx")
    page = (Path(__file__).parents[4] / "docs/onnx.md").read_text("utf-8")
    results = [command(*shlex.split(line)[1:]) for line in re.search(r"```sh\n(.*?)```", page, re.S)[1].splitlines()]
    assert [code for code, _ in results] == [0, 0, 0]
    assert "judged as parts of spans" in results[-1][1] and "unjudged" not in results[-1][1]


def test_the_commands_take_a_model(command, path, program):
    assert command("run", path, "--axis", "tokens=5", "--dump", "steps", "--out", "results")[0] == 0
    (output,) = program.outputs
    assert [each.name for each in Path("results").iterdir()] == [f"{quote(output, safe='')}.npy"]
    assert np.load(f"steps/{quote(output, safe='')}.npy").shape == (2, 5, 32)
    assert command("diverge", path, "--dump", "steps", "--require-all")[0] == 0

    norm = sorted(Path("steps").glob("%2Fnorm*"), key=lambda file: int(file.stem.split("_")[-3]))[:9]
    for file in norm[:-1]:
        file.unlink()
    assert command("diverge", path, "--dump", "steps", "--require-all")[0] == 0
    np.save(norm[-1], np.load(norm[-1]) * np.float32(1.5))
    code, text = command("diverge", path, "--dump", "steps")
    assert code == 1 and "ends a span of 9" in text and "/norm/Sqrt_6 (Sqrt)" in text
    code, again = command(*shlex.split(re.search(r"replay +opgold (.*)", text)[1]))
    assert code == 1 and "/norm/Sqrt_6 (Sqrt)" in again and "replay" not in again


def test_the_optimiser_can_be_turned_off(command, path):
    code, text = command("diverge", path, "--backend", "onnxruntime", "--require-all", "--no-optimize")
    assert code == 0 and "spans" not in text
    assert command("diverge", path, "--backend", "numpy", "--no-optimize")[0] == 2


def test_another_backend_gets_one_instruction_at_a_time(program):
    found = program.diverge(backend={"erf": np.tanh})
    assert [name.split("_")[0] for name in found.nodes] == ["/gelu/Erf"]
