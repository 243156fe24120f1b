"""Show that a program's time is linear in its instructions, and that its memory follows the slots that are live.

Usage: python benchmarks/programs.py [REPORT.md]
"""

import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np

import opgold

LENGTHS = (100, 1_000, 10_000)
LIVE_SLOTS = (1, 8, 64)
ROUNDS = 3
SLOT_ELEMENTS = 1 << 16


def chain(length, elements, live=1):
    """Each instruction writes a new slot, from the last one and from the one `live` steps back."""
    instructions = [{"op": "maximum", "inputs": [n, max(n + 1 - live, 0)], "outputs": [n + 1]} for n in range(length)]
    inputs = {0: {"dtype": "f32", "shape": [elements]}}
    return opgold.Program({"format": 1, "inputs": inputs, "instructions": instructions, "outputs": [length]})


def least_seconds(task):
    """Of this process's own CPU time, which other work on the machine disturbs least."""
    times = []
    for _ in range(ROUNDS):
        start = time.process_time()
        task()
        times.append(time.process_time() - start)
    return min(times)


def time_row(length, folder):
    program, path, inputs = chain(length, 16), folder / "chain.yaml", [np.ones(16, np.float32)]
    program.save(path)
    tasks = [lambda: opgold.Program.load(path), lambda: program.run(inputs), lambda: program.run(inputs, "cpu")]
    return f"| {length:,} | " + " | ".join(f"{1e6 * least_seconds(task) / length:.0f}" for task in tasks) + " |"


def peak_slots(length, live):
    program, x = chain(length, SLOT_ELEMENTS, live), np.ones(SLOT_ELEMENTS, np.float32)
    tracemalloc.start()
    program.run([x], "cpu")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / x.nbytes


def report():
    for backend in ("reference", "cpu"):
        chain(2, SLOT_ELEMENTS).run([np.ones(SLOT_ELEMENTS, np.float32)], backend)
    yield "# Programs: time and memory\n\n`python benchmarks/programs.py` makes this page, from chains of `maximum`.\n"
    yield f"Microseconds of CPU time for each instruction, on 16 elements. Each is the least of {ROUNDS} runs.\n"
    yield "| Instructions | Load YAML and check | Run on `reference` | Run on `cpu` |\n|---:|---:|---:|---:|"
    with tempfile.TemporaryDirectory() as folder:
        yield from (time_row(length, Path(folder)) for length in LENGTHS)
    yield f"\nPeak memory of a run on `cpu`, by tracemalloc, in slots of {SLOT_ELEMENTS * 4 >> 10} KiB.\n"
    yield "| Instructions | " + " | ".join(f"{live} live" for live in LIVE_SLOTS) + " |\n|---:|---:|---:|---:|"
    for length in LENGTHS:
        yield f"| {length:,} | " + " | ".join(f"{peak_slots(length, live):.1f}" for live in LIVE_SLOTS) + " |"


if __name__ == "__main__":
    text = "\n".join(report()) + "\n"
    print(text)
    if sys.argv[1:]:
        Path(sys.argv[1]).write_text(text, encoding="utf-8")
