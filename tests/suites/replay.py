"""Translate one case of an outside suite, and judge the suite's answer with opgold's intervals."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import opgold
from opgold._calls import bound_call
from opgold.oracle.backends.arrays import is_array, to_numpy
from opgold.oracle.backends.invoking import outputs_of
from opgold.oracle.judging.criteria import criteria_for
from opgold.oracle.judging.expectation import assembled, expected
from opgold.oracle.judging.judge import judge
from opgold.oracle.judging.profiles import load_profile
from opgold.spec.call import map_tensors
from opgold.spec.errors import OpError
from opgold.spec.registry import find_op

PROFILES = load_profile("standard")
AGREED = ("pass", "both refuse")
NOT_DIFFERENT = (*AGREED, "unjudged", "skipped")


class SkipError(Exception):
    """opgold's signature cannot say this call."""


class Refusal(NamedTuple):
    """The suite's answer to an invalid call."""

    message: str


class Translated(NamedTuple):
    op: str
    arguments: dict[str, Any]
    # Puts the suite's outputs in opgold's order and layout. Last outputs that it lacks are not compared.
    outputs: Callable = lambda *outputs: outputs

    def giving(self, outputs):
        return self._replace(outputs=outputs)


class Outcome(NamedTuple):
    suite: str
    entry: str  # The suite's name for the op.
    case: str
    kind: str  # One of NOT_DIFFERENT, a failure's kind, or refused, accepted or traceback.
    detail: str = ""
    call: Translated | None = None

    @property
    def differs(self):
        return self.kind not in NOT_DIFFERENT

    def __str__(self):
        arguments = ", ".join(f"{key}={_shown(value)}" for key, value in self.call.arguments.items())
        return f"{self.suite} {self.entry} {self.case}: {self.call.op}({arguments}): {self.kind}: {self.detail}"


def _shown(value):
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_shown, value))}]"
    return f"{value.dtype}{list(value.shape)}".removeprefix("torch.") if is_array(value) else repr(value)


def unless(condition, reason):
    if condition:
        raise SkipError(reason)


def call(op, /, *positional, **keywords):
    """Unlike opgold, it skips a parameter that the op lacks, so that this never passes for a refusal."""
    params = find_op(op).params
    unless(len(positional) > len(params), "it has further positional parameters")
    for key in keywords:
        unless(key not in params, f"no parameter `{key}`")
    return Translated(op, dict(zip(params, positional, strict=False)) | keywords)


def translated(translation, positional, keywords):
    try:
        inspect.signature(translation).bind(*positional, **keywords)
    except TypeError:
        extra = sorted(keywords.keys() - inspect.signature(translation).parameters.keys())
        raise SkipError(f"no parameter `{extra[0]}`" if extra else "it has other positional parameters") from None
    return translation(*positional, **keywords)


def _in_our_terms(translation, bound, pieces, answer):
    given = translation.outputs(*answer)
    outputs = list(map(to_numpy, given if isinstance(given, list | tuple) else [given]))
    lacks_some = len(outputs) < len(bound.outputs) and not bound.returns_list
    return outputs + assembled(bound, pieces, "value")[len(outputs) :] if lacks_some else outputs


def _compared(translation, answer, backend, finer):
    try:
        bound = bound_call(translation.op, (), translation.arguments)
        pieces = list(expected(bound, PROFILES.of(bound.op)))
    except OpError as error:
        return ("both refuse", "") if isinstance(answer, Refusal) else ("refused", str(error))
    if isinstance(answer, Refusal):
        return "accepted", answer.message
    if backend:
        copies = map_tensors(bound, np.array).written
        outputs = outputs_of(opgold.evaluate(translation.op, **copies, backend=backend))
    else:
        outputs = _in_our_terms(translation, bound, pieces, answer)
    judgement = judge(criteria_for(bound, PROFILES, pieces), outputs)
    verdict = judgement.verdict
    detail = f"{verdict.where} {verdict.detail}".strip()
    if verdict.where and (looser := judgement.accepted_by().profile):
        detail += f"; the {looser} profile accepts it"
    if verdict.where and finer and not backend and not isinstance(second := finer(), Refusal):
        pairs = zip(_in_our_terms(translation, bound, pieces, second), outputs, strict=True)
        narrowed = [y.astype(own.dtype) for y, own in pairs]
        if judge(criteria_for(bound, PROFILES, pieces), narrowed).verdict.status == "pass":
            detail += "; its 64-bit result passes"
    return verdict.kind or verdict.status, detail


def replayed(suite, entry, case, translate, answer, backend=None, finer=None):
    """`answer` gives the suite's outputs or its Refusal, and `finer` the same from a wider dtype, as a second opinion.

    With a backend, that one's outputs are judged instead.
    """
    try:
        translation, theirs = translate(), answer()
    except SkipError as skip:
        return Outcome(suite, entry, case, "skipped", str(skip))
    try:
        kind, detail = _compared(translation, theirs, backend, finer)
    except Exception as error:
        kind, detail = "traceback", repr(error)
    return Outcome(suite, entry, case, kind, detail, None if kind in AGREED else translation)
