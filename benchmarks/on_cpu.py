"""Time the `cpu` backend beside PyTorch and ONNX Runtime, and the judge beside `assert_allclose`.

Usage: python benchmarks/on_cpu.py [REPORT.md]
"""

import json
import os
import platform
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path
from statistics import geometric_mean, median

ROUNDS = 15
# The default allocator returns large blocks to the system, which makes a contender's time depend on page faults.
ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": str(1 << 30), "MALLOC_TRIM_THRESHOLD_": str(1 << 32)}
THREAD_SETTINGS = ("OPGOLD_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def race(contenders, rounds=ROUNDS, burst=5):
    """Median seconds for each. They take turns, with a pause in which the last one's threads stop spinning."""
    times = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, run in contenders.items():
            time.sleep(0.15)
            run()
            for _ in range(burst):
                start = time.perf_counter()
                run()
                times[name].append(time.perf_counter() - start)
    return {name: median(own) for name, own in times.items()}


def onnx_runner(node, arrays, threads, **attributes):
    import onnxruntime
    from onnx import TensorProto, helper

    feed = {f"x{i}": array for i, array in enumerate(arrays)}
    inputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, array.shape) for name, array in feed.items()]
    output = helper.make_tensor_value_info("y", TensorProto.FLOAT, None)
    graph = helper.make_graph([helper.make_node(node, list(feed), ["y"], **attributes)], node, inputs, [output])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 23)], ir_version=11)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return lambda: session.run(None, feed)


def workloads():
    """Op, shapes, our arguments from the arrays, PyTorch's function, and the ONNX node with its attributes."""
    import torch
    from torch.nn import functional

    rows, vector, heads = (4096, 1024), (1024,), (1, 8, 1024, 64)
    return [
        ("exp", [(1 << 22,)], lambda x: {"x": x}, torch.exp, "Exp", {}),
        ("tanh", [(1 << 22,)], lambda x: {"x": x}, torch.tanh, "Tanh", {}),
        ("softmax", [rows], lambda x: {"x": x}, lambda x: x.softmax(-1), "Softmax", {}),
        (
            "layer_norm",
            [rows, vector, vector],
            lambda x, w, b: {"x": x, "weight": w, "bias": b},
            lambda x, w, b: functional.layer_norm(x, vector, w, b),
            "LayerNormalization",
            {},
        ),
        (
            "rms_norm",
            [rows, vector],
            lambda x, w: {"x": x, "weight": w, "eps": 1e-5},
            lambda x, w: functional.rms_norm(x, vector, w, 1e-5),
            "RMSNormalization",
            {},
        ),
        ("sum", [(1 << 22,)], lambda x: {"x": x}, torch.sum, "ReduceSum", {}),
        ("matmul", [(1024, 1024)] * 2, lambda a, b: {"x": a, "other": b}, torch.matmul, "MatMul", {}),
        (
            "scaled_dot_product_attention",
            [heads] * 3,
            lambda q, k, v: {"x": q, "key": k, "value": v, "is_causal": True},
            lambda q, k, v: functional.scaled_dot_product_attention(q, k, v, is_causal=True),
            "Attention",
            {"is_causal": 1},
        ),
    ]


def time_kernels(threads):
    from functools import partial

    import numpy as np
    import torch

    import opgold

    torch.set_num_threads(threads)
    random, rows = np.random.default_rng(0), []
    for op, shapes, arguments, in_torch, node, attributes in workloads():
        arrays = [random.standard_normal(shape, np.float32) for shape in shapes]
        if (
            op == "sum"
        ):  # A long sum of real numbers has too wide an interval to check; that of small integers has none.
            arrays = [np.rint(arrays[0])]
        ours = partial(opgold.evaluate, op, backend="cpu", **arguments(*arrays))
        opgold.assert_conforms(op, ours(), **arguments(*arrays))
        contenders = {
            "cpu": ours,
            "torch": partial(in_torch, *map(torch.from_numpy, arrays)),
            "onnx": onnx_runner(node, arrays, threads, **attributes),
        }
        rows.append({"op": op, "shape": "×".join(map(str, shapes[0])), **race(contenders)})
    return rows


def time_judging():
    import numpy as np

    import opgold

    x = np.random.default_rng(0).standard_normal((4096, 1024), np.float32)
    got = opgold.evaluate("softmax", x, backend="cpu")

    def by_hand():
        wide = x.astype(np.float64)
        e = np.exp(wide - wide.max(-1, keepdims=True))
        np.testing.assert_allclose(got, e / e.sum(-1, keepdims=True), rtol=1e-5)

    return race({"ours": lambda: opgold.assert_conforms("softmax", got, x), "peer": by_hand}, burst=2)


def time_start_up():
    def command(*words):
        # PyTorch's bytecode was cached when it was installed. A checkout's must be too.
        settings = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}
        return lambda: subprocess.run([sys.executable, *words], env=settings, check=True, capture_output=True)

    importing = command("-c", "import torch.testing._internal.common_methods_invocations")
    return race({"ours": command("-m", "opgold", "check", "op", "softmax"), "peer": importing}, rounds=3, burst=1)


def in_fresh_process(threads, *task):
    """Libraries read their thread and allocator settings as they load."""
    settings = {**os.environ, **ALLOCATOR, **dict.fromkeys(THREAD_SETTINGS, str(threads))}
    command = [sys.executable, __file__, "--part", *task]
    return json.loads(subprocess.run(command, env=settings, check=True, stdout=subprocess.PIPE).stdout)


def kernel_table(threads):
    rows = in_fresh_process(threads, "kernels", str(threads))
    yield f"\n## f32 kernels on {threads} thread{'s' * (threads > 1)}\n"
    yield "| Op | Shape | `cpu` ms | PyTorch ms | ONNX Runtime ms | × PyTorch | × ONNX Runtime |"
    yield "|---|---|--:|--:|--:|--:|--:|"
    for row in rows:
        times = " | ".join(f"{row[name] * 1000:.2f}" for name in ("cpu", "torch", "onnx"))
        ratios = " | ".join(f"{row[name] / row['cpu']:.2f}" for name in ("torch", "onnx"))
        yield f"| {row['op']} | {row['shape']} | {times} | {ratios} |"
    means = " | ".join(f"**{geometric_mean(r[name] / r['cpu'] for r in rows):.2f}**" for name in ("torch", "onnx"))
    yield f"| geometric mean | | | | | {means} |"


def processor():
    from llvmlite import binding

    return f"{os.cpu_count()} cores of {binding.get_host_cpu_name()} ({platform.machine()})"


def report():
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numba", "numpy", "torch", "onnxruntime"))
    yield "# CPU benchmark\n"
    yield f"Written by `make benchmark` on {processor()}, with Python {platform.python_version()}, {libraries}."
    yield "Contenders take turns in one process with equal threads, and each time is a median that includes allocating"
    yield "the output. `cpu` is called through `opgold.evaluate`, and the oracle passed each of its results first."
    yield "Attention is causal. A ratio above 1 means that `cpu` is faster."
    for threads in sorted({1, os.cpu_count()}):
        yield from kernel_table(threads)
    yield "\n## The oracle\n"
    yield "| Task | Seconds | Beside | Seconds | Share of its time |"
    yield "|---|--:|---|--:|--:|"
    for task, peer, times in (
        ("Judging a 4096×1024 f32 softmax", "a float64 formula and `assert_allclose`", in_fresh_process(1, "judging")),
        ("`opgold check op softmax`, warm", "importing PyTorch's OpInfo", time_start_up()),
    ):
        yield f"| {task} | {times['ours']:.3f} | {peer} | {times['peer']:.3f} | {times['ours'] / times['peer']:.2f} |"


if __name__ == "__main__":
    if sys.argv[1:2] == ["--part"]:
        print(json.dumps(time_judging() if sys.argv[2] == "judging" else time_kernels(int(sys.argv[3]))))
    else:
        text = "\n".join(report()) + "\n"
        print(text)
        for path in sys.argv[1:2]:
            Path(path).write_text(text, encoding="utf-8")
