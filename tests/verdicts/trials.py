"""Trials and their cache. A trial is one problem on one draw of data, with all its results.

for label, op, args, kwargs, results, faulty in trials(1, problems=["matmul"], dtypes=["f32"]):
    opgold.expect(op, *args, **kwargs).assert_conforms(results["PyTorch"])
"""

import pickle
from itertools import product
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

from .data import KINDS
from .problems import BY_NAME, PROBLEMS

CACHE = Path("build/verdicts")
DTYPE_NAMES = ("f32", "f16", "bf16")


class Label(NamedTuple):
    problem: str
    length: int
    data: str
    dtype: str

    def __str__(self):
        return " ".join(map(str, self))


class Trial(NamedTuple):
    inputs: tuple
    truth: tuple  # In float64.
    outputs: dict  # By the name of a style or a fault.
    faulty: frozenset
    close: dict  # Whether `assert_close` passes each.
    within_twice: dict  # Whether its error is at most twice plain PyTorch's.


def labels(problems=None, data=None, dtypes=None, one_in=1):
    every = (
        Label(problem.name, length, kind, dtype)
        for kind, dtype, problem in product(data or KINDS, dtypes or DTYPE_NAMES, PROBLEMS)
        for length in problem.lengths
        if not problems or problem.name in problems
    )
    return [label for label in every if crc32(str(label).encode()) % one_in == 0]


def trial(label, seed, cache=CACHE):
    path = Path(cache, f"seed-{seed}", f"{label}.pickle".replace(" ", "-"))
    if not path.exists():
        from .making import made  # Reading the cache should not wait for PyTorch to load.

        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(".part")
        unfinished.write_bytes(pickle.dumps(made(label, seed)))
        unfinished.replace(path)
    return Trial(**pickle.loads(path.read_bytes()))


def trials(seed, cache=CACHE, **selection):
    """Yields (label, op or function, args, kwargs, results by name, names of the faulty ones). See `labels`."""
    for label in labels(**selection):
        if (each := trial(label, seed, cache)).outputs:
            results = {name: outputs if len(outputs) > 1 else outputs[0] for name, outputs in each.outputs.items()}
            yield label, *BY_NAME[label.problem].call(each.inputs), results, each.faulty
