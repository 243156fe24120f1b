"""Positions, and the tables that they index."""

import numpy as np

from opgold.oracle.cases.data.makers import Wanted, maker
from opgold.oracle.cases.data.sequences import spoiled
from opgold.spec.dtypes import Array


@maker
def table_entries(wanted: Wanted) -> Array:
    return wanted.draws.uniform(-1, 1, wanted.shape)


@maker
def token_positions(wanted: Wanted) -> Array:
    """Up to a table's last row. Without a table, some are negative, past 16-bit floats' integers or past 100,000."""
    call, draws = wanted.call, wanted.draws
    if table := next((call.shape(name) for name in ("cos", "rope_cos") if name in call.args), ()):
        # A sequence runs on from where `seqlens` starts it.
        last = max(table[0] - (call.shape("x")[0] if wanted.name == "seqlens" else 1), 0)
        positions = draws.integers(0, last, wanted.shape)
        positions.flat[0] = last
        return spoiled(wanted, positions, table[0])
    positions = draws.integers(0, 2**40, wanted.shape) % draws.among(np.array([8, 300, 20_000]), wanted.shape)
    positions.flat[::3] += 100_001 + 31_000 * (positions.flat[::3] % 2)
    if wanted.name == "position_ids":
        positions.flat[1::4] *= -1
    return positions
