"""Uninitialised memory."""

from opgold.oracle.judging.several_answers import Judging, equivalence
from opgold.spec.dtypes import Array


@equivalence
def any_contents(answer: Judging) -> list[Array]:
    """The shape and dtype have been checked already."""
    return answer.reference
