"""The example programs, with a fault planted at each instruction in turn."""

from collections import Counter
from itertools import count
from pathlib import Path

import numpy as np
import pytest

import opgold
from opgold import Program
from opgold.spec.registry import find_op

EXAMPLES = Path(__file__).parents[3] / "examples/programs"
BLOCK, NETWORK = (Program.load(EXAMPLES / f"{name}.yaml") for name in ("transformer_block", "tensor_network"))
PLACES = [(program, number) for program in (BLOCK, NETWORK) for number in range(len(program))]


def backend(program, faulty=None, seen=None):
    """The reference, with one element of one call's last result off by a part in a thousand."""
    calls = count()

    def function_for(name):
        tensors = [key for key, param in find_op(name).params.items() if param.takes_tensors and param.required]

        def function(*arrays, **attrs):
            result = opgold.evaluate(name, **dict(zip(tensors, arrays, strict=True)), **attrs)
            results = result if isinstance(result, tuple) else (result,)
            if next(calls) == faulty:
                results[-1].flat[np.abs(results[-1]).argmax()] *= 1.001
            if seen is not None:
                seen.append(results)
            return results

        return function

    return {name: function_for(name) for name in program.ops}


def dump_of(program, faulty=None):
    inputs, seen = program.draw_inputs(), []
    program.run(inputs, backend(program, faulty, seen))
    written = zip(program._code.instructions, seen, strict=True)
    return inputs | {slot: y for each, results in written for slot, y in zip(each.outputs, results, strict=True)}


@pytest.mark.parametrize(("program", "number"), PLACES, ids=[f"{p.ops[n]}-{n}" for p, n in PLACES])
def test_a_planted_fault_is_named(program, number):
    assert program.diverge(backend=backend(program, number)).instruction == number
    assert program.diverge(dump=dump_of(program, number)).instruction == number


@pytest.mark.parametrize("program", [BLOCK, NETWORK], ids=["block", "network"])
def test_without_a_fault_every_instruction_passes(program):
    for found in (program.diverge(backend="cpu"), program.diverge(dump=dump_of(program))):
        assert (found.instruction, found.summary["pass"]) == (None, len(program))


@pytest.mark.parametrize("program", [BLOCK, NETWORK], ids=["block", "network"])
def test_a_saved_example_is_the_same_program(program, tmp_path):
    program.save(tmp_path / "p.yaml")
    loaded = Program.load(tmp_path / "p.yaml")
    assert (loaded.inputs, loaded._code.instructions) == (program.inputs, program._code.instructions)
    assert loaded.outputs == program.outputs


def test_the_block_computes_what_it_says():
    given = {name: value.astype(np.float64) for name, value in BLOCK.draw_inputs().items()}
    x, norm1, w_qkv, w_out, norm2, w_gate, w_up, w_down = given.values()

    def normed(h, weight):
        return h / np.sqrt((h * h).mean(-1, keepdims=True) + 1e-5) * weight

    q, k, v = np.split((normed(x, norm1) @ w_qkv).reshape(8, 6, 8).swapaxes(0, 1), 3)
    weights = np.tril(np.exp(q @ k.swapaxes(1, 2) / np.sqrt(8)))
    x = x + (weights @ v / weights.sum(-1, keepdims=True)).swapaxes(0, 1).reshape(8, 16) @ w_out
    gate, up = normed(x, norm2) @ w_gate, normed(x, norm2) @ w_up
    wanted = x + (gate / (1 + np.exp(-gate)) * up) @ w_down
    for name in ("reference", "cpu"):
        np.testing.assert_allclose(BLOCK.run(BLOCK.draw_inputs(), name)["y"], wanted, atol=2e-5)


def test_the_network_keeps_the_best_four_terms():
    inputs = NETWORK.draw_inputs()
    pair = np.einsum("aim,mjb,klij->aklb", *inputs.values())
    s = np.linalg.svd(pair.reshape(6, 6), compute_uv=False)
    left, right, kept, weight = NETWORK.run(inputs, "cpu").values()
    np.testing.assert_allclose([*kept, weight], [*s[:4], (s[:4] ** 2).sum()])
    np.testing.assert_allclose(np.linalg.norm(np.tensordot(left, right, 1) - pair), np.linalg.norm(s[4:]))


def test_another_valid_factorization_is_followed():
    def flipped_svd(x):
        u, s, vh = np.linalg.svd(x, full_matrices=False)
        return -u, s, -vh

    assert NETWORK.diverge(backend=backend(NETWORK) | {"exec.Svd": flipped_svd}).summary["pass"] == len(NETWORK)


def test_what_a_backend_lacks_is_reported_and_the_search_goes_on():
    found = BLOCK.diverge(backend={"matmul": np.matmul, "mul": np.add})
    assert (found.instruction, found.summary) == (14, {"pass": 4, "fail": 1, "unsupported": 10, "unjudged": 0})
    assert "UNSUPPORTED instruction 0 (rms_norm)" in str(found)


def test_a_changed_input_is_a_fault():
    found = BLOCK.diverge(backend={"add": lambda x, other: np.add(x, other, x)})
    assert (found.instruction, found.verdicts[-1].kind) == (9, "overwrite")


@pytest.mark.parametrize("faulty", [None, 13, 14])
def test_what_a_dump_lacks_is_judged_in_a_span(faulty):
    dump = dump_of(BLOCK, faulty)
    del dump["activated"]
    found = BLOCK.diverge(dump=dump)
    assert (found.instruction, found.span) == ((None, []) if faulty is None else (14, [13, 14]))
    assert found.summary["pass"] == (len(BLOCK) if faulty is None else 13)


def test_what_follows_the_last_dumped_result_is_unjudged():
    dump = dump_of(BLOCK)
    del dump["y"]
    found = BLOCK.diverge(dump=dump)
    assert Counter(verdict.status for verdict in found.verdicts) == {"pass": 16, "unjudged": 1}
    assert not found.unjudged


def test_a_hidden_choice_is_no_fault_and_no_pass():
    steps = [
        {"op": "svd", "inputs": ["x"], "outputs": ["u", "s", "vh"]},
        {"op": "neg", "inputs": ["u"], "outputs": ["y"]},
    ]
    inputs = {"x": {"dtype": "f32", "shape": [3, 3]}}
    program = Program({"format": 1, "inputs": inputs, "instructions": steps, "outputs": ["y"]})
    given = program.draw_inputs()
    found = program.diverge(dump=given | {"y": -program.run(given)["y"]})
    assert (found.instruction, found.unjudged) == (None, [1])
    assert "INCOMPLETE: the result of instruction 1 (neg)" in str(found)


@pytest.mark.parametrize("rounds", [False, True])
def test_a_span_may_skip_a_hidden_rounding(rounds):
    x = np.linspace(1, 2, 99, dtype=np.float32)
    program = Program.trace(lambda x: x.cast("f16").cast("f32") * 3, x)
    y = (x.astype(np.float16).astype(np.float32) if rounds else x) * 3
    assert program.diverge(dump={"x": x, "y": y}).summary["pass"] == 3
    assert program.diverge(dump={"x": x, "y": y * np.float32(1.002)}).span == [0, 1, 2]


def test_a_slot_that_is_written_twice_is_dumped_by_instruction():
    steps = [{"op": "neg_", "inputs": ["x"]}, {"op": "abs_", "inputs": ["x"]}]
    inputs = {"x": {"dtype": "i32", "shape": [1]}}
    program = Program({"format": 1, "inputs": inputs, "instructions": steps, "outputs": ["x"]})
    dump = {"x": np.int32([3]), "0.x": np.int32([-3]), "1.x": np.int32([-3])}
    assert program.diverge(dump=dump).instruction == 1
