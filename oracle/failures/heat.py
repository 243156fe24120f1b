"""Where in an output the wrong elements lie, on a grid that is small enough for a report."""

from dataclasses import dataclass

import numpy as np

from opgold.spec.dtypes import Array

MOST_ROWS, MOST_COLUMNS = 24, 64


@dataclass
class HeatMap:
    """A row of the output runs along its last axis. A cell covers a run of rows and a run of columns."""

    case: str
    shape: list[int]
    wrong: int
    rows: list[str]  # A digit for each cell: the ninths of its elements that are wrong, rounded up.


def heat_map(case: str, wrong: Array) -> HeatMap:
    counts = wrong.reshape(-1, wrong.shape[-1] if wrong.ndim else 1).astype(np.int64)
    sizes = []
    for axis, most in enumerate((MOST_ROWS, MOST_COLUMNS)):
        length = counts.shape[axis]
        edges = np.arange(min(length, most) + 1) * length // min(length, most)
        counts = np.add.reduceat(counts, edges[:-1], axis)
        sizes.append(np.diff(edges))
    ninths = -(-9 * counts // np.outer(*sizes))
    return HeatMap(case, list(wrong.shape), int(wrong.sum()), ["".join(map(str, row)) for row in ninths])
