"""Uninitialised memory."""

from opgold.oracle.judging.several_answers import Judging, judge
from opgold.spec.dtypes import Array


@judge
def any_contents(answer: Judging) -> list[Array]:
    """The shape and dtype have been checked already."""
    return answer.reference
