"""Time `cpu` beside PyTorch and ONNX Runtime, its tiny calls beside NumPy, and the judge beside `assert_allclose`.

With a report to write, it judges every result, makes three runs on all cores and one on a single thread, and draws a
chart beside the report. Without, it prints one unjudged run, which suits work on a kernel.
"""

import argparse
import json
import os
import secrets
import subprocess
import sys
import time
from pathlib import Path

from chart import chart
from cpu_report import Result, backward_report, by_group, forward_report, kernel_table, on, summary, tiny_table

RUNS = 3
# The default allocator returns large blocks to the system, which makes a contender's time depend on page faults.
ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": str(1 << 30), "MALLOC_TRIM_THRESHOLD_": str(1 << 32)}
THREAD_SETTINGS = ("OPGOLD_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def in_fresh_process(threads, *tasks, **job):
    """Libraries read their thread and allocator settings as they load."""
    settings = {**os.environ, **ALLOCATOR, **dict.fromkeys(THREAD_SETTINGS, str(threads))}
    command = [sys.executable, Path(__file__).with_name("cpu_timing.py"), json.dumps({"tasks": tasks, **job})]
    return json.loads(subprocess.run(command, env=settings, check=True, stdout=subprocess.PIPE).stdout)


def results_of(options, threads, runs=1, judges=False):
    task, job = "backward" if options.backward else "kernels", {"seed": options.seed, "only": options.only}
    rows = [in_fresh_process(threads, task, judges=judges and not run, **job)[0] for run in range(runs)]
    if not rows[0]:
        sys.exit(f"no workload has one of the ops or groups {', '.join(options.only)}")
    times = [[row.pop("seconds") for row in own] for own in zip(*rows, strict=True)]
    return [Result(**row, runs=own) for row, own in zip(rows[0], times, strict=True)]


def warm_seconds(*words):
    # PyTorch's bytecode was cached when it was installed. A checkout's must be too.
    settings, times = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}, []
    for _ in range(2):
        start = time.perf_counter()
        subprocess.run([sys.executable, *words], env=settings, check=True, capture_output=True)
        times.append(time.perf_counter() - start)
    return min(times)


def write(path, lines):
    text = "\n".join(lines) + "\n"
    path.write_text(text, encoding="utf-8")
    return text


def publish(options):
    by_threads = {options.threads: results_of(options, options.threads, RUNS, judges=True)}
    if options.threads > 1:
        by_threads[1] = results_of(options, 1)
    if options.backward:
        return write(options.report, backward_report(by_threads))
    picture = options.report.with_suffix(".svg")
    title = f"The speed of cpu over PyTorch (bars) and ONNX Runtime (dots), on {on(options.threads)}"
    write(picture, chart(title, by_threads[options.threads]))
    start_up = {
        "ours": warm_seconds("-m", "opgold", "check", "op", "softmax"),
        "peer": warm_seconds("-c", "import torch.testing._internal.common_methods_invocations"),
    }
    tiny_calls, judging = in_fresh_process(1, "tiny", "judging")
    return write(options.report, forward_report(by_threads, options.seed, picture, tiny_calls, judging, start_up))


def trial(options):
    if options.only == ["tiny"]:
        return "\n".join(tiny_table(*in_fresh_process(1, "tiny")))
    results = results_of(options, options.threads)
    heading = f"Unjudged, on {on(options.threads)}, with --seed {options.seed}\n"
    return "\n".join([heading, *kernel_table(results), "", *summary({"All": results} | by_group(results))])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("report", nargs="?", type=Path, help="a Markdown file")
    parser.add_argument("--only", nargs="+", default=[], metavar="NAME", help="ops, or groups of workloads, or `tiny`")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10_000), help="of the drawn shapes")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--backward", action="store_true", help="time backward ops, beside PyTorch's autograd")
    options = parser.parse_args()
    if options.report and options.report.suffix != ".md":
        parser.error(f"the report must be a .md file, but is {options.report}; --only chooses ops")
    print((publish if options.report else trial)(options))
