"""Time the workloads in this process, on the threads that the environment gives. on_cpu.py sets that up."""

import json
import os
import sys
from functools import partial
from types import SimpleNamespace

import numpy as np
import onnxruntime
import torch
from onnx import helper, numpy_helper
from racing import race
from workloads import backward, by_size, drawn, less_common, tiny
from workloads.workload import normal, written

import opgold
from opgold.oracle.backends.arrays import to_numpy, torch_dtype
from opgold.oracle.backends.saving import saved_tensors
from opgold.spec.binding import bind
from opgold.spec.dtypes import dtype_of

THREADS = int(os.environ["OPGOLD_THREADS"])
MEMORY_BOUND = "add", "mul", "cast", "sum", "mean", "amax", "layer_norm", "rms_norm", "where"

torch.set_num_threads(THREADS)
# Grow the heap once, so that no contender pays for page faults, and all get the same kind of pages.
np.ones(3 << 28, np.uint8)


def onnx_runner(workload, arrays):
    arrays = arrays | {f"{name}[..., None]": x[..., None] for name, x in arrays.items()}
    kind, inputs, attributes, count, opset = workload.node
    names = [given if isinstance(given, str) else f"input{i}" for i, given in enumerate(inputs)]
    values = {name: arrays[name] if isinstance(x, str) else x for name, x in zip(names, inputs, strict=True) if name}
    feed = {name: x for name, x in values.items() if name in arrays and name not in workload.constants}
    outputs = [f"y{i}" for i in range(count)]
    graph = helper.make_graph(
        [helper.make_node(kind.rpartition(".")[2], names, outputs, domain=kind.rpartition(".")[0], **attributes)],
        kind,
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in feed.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(x, name) for name, x in values.items() if name not in feed],
    )
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = THREADS, 3
    model = helper.make_model(graph, opset_imports=opsets, ir_version=12)
    return partial(onnxruntime.InferenceSession(model.SerializeToString(), options).run, None, feed)


def _in_torch(x):
    return torch.from_numpy(x.reshape(-1).view(np.uint8)).view(torch_dtype(dtype_of(x.dtype))).reshape(x.shape)


def _label(op, workload, arrays):
    shape = written(next(iter(arrays.values())).shape)
    return {"op": op, "dtype": workload.dtype, "shape": f"{shape} {workload.note}".strip()}


def _as_timed(ours):
    """From its third time a call runs from a plan, so that is the result to judge."""
    ours(), ours()
    return ours()


def _tensors_in(result):
    return list(result) if isinstance(result, tuple | list) else [result]


def _size(result):
    """Of the first output. It does not depend on the layout, in which ONNX's operators often differ."""
    y = to_numpy(_tensors_in(result)[0])
    return np.linalg.norm(y.astype(np.result_type(y.dtype, np.float64)).ravel())


def _require_same_work(row, contenders):
    ours = _size(contenders["cpu"]())
    for name, run in contenders.items():
        if not np.isclose(theirs := _size(run()), ours, rtol=0.02):
            sys.exit(f"{name} does other work than cpu in {row}: its result has the norm {theirs}, and ours {ours}")


@torch.inference_mode()
def measure(group, workload, judges):
    arrays = workload.arrays()
    arguments, row = workload.arguments(arrays), {"group": group} | _label(workload.op, workload, arrays)
    ours = partial(opgold.evaluate, workload.op, backend="cpu", **arguments)
    contenders = {"cpu": ours, "torch": partial(workload.in_torch, *map(_in_torch, arrays.values()))}
    if workload.node:
        contenders["onnx"] = onnx_runner(workload, arrays)
    result = _as_timed(ours)
    if judges:
        opgold.assert_conforms(workload.op, result, **arguments)
        if workload.has_one_answer:
            _require_same_work(row, contenders)
    if group == "large" and workload.op in MEMORY_BOUND:
        source, target = np.ones((2, sum(x.nbytes for x in (*arrays.values(), result)) // 2), np.uint8)
        contenders["copy"] = partial(torch.from_numpy(target).copy_, torch.from_numpy(source))
    return row | {"seconds": race(contenders, THREADS)}


def _is_chosen(job, *names):
    return not job.only or not set(job.only).isdisjoint(names)


def time_kernels(job):
    groups = {
        "large": by_size.large(),
        "cache-sized": by_size.cache_sized(),
        "small": by_size.small(),
        "less-common": less_common.workloads(),
        "drawn": drawn.workloads(job.seed),
    }
    return [
        measure(group, workload, job.judges)
        for group, workloads in groups.items()
        for workload in workloads
        if _is_chosen(job, group, workload.op)
    ]


def measure_backward(workload, judges):
    """Neither forward pass is timed. Each side starts from the tensors that its own saves."""
    op, arrays = f"{workload.op}_backward", workload.arrays()
    tensors = [x.requires_grad_(x.is_floating_point()) for x in map(_in_torch, arrays.values())]
    y, leaves = workload.in_torch(*tensors), [x for x in tensors if x.requires_grad]
    grad = normal(*y.shape)(np.random.default_rng(1)).astype(dtype_of(workload.dtype))
    arguments = {"grad": grad, **workload.arguments(arrays)}
    ours = partial(opgold.evaluate, op, backend="cpu", **arguments, **saved_tensors(bind(op, arguments)))
    result = _as_timed(ours)
    if judges:
        opgold.assert_conforms(op, result, **arguments)
    theirs = partial(torch.autograd.grad, y, leaves, _in_torch(grad), retain_graph=True)
    return _label(op, workload, arrays) | {"seconds": race({"cpu": ours, "torch": theirs}, THREADS)}


def time_backward(job):
    return [measure_backward(each, job.judges) for each in backward.workloads() if _is_chosen(job, each.op)]


def time_tiny_calls(_):
    for ours, _ in tiny.CALLS.values():
        _as_timed(ours)
    return {name: race({"ours": ours, "peer": numpy}) for name, (ours, numpy) in tiny.CALLS.items()}


def time_judging(_):
    x = normal(4096, 1024)(np.random.default_rng(0))
    got = opgold.evaluate("softmax", x, backend="cpu")

    def by_hand():
        wide = x.astype(np.float64)
        e = np.exp(wide - wide.max(-1, keepdims=True))
        np.testing.assert_allclose(got, e / e.sum(-1, keepdims=True), rtol=1e-5)

    return race({"ours": lambda: opgold.assert_conforms("softmax", got, x), "peer": by_hand})


if __name__ == "__main__":
    job = SimpleNamespace(**json.loads(sys.argv[1]))
    tasks = {"kernels": time_kernels, "backward": time_backward, "tiny": time_tiny_calls, "judging": time_judging}
    print(json.dumps([tasks[task](job) for task in job.tasks]))
