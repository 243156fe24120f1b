"""The forms of an op that lie inside a claim. Where the spec has none, one is derived from those that it has."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain, islice, product
from typing import Any

from opgold.oracle.cases.claims.claim import LEADING_AXES, TENSOR, Claim, rank_pairs
from opgold.oracle.cases.plan.form import Form
from opgold.oracle.cases.plan.geometry import Settings, Symbolic
from opgold.oracle.cases.recipe import Recipe
from opgold.oracle.cases.templates import LONG_LETTER, lettered, letters_in, shape_in, substituted, symbols
from opgold.spec.schema import Op, Template

_SPARE_LETTERS = "ZYXWVUTSRQPOMLKJIHGFEDCBA"
_MOST_TRIES = 24
_FEWEST_FORMS = 4


def _spare_letters(op: Op, template: Template) -> list[str]:
    return [letter for letter in _SPARE_LETTERS if letter not in (*symbols(op, template), LONG_LETTER)]


def _moved(axes: Any, rank: int, shift: int) -> Any:
    """Counted from the start, which every dialect allows."""
    return [_moved(axis, rank, shift) for axis in axes] if isinstance(axes, list) else axes % max(rank, 1) + shift


def _at_rank(op: Op, operands: list[str], template: Template, rank: int, trailing: bool) -> Template:
    """With leading axes added or taken away, or with trailing ones added after an axis that it names."""
    shapes = {name: shape for name in template if (shape := shape_in(op, template, name)) is not None}
    tied = (n for n in shapes if op.params[n].required and all(first == own for first, own in rank_pairs(op, n)))
    changing = {*tied, *operands} & set(shapes)
    axes = [name for name in template if op.params[name].of in changing]
    # Cut down to its weight's rank, a norm would have no rows left.
    cuts = any(len(shapes[name]) > rank for name in changing)
    swallowed = cuts and any(len(shapes[name]) >= max(rank, 2) for name in set(shapes) - changing)
    if swallowed or (trailing and (not axes or changing != set(shapes))):
        return template
    spare = [*[1] * rank, *_spare_letters(op, template)[:3]]

    def reshaped(tensor: Any) -> Any:
        if isinstance(tensor, dict):
            return tensor | {"shape": reshaped(tensor["shape"])}
        return [*tensor, *reversed(spare)][:rank] if trailing else [*spare, *tensor][-rank:] if rank else []

    changed = dict(template)
    for name in changing:
        several = op.params[name].type == "tensors"
        changed[name] = list(map(reshaped, template[name])) if several else reshaped(template[name])
    for name in axes:
        before = len(shapes[str(op.params[name].of)])
        changed[name] = _moved(template[name], before, 0 if trailing else rank - before)
    return changed


def _with_equal_axes(op: Op, claim: Claim, template: Template) -> Template:
    """Axes of one name get one letter."""
    for axes in (axes for name, axes in claim.named_axes.items() if isinstance(name, str)):
        shapes = ((shape_in(op, template, str(axis.tensor)) or [], axis.place) for axis in axes)
        lengths = [str(shape[place]) for shape, place in shapes if len(shape) >= -place]
        kept = min(lengths, key=lambda length: (length.isalpha(), length != LONG_LETTER), default="")
        template = substituted(op, template, {n: kept for n in lengths if n.isalpha() and n not in kept})
    return template


def _is_list(op: Op, name: str) -> bool:
    return op.params[name].type in ("tensors", "index")


def _with_numbers_freed(op: Op, claim: Claim, template: Template, anywhere: bool) -> Template:
    """A fixed length that the claim excludes becomes a letter, in every tensor that has it there, or else anywhere."""
    spare = _spare_letters(op, template)
    letters: dict[tuple[int, int | None], str] = {}

    def key(length: int, place: int) -> tuple[int, int | None]:
        return length, None if anywhere and length > 1 else place

    for axis, limit in claim.limits:
        shape = shape_in(op, template, axis.tensor) or [] if axis.tensor else []
        if len(shape) >= -axis.place and isinstance(n := shape[axis.place], int) and limit.nearest(n) != n and spare:
            letters.setdefault(key(n, axis.place), spare.pop())

    def freed(tensor: Any) -> Any:
        if isinstance(tensor, dict):
            return tensor | {"shape": freed(tensor["shape"])}
        places = enumerate(tensor, -len(tensor))
        return [letters.get(key(n, place), n) if isinstance(n, int) else n for place, n in places]

    single = (name for name in template if shape_in(op, template, name) and not _is_list(op, name))
    return template | {name: freed(template[name]) for name in single}


def _claimed_shapes(op: Op, claim: Claim) -> Iterator[Template]:
    if claim.shapes and not any(LEADING_AXES in shape for shape in claim.shapes.values()):
        first = op.templates[0]
        required = {n: value for n, value in first.items() if op.params[n].required and not symbols(op, {n: value})}
        shapes = lettered(claim.shapes)
        typed = {n: first[n] | {"shape": shapes[n]} for n in shapes if isinstance(first.get(n), dict)}
        listed = {n: [shapes[n]] * (1 + (op.params[n].type == "tensors")) for n in shapes if _is_list(op, n)}
        yield required | shapes | typed | listed


def _templates(op: Op, claim: Claim) -> list[Template]:
    ranks = claim.ranks.get(claim.operands[0], []) if claim.operands else []
    ends = product((False, True), ranks, op.templates)
    derived = [_at_rank(op, claim.operands, template, rank, trailing) for trailing, rank, template in ends]
    templates = op.templates + derived
    ways = product((False, True), templates if claim.limits else [])
    freed = [_with_numbers_freed(op, claim, each, anywhere) for anywhere, each in ways]
    templates += [each for each in freed if each not in templates]
    unified = (_with_equal_axes(op, claim, template) for template in templates)
    return [*unified, *_claimed_shapes(op, claim)]


def _plus(value: Any, more: int) -> Any:
    return [_plus(item, more) for item in value] if isinstance(value, list) else f"{value}+{more}"


def _widened(op: Op, template: Template, axes: int, size: int) -> Iterator[Template]:
    """With the first tensor's last axes longer, and perhaps one parameter larger, such as a padded window's size."""
    first = next(iter(template), "")
    if first and op.params[first].type == "tensor" and isinstance(shape := template[first], list):
        integers = (name for name in template if op.params[name].type in ("int", "ints"))
        larger = [{name: _plus(template[name], 2 * size)} for name in integers]
        for more, other in product((0, size, 4 * size, size * size, 2 * size * size), [{}, *larger]):
            yield template | {first: shape[:-axes] + _plus(shape[-axes:], more)} | other


def _roomier(op: Op, template: Template, value: Any) -> Iterator[Template]:
    """With axes that are longer than a parameter's value, or multiples of it."""
    numbers = [abs(n) for n in (value if isinstance(value, tuple) else [value]) if type(n) is int]
    if (size := max(numbers, default=0)) > 1:
        letters = symbols(op, template)
        for group, text in product([*letters, letters], (f"+{size}", f"*{size}", f"+{4 * size}", f"*{size * size}")):
            yield substituted(op, template, {letter: letter + text for letter in group})
        yield from _widened(op, template, len(numbers), size)


def _without_long_letter(op: Op, template: Template, names: list[str]) -> Iterator[Template]:
    """Where one of these parameters is written in the long letter, with a letter that its value can fix."""
    if LONG_LETTER in letters_in([template.get(name, "") for name in names]):
        yield substituted(op, template, {LONG_LETTER: _spare_letters(op, template)[0]})


def tensor_for(form: Form, name: str) -> Iterator[Symbolic]:
    """What the form gives a tensor parameter, or else what other templates do, in letters that the form has."""
    for template in (form.template, *form.op.templates):
        value = template.get(name)
        if isinstance(value, list | dict) and set(symbols(form.op, {name: value}, "A-Za-z")) <= set(form.letters):
            yield Symbolic(value)


class _Search:
    def __init__(self, blank: Recipe, claim: Claim, required: Settings, is_valid: Callable[[Recipe], bool]) -> None:
        self.blank, self.op, self.claim, self.required, self.is_valid = blank, blank.op, claim, required, is_valid

    def _options(self, form: Form, name: str) -> list[Any]:
        """The claimed values, with those that mean what the template has at the front."""
        values = [*self.claim.spelling(form.plain, name), *(self.claim.values_of(self.op, name) or ())]
        return list(chain(*(tensor_for(form, name) if value == TENSOR else [value] for value in values)))

    def fitted(self, template: Template, wanted: Settings) -> Form | None:
        """With the first settings that make it a valid call inside the claim."""
        missing = {name: values for name, values in self.required.items() if name not in template}
        options = dict(missing)
        if self.claim.attrs is not None or self.claim.lacks:
            form = Form(self.blank, template, self.claim, {name: values[0] for name, values in missing.items()})
            claimed = (name for name in self.op.params if self.claim.values_of(self.op, name) is not None)
            options |= {name: self._options(form, name) for name in claimed if name not in wanted}
        options |= {name: [value] for name, value in wanted.items()}
        options = {name: list({repr(each): each for each in values}.values()) for name, values in options.items()}
        combinations = islice(product(*options.values()), _MOST_TRIES)
        forms = (Form(self.blank, template, self.claim, dict(zip(options, each, strict=True))) for each in combinations)
        return next((form for form in forms if self.is_valid(form.plain)), None)

    def is_natural(self, form: Form) -> bool:
        """Whether its long axis is still the one that the op works along."""
        plain = (replace(form, settings={}) if form.settings else form).plain
        axes = (name for name, param in self.op.params.items() if param.of and self.claim.values_of(self.op, name))
        return all(self.claim.spelling(plain, name) for name in axes)

    def with_room(self, templates: list[Template], wanted: Settings, values: list[Any]) -> Iterator[Form]:
        claimed = [name for name, own in (self.claim.attrs or {}).items() if own]
        for template in templates:
            fixable = _without_long_letter(self.op, template, claimed)
            roomier = chain([template], fixable, *(_roomier(self.op, template, value) for value in values))
            yield from islice(filter(None, (self.fitted(each, wanted) for each in roomier)), 1)


def has_a_form(blank: Recipe, fixed: Settings, required: Settings, is_valid: Callable[[Recipe], bool]) -> bool:
    """Whether `forms_in` would find any where nothing is claimed."""
    search = _Search(blank, Claim(blank.op.name), required, is_valid)
    return any(search.fitted(template, fixed) for template in blank.op.templates)


def forms_in(
    blank: Recipe, claim: Claim, fixed: Settings, required: Settings, is_valid: Callable[[Recipe], bool]
) -> list[Form]:
    """Every form has the settings in `fixed`, and one of the values in `required` where its template has none."""
    search, op = _Search(blank, claim, required, is_valid), blank.op
    templates = _templates(op, claim)
    claimed = [(name, value) for name, values in (claim.attrs or {}).items() for value in values or ()]
    sizes = [value for name, value in claimed if op.params[name].type in ("int", "ints")]
    sizes += [max(each.min + 1, -each.max, 0) for each in (claim.indices or {}).values()]
    distinct: dict[str, Form] = {}
    for form in search.with_room(templates, fixed, sizes):
        distinct.setdefault(f"{form.plain} {form.capitals}", form)
    forms = list(distinct.values())
    forms = (list(filter(search.is_natural, forms)) or forms)[: max(len(op.templates) + 1, _FEWEST_FORMS)]
    for name, value in claimed:
        if value != TENSOR and not any(is_valid(form.recipe({}, {name: value})[0]) for form in forms):
            forms += islice(search.with_room(templates, {**fixed, name: value}, [value]), 2)
    return forms
