"""Steps that vary one thing at a time. A backend that lacks one option can still answer the other cases."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import cycle, islice, product

from opgold.oracle.cases.data.layouts import ROWS_SWAPPED, changes_anything
from opgold.oracle.cases.plan.factors import PARTNERS, Level, Role, with_data
from opgold.oracle.cases.plan.form import Form
from opgold.oracle.cases.plan.lengths import (
    FEW,
    MIXED,
    ONE,
    RAGGED,
    TILES,
    VERY_LONG,
    VOCABULARY,
    WHOLE,
    Length,
    around,
)
from opgold.oracle.cases.plan.stage import Stage, aligned, data
from opgold.oracle.cases.recipe import Recipe
from opgold.oracle.cases.templates import LONG_LETTER
from opgold.spec.dtypes import DTYPES
from opgold.spec.rules.mixing import mixing_of

_PAST_A_VECTOR, _PAST_A_TILE = Length(TILES[0]), Length(TILES[1])
_BRIEF_EDGES = (3, 8, 16, 64, 100, 1024, 65537)
_EDGES = (1, 2, 4, 5, 24, 96, 768, 1000, 2049, 8193, 17 * 1024, VOCABULARY, *around(3, 4, 5, 6, 7, 8, 9, 10, 12))
_DEEP_EDGES = (*range(6, 70), *around(11, 13, 14, 15, 16, 17, 18), 128256, 151936)
_DEEP_WIDTHS = (96, *around(3, 4, 5, 6, 7, 8, 10))
_DEEP_DATA_LENGTHS = (1, 2, 9, 32, 400, 1024, 1025, 4099, 32771)
_FORMS_TO_SWAP, _SWAPPED_LENGTHS = 2, ((3, 5, 2, 19), (8, 2, 16, 64))
_MOST_FOR_CLAIMS = 1 << 24


def each_form(stage: Stage) -> Iterator[Recipe]:
    for form in stage.space.forms:
        yield from stage.case(form, N=stage.draws.pick((6, 19, 37, 70)))
        yield from stage.case(form, **dict.fromkeys(form.capitals, 1))


def square_forms(stage: Stage) -> Iterator[Recipe]:
    """Where axes are equal, no check of shapes catches mixing them up."""
    for form in stage.space.forms if stage.space.is_usual_dtype else ():
        yield from stage.case(form, **dict.fromkeys(form.capitals, 3))


def each_length(stage: Stage) -> Iterator[Recipe]:
    space = stage.space
    for level in (level for level in space.levels if level.role is Role.LENGTH and level.value != FEW):
        is_long = level.name == LONG_LETTER
        if is_long or level.value != ONE:  # Each form has a case in which all are 1.
            yield from stage.in_first(space.sized + space.forms, level, data(space.telling[0] if is_long else "normal"))
    for pattern in space.telling[1:]:
        yield from stage.case(space.sized[0], data(pattern), N=Length(TILES[-2]))
    for form in space.sized[:2]:
        yield from stage.case(form, aligned(WHOLE), N=_PAST_A_VECTOR)
    yield from stage.case(space.sized[0], N=33)


def each_option(stage: Stage) -> Iterator[Recipe]:
    """Each layout of each tensor, each value of each parameter, and each dtype of a mask, weight or index."""
    space, seen = stage.space, set[Level]()
    stage = replace(stage, budget=replace(stage.budget, cheap=stage.budget.cheap // 8))  # Slow backends get them too.
    for form in dict.fromkeys(space.sized + space.forms):
        for level in (n for n in space.parameter_levels if n not in seen and space.changes(form, n)):
            length = _PAST_A_TILE if level.is_strided and space.op.params[level.name].required else _PAST_A_VECTOR
            if found := stage.case(form, level, N=length) or stage.case(form, level):
                seen.add(level)
                yield from found


def swapped_rows(stage: Stage) -> Iterator[Recipe]:
    """A kernel that asks only for a last stride of 1 meets this layout, as attention's heads have it."""
    space = stage.space
    if not space.is_main_dtype or ROWS_SWAPPED not in (space.claim.layouts or [ROWS_SWAPPED]):
        return
    forms = (form for form in space.sized if any(len(slot.shape) > 2 for slot in form.plain.slots))
    for form, (*others, length) in product(islice(forms, _FORMS_TO_SWAP), _SWAPPED_LENGTHS):
        for recipe in stage.case(form, **dict(zip(form.capitals, cycle(others))) | {LONG_LETTER: length}):
            places = [i for i, slot in enumerate(recipe.slots) if changes_anything(ROWS_SWAPPED, slot.shape)]
            for chosen in (places, *([place] for place in places)) if places else ():
                yield reduce(lambda own, place: own.with_slot(place, layout=ROWS_SWAPPED), chosen, recipe)


def _with_partners(stage: Stage, forms: Sequence[Form], partners: Sequence[str]) -> Iterator[Recipe]:
    for form, partner in product(forms, partners):
        for name in dict.fromkeys(slot.param for slot in form.plain.slots[1:]):
            if stage.space.op.params[name].promoted and partner != stage.space.dtype:
                yield from stage.case(form, Level(Role.PARTNER, name, (partner,)), N=21)


def each_partner(stage: Stage) -> Iterator[Recipe]:
    return _with_partners(stage, stage.space.sized[:1], PARTNERS.get(stage.space.dtype.name, []))


def every_cast(stage: Stage) -> Iterator[Recipe]:
    """Libraries promote some of these in different ways."""
    space = stage.space
    scalar = [form for form in space.forms if not all(slot.shape for slot in form.plain.slots)]
    yield from _with_partners(stage, space.sized[:3] + scalar, list(DTYPES))
    for name, param in space.op.params.items():
        for dtype in param.among if param.type == "dtype" and name != space.typed_by else ():
            yield from stage.in_first(space.sized, Level(Role.PARAMETER, name, dtype), N=21)


def _every_pattern(stage: Stage, form: Form, **lengths: int) -> Iterator[Recipe]:
    for pattern in stage.space.patterns:
        for recipe in stage.case(form, most_work=None, **lengths):
            yield from with_data(recipe, pattern)


def each_pattern(stage: Stage) -> Iterator[Recipe]:
    return _every_pattern(stage, stage.space.sized[0], N=19)


def patterns_on_few(stage: Stage) -> Iterator[Recipe]:
    """Small enough for mpmath."""
    form = stage.space.sized[0]
    return _every_pattern(stage, form, **dict(zip(form.capitals, (5, 3, 2, 2, 2, 2), strict=False)) | {"N": 4})


def few_at_once(stage: Stage) -> Iterator[Recipe]:
    """A tensor of a few elements holds only some kinds of value, so it gets several draws."""
    for form, length in product(stage.space.sized[:2] if stage.space.is_usual_dtype else (), (2, 3, 4, 8)):
        yield from stage.case(form, *stage.all_at_once(form), **dict.fromkeys(form.capitals, 1) | {"N": length})


def special_pairs(stage: Stage) -> Iterator[Recipe]:
    """Long enough for every pair of special values."""
    for pattern in (name for name in stage.space.patterns if name in ("specials", "bits", "near_ties")):
        yield from stage.case(stage.space.sized[0], data(pattern), N=400)


def patterns_on_whole_blocks(stage: Stage) -> Iterator[Recipe]:
    """A row with no tail often has code of its own."""
    if stage.space.mixes and stage.space.is_main_dtype:
        yield from _every_pattern(stage, stage.space.sized[0], N=1024)


def patterns_on_one_row(stage: Stage) -> Iterator[Recipe]:
    """Kernels that combine elements split a very long row among threads, by code of its own."""
    form = stage.space.sized[0]
    for recipe in stage.case(form, **dict.fromkeys(form.capitals, 1) | {"N": VERY_LONG}):
        if (outline := recipe.outline()) and mixing_of(outline).axes:
            patterns = (name for name in stage.space.patterns[3:] if name not in ("inf", "neginf", "infs", "zeros"))
            yield from (planted for name in patterns for planted in islice(with_data(recipe, name), 1))


def patterns_at_every_length(stage: Stage) -> Iterator[Recipe]:
    for form, length in product(stage.space.sized[:2], _DEEP_DATA_LENGTHS):
        yield from _every_pattern(stage, form, N=length)


def _edges(stage: Stage, lengths: Sequence[int], patterns: int, forms: int) -> Iterator[Recipe]:
    """At each length, the commonest form gets some of the telling patterns, and some other forms get one."""
    space = stage.space
    others, telling = cycle(space.sized[1:2] * 3 + space.sized[2:] or space.sized), cycle(space.telling)
    for length in lengths:
        for pattern in islice(telling, patterns):
            yield from stage.case(space.sized[0], data(pattern), N=length)
        # Ordinary data says least on long axes.
        choices = space.telling + ["normal"] * 4 * (length < 250)
        for _ in range(forms * (length != VOCABULARY)):
            yield from stage.case(next(others), stage.any_data(choices), N=length)


def a_few_edges(stage: Stage) -> Iterator[Recipe]:
    return _edges(stage, _BRIEF_EDGES, 1, 0)


def edges(stage: Stage) -> Iterator[Recipe]:
    """The long axis on both sides of each power of two."""
    space = stage.space
    return _edges(stage, _EDGES, 1 + (space.mixes and space.is_main_dtype), int(space.is_usual_dtype))


def every_edge(stage: Stage) -> Iterator[Recipe]:
    yield from _edges(stage, (*_EDGES, *_DEEP_EDGES), 2, 2)
    for form in stage.space.sized[:2]:
        for letter, width in product(form.capitals, _DEEP_WIDTHS):
            yield from stage.case(form, most_work=None, **{"N": 9, letter: width})


def options_on_tiles(stage: Stage) -> Iterator[Recipe]:
    """Tuned code runs where every axis is past a tile, and must honour each layout and parameter there."""
    space, seen = stage.space, set[Level]()
    most = stage.budget.most(1 << 14, 1 << 18)
    for form in space.sized if space.is_main_dtype or stage.budget.is_tiled else ():
        options = [[level] for level in space.options(form) if level not in seen]
        seen.update(level for (level,) in options)
        for levels in [[], *options]:
            takes_both = stage.budget.is_tiled and (space.is_main_dtype or not levels)
            alignments = (WHOLE, RAGGED) if takes_both else [stage.draws.pick((WHOLE, RAGGED))]
            kinds = [[*levels, aligned(each), stage.any_data(["normal", space.telling[0]])] for each in alignments]
            if space.is_main_dtype and all(not n.is_strided or n.value.layout == "broadcast" for n in levels):
                kinds.append(stage.all_at_once(form, *levels, aligned(MIXED)))
            for own in kinds:
                tiles = (dict.fromkeys(form.inner_letters, tile) for tile in (_PAST_A_TILE, _PAST_A_VECTOR))
                yield from next(filter(None, (stage.case(form, *own, most_work=most, **n) for n in tiles)), [])


def _claimed_ends(stage: Stage, patterns: Sequence[str], forms: int) -> Iterator[Recipe]:
    for form in stage.space.sized[:forms]:
        for letter, limit in ((letter, limit) for letter, (_, limits) in form.aims.items() for limit in limits):
            least, most = limit.ends
            lengths = limit.among or [least, least + 1, *([most // 2 + 1, most - 1, most] if most else [])]
            for length in dict.fromkeys(map(limit.nearest, lengths)):
                for pattern in patterns if length in (least, most) else stage.space.telling:
                    yield from stage.case(form, data(pattern), most_work=_MOST_FOR_CLAIMS, **{letter: length})


def claimed_ends(stage: Stage) -> Iterator[Recipe]:
    """The shortest and longest claimed axes, and their neighbours."""
    return _claimed_ends(stage, stage.space.patterns[:3], 2)


def patterns_at_claimed_ends(stage: Stage) -> Iterator[Recipe]:
    return _claimed_ends(stage, stage.space.patterns[3:], 1)
