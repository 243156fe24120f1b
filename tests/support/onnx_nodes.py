"""Run one ONNX node, and compare an op with an outside implementation on its cases."""

from contextlib import suppress

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

from opgold.oracle.backends.invoking import outputs_of
from small_cases import small_recipes, trial_of


def run_node(kind, inputs, *, runtime=True, domain="", opset=22, outputs=1, **attributes):
    """On ONNX Runtime, or else on ONNX's own evaluator. None stands for an absent input. Several outputs are a list."""
    import onnxruntime

    names = [f"input{place}" * (array is not None) for place, array in enumerate(inputs)]
    feed = {name: np.array(array, order="C") for name, array in zip(names, inputs, strict=True) if name}
    typed = [
        onnx.helper.make_tensor_value_info(name, onnx.helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
        for name, array in feed.items()
    ]
    results = [f"output{place}" for place in range(outputs)]
    node = onnx.helper.make_node(kind, names, results, domain=domain, **attributes)
    graph = onnx.helper.make_graph([node], kind, typed, list(map(onnx.helper.make_empty_tensor_value_info, results)))
    versions = [onnx.helper.make_opsetid(*each) for each in {domain: 1, "": opset}.items()]
    model = onnx.helper.make_model(graph, opset_imports=versions, ir_version=10)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options) if runtime else ReferenceEvaluator(model)
    found = session.run(None, feed)
    return found if outputs > 1 else found[0]


def assert_agrees(name, outside, at_least, dtype="f32", depth="quick"):
    """On the op's small cases that are finite and not empty. `outside` takes the call, and may decline it."""
    verdicts = {}
    for trial in map(trial_of, small_recipes(name, dtype, depth)):
        if trial.call and all(x.size and np.abs(x.astype(complex)).max() < 1e30 for _, x in trial.call.tensors()):
            with suppress(NotImplementedError):
                verdicts[trial.case.id] = trial.verdict(outputs_of(outside(trial.call)))
    failures = [f"{case} {each.where} {each.detail}" for case, each in verdicts.items() if each.status == "fail"]
    assert not failures, "\n".join([f"{len(failures)} of {len(verdicts)} cases failed", *failures[:8]])
    assert sum(each.status == "pass" for each in verdicts.values()) >= at_least
