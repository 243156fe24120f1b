"""Gradients whose rows need a sum or two before any element is known, as those of softmax and the norms do.

A CPU thread takes a whole row, which stays in its cache from the sums to the results.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from opgold.fast.algorithms import rows
from opgold.fast.core.arguments import Stored
from opgold.fast.core.device import Device, Scalar
from opgold.fast.core.tensor import Tensor
from opgold.fast.scalar.primitives import add_product, like, scalar, select

# Sums along a row go in blocks, which keeps long ones accurate.
BLOCK = 4096
# Sums down the columns go in runs of rows. Only the shape decides their length, so threads change no bit.
RUNS, SHORTEST_RUN, LONGEST_RUN = 64, 16, 256


class RowGradient(NamedTuple):
    """The gradient is `finish(grad, y, total)`, where the total is a row's sum of `term(grad, y)`."""

    term: Scalar
    finish: Scalar


@cache
def _row_finisher(program: RowGradient, decode: Scalar, encode: Scalar) -> Scalar:
    term, finish = program

    @scalar
    def finish_row(row: int, out: Any, grad: Any, y: Any) -> None:
        length, total = grad.shape[1], like(decode(grad[row, 0]), 0)
        for first in range(0, length, BLOCK):
            part = like(total, 0)
            for j in range(first, min(first + BLOCK, length)):
                i = np.uint64(j)
                part = add_product(part, term(decode(grad[row, i]), decode(y[row, i])), 1)
            total += part
        for k in range(length):
            out[row, k] = encode(finish(decode(grad[row, k]), decode(y[row, k]), total))

    return finish_row


def along_axis(device: Device, program: RowGradient, grad: Tensor, y: Tensor) -> Tensor:
    """Along the middle axis of [outer, length, inner]. Both have one dtype, and are not empty."""
    outer, length, inner = grad.shape
    if inner > 1 or not device.is_host:
        totals = rows.total(device, device.map(program.term, grad, y, dtype=grad.dtype.compute), (1,))
        return device.map(program.finish, grad, y, totals)
    out, inputs = device.empty((outer, length), grad.dtype), [Stored(each.select(2, 0)) for each in (grad, y)]
    device.each(_row_finisher(program, *device.codec(grad.dtype)), outer, [Stored(out)], *inputs, work=2 * length)
    return out


@cache
def _run_normalizer(decode: Scalar, encode: Scalar) -> Scalar:
    @scalar
    def finish_row(row: int, out: Any, grad: Any, x: Any, weight: Any, mean: Any, rstd: Any, centred: int) -> None:
        length, zero = x.shape[1], like(rstd, 0)
        plain = along = zero
        for first in range(0, length, BLOCK):
            plain_part = along_part = zero
            for j in range(first, min(first + BLOCK, length)):
                i = np.uint64(j)
                scaled = decode(grad[row, i]) * weight[i]
                plain_part = add_product(plain_part, scaled, 1)
                along_part = add_product(along_part, scaled, (decode(x[row, i]) - mean) * rstd)
            plain, along = plain + plain_part, along + along_part
        plain, along = select(centred != 0, plain / like(zero, length), zero), along / like(zero, length)
        for k in range(length):
            normed = (decode(x[row, k]) - mean) * rstd
            out[row, k] = encode(rstd * (decode(grad[row, k]) * weight[k] - plain - normed * along))

    @scalar
    def finish_run(
        run: int, of_x: Any, of_weight: Any, of_bias: Any, grad: Any, x: Any, vectors: Any, height: int, centred: int
    ) -> None:
        """A gradient that is not wanted has no columns."""
        weight, means, rstds = vectors
        for i in range(of_weight.shape[1]):
            of_weight[run, i] = 0
        for i in range(of_bias.shape[1]):
            of_bias[run, i] = 0
        for place in range(run * height, min((run + 1) * height, len(x))):
            row = np.uint64(place)
            mean, rstd = means[row], rstds[row]
            if of_x.shape[1]:
                finish_row(row, of_x, grad, x, weight, mean, rstd, centred)
            for i in range(of_weight.shape[1]):
                of_weight[run, i] += decode(grad[row, i]) * ((decode(x[row, i]) - mean) * rstd)
            for i in range(of_bias.shape[1]):
                of_bias[run, i] += decode(grad[row, i])

    return finish_run


def of_norm(
    device: Device, wanted: list[str], grad: Tensor, x: Tensor, weight: Tensor | None, mean: Tensor | None, rstd: Tensor
) -> list[Tensor]:
    """The wanted ones of `x`, `weight` and `bias`, for the rows of a matrix that is not empty."""
    (count, length), compute = x.shape, x.dtype.compute
    height = min(max(count // RUNS, SHORTEST_RUN), LONGEST_RUN)
    runs = -(-count // height)
    of_x = device.empty((count, length * ("x" in wanted)), x.dtype)
    sums = {name: device.empty((runs, length * (name in wanted)), compute) for name in ("weight", "bias")}
    given = weight or device.full((length,), 1, compute), mean or device.full((count,), 0, compute), rstd
    vectors = [device.reshape(device.cast(each, compute), (each.size,)) for each in given]
    inputs = Stored(grad), Stored(x), vectors, height, mean is not None
    function = _run_normalizer(*device.codec(x.dtype))
    device.each(function, runs, [Stored(of_x), *sums.values()], *inputs, work=2 * height * length)
    return [of_x if name == "x" else rows.total(device, sums[name], (0,)) for name in wanted]
