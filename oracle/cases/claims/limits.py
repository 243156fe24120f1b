"""The lengths that a claim allows an axis, and the values that it allows an index."""

from typing import NamedTuple

from opgold.spec.schema import Strict


class Axis(NamedTuple):
    tensor: str | None  # None stands for the output of an op that takes no tensor.
    place: int  # Counted from the end, so it is negative.


class Limit(Strict):
    multiple_of: int = 1
    power_of_two: bool = False
    min: int = 1
    max: int | None = None
    among: list[int] = []  # noqa: RUF012

    def _around(self, length: int) -> tuple[int, int]:
        """The allowed lengths at or below and at or above, if there were no bounds."""
        if self.among:
            below = max((n for n in self.among if n <= length), default=min(self.among))
            return below, min((n for n in self.among if n >= length), default=below)
        if self.power_of_two:
            below, above = 1 << max(length, 1).bit_length() - 1, 1 << max(length - 1, 0).bit_length()
            return below * (below >= self.multiple_of), max(above, self.multiple_of)
        return length - length % self.multiple_of, length + -length % self.multiple_of

    @property
    def ends(self) -> tuple[int, int | None]:
        if self.among:
            return min(self.among), max(self.among)
        return self._around(self.min)[1], None if self.max is None else self._around(self.max)[0]

    def _clamped(self, length: int) -> int:
        least, most = self.ends
        return max(length, least) if most is None else min(max(length, least), most)

    def nearest(self, length: int) -> int:
        """A length just short of an allowed one goes down, and one just past it goes up, so both sides stay covered."""
        below, above = self._around(length)
        is_sparse = self.power_of_two or self.among
        return self._clamped(below if length - below > above - length and not is_sparse else above)

    def rounded_up(self, length: int) -> int:
        return self._clamped(self._around(length)[1])


class LastAxis(Limit):
    of: list[str] | str | None = None


class IndexRange(Strict):
    min: int = -(2**62)
    max: int = 2**62
