"""burn's random integers, judged as the core's random ops are."""

import numpy as np

from opgold.oracle.judging.ops.random import (
    FINEST_SLACK,
    MOST_DEVIATIONS,
    jitter,
    require_possible,
    require_whole_and_uniform,
)
from opgold.oracle.judging.ops.uniformity import require_uniform
from opgold.oracle.judging.several_answers import Judging, equivalence
from opgold.spec.dtypes import Array


def _require_steps(below: Array, through: Array) -> None:
    """Each draw is given by the distribution function on both sides of it."""
    require_uniform(below + jitter(below.shape) * (through - below), FINEST_SLACK)


@equivalence
def burn_distribution(answer: Judging) -> list[Array]:
    from scipy.special import ndtr  # SciPy is slow to import.

    call, (got,) = answer.call, answer.got
    y, chance, mean, std = got.astype(np.float64), call["probability"], call["mean"], call["std"]
    if call["distribution"] == "bernoulli":
        require_possible(got, (y == 0) & (chance < 1) | (y == 1) & (chance > 0), f"a draw with probability {chance}")
        _require_steps((1 - chance) * y, 1 - chance * (1 - y))
    elif call["distribution"] == "normal":
        ends = np.trunc(mean + MOST_DEVIATIONS * std * np.array([-1, 1]))
        require_possible(got, (y >= ends[0]) & (y <= ends[1]), f"within {MOST_DEVIATIONS} deviations")
        if std:
            _require_steps(ndtr((y - (y <= 0) - mean) / std), ndtr((y + (y >= 0) - mean) / std))
    else:
        require_whole_and_uniform(got, int(call["low"]), int(call["high"]) - 1)
    return answer.reference
