"""burn's random tensors and pooling indices, judged as the core's are."""

from dataclasses import replace

import numpy as np

from opgold.oracle.judging.ops.pool import any_nan_of_the_window
from opgold.oracle.judging.ops.random import (
    FINEST_SLACK,
    MOST_DEVIATIONS,
    jitter,
    normal_sample,
    require_possible,
    require_whole_and_uniform,
    uniform_sample,
)
from opgold.oracle.judging.ops.uniformity import require_uniform
from opgold.oracle.judging.several_answers import Judging, equivalence
from opgold.spec.dtypes import Array
from opgold.spec.rules.ops.burn_modules import with_listed_windows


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
    elif call.dtype.inexact:
        sample = normal_sample if call["distribution"] == "normal" else uniform_sample
        sample(answer._replace(call=replace(call, args=call.args | {"stddev": std})))
    elif call["distribution"] == "normal":
        ends = np.trunc(mean + MOST_DEVIATIONS * std * np.array([-1, 1]))
        require_possible(got, (y >= ends[0]) & (y <= ends[1]), f"within {MOST_DEVIATIONS} deviations")
        if std:
            _require_steps(ndtr((y - (y <= 0) - mean) / std), ndtr((y + (y >= 0) - mean) / std))
    else:
        require_whole_and_uniform(got, int(call["low"]), int(call["high"]) - 1)
    return answer.reference


@equivalence
def any_nan_on_one_axis(answer: Judging, x: str) -> list[Array]:
    return any_nan_of_the_window(answer._replace(call=with_listed_windows(answer.call)), x)
