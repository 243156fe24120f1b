"""Run one ONNX node, and compare an op with an outside implementation on its cases."""

from contextlib import suppress

import onnx
from onnx.reference import ReferenceEvaluator

from small_cases import small_recipes, trial_of


def run_node(kind, inputs, *, runtime=True, **attributes):
    """On ONNX Runtime, or else on ONNX's own evaluator. None stands for an absent input."""
    import onnxruntime

    names = [f"input{place}" * (array is not None) for place, array in enumerate(inputs)]
    feed = {name: array.copy() for name, array in zip(names, inputs, strict=True) if name}
    typed = [
        onnx.helper.make_tensor_value_info(name, onnx.helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
        for name, array in feed.items()
    ]
    node = onnx.helper.make_node(kind, names, ["y"], **attributes)
    graph = onnx.helper.make_graph([node], kind, typed, [onnx.helper.make_empty_tensor_value_info("y")])
    model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 22)], ir_version=10)
    if not runtime:
        return ReferenceEvaluator(model).run(None, feed)[0]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feed)[0]


def assert_agrees(name, outside, at_least, dtype="f32", depth="quick"):
    """On the op's small cases that are finite and not empty. `outside` takes the call, and may decline it."""
    verdicts = {}
    for trial in map(trial_of, small_recipes(name, dtype, depth)):
        if trial.call and all(x.size and abs(x).max() < 1e30 for _, x in trial.call.tensors()):
            with suppress(NotImplementedError):
                verdicts[trial.case.id] = trial.verdict([outside(trial.call)])
    failures = [f"{case} {each.where} {each.detail}" for case, each in verdicts.items() if each.status == "fail"]
    assert not failures, "\n".join([f"{len(failures)} of {len(verdicts)} cases failed", *failures[:8]])
    assert sum(each.status == "pass" for each in verdicts.values()) >= at_least
