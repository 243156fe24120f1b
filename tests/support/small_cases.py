"""The cases of an op that are cheap to judge, and the dtypes in which CI checks it."""

from zlib import crc32

from opgold.oracle.cases.case import build
from opgold.oracle.cases.plan.planner import checked_dtypes, plan
from opgold.oracle.cases.recipe import work
from opgold.oracle.judging import parts, slabs
from opgold.oracle.judging.profiles import load_profile
from opgold.oracle.running.trial import Trial
from opgold.spec.registry import find_op

STANDARD = load_profile("standard")


def main_dtype(name):
    dtypes = checked_dtypes(name)
    return next((dtype for dtype in ("f32", "f64", "i64", "i32") if dtype in dtypes), dtypes[0])


def sampled_dtypes(name, config):
    """The main one, and for an op's own name one more, which differs from op to op."""
    dtypes = checked_dtypes(name)
    if config.option.every_dtype:
        return dtypes
    further = [dtypes[crc32(name.encode()) % len(dtypes)]] if name == find_op(name).name else []
    return list(dict.fromkeys([main_dtype(name), *further]))


def trial_of(recipe):
    return Trial(build(recipe), STANDARD)


def small_recipes(name, dtype, depth="quick"):
    most = 3000 * find_op(name).cases.grain
    return [recipe for recipe in plan(name, dtype, depth, 0) if work(recipe.outline()) < most]


def limit_slabs(monkeypatch, elements):
    """Scale every limit on a slab, so that its output has at most so many elements."""
    usual = slabs.SLAB_ELEMENTS
    for name in ("SLAB_ELEMENTS", "COMPUTED_ELEMENTS", "MOST_LOAD", "FEW_ELEMENTS"):
        monkeypatch.setattr(slabs, name, getattr(slabs, name) * elements // usual)
    monkeypatch.setattr(parts, "PIECE_ELEMENTS", parts.PIECE_ELEMENTS * elements // usual)
