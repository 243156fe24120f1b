"""Weights, names, functions, control flow, and what is refused."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper

from onnx_models import Graph
from opgold import Program, ProgramError, UsageError

x = np.linspace(-1, 1, 64, dtype=np.float32).reshape(2, 32)


def layer(columns=32):
    g = Graph()
    g("MatMul", g.input("x", [2, 32]), weight := g.normal(32, columns))
    return g, weight


def external(folder, **changes):
    g, weight = layer()
    folder.mkdir()
    path = g.save(folder / "m.onnx", save_as_external_data=True, location="weights.bin")
    model = onnx.load(path, load_external_data=False)
    for entry in model.graph.initializer[0].external_data:
        entry.value = str(changes.get(entry.key, entry.value))
    path.write_bytes(model.SerializeToString())
    return path, weight


def only(outputs):
    (y,) = outputs.values()
    return y


def test_external_weights_come_from_the_models_folder(command, tmp_path):
    path, weight = external(tmp_path / "model")
    np.testing.assert_allclose(only(Program.load(path).run(x)), x @ weight, atol=1e-5)
    np.testing.assert_allclose(only(Program.load(path).run(x, "onnxruntime")), x @ weight, atol=1e-5)
    assert command("run", path, "--out", path.with_name("weights.bin"))[0] == 2


def test_a_download_cache_links_a_model_and_its_weights_to_one_folder(tmp_path):
    path, weight = external(tmp_path / "blobs")
    (tmp_path / "snapshot").mkdir()
    for file in path.parent.iterdir():
        (tmp_path / "snapshot" / file.name).symlink_to(file)
    np.testing.assert_allclose(only(Program.load(tmp_path / "snapshot/m.onnx").run(x)), x @ weight, atol=1e-5)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"location": "../other/weights.bin"}, "not a path inside the folder"),
        ({"location": "..\\other\\weights.bin"}, "not a path inside the folder"),
        ({"location": "{}/other/weights.bin"}, "not a path inside the folder"),
        ({"location": "link.bin"}, "a link that leads out"),
        ({"location": "linked/weights.bin"}, "a link that leads out"),
        ({"location": "absent.bin"}, "no file 'absent.bin'"),
        ({"offset": "8"}, "4096 bytes from byte 8 of weights.bin, which has 4096"),
        ({"offset": "-8"}, "from byte -8"),
        ({"length": "64"}, "onnx::weight_0 cannot be read"),
    ],
)
def test_other_weights_are_refused(changes, cause, tmp_path):
    external(tmp_path / "other")
    path, _ = external(tmp_path / "model", **{key: value.format(tmp_path) for key, value in changes.items()})
    path.with_name("link.bin").symlink_to(tmp_path / "other/weights.bin")
    path.with_name("linked").symlink_to(tmp_path / "other")
    with pytest.raises(ProgramError, match=cause):
        Program.load(path)


@pytest.mark.parametrize("suffix", ["yaml", "json"])
def test_weights_stay_out_of_the_text_and_its_limit(suffix, tmp_path):
    g, weight = layer(140_000)
    assert g.save(tmp_path / "m.ONNX").stat().st_size > 16 << 20
    Program.load(tmp_path / "m.ONNX").save(saved := tmp_path / f"m.{suffix}")
    assert saved.stat().st_size < 1000
    np.testing.assert_array_equal(Program.load(saved)._code.constants["onnx::weight_0"], weight)
    saved.write_text(saved.read_text().replace(f"m.{suffix}.safetensors", f"../{tmp_path.name}/m.{suffix}.safetensors"))
    with pytest.raises(ProgramError, match="not a path inside the folder"):
        Program.load(saved)


NAMES = ["/a/b:0", "../up", ".hidden", "50%25", "a b", "ë", "123", "true", "x: {y}, #z", "long" * 100, "0.x"]


def test_any_name_is_a_slot_that_can_be_saved_and_dumped(command, tmp_path):
    g = Graph()
    g.input(NAMES[0], [2])
    g.nodes = [helper.make_node("Neg", [a], [b]) for a, b in pairwise(NAMES)]
    g.inputs += [helper.make_tensor_value_info(f"{name}!", 1, [1]) for name in NAMES]
    Program.load(g.save("m.onnx")).save("m.yaml")
    assert Program.load("m.yaml")._code.instructions == Program.load("m.onnx")._code.instructions
    assert command("run", "m.yaml", "--dump", "steps")[0] == 0
    assert {each.name for each in tmp_path.iterdir()} == {"m.onnx", "m.yaml", "steps"}
    assert {"%2Fa%2Fb%3A0.npy", "%2E.%2Fup.npy", "50%2525.npy"} <= {each.name for each in Path("steps").iterdir()}
    code, text = command("diverge", "m.onnx", "--dump", "steps", "--require-all")
    assert code == 0 and "spans" not in text


def function(name, nodes, **options):
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("local", 1)]
    return helper.make_function("local", name, ["a"], ["b"], nodes, opsets, **options)


def test_local_functions_are_inlined(tmp_path):
    leaky = helper.make_node("LeakyRelu", ["a"], ["b"])
    leaky.attribute.append(helper.make_attribute_ref("alpha", onnx.AttributeProto.FLOAT, ref_attr_name="slope"))
    twice = [helper.make_node("Leaky", ["a"], ["c"], domain="local", slope=0.25)]
    twice.append(helper.make_node("Leaky", ["c"], ["b"], domain="local"))
    g = Graph()
    g.functions = [function("Leaky", [leaky], attribute_protos=[helper.make_attribute("slope", 0.5)])]
    g.functions.append(function("Twice", twice))
    g("local.Twice", g.input("x", [2, 32]))
    np.testing.assert_array_equal(only(Program.load(g.save(tmp_path / "m.onnx")).run(x)), np.maximum(x, x / 8))


def branch(kind):
    node = helper.make_node(kind, ["x"], [kind])
    return helper.make_graph([node], kind, [], [helper.make_empty_tensor_value_info(kind)])


def test_a_branch_on_a_shape_is_taken_for_each_shape(tmp_path):
    g = Graph()
    is_long = g("Greater", g("Size", g.input("x", ["n"])), np.int64(2))
    g("If", is_long, then_branch=branch("Neg"), else_branch=branch("Abs"))
    program = Program.load(g.save(tmp_path / "m.onnx"))
    assert [only(program.run(np.ones(n, np.float32))).sum() for n in (2, 3)] == [2, -3]


def test_nodes_may_come_in_any_order(tmp_path):
    g = Graph()
    g("Sub", g("Abs", y := g("Neg", g.input("x", [2, 32]))), y)
    g.nodes.reverse()
    program = Program.load(g.save(tmp_path / "m.onnx", *g.nodes[0].output))
    np.testing.assert_array_equal(only(program.run(x)), abs(x) + x)


def test_a_model_that_fits_no_usual_length_still_takes_inputs(tmp_path):
    g = Graph()
    g("Reshape", g.input("x", ["n"]), [7, 11])
    program = Program.load(g.save(tmp_path / "m.onnx"))
    assert only(program.run(np.ones(77, np.float32))).shape == (7, 11)
    with pytest.raises(ProgramError, match=r"node /Reshape_0 .* where x is \[2\]; give inputs"):
        program.draw_inputs()


def _unknown(g):
    g("Det", g("vendor.Mystery", "x"))


def _branching(g):
    g("If", g("Greater", g("ReduceSum", "x"), 0.0), then_branch=branch("Neg"), else_branch=branch("Abs"))


def _recursive(g):
    g.functions = [function("Again", [helper.make_node("Again", ["a"], ["b"], domain="local")])]
    g("local.Again", "x")


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (_unknown, "node /Mystery_0 (vendor.Mystery): opgold cannot import vendor.Mystery, nor Det"),
        (_branching, "node /If_2 (If): its condition depends on the data"),
        (lambda g: g("Reshape", "x", g("Cast", "x", to=7)), "node /Reshape_1 (Reshape): its shape depends on the data"),
        (lambda g: g("Flatten", g("NonZero", "x")), "node /Flatten_1 (Flatten): the shape of its input depends on"),
        (lambda g: g("Neg", "x", twice=1), "unexpected keyword argument 'twice'"),
        (lambda g: g("Neg", "ghost"), "node /Neg_0 (Neg): it reads ghost, which no node before it writes"),
        (lambda g: g("Cast", "x", to=8), "node /Cast_0 (Cast): opgold lacks the dtype STRING"),
        (lambda g: g("MatMul", "x", g.normal(3, 3)), "node /MatMul_0 (MatMul): matmul: other"),
        (lambda g: g("Conv", "x", "x"), "node /Conv_0 (Conv)"),
        (_recursive, "call themselves"),
    ],
)
def test_a_refusal_names_the_node(build, cause, command):
    g = Graph()
    g.input("x", [2])
    build(g)
    code, text = command("run", g.save("m.onnx"))
    assert code == 2 and cause in text, text


@pytest.mark.parametrize("content", [b"", b"format: 1\n", layer()[0].model().SerializeToString()[:-99]])
def test_a_damaged_file_is_refused(content, tmp_path):
    (tmp_path / "m.onnx").write_bytes(content)
    with pytest.raises(UsageError, match=r"cannot read .*m\.onnx"):
        Program.load(tmp_path / "m.onnx")
