"""Programs as files: what they can say, and how a bad one is refused."""

import json
import re
import tracemalloc

import ml_dtypes
import numpy as np
import pytest

import opgold
from opgold import Program, ProgramError

X = {"x": {"dtype": "f32", "shape": [2, 3]}}
x = np.float32([[1, -2, 3], [-4, 5, -6]])


def program(*instructions, inputs=X, outputs=("y",), **fields):
    return Program({"format": 1, "inputs": inputs, "instructions": instructions, "outputs": outputs, **fields})


def call(op, inputs=("x",), outputs=("y",), **fields):
    return {"op": op, "inputs": inputs, "outputs": outputs, **fields}


NEG = call("neg", outputs=["a"])


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        (call("sofmax"), "unknown op 'sofmax'; did you mean softmax"),
        (call("neg", ["b"]), "slot b is empty: nothing has written it"),
        (call("matmul", ["x", "a"]), "other must have 3 rows"),
        (call("bitwise_not"), "x must have one of the dtypes"),
        (call("softmax", attrs={"axle": 1}), "axle is an unknown parameter"),
        (call("softmax", attrs={"dim": 2}), "dim must be in [-2, 1]"),
        (call("softmax", {"x": "x", "dim": "a"}), "dim belongs in `attrs`"),
        (call("add", {"x": "x", "other": "a"}, attrs={"other": 1}), "other is given twice"),
        (call("add", attrs={"other": {"real": 1}}), "other cannot be"),
        (call("add", {"x": ["x", "a"], "other": "a"}), "x must be a tensor"),
        (call("neg", ["x", "a"]), "inputs has 2 slots, but the op takes 1"),
        (call("neg", []), "x is required"),
        (call("sort"), "outputs needs a slot for each of 2 results (values, indices), but has 1"),
        (call("sort", outputs=["y", "y"]), "slot y is listed twice"),
        (call("neg", outputs=["y\n"]), "cannot name a slot"),
        (call("neg", last_use=[True, True]), "last_use must have a flag for each of 1 inputs"),
        (call("neg", dtype="f64"), "its dtype is given as f64, but is f32"),
        (call("neg", output_shapes=[[3, {"InputDim": [0, 1]}]]), "given as [[3, 3]], but are [[2, 3]]"),
        (call("neg", output_shapes=[[{"Sub": [1, 2]}]]), "a negative difference"),
        (call("index", {"x": "x", "indices": ["a"]}, attrs={"indices": [0]}), "must say `tensor` once for each"),
        (call("zeros", [], attrs={"shape": [1 << 20, 1 << 20]}), "over 2^34 elements"),
    ],
)
def test_a_bad_instruction_is_refused_with_its_number_and_the_cause(second, cause):
    with pytest.raises(ProgramError, match=rf"^instruction 1 \({second['op']}\): .*{re.escape(cause)}") as refusal:
        program(NEG, second)
    assert refusal.value.instruction == 1


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"outputs": ["a", "a"]}, "slot a is listed twice as an output of the program"),
        ({"outputs": ["z"]}, "output slot z is empty"),
        ({"dialect": "exek"}, "did you mean exec"),
        ({"n_slots": 4}, "slot x is not a number below n_slots"),
        ({"format": 2}, "it has format 2"),
        ({"instrucions": []}, "unknown field `instrucions`"),
        ({"inputs": {"x": {"dtype": "f33", "shape": []}}}, "input x: unknown dtype"),
        ({"constants": {"x": {"dtype": "f32", "shape": [], "data": 1}}}, "slot x is listed twice"),
        ({"constants": {"c": {"dtype": "f32", "shape": [2], "data": [1]}}}, "has 2 elements, but its data has 1"),
        ({"constants": {"c": {"dtype": "u8", "shape": [1], "data": [256]}}}, "256 is not a value of u8"),
        ({"constants": {"c": {"dtype": "i32", "shape": [1], "data": [0.5]}}}, "0.5 is not a value of i32"),
        ({"constants": {"c": {"dtype": "f32", "shape": [2], "base64": "AAAA"}}}, "takes 8 bytes, not 3"),
    ],
)
def test_a_bad_program_is_refused_with_the_cause(fields, cause):
    with pytest.raises(opgold.UsageError, match=re.escape(cause)):
        program(NEG, **{"outputs": ["a"], **fields})


def test_a_last_use_empties_its_slot():
    spending = call("Negate", last_use=[True], outputs=["a"])
    with pytest.raises(ProgramError, match=r"instruction 1 .* slot x is empty: instruction 0 was its last use"):
        program(spending, call("Add", ["a", "x"]), dialect="exec")
    with pytest.raises(ProgramError, match="output slot x is empty: instruction 0 was its last use"):
        program(spending, outputs=["x"], dialect="exec")
    refilled = program(call("Add", ["x", "x"], ["x"], last_use=[False, True]), outputs=["x"], dialect="exec")
    assert (refilled.run([x])["x"] == 2 * x).all()


def test_a_reshape_takes_further_inputs_for_their_shapes():
    shape = [{"InputDim": [1, 0]}, {"FloorDiv": [6, {"InputDim": [1, 0]}]}]
    inputs = {**X, "like": {"dtype": "f64", "shape": [3]}}
    reshaping = program(call("exec.Reshape", ["x", "like"], attrs={"shape": shape}), inputs=inputs)
    assert (reshaping.run([x, np.zeros(3)])["y"] == x.reshape(3, 2, order="F")).all()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("format: 1\ninstructions: !!python/object/apply:os.mkdir [made]\noutputs: []", "line 2"),
        ("format: 1\ninstructions: " + "[" * 40 + "]" * 40, "nests deeper"),
        ("format: 1\noutputs: []\ninstructions: []\n#" + "x" * (16 << 20), "larger than"),
        ("format: 1\noutputs: []\ninstructions: [&a {op: neg}" + ", *a" * 20_000 + "]", "length <= 20000"),
        ("", "Expected `object`"),
    ],
    ids=["code", "deep", "large", "long", "empty"],
)
def test_a_file_is_only_data_within_limits(text, cause, write, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(opgold.UsageError, match=f"program.yaml.*{cause}"):
        Program.load(write("program.yaml", text))
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_reads_the_same_however_it_was_saved(encoding, tmp_path):
    document = {"format": "1", "inputs": {"0": {"dtype": "Float32", "shape": [2, 3]}}, "outputs": [1]}
    document["instructions"] = [call("mul", [0], ["1"], attrs={"other": 1e-5})]
    (tmp_path / "p.json").write_text(json.dumps(document, indent=2), encoding, newline="\r\n")
    assert (Program.load(tmp_path / "p.json").run([x])["1"] == x * np.float32(1e-5)).all()


@pytest.mark.parametrize("name", ["p.yaml", "p.json"])
def test_saving_keeps_every_bit(name, tmp_path):
    constants = [
        np.float32([np.nan, -np.inf, -0.0, 0.1]),
        np.uint64([2**64 - 1]),
        np.complex64([1 - 2j, complex(np.inf, -0.0)]),
        np.array([True, False]),
        np.arange(100).astype(ml_dtypes.bfloat16),
        np.zeros((0, 2), np.int8),
    ]

    def function(null, off):
        return [*map(opgold.Tensor, constants), null.clamp_min(-np.inf)[..., None, 1:] * 1e-5, off + (2**62 + 1)]

    Program.trace(function, x, np.int64([1])).save(tmp_path / name)
    *same, scaled, large = Program.load(tmp_path / name).run({"null": x, "off": np.int64([1])}).values()
    assert [(a.dtype, a.shape, a.tobytes()) for a in same] == [(a.dtype, a.shape, a.tobytes()) for a in constants]
    assert (scaled == x[..., None, 1:] * np.float32(1e-5)).all() and large.tolist() == [2**62 + 2]


@pytest.mark.parametrize("backend", ["reference", "cpu", {"neg_": lambda x: np.negative(x, x), "clone": np.asarray}])
def test_writing_a_slot_changes_no_other_and_no_input(backend):
    given = x.copy()
    found = program(call("clone"), call("neg_", outputs=[]), outputs=["x", "y"]).run([given], backend)
    assert (found["x"] == -x).all() and (found["y"] == x).all() and (given == x).all()


def test_an_extent_that_depends_on_the_data_is_checked_when_it_is_known():
    selecting = program(
        call("gt", outputs=["mask"], attrs={"other": 0}),
        call("masked_select", ["x", "mask"], ["kept"]),
        call("unsqueeze", ["kept"], ["column"], attrs={"dim": 1}),
        call("reshape", ["kept"], attrs={"shape": [3, 1]}),
        outputs=["column", "y"],
    )
    assert [y.shape for y in selecting.outputs.values()] == [(-1, 1), (3, 1)]
    assert selecting.run([x])["y"].tolist() == [[1], [3], [5]]
    with pytest.raises(opgold.ShapeError, match=r"^instruction 3 \(reshape\)"):
        selecting.run([abs(x)])


@pytest.mark.parametrize("backend", ["reference", "cpu"])
def test_a_computed_index_is_checked(backend):
    picking = Program.trace(lambda x, i: x.index_select(1, i.flip([0])), x, np.int64([0, 0]))
    assert (picking.run([x, np.int64([0, 2])], backend)["y"] == x[:, [2, 0]]).all()
    with pytest.raises(opgold.DataError, match=r"^instruction 1 \(index_select\): index .* but holds 3"):
        picking.run([x, np.int64([3, 0])], backend)


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [({}, "is not given"), ({"x": x, "z": x}, "unknown input"), ([x.T], "must be f32[2, 3]"), ([x, x], "has 1 inputs")],
)
def test_wrong_inputs_are_refused(inputs, cause):
    with pytest.raises(ProgramError, match=re.escape(cause)):
        program(call("neg")).run(inputs)


def test_ten_thousand_instructions_fit_a_file_and_run_in_the_memory_of_a_few(tmp_path):
    steps = [call("Reverse", [n], [n + 1], attrs={"axes": [0]}, last_use=[True], dtype="f32") for n in range(10_000)]
    inputs, given = {0: {"dtype": "f32", "shape": [1 << 16]}}, np.arange(1 << 16, dtype=np.float32)
    document = {"format": 1, "dialect": "exec", "inputs": inputs, "instructions": steps, "outputs": [10_000]}
    (tmp_path / "long.json").write_text(json.dumps(document))
    assert len(Program.load(tmp_path / "long.json")) == 10_000

    shorter = program(
        *(call("flip", [n], [n + 1], attrs={"dims": [0]}) for n in range(201)), inputs=inputs, outputs=[201]
    )
    shorter.run([given], "cpu")
    tracemalloc.start()
    result = shorter.run([given], "cpu")["201"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (result == given[::-1]).all() and peak < 5 * given.nbytes


def test_constants_that_would_fill_the_text_are_saved_beside_it(tmp_path):
    table = np.arange(5 << 20, dtype=np.int32)
    Program.trace(lambda x: opgold.Tensor(table)[-2:] + x, np.int32([1])).save(tmp_path / "p.yaml")
    assert (tmp_path / "p.yaml").stat().st_size < 1000
    assert Program.load(tmp_path / "p.yaml").run(np.int32([1]))["y"].tolist() == [table[-1], table[-1] + 1]
