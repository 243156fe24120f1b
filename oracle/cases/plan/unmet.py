"""The pairs and triples of levels that have yet to meet in a case.

A level goes by its place in the space's list. A set of levels is an integer, with a bit for each place.
"""

from collections.abc import Collection, Iterable

import numpy as np

from opgold.spec.dtypes import Array

PAIR, TRIPLE = 1 << 16, 1 << 4  # What closing one is worth. Chance decides below that.


def _set_of(places: Iterable[int]) -> int:
    return sum([1 << place for place in places])


def _rows_of(matrix: Array) -> list[int]:
    return [int.from_bytes(row.tobytes(), "little") for row in np.packbits(matrix, 1, "little")]


class Unmet:
    def __init__(self, pairs: Array, pairs_in_triples: Array) -> None:
        """Each is a symmetric matrix. A triple is open at first if the second has all three of its pairs."""
        self._partners, rows = _rows_of(pairs), _rows_of(pairs_in_triples)
        self._thirds = [
            [own & other if is_pair else 0 for other, is_pair in zip(rows, flags, strict=True)]
            for own, flags in zip(rows, pairs_in_triples.tolist(), strict=True)
        ]

    def has_pair(self, one: int, other: int) -> bool:
        return bool(self._partners[one] >> other & 1)

    def pairs(self) -> Array:
        """As a matrix."""
        count = len(self._partners)
        packed = np.frombuffer(b"".join(row.to_bytes(count // 8 + 1, "little") for row in self._partners), np.uint8)
        return np.unpackbits(packed.reshape(count, -1), 1, count, "little").view(bool)

    def triples(self) -> Array:
        """How many hold each pair."""
        return np.array([list(map(int.bit_count, rows)) for rows in self._thirds])

    def gains(self, options: list[int], chosen: list[int]) -> list[int]:
        """The worth of what each option would close together with the chosen levels."""
        among, found = _set_of(chosen), []
        for option in options:
            thirds, twice = self._thirds[option], 0
            for place in chosen:
                twice += (thirds[place] & among).bit_count()
            found.append(PAIR * (self._partners[option] & among).bit_count() + TRIPLE * twice // 2)
        return found

    def close_pairs(self, these: Collection[int], those: Collection[int]) -> None:
        """Each of these has met each of those."""
        for own, others in ((these, those), (those, these)):
            rest = ~_set_of(others)
            for place in own:
                self._partners[place] &= rest

    def close_triples(self, places: Collection[int]) -> None:
        rest = ~_set_of(places)
        for one in places:
            thirds = self._thirds[one]
            for other in places:
                thirds[other] &= rest
