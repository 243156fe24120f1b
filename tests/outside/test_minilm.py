"""all-MiniLM-L6-v2's ONNX files, from Hugging Face, on ONNX Runtime."""

import numpy as np
import onnx
import pytest
from huggingface_hub import hf_hub_download
from onnxruntime.transformers.optimizer import optimize_model

from onnx_models import runtimes_dump
from opgold import Program

INSIDE_FUSED_OPS = [
    *(f"{part}output/LayerNorm/{node}" for part in ("attention/", "") for node in ("Pow", "Div", "Sqrt", "Mul")),
    *(f"intermediate/intermediate_act_fn/{node}" for node in ("Div", "Erf", "Mul")),
    *(f"attention/self/{node}" for node in ("query/MatMul", "value/Add", "MatMul", "Softmax", "MatMul_1")),
]  # fmt: skip


def downloaded(name="model"):
    return hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{name}.onnx")


def batch(seed, tokens=24):
    """The second sentence is padded."""
    mask = (np.arange(tokens) < [[tokens], [tokens // 2]]).astype(np.int64)
    ids = np.random.default_rng(seed).integers(1000, 30000, mask.shape) * mask
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * mask}


@pytest.fixture(scope="module")
def program():
    return Program.load(downloaded())


@pytest.fixture(scope="module")
def fused(tmp_path_factory):
    """With one node for each attention, and for each norm with its residual."""
    path = tmp_path_factory.mktemp("minilm") / "fused.onnx"
    optimize_model(downloaded(), "bert", 12, 384, opt_level=0).save_model_to_file(str(path))
    return Program.load(path)


@pytest.fixture(scope="module")
def shown(fused):
    return runtimes_dump(fused, batch(0))


@pytest.mark.parametrize(("seed", "tokens"), [(1, 7), (2, 24), (3, 128)])
@pytest.mark.parametrize("optimize", [False, True])
@pytest.mark.parametrize("name", ["model", "model_quantized"])
def test_every_instruction_passes(name, optimize, seed, tokens):
    found = Program.load(downloaded(name)).diverge(batch(seed, tokens), "onnxruntime", optimize=optimize)
    assert found.summary["pass"] == len(found.ops), str(found)


def test_the_fused_model_passes_as_itself_and_as_the_original(program, fused, shown):
    for found in (fused.diverge(dump=shown), program.diverge(dump=shown)):
        assert found.summary["pass"] == len(found.ops), str(found)


@pytest.mark.parametrize(("position", "node"), list(enumerate(INSIDE_FUSED_OPS)))
def test_an_error_of_a_part_in_a_thousand_is_traced_to_its_span(program, shown, position, node, tmp_path):
    model, name = onnx.load(downloaded()), f"/encoder/layer.{position % 6}/{node}"
    place, faulty = next(each for each in enumerate(model.graph.node) if each[1].name == name)
    model.graph.node.insert(place + 1, onnx.helper.make_node("Mul", ["right", "error"], faulty.output))
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32(1.001), "error"))
    model.graph.node[place].output[0] = "right"
    onnx.save(model, tmp_path / "faulty.onnx")
    dump = runtimes_dump(Program.load(tmp_path / "faulty.onnx"), batch(0))
    found = program.diverge(dump={slot: y for slot, y in dump.items() if slot in shown})
    assert any(each.startswith(f"{name} ") for each in found.nodes), str(found)
    assert 1 < len(found.span) < 48
