"""The pairs and triples of levels that have yet to meet in a case.

A level goes by its place in the space's list. A set of levels is an integer, with a bit for each place.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from heapq import heappop, heappush

import numpy as np

from opgold.spec.dtypes import Array

PAIR, TRIPLE = 1 << 16, 1 << 4  # What closing one is worth. Chance decides below that.


def set_of(places: Iterable[int]) -> int:
    return sum([1 << place for place in places])


def _rows_of(matrix: Array) -> list[int]:
    return [int.from_bytes(row.tobytes(), "little") for row in np.packbits(matrix, 1, "little")]


class Unmet:
    def __init__(self, pairs: Array, pairs_in_triples: Array) -> None:
        """Each is a symmetric matrix. A triple is open at first if the second has all three of its pairs."""
        self._partners, rows = _rows_of(pairs), _rows_of(pairs_in_triples)
        self._all = (1 << len(rows)) - 1  # Python is slower on a negative mask.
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

    def best_first(
        self, options: list[int], places: list[int], among: int, leanings: Sequence[int] | Mapping[int, int]
    ) -> Iterator[int]:
        """By the worth of what each would close with the chosen `places`, plus its leaning.

        `among` is their set. Triples are costly to count, so that waits until they could decide the order.
        """
        ranks = [(-PAIR * (self._partners[n] & among).bit_count() - leanings[n], n) for n in options]
        ranks.sort(reverse=True)
        most, counted = TRIPLE * len(places) * (len(places) - 1) // 2, list[tuple[int, int]]()
        while ranks or counted:
            if not counted and (len(ranks) == 1 or ranks[-2][0] - most > ranks[-1][0]):
                yield ranks.pop()[1]
                continue
            while ranks and (not counted or ranks[-1][0] - most <= counted[0][0]):
                rank, option = ranks.pop()
                thirds, twice = self._thirds[option], 0
                for place in places:
                    twice += (thirds[place] & among).bit_count()
                heappush(counted, (rank - TRIPLE * twice // 2, option))
            yield heappop(counted)[1]

    def close_pairs(self, these: Collection[int], those: Collection[int]) -> None:
        """Each of these has met each of those."""
        if these and those:
            for own, others in ((these, those), (those, these))[: 1 + (these is not those)]:
                rest = self._all ^ set_of(others)
                for place in own:
                    self._partners[place] &= rest

    def close_triples(self, places: Collection[int]) -> None:
        rest, left = self._all ^ set_of(places), list(places)
        while left:
            thirds = self._thirds[one := left.pop()]
            for other in left:
                self._thirds[other][one] = thirds[other] = thirds[other] & rest
