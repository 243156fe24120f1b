"""Attention over many sequences. Those of similar lengths are padded to one shape, and run as one batch.

A padded query repeats a real one, and a padded key is never seen. So padding changes no interval.
"""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from math import prod
from typing import NamedTuple

import numpy as np

from opgold.reference.arithmetic.allowances import MEASURED_PARTS
from opgold.reference.arithmetic.ball import Ball
from opgold.reference.arithmetic.estimates.products import CHUNKS
from opgold.reference.arithmetic.estimates.sums import SHORT
from opgold.reference.arithmetic.real import Real
from opgold.reference.ops.attention.dot_product import Attended, Positions, Scales, attend
from opgold.spec.call import Call
from opgold.spec.dtypes import Array, Shape
from opgold.spec.rules.ops.attention import returns_lse

# Work is counted in scores. A score costs as much as this many elements of the operands.
ELEMENTS_PER_SCORE = 6
# The fixed cost of a batch, and the most work that fits the cache.
BATCH_OVERHEAD, MOST_WORK = 1 << 11, 1 << 15


class Span(NamedTuple):
    """A sequence."""

    row: int  # In the batch of queries.
    queries: slice
    keys: int
    first_query: int  # Its position among the keys.


class Batch(NamedTuple):
    """Each array has a row for each of its sequences."""

    numbers: list[int]  # Of the sequences.
    rows: Array
    queries: Array  # Indices in those rows.
    keys: Array  # Counted from each sequence's first key.
    positions: Positions


def gathered(array: Array, rows: Array, indices: Array) -> Array:
    """From [batch, heads, length, width]. The padding of a sequence without keys may lie past the end."""
    heads, indices = np.arange(array.shape[1])[:, None], np.minimum(indices, array.shape[2] - 1)
    return array[rows[..., None], heads, indices[:, None]]


def _similar(spans: list[Span], kind: Callable[[int], int], work: Callable[[int, int], int]) -> Iterator[list[int]]:
    """Groups of sequences of one kind, in which the padding costs less than a further batch would."""
    shapes = sorted((own.keys, own.queries.stop - own.queries.start, number) for number, own in enumerate(spans))
    group, most_queries, most_keys = list[int](), 0, 0
    for keys, queries, number in shapes:
        if not queries:
            continue
        together = (len(group) + 1) * work(max(most_queries, queries), keys)
        apart = len(group) * work(most_queries, most_keys) + work(queries, keys) + BATCH_OVERHEAD
        if group and (together > min(apart, MOST_WORK) or kind(keys) != kind(most_keys)):
            yield group
            group, most_queries = [], 0
        group.append(number)
        most_queries, most_keys = max(most_queries, queries), keys
    if group:
        yield group


def _padded(spans: list[Span], numbers: list[int], sinks: int, parts: int) -> Batch:
    """Some errors depend on the sums over equal `parts` of a row, so each key stays in the part that it is in."""
    fields = [(row, own.start, own.stop - own.start, *rest) for row, own, *rest in map(spans.__getitem__, numbers)]
    rows, starts, queries, keys, firsts = np.array(fields).T[..., None]
    fewest, most = spans[numbers[0]].keys + sinks, spans[numbers[-1]].keys + sinks
    columns = most if fewest == most else -(-most // parts) * parts
    edges = np.arange(columns - sinks + 1) * (keys + sinks) // max(columns, 1)
    query, key = np.minimum(np.arange(queries.max()), queries - 1), edges[:, :-1]
    is_real = None if fewest == most else (edges[:, 1:] > key)[:, None, None]
    key = np.minimum(key, np.maximum(keys - 1, 0))
    positions = Positions((firsts + query)[:, None, :, None], key[:, None, None], is_real)
    return Batch(numbers, rows, starts + query, key, positions)


def _batches(call: Call, x: Real, spans: list[Span], kv_heads: int, sinks: int, in_parts: bool) -> Iterator[Batch]:
    heads = x.shape[1]
    widths = x.shape[3] + call.outputs[0].size // max(prod(x.shape[:3]), 1)

    def work(queries: int, keys: int) -> int:
        return heads * queries * keys + (heads * queries + kv_heads * keys) * widths // ELEMENTS_PER_SCORE

    def kind(keys: int) -> int:
        """The noise of a long row depends on the pattern of its terms, which padding would break."""
        is_long = x.model.numbers.sources and keys + sinks > SHORT
        return keys if is_long else in_parts and keys + sinks > MEASURED_PARTS

    for numbers in _similar(spans, kind, work):
        is_split = in_parts and spans[numbers[0]].keys + sinks > MEASURED_PARTS
        yield _padded(spans, numbers, sinks, MEASURED_PARTS if is_split else CHUNKS)


def attend_each(
    call: Call,
    x: Real,
    spans: list[Span],
    kv_heads: int,
    read: Callable[[Batch], tuple[Real, Real, Ball | None]],
    scales: Scales,
    sink: Real | None,
    in_parts: bool = False,
) -> Attended:
    """`x` is [batch, heads, length, width], and `read` gives a batch's keys, values and mask.

    Whatever `read` computes has four axes, of which the first is the batch's. The results have the outputs' shapes.
    """
    sinks = int(sink is not None or bool(call.args.get("smooth_softmax")))
    batches = list(_batches(call, x, spans, kv_heads, sinks, in_parts))
    heads_first = len(call.outputs[0].shape) == 4

    def attended(batch: Batch) -> Attended:
        queries = x.move(lambda array: gathered(array, batch.rows, batch.queries))
        sources, members = x.model.numbers.sources, np.arange(len(batch.numbers)).reshape(-1, 1, 1, 1)
        with sources.apart(members) if sources and len(members) > 1 else nullcontext():
            return attend(call, queries, *read(batch), scales, sink, batch.positions, in_parts)

    def joined(parts: list[Real], shape: Shape) -> Real:
        def put(*arrays: Array) -> Array:
            whole = np.empty((x.shape[0], x.shape[2], x.shape[1], *arrays[0].shape[3:]), arrays[0].dtype)
            for batch, array in zip(batches, arrays, strict=True):
                whole[batch.rows, batch.queries] = array.swapaxes(1, 2)
            return np.ascontiguousarray(whole.swapaxes(1, 2)) if heads_first else whole.reshape(shape)

        return Real.merge(put, parts) if parts else Real.of(x.model, np.zeros(shape))

    results = list(map(attended, batches))
    lse = joined([lse for _, lse in results if lse], call.outputs[-1].shape) if returns_lse(call) else None
    return Attended(joined([y for y, _ in results], call.outputs[0].shape), lse)
