"""Time one kernel as a Python backend and through `exec:`, and weigh `golden verify` at two sizes.

Usage: python benchmarks/exchange.py [REPORT.md] [--only speed|memory]

This file is also the backend: `softmax` for a Python worker, and `--serve` for the `exec:` protocol.
"""

import argparse
import json
import os
import platform
import shlex
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from statistics import median

import numpy as np

ROUNDS = 7
DTYPES = {"f16": np.float16, "f32": np.float32, "f64": np.float64}
BACKENDS = {"python": __file__, "exec": "exec:" + shlex.join([sys.executable, __file__, "--serve"])}
SELECTION = ["op", "softmax", "cast", "add", "concat", "topk", "--depth", "quick"]


@np.errstate(all="ignore")
def softmax(x, dim, dtype):
    if dtype is not None:
        raise NotImplementedError("it takes no dtype")
    wide = x.astype(np.promote_types(x.dtype, np.float32))
    e = np.exp(wide - wide.max(dim, keepdims=True, initial=-np.inf))
    return (e / e.sum(dim, keepdims=True)).astype(x.dtype)


def serve():
    requests, replies = sys.stdin.buffer, sys.stdout.buffer
    for line in requests:
        request = json.loads(line)
        (x,) = request["inputs"]
        dtype = np.dtype(DTYPES[x["dtype"]])
        strides = [stride * dtype.itemsize for stride in x["strides"]]
        view = np.ndarray(x["shape"], dtype, requests.read(x["bytes"]), x["offset"] * dtype.itemsize, strides)
        try:
            y = softmax(view, **request["attrs"])
            reply, data = {"outputs": [{"dtype": x["dtype"], "shape": y.shape, "bytes": y.nbytes}]}, y.tobytes()
        except NotImplementedError as error:
            reply, data = {"unsupported": str(error)}, b""
        replies.write(json.dumps(reply).encode() + b"\n" + data)
        replies.flush()


def rates(cases, contenders):
    """Median cases a second. The contenders take turns."""
    seconds = {name: [] for name in contenders}
    for _ in range(ROUNDS):
        for name, run in contenders.items():
            start = time.perf_counter()
            run()
            seconds[name].append(time.perf_counter() - start)
    python, through_exec = (cases / median(seconds[name]) for name in BACKENDS)
    return f"{cases:,} | {python:,.0f} | {through_exec:,.0f} | {through_exec / python:.2f}"


def speed():
    import opgold
    from opgold.oracle.cases.case import build
    from opgold.oracle.cases.plan.planner import plan
    from opgold.oracle.running.hosts import Worker

    def check(backend):
        report = opgold.check(backend, ["softmax"], list(DTYPES))
        assert report.ok, report
        return report.summary

    (counts,) = {tuple(check(backend).values()) for backend in BACKENDS.values()}  # Both give the same verdicts.
    yield "| What is timed | Cases | Python backend, cases/s | `exec:`, cases/s | Ratio |\n|---|---|---|---|---|"
    whole = {name: lambda backend=backend: check(backend) for name, backend in BACKENDS.items()}
    yield f"| The whole check, with start-up and judging | {rates(sum(counts), whole)} |"
    cases = [build(recipe) for dtype in DTYPES for recipe in plan("softmax", dtype, "standard", 0)]
    with closing(Worker(BACKENDS["python"], 60, print)) as one, closing(Worker(BACKENDS["exec"], 60, print)) as other:
        for label, most in (("all cases", np.inf), ("cases of up to 100 elements", 100)):
            own = [case for case in cases if case.recipe.elements <= most]
            asking = {"python": lambda own=own: one.ask(own), "exec": lambda own=own: other.ask(own)}
            yield f"| Asking alone, {label} | {rates(len(own), asking)} |"


def peak_mib(*words):
    process = subprocess.Popen([sys.executable, "-m", "opgold", "golden", *words], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, words
    return usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def memory():
    yield "| Cases | Golden folder, MiB | Its manifest, MiB | Peak resident memory, MiB |\n|---|---|---|---|"
    for shard in ("1/10", "1/1"):
        with tempfile.TemporaryDirectory() as root:
            folder, outputs = Path(root, "set"), Path(root, "outputs")
            peak_mib("write", *SELECTION, "--shard", shard, "--out", folder)
            peak_mib("run", folder, "--backend", "reference", "--out", outputs)
            sizes = {path.name: path.stat().st_size / 2**20 for path in folder.iterdir()}
            cases, peak = len(os.listdir(outputs)), peak_mib("verify", folder, outputs)
            yield f"| {cases:,} | {sum(sizes.values()):.1f} | {sizes['manifest.json']:.1f} | {peak:.1f} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("report", nargs="?", type=Path)
    parser.add_argument("--only", choices=["speed", "memory"])
    parser.add_argument("--serve", action="store_true")
    arguments = parser.parse_args()
    if arguments.serve:
        serve()
        return
    machine = f"{os.cpu_count()} cores of {platform.machine()}, Python {platform.python_version()}"
    lines = ["# The cost of exchanging tensors", "", f"`python benchmarks/exchange.py`, on {machine}."]
    # A child's peak counts its parent's memory when it starts, so this goes before opgold is loaded here.
    if arguments.only != "speed":
        method = f"`golden verify` on `{' '.join(SELECTION)}`, and on a tenth of it."
        lines += ["", "## Memory", "", method, "", *memory()]
    if arguments.only != "memory":
        method = f"One NumPy softmax on the standard cases of {', '.join(DTYPES)}. The median of {ROUNDS} rounds."
        lines += ["", "## Speed", "", method, "", *speed()]
    print(text := "\n".join(lines))
    if arguments.report:
        arguments.report.write_text(text + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
