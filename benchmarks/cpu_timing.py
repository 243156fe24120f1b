"""Time the workloads in this process, on the threads that the environment gives. on_cpu.py sets that up."""

import json
import os
import sys
import time
from functools import partial
from statistics import median

import numpy as np
import onnxruntime
import torch
from cpu_workloads import backward_workloads, random, workloads
from onnx import helper, numpy_helper

import opgold
from opgold.oracle.backends.arrays import torch_dtype
from opgold.oracle.backends.saving import saved_tensors
from opgold.spec.binding import bind
from opgold.spec.dtypes import dtype_of

THREADS = int(os.environ["OPGOLD_THREADS"])
MEMORY_BOUND = "add", "mul", "cast", "sum", "mean", "amax", "layer_norm", "rms_norm", "where"
ROUNDS, BURST_SECONDS = 4, 0.02
# For the last contender's threads to stop spinning. ONNX Runtime's go on for 50 ms.
PAUSE = 0.06 * (THREADS > 1)
# One thread's own time leaves out the turns of other processes.
clock = time.perf_counter if THREADS > 1 else time.process_time


torch.set_num_threads(THREADS)
# Grow the heap once, so that no contender pays for page faults, and all get the same kind of pages.
np.ones(3 << 28, np.uint8)


def race(contenders):
    """Median seconds for each, as they take turns."""
    times = {name: [] for name in contenders}
    for _ in range(ROUNDS):
        for name, run in contenders.items():
            time.sleep(PAUSE)
            run()
            run()
            end = clock() + BURST_SECONDS
            while (start := clock()) < end:
                run()
                times[name].append(clock() - start)
    return {name: median(own) for name, own in times.items()}


def onnx_runner(workload, arrays):
    kind, inputs, attributes, count = workload.node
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
    opsets = [helper.make_opsetid("", 23), helper.make_opsetid("com.microsoft", 1)]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    model = helper.make_model(graph, opset_imports=opsets, ir_version=11)
    return partial(onnxruntime.InferenceSession(model.SerializeToString(), options).run, None, feed)


def _array(source, dtype):
    array = source() if callable(source) else random.standard_normal(source, np.float32)
    return array.astype(dtype_of(dtype)) if array.dtype == np.float32 else array


def _arrays(workload):
    return {name: _array(source, workload.dtype) for name, source in workload.tensors.items()}


def _in_torch(x):
    return torch.from_numpy(x.reshape(-1).view(np.uint8)).view(torch_dtype(dtype_of(x.dtype))).reshape(x.shape)


def _label(op, workload, arrays):
    shape = "×".join(map(str, next(iter(arrays.values())).shape))
    return {"op": op, "dtype": workload.dtype, "shape": f"{shape} {workload.note}".strip()}


def measure(workload):
    arrays = _arrays(workload)
    ours = partial(opgold.evaluate, workload.op, backend="cpu", **arrays, **workload.attributes)
    result = ours()
    opgold.assert_conforms(workload.op, result, **arrays, **workload.attributes)
    contenders = {"cpu": ours, "torch": partial(workload.in_torch, *map(_in_torch, arrays.values()))}
    if workload.node:
        contenders["onnx"] = onnx_runner(workload, arrays)
    size = sum(x.nbytes for x in (*arrays.values(), *(result if isinstance(result, tuple) else [result])))
    row = _label(workload.op, workload, arrays) | {"bytes": size}
    if workload.op in MEMORY_BOUND:
        source, target = np.ones((2, size // 2), np.uint8)
        contenders["copy"] = partial(torch.from_numpy(target).copy_, torch.from_numpy(source))
    return row | race(contenders)


def time_kernels(*ops):
    return [measure(workload) for workload in workloads() if not ops or workload.op in ops]


def measure_backward(workload):
    """Neither forward pass is timed. Each side starts from the tensors that its own saves."""
    op, arrays = f"{workload.op}_backward", _arrays(workload)
    tensors = [x.requires_grad_(x.is_floating_point()) for x in map(_in_torch, arrays.values())]
    y, leaves = workload.in_torch(*tensors), [x for x in tensors if x.requires_grad]
    grad = _array(lambda: np.asarray(random.standard_normal(y.shape), np.float32), workload.dtype)
    arguments = {"grad": grad, **arrays, **workload.attributes}
    ours = partial(opgold.evaluate, op, backend="cpu", **arguments, **saved_tensors(bind(op, arguments)))
    opgold.assert_conforms(op, ours(), **arguments)
    theirs = partial(torch.autograd.grad, y, leaves, _in_torch(grad), retain_graph=True)
    return _label(op, workload, arrays) | race({"cpu": ours, "torch": theirs})


def time_backward(*ops):
    return [measure_backward(workload) for workload in backward_workloads() if not ops or workload.op in ops]


def time_small_call():
    x = random.standard_normal((4, 16), np.float32)

    def by_hand():
        e = np.exp(x - x.max(-1, keepdims=True))
        return e / e.sum(-1, keepdims=True)

    def hundred(function):
        return lambda: [function() for _ in range(100)]

    times = race({"ours": hundred(partial(opgold.evaluate, "softmax", x, backend="cpu")), "peer": hundred(by_hand)})
    return {name: seconds / 100 for name, seconds in times.items()}


def time_judging():
    x = random.standard_normal((4096, 1024), np.float32)
    got = opgold.evaluate("softmax", x, backend="cpu")

    def by_hand():
        wide = x.astype(np.float64)
        e = np.exp(wide - wide.max(-1, keepdims=True))
        np.testing.assert_allclose(got, e / e.sum(-1, keepdims=True), rtol=1e-5)

    return race({"ours": lambda: opgold.assert_conforms("softmax", got, x), "peer": by_hand})


if __name__ == "__main__":
    task, *ops = sys.argv[1:]
    tasks = {
        "kernels": time_kernels,
        "backward": time_backward,
        "overheads": lambda: [time_small_call(), time_judging()],
    }
    print(json.dumps(tasks[task](*ops)))
