"""Rules for caches that are kept in pages."""

from collections.abc import Callable, Iterator
from math import prod
from typing import Any, NamedTuple

import numpy as np

from opgold.spec.call import Call
from opgold.spec.dtypes import Array, Shape
from opgold.spec.errors import DataError, ShapeError
from opgold.spec.regions import ALL, Region, grouped, volume, whole, with_cut
from opgold.spec.rules import constraints, mixing, shapes
from opgold.spec.rules.constraints import same_dtype, same_or_compute_dtype
from opgold.spec.rules.mixing import Mixing, Part, cut_by
from opgold.spec.rules.named_axes import require_axes, require_divisor
from opgold.spec.rules.ops.attention import require_cache_dtypes
from opgold.spec.rules.sequences import spans

NO_SLOT = -1


class Reader(NamedTuple):
    """Queries that read the same slots."""

    queries: slice
    slots: Array  # Counted through all the pages.
    first_query: int  # Its position among those slots.


def is_latent(call: Call) -> bool:
    return "q_pe" in call.args


def pools(call: Call) -> tuple[str, str]:
    """The two parameters that hold pages."""
    return ("ckv_pages", "kpe_pages") if is_latent(call) else ("key_pages", "value_pages")


def pool_scales(call: Call) -> tuple[str, str]:
    return ("ckv_scale", "kpe_scale") if is_latent(call) else ("k_scale", "v_scale")


def pool_shape(call: Call) -> Shape:
    """How many pages there are, and their size."""
    return call.shape(pools(call)[0])[:2]


def readers(call: Call, read: Callable[[str], Array]) -> Iterator[Reader]:
    """In the order of the queries. `read` gives the values of an integer tensor."""
    if "indices" in call.args:
        for token, row in enumerate(read("indices")):
            yield Reader(slice(token, token + 1), (slots := row[row != NO_SLOT]), len(slots) - 1)
        return
    table, lengths, size = read("block_table"), read("seq_lens").tolist(), pool_shape(call)[1]
    offsets = range(len(lengths) + 1) if call["cu_seqlens_q"] is None else read("cu_seqlens_q").tolist()
    held = call.placement.get("queries", slice(0, call.shape("x")[0]))
    for number, length in enumerate(lengths):
        start, stop = max(offsets[number], held.start), min(offsets[number + 1], held.stop)
        if start < stop:
            page, slot = np.divmod(np.arange(length), size)
            slots = table[number, page].astype(np.int64) * size + slot
            yield Reader(slice(start - held.start, stop - held.start), slots, length - offsets[number + 1] + start)


def _check_pools(call: Call, heads: int) -> None:
    if not pool_shape(call)[1]:
        raise ShapeError(call.name, pools(call)[0], "must have pages of at least one slot")
    require_cache_dtypes(call, *pools(call))
    same_or_compute_dtype(call, *pool_scales(call))
    for scale in pool_scales(call):
        require_axes(call, scale, (), (1,), (heads,))


def _check_choice(call: Call, tokens: int) -> None:
    """The tensors that say which slots each query reads."""
    if "indices" in call.args:
        require_axes(call, "indices", (tokens, "count"))
        return
    sequences, _ = require_axes(call, "block_table", ("sequences", "pages"))
    require_axes(call, "seq_lens", (sequences,))
    require_axes(call, "cu_seqlens_q", (sequences + 1,))
    if call["cu_seqlens_q"] is None and tokens != sequences:
        rule = f"must have one token for each of {sequences} sequences unless cu_seqlens_q is given, but has {tokens}"
        raise ShapeError(call.name, "x", rule)


@shapes.rule
def attended_over_pages(call: Call) -> Shape:
    tokens, heads, width = require_axes(call, "x", ("tokens", "heads", "width"))
    if is_latent(call):
        same_dtype(call, "x", "q_pe")
        turned = require_axes(call, "q_pe", (tokens, heads, "rotary width"))[-1]
        *pages, value_width = require_axes(call, "ckv_pages", ("pages", "page size", width))
        require_axes(call, "kpe_pages", (*pages, turned))
        kv_heads = 1
    else:
        *pages, kv_heads, _ = require_axes(call, "key_pages", ("pages", "page size", "key heads", width))
        value_width = require_axes(call, "value_pages", (*pages, kv_heads, "width"))[-1]
        require_divisor(call, "key_pages", "heads", kv_heads, heads)
        require_axes(call, "q_scale", (), (1,), (heads,))
        require_axes(call, "head_sink", (heads,))
        same_or_compute_dtype(call, "q_scale", "head_sink")
    _check_pools(call, kv_heads)
    _check_choice(call, tokens)
    return tokens, heads, value_width


@constraints.rule
def rows_fit_pages(call: Call) -> None:
    tokens, *row = require_axes(call, "x", ("tokens", "key heads", "width"), ("tokens", "width"))
    value_width = require_axes(call, "value", (tokens, *row[:-1], "width"))[-1]
    pages = require_axes(call, "key_pages", ("pages", "page size", *row))
    require_axes(call, "value_pages", (*pages[:-1], value_width))
    require_axes(call, "slot_mapping", (tokens,))
    _check_pools(call, prod(row[:-1]))


@constraints.rule
def page_tables_fit(call: Call) -> None:
    (pages, size), table, lengths = pool_shape(call), call["block_table"], call["seq_lens"].astype(np.int64)
    if call["cu_seqlens_q"] is not None:
        spans(call, "cu_seqlens_q", call["cu_seqlens_q"].tolist(), call.shape("x")[0])
    most = table.shape[1] * size
    if (wrong := lengths[(lengths < 0) | (lengths > most)]).size:
        rule = f"must be in [0, {most}], for {table.shape[1]} pages of {size} slots, but holds {wrong[0]}"
        raise DataError(call.name, "seq_lens", rule)
    in_use = np.arange(table.shape[1]) * size < lengths[:, None]
    if (places := np.argwhere(in_use & ((table < 0) | (table >= pages)))).size:
        rule = f"must name pages in [0, {pages}), but has {table[tuple(places[0])]} at {places[0].tolist()}"
        raise DataError(call.name, "block_table", rule)


@constraints.rule
def chosen_slots_fit(call: Call, name: str) -> None:
    slots, count = call[name].astype(np.int64), prod(pool_shape(call))
    if (wrong := slots[(slots < NO_SLOT) | (slots >= count)]).size:
        raise DataError(call.name, name, f"must be slots in [0, {count}), or -1 for none, but holds {wrong[0]}")


@constraints.rule
def distinct_slots(call: Call, name: str) -> None:
    slots = np.sort(call[name][call[name] != NO_SLOT])
    if (repeated := slots[1:][slots[1:] == slots[:-1]]).size:
        raise DataError(call.name, name, f"must not repeat a slot that is written, but repeats {repeated[0]}")


def _most_keys(call: Call) -> int:
    """That one query reads. A table is often far longer than any sequence, so known lengths come first."""
    if "indices" in call.args:
        return call.shape("indices")[1]
    if isinstance(lengths := call["seq_lens"], np.ndarray):
        return int(lengths.max(initial=0))
    return call.shape("block_table")[1] * pool_shape(call)[1]


def _some_queries(call: Call, keys: int, wanted: Region) -> Part:
    """The reference picks out the keys of one sequence at a time, so the size of the pool does not count."""
    tokens, (heads, kv_heads) = wanted[0], (wanted[1], slice(0, 1))
    reads: dict[str, Any] = dict.fromkeys(pools(call))
    if not is_latent(call):
        heads, kv_heads = grouped(heads, call.shape("x")[1] // call.shape("key_pages")[2])
        reads = dict.fromkeys(pools(call), (ALL, ALL, kv_heads, ALL))
        by_head = {"q_scale": heads, "head_sink": heads, "k_scale": kv_heads, "v_scale": kv_heads}
        reads |= {name: (own,) for name, own in by_head.items() if prod(call.shape(name)) > 1}
    is_ragged = call.args.get("cu_seqlens_q") is not None
    reads |= dict.fromkeys(("x", "q_pe"), (tokens, heads, ALL))
    if not is_ragged:
        reads |= {"indices": (tokens, ALL), "block_table": (tokens, ALL), "seq_lens": (tokens,)}
    return Part(
        [(tokens, heads, ALL), (tokens, heads)][: len(call.outputs)],
        reads,
        computed=volume((tokens, heads)) * keys,
        placement={"queries": tokens} if is_ragged else {},
        picked={name: keys * volume((kv_heads,)) * call.shape(name)[-1] for name in pools(call)},
    )


@mixing.rule
def paged_keys(call: Call) -> Mixing:
    return cut_by(_some_queries, call, _most_keys(call))


def _some_pages(call: Call, wanted: Region) -> Part:
    regions = [with_cut(whole(y.shape), 0, wanted[0]) for y in call.outputs]
    return Part(
        regions,
        dict(zip(pools(call), regions, strict=True)),
        placement={"first_page": wanted[0].start},
        picked=dict(zip(("x", "value"), map(volume, regions), strict=True)),
    )


@mixing.rule
def written_pages(call: Call) -> Mixing:
    return cut_by(_some_pages, call)


@mixing.work
def paged_scores(call: Call) -> int:
    """Each sequence costs time however short it is."""
    tokens, heads, width = call.shape("x")
    sequences = tokens if "indices" in call.args else call.shape("seq_lens")[0]
    return tokens * heads * _most_keys(call) * max(width, 16) // 4 + sequences**2
