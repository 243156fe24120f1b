"""Every case that one op has in one dtype, as levels of factors, and the recipe that a choice of levels gives."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from msgspec import Struct, structs

from opgold.oracle.cases.claims.claim import Claim
from opgold.oracle.cases.data.draws import Draws
from opgold.oracle.cases.data.layouts import CONTIGUOUS, changes_anything
from opgold.oracle.cases.plan.factors import (
    AS_WRITTEN,
    PARTNERS,
    Given,
    Level,
    Role,
    incoming_patterns,
    lent_values,
    patterns_of,
    values_of,
    with_drawn_data,
)
from opgold.oracle.cases.plan.form import Form
from opgold.oracle.cases.plan.forms import forms_in, has_a_form, tensor_for
from opgold.oracle.cases.plan.geometry import Symbolic
from opgold.oracle.cases.plan.least import Least, LeastCalls, shared_least_calls
from opgold.oracle.cases.plan.lengths import ALIGNMENTS, CLASSES, MINOR, OUTER_CLASSES, Length, class_of
from opgold.oracle.cases.recipe import Recipe, writes_to_repeats
from opgold.oracle.cases.templates import LONG_LETTER
from opgold.spec.arguments import checked
from opgold.spec.caching import cached_property
from opgold.spec.composite import MadeOp
from opgold.spec.dtypes import DTYPES
from opgold.spec.errors import OpError
from opgold.spec.gradients.signature import GRAD, extras
from opgold.spec.registry import find_op
from opgold.spec.rules.mixing import mixing_of

_MOST_TENSORS = 140  # Of a backward case. Each part of a split has an incoming gradient, which its id spells out.
# These change a recipe once its form has made it.
_LATE_ROLES = (Role.DATA, Role.DTYPE, Role.PARTNER, Role.INCOMING)
_ALWAYS_ALLOWED = (Role.ALIGNMENT, Role.DATA, Role.INCOMING)


class Made(Struct):
    recipe: Recipe
    levels: Sequence[Level]  # Those that took effect. No layout does on one element.

    @property
    def work(self) -> int:
        return self.recipe.work


def typed_by(name: str) -> str | None:
    """The parameter through which an op without tensors gets the case's dtype."""
    op = find_op(name)
    if any(op.params[key].takes_tensors and isinstance(value, list | dict) for key, value in op.templates[0].items()):
        return None
    return next((key for key, param in op.params.items() if param.type == "dtype"), None)


class Space:
    def __init__(self, name: str, dtype: str, seed: int = 0, claim: Claim | None = None) -> None:
        self.name, self.op, self.dtype, self.seed = name, find_op(name), DTYPES[dtype], seed
        self.claim, self.typed_by = claim or Claim(self.op.name), typed_by(name)
        self.blank = Recipe(name, dtype, "normal", (), {}, seed)
        self.patterns = patterns_of(self.op, self.dtype, self.claim)
        self.telling = [name for name in self.patterns[1:3] if name in self.op.cases.data] or self.patterns[:1]
        self._allowed: dict[tuple[Form, Level], dict[str, Any] | None] = {}
        self._plain_levels: dict[tuple[Form, Level], bool] = {}
        self._options: dict[Form, list[Level]] = {}
        self._least_calls: dict[Form, LeastCalls] = {}

    def _accepts(self, recipe: Recipe) -> bool:
        if not (outline := recipe.outline()) or writes_to_repeats(recipe, outline):
            return False
        if self.typed_by and outline.outputs[0].dtype != self.dtype.dtype:
            return False
        return not self._is_narrowed or self.claim.covers(recipe)

    def work_of(self, recipe: Recipe) -> int | None:
        """None for a call that is invalid, or outside the claim."""
        return recipe.work if self._accepts(recipe) else None

    @cached_property
    def _is_narrowed(self) -> bool:
        return self.claim != Claim(self.claim.op)

    @property
    def is_main_dtype(self) -> bool:
        """One of those for which most kernels are tuned."""
        return self.is_usual_dtype or self.dtype.is_half or self.claim.dtypes is not None

    @property
    def is_usual_dtype(self) -> bool:
        """The one in which the costliest cases are tried."""
        dtypes = self.claim.dtypes or self.op.cases.dtypes
        return self.dtype == next((name for name in ("f32", "f64", "i64") if name in dtypes), dtypes[0])

    def is_valid(self, recipe: Recipe) -> bool:
        return self._accepts(self.in_claimed_layouts(recipe))

    def _is_incoming(self, name: str) -> bool:
        return name == GRAD and self.op.forward is not None

    @cached_property
    def _open_values(self) -> dict[str, list[Any]]:
        """For the required parameters that some template leaves to the cases."""
        params = self.op.params
        names = (n for n in params if params[n].required and not all(n in each for each in self.op.templates))
        names = (name for name in names if not self._is_incoming(name))
        values = {name: values_of(self.op, self.dtype, self.claim, name) for name in names if name != self.typed_by}
        return {
            name: [each for each in own if not isinstance(each, Given) and each is not AS_WRITTEN] or [None]
            for name, own in values.items()
        }

    @property
    def _fixed(self) -> dict[str, str]:
        return {self.typed_by: self.dtype.name} if self.typed_by else {}

    @cached_property
    def forms(self) -> list[Form]:
        return forms_in(self.blank, self.claim, self._fixed, self._open_values, self.is_valid)

    @property
    def has_forms(self) -> bool:
        if self._is_narrowed:
            return bool(self.forms)
        return has_a_form(self.blank, self._fixed, self._open_values, self.is_valid)

    @cached_property
    def sized(self) -> list[Form]:
        """The forms that have a long axis. The commonest is first."""
        return [form for form in self.forms if LONG_LETTER in form.capitals] or self.forms

    @cached_property
    def mixes(self) -> bool:
        """Whether the commonest form combines elements."""
        outline = self.sized[0].plain.outline()
        return bool(outline and mixing_of(outline).axes)

    @cached_property
    def form_levels(self) -> dict[Form, Level]:
        return {form: Level(Role.FORM, "", form) for form in self.forms}

    @cached_property
    def inner_letters(self) -> set[str]:
        """Those that the commonest forms tile."""
        return {letter for form in self.sized[:2] for letter in form.inner_letters}

    def _length_levels(self) -> Iterator[Level]:
        for letter in dict.fromkeys(letter for form in self.forms for letter in form.letters):
            is_inner = letter in self.inner_letters or any(letter in form.aims for form in self.forms)
            classes = MINOR if letter.islower() else CLASSES if is_inner else OUTER_CLASSES
            yield from (Level(Role.LENGTH, letter, each) for each in classes)

    def _parameter_levels(self) -> Iterator[Level]:
        for name, param in self.op.params.items():
            if name in extras(self.op):
                continue
            if name == self.typed_by:
                values = [self.dtype.name, None][: 2 - param.required]
            else:
                values = values_of(self.op, self.dtype, self.claim, name)
            yield from (Level(Role.PARAMETER, name, value) for value in values)
            if param.type in ("tensor", "index") and not param.promoted and len(param.dtypes) > 1:
                if self._is_incoming(name):
                    continue
                yield from (Level(Role.DTYPE, name, dtype) for dtype in param.dtypes)

    @cached_property
    def levels(self) -> list[Level]:
        """Of every factor. Some form allows each."""
        partners = tuple(PARTNERS.get(self.dtype.name, ()))
        levels = [
            *self.form_levels.values(),
            *self._length_levels(),
            *(Level(Role.ALIGNMENT, "", alignment) for alignment in ALIGNMENTS),
            *self.parameter_levels,
            *(Level(Role.PARTNER, "", dtypes) for dtypes in (None, partners)),
            *(Level(Role.DATA, "", pattern) for pattern in self.patterns),
            *(Level(Role.INCOMING, "", pattern) for pattern in incoming_patterns(self.op, self.claim)),
        ]
        return list(filter(self._is_ever_allowed, levels))

    def _is_ever_allowed(self, level: Level) -> bool:
        for form in self.forms:  # noqa: SIM110 - `any` takes twice as long.
            if self.settings_of(form, level) is not None:
                return True
        return False

    @cached_property
    def parameter_levels(self) -> list[Level]:
        """The values, layouts and dtypes that parameters take."""
        return list(filter(self._is_ever_allowed, self._parameter_levels()))

    def changes(self, form: Form, level: Level) -> bool:
        """For one of `parameter_levels`."""
        return self.allows(form, level) and (level.is_strided or not self.is_plain(form, level))

    def options(self, form: Form) -> list[Level]:
        """The levels of parameters that would change this form."""
        if form not in self._options:
            self._options[form] = [level for level in self.parameter_levels if self.changes(form, level)]
        return self._options[form]

    def is_plain(self, form: Form, level: Level) -> bool:
        """Whether the form has a parameter so already, whatever its layout."""
        if (found := self._plain_levels.get((form, level))) is None:
            found = self._plain_levels[form, level] = self._is_plain(form, level)
        return found

    def _is_plain(self, form: Form, level: Level) -> bool:
        recipe, name = form.plain, level.name
        dtypes = [recipe.dtype_in(slot) for slot in recipe.slots if slot.param == name]
        if level.role is Role.DTYPE:
            return level.value in dtypes
        if isinstance(level.value, Given):
            return bool(dtypes)
        if level.role in (Role.PARTNER, Role.INCOMING):
            return level.value is None
        settings = self.settings_of(form, level)
        return settings is not None and form.recipe({}, settings)[0] == recipe

    def _has_length(self, form: Form, letter: str, length: Length) -> bool:
        if letter not in form.letters or letter in form.pinned:
            return False
        if not self.claim.limits:
            return True
        nearest = form.allowed_length(letter, length.least)
        return length.least <= 2 * nearest <= 4 * length.least if length.is_exact else class_of(nearest) == length

    @cached_property
    def _lent(self) -> list[dict[str, Any]]:
        return [{name: values[0]} for name, values in lent_values(self.op).items() if values]

    def _is_refused_alone(self, level: Level) -> bool:
        """A value such as a negative stride need not be tried with each form and each other setting."""
        if level.value is None or isinstance(level.value, Symbolic) or self.op.params[level.name].takes_tensors:
            return False
        try:
            checked(self.name, level.name, self.op.params[level.name], level.value)
        except OpError:
            return True
        return False

    def _settings_for(self, form: Form, level: Level) -> dict[str, Any] | None:
        if level.is_length:
            return {} if self._has_length(form, level.name, level.value) else None
        if level.role is Role.FORM:
            return {} if level.value is form else None
        if level.role in _ALWAYS_ALLOWED:
            return {}
        if level.value is AS_WRITTEN:
            return {} if level.name in form.template else None
        draws = Draws(self.name, level.name)
        for settings in self._candidates(form, level):
            if (made := self._made(form, [level], {}, settings, draws)) and made.levels:
                return settings
        return None

    def _candidates(self, form: Form, level: Level) -> Iterator[dict[str, Any]]:
        """Settings that may give a form this option."""
        if level.is_parameter and not isinstance(level.value, Given):
            yield {level.name: level.value}
            # Some settings need another, as a window's convention needs a window.
            for other in () if level.value is None or self._is_refused_alone(level) else self._lent:
                if level.name not in other and other.keys().isdisjoint(form.template):
                    yield other | {level.name: level.value}
        elif level.name and all(slot.param != level.name for slot in form.plain.slots):
            yield from ({level.name: tensor} for tensor in tensor_for(form, level.name))
        else:
            yield {}

    def settings_of(self, form: Form, level: Level) -> dict[str, Any] | None:
        """None if the form cannot have the level."""
        key = form, level
        if key in self._allowed:
            return self._allowed[key]
        return self._allowed.setdefault(key, self._settings_for(form, level))

    def allows(self, form: Form, level: Level) -> bool:
        return self.settings_of(form, level) is not None

    def _least_calls_of(self, form: Form) -> LeastCalls:
        """A claim may speak of the dtype, and a user's function may do anything with it."""
        is_own = self._is_narrowed or self.typed_by or isinstance(self.op.forward or self.op, MadeOp)
        shared = None if is_own else shared_least_calls(form)
        return shared or LeastCalls(form.geometry, self.blank, lambda each: self.work_of(self.in_claimed_layouts(each)))

    def least(self, form: Form, classes: dict[str, Length]) -> Least | None:
        if form not in self._least_calls:
            self._least_calls[form] = self._least_calls_of(form)
        return self._least_calls[form](classes)

    def _laid_out(self, recipe: Recipe, levels: list[Level], draws: Draws) -> tuple[Recipe, list[Level]]:
        """With the levels that had no effect. Of a list of tensors, one or all get the layout."""
        slots, idle = list(recipe.slots), []
        for level in levels:
            name, layout, is_strided, places = level.name, level.value.layout, level.is_strided, []
            for place, slot in enumerate(slots):
                if slot.param == name and (not is_strided or changes_anything(layout, slot.shape)):
                    places.append(place)
            if not places:
                idle.append(level)
            elif is_strided:
                for place in draws.pick([places, [draws.pick(places)]]) if len(places) > 1 else places:
                    slots[place] = structs.replace(slots[place], layout=layout)
        return recipe.refilled(slots=tuple(slots)), idle

    def in_claimed_layouts(self, recipe: Recipe) -> Recipe:
        if not self.claim.layouts or CONTIGUOUS in self.claim.layouts:
            return recipe
        return recipe.refilled(slots=tuple(slot.replace(layout=self.claim.layout_for(slot)) for slot in recipe.slots))

    def _with_partner(self, recipe: Recipe, level: Level, draws: Draws) -> Recipe | None:
        """Libraries promote a tensor of rank 0 in different ways, so that needs a level which names the tensor."""
        operands = [(i, slot) for i, slot in enumerate(recipe.slots) if i and self.op.params[slot.param].promoted]
        places = [place for place, slot in operands if level.name in ("", slot.param)]
        if not places or not (level.name or all(slot.shape for slot in recipe.slots)):
            return None
        place = draws.pick(places)
        retyped = (recipe.with_slot(place, dtype=dtype) for dtype in draws.shuffled(level.value))
        return next(filter(self.is_valid, retyped), None)

    def _retyped(self, recipe: Recipe, level: Level) -> Recipe | None:
        places = [i for i, slot in enumerate(recipe.slots) if slot.param == level.name]
        for place in places:
            if recipe.dtype_in(recipe.slots[place]) != level.value:
                recipe = recipe.with_slot(place, dtype=level.value)
        return recipe if places else None

    def _with_level(self, recipe: Recipe, level: Level, draws: Draws) -> Recipe | None:
        """For one of `_LATE_ROLES`. None if it has no effect."""
        if level.role is Role.DATA:
            return with_drawn_data(recipe, level.value, draws)
        if level.role is Role.DTYPE:
            return self._retyped(recipe, level)
        if level.value is None:
            return recipe
        if level.role is Role.PARTNER:
            return self._with_partner(recipe, level, draws)
        slots = (slot.replace(data=level.value) if slot.param == GRAD else slot for slot in recipe.slots)
        return recipe.refilled(slots=tuple(slots))

    def _made(
        self, form: Form, levels: Sequence[Level], lengths: dict[str, int], settings: dict[str, Any], draws: Draws
    ) -> Made | None:
        recipe, overruled = form.recipe(lengths, settings)
        if len(recipe.slots) > _MOST_TENSORS and self.op.forward:
            return None
        layouts, late, idle = [], [], []
        for level in levels:
            if level.is_length:
                if level.name in overruled:
                    idle.append(level)
            elif type(level.value) is Given:
                layouts.append(level)
            elif level.role in _LATE_ROLES:
                late.append(level)
        if layouts:
            recipe, without_effect = self._laid_out(recipe, layouts, draws)
            idle += without_effect
        recipe = self.in_claimed_layouts(recipe)
        for level in late:
            if changed := self._with_level(recipe, level, draws):
                recipe = changed
            else:
                idle.append(level)
        if not self._accepts(recipe):
            return None
        return Made(recipe, [level for level in levels if level not in idle] if idle else levels)

    def _drawn_settings(self, form: Form, chosen: Collection[str], draws: Draws) -> dict[str, Any]:
        """A required parameter that nothing sets gets any of its values."""
        settings: dict[str, Any] = {}
        for name in self._open_values:
            if name not in form.template and name not in chosen:
                own = (n for n in self.parameter_levels if n.name == name and n.is_parameter and self.allows(form, n))
                values = [level.value for level in own if not isinstance(level.value, Given)]
                settings |= {name: draws.pick(values)} if values else {}
        return settings

    def made(self, form: Form, levels: Sequence[Level], lengths: dict[str, int], draws: Draws) -> Made | None:
        """None if they give no valid call."""
        parameters, other_options, chosen = [], [], set()
        for level in levels:
            if level.is_parameter:
                parameters.append(level)
                chosen.add(level.name)
            elif level.is_option:
                other_options.append(level)
        settings = self._drawn_settings(form, chosen, draws) if self._open_values else {}
        for level in other_options + parameters:
            if (needed := self.settings_of(form, level)) is None:
                return None
            for name in needed:
                if name == level.name or name not in chosen:
                    settings[name] = needed[name]
        return self._made(form, levels, lengths, settings, draws)
