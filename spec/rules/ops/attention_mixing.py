"""What attention mixes, and what a region of its output reads."""

from math import prod
from typing import Any

from opgold.spec.call import Call, first_output
from opgold.spec.dtypes import Shape
from opgold.spec.regions import ALL, Region, bounded, grouped, volume, whole, with_cut
from opgold.spec.rules.mixing import Mixing, Part, cut_by, reading, rule
from opgold.spec.rules.ops.attention import extents_of, first_query, returns_lse

# The parameters, other than the queries, keys and values, whose second axis has an entry for each key head.
_CACHES = ("past_key", "past_value", "cache_key", "cache_value", "out_present_key", "out_present_value")


def _some_queries(call: Call, wanted: Region) -> Part:
    """Every query meets all the keys of its head, even those that it masks: a NaN there may reach its result."""
    x, key = call.shape("x"), call.shape("key")
    rows, shared = wanted[:-1], wanted[:-2]
    if len(x) > 2:
        heads, kv_heads = grouped(wanted[-3], x[-3] // key[-3])
        rows, shared = with_cut(rows, -2, heads), with_cut(shared, -1, kv_heads)
    own, of_keys = (*rows, ALL), (*shared, ALL, ALL)
    reads = reading(call, x=own, attn_mask=own, q_scale=own)
    reads |= reading(call, key=of_keys, value=of_keys, k_scale=of_keys, v_scale=of_keys)
    if call.args.get("head_sink") is not None and len(x) > 2:
        reads["head_sink"] = rows[-2:-1]
    held = {name: volume(bounded(reads[name], call.shape(name))) for name in ("x", "key", "value")}
    scaled = [held[name] for name, scale in (("key", "k_scale"), ("value", "v_scale")) if call[scale] is not None]
    repeats = volume(rows[:-1]) // volume(shared)
    copied = {name: held[name] * repeats for name in ("key", "value") if repeats > 1}
    placement = {"first_query": first_query(call, x[-2], key[-2]) + rows[-1].start}
    regions = [own, rows][: len(call.outputs)]
    return Part(regions, reads, max(volume(rows) * key[-2], held["x"], *scaled), copied, placement)


def _some_heads(call: Call, wanted: Region) -> Part:
    """For packed sequences and caches. Only plain packed attention is cut along its queries too."""
    extents = extents_of(call)
    group, is_plain = extents.heads // extents.kv_heads, extents.packed and "kvcache_start" not in call.args

    def of_heads(shape: Shape, own: slice, count: int) -> Region:
        """The heads have the second axis, or share the last with the width."""
        if len(shape) == (3 if extents.packed else 4):
            return with_cut(whole(shape), 1, own)
        return with_cut(whole(shape), -1, slice(own.start * shape[-1] // count, own.stop * shape[-1] // count))

    asked = wanted[1] if len(wanted) == (3 if extents.packed else 4) else grouped(wanted[-1], extents.value_width)[1]
    heads, kv_heads = grouped(asked, group)
    presents = call.outputs[1 : len(call.outputs) - returns_lse(call)]
    if presents:  # A head of the cache belongs to one part.
        heads = slice(kv_heads.start * group, kv_heads.stop * group)
    queries = wanted[0] if is_plain else slice(0, extents.queries)
    y, x = (of_heads(shape, heads, extents.heads) for shape in (first_output(call), call.shape("x")))
    y, x = (with_cut(each, 0, queries) if is_plain else each for each in (y, x))
    reads: dict[str, Any] = {"x": x, **reading(call, attn_mask=(ALL, heads, queries, ALL))}
    for name, _ in call.tensors():
        if name in ("key", "value"):
            reads[name] = of_heads(call.shape(name), kv_heads, extents.kv_heads)
        elif name in _CACHES:
            reads[name] = with_cut(whole(call.shape(name)), 1, kv_heads)
        elif name in ("q_scale", "head_sink", "k_scale", "v_scale") and prod(call.shape(name)) > 1:
            reads[name] = with_cut(whole(call.shape(name)), 0, kv_heads if name[0] in "kv" else heads)
    counts = {"num_heads": volume((heads,)), "kv_num_heads": volume((kv_heads,))}
    keys = min(call.args.get("max_seqlen_k") or extents.capacity, extents.capacity) if is_plain else extents.capacity
    repeated = volume((heads,)) * keys * (extents.width + extents.value_width) * (len(set(counts.values())) > 1)
    lse = [y[:-1] if len(y) == (3 if extents.packed else 4) else (*y[:-1], heads)] * returns_lse(call)
    return Part(
        [y, *(with_cut(whole(present.shape), 1, kv_heads) for present in presents), *lse],
        reads,
        computed=volume((heads, queries)) * keys,
        copied={"key" if "key" in call.args else "cache_key": repeated},
        placement={"queries": queries, "all_queries": extents.queries} if is_plain else {},
        changed={name: count for name, count in counts.items() if call.args.get(name)},
    )


def _along_keys(call: Call, key: str, value: str, mask: str) -> dict[str, Shape]:
    length = (len(call.shape(key)) - 2,)
    return {key: length, value: length, mask: tuple(range(len(call.shape(mask))))[-1:]}


@rule
def keys(call: Call, key: str, value: str, mask: str) -> Mixing:
    return cut_by(_some_queries, call, axes=_along_keys(call, key, value, mask))


@rule
def cached_keys(call: Call, key: str, value: str, mask: str) -> Mixing:
    return cut_by(_some_heads, call, axes=_along_keys(call, key, value, mask))


@rule
def packed_keys(call: Call, *names: str) -> Mixing:
    return cut_by(_some_heads, call, axes=dict.fromkeys(names, (0,)))


@rule
def latent_keys(_: Call, *names: str) -> Mixing:
    """All heads share the keys, so the op is not cut."""
    return Mixing(dict.fromkeys(names, (0,)), separable=False)
