"""How many cases each depth has, and how large they get."""

from typing import NamedTuple


class Depth(NamedTuple):
    lengths: tuple[int, ...]  # For the long axis.
    extents: tuple[int, ...]  # For the other axes.
    pattern_lengths: tuple[int, ...]
    most_work: int
    rounds: int


def _around(*powers: int) -> tuple[int, ...]:
    return tuple((1 << power) + step for power in powers for step in (-1, 0, 1))


VOCABULARY = 50257
_SHORT = (1, 2, 3, 4, 5, 24, 96, 100, 768, 1000)
_STANDARD = (*_SHORT, 2049, 8193, VOCABULARY, 65537, *_around(3, 4, 5, 6, 7, 8, 9, 10, 12))
DEPTHS = {
    "quick": Depth((1, 8, 33, 257, 4097), (1, 33), (19,), 1 << 16, 1),
    "standard": Depth(_STANDARD, (1, 8, 17, 33, 64, 96, 130, 257), (4, 67, 1024, 4099), 9 << 18, 1),
    "deep": Depth(
        (*_STANDARD, *range(6, 70), *_around(11, 13, 14, 15, 16, 17, 18), 128256, 151936),
        (1, 2, 96, *_around(3, 4, 5, 6, 7, 8, 10)),
        (1, 2, 4, 9, 19, 32, 67, 400, 1024, 1025, 4099, 32771),
        1 << 23,
        2,
    ),
}
# What `standard` gives to a name and dtype that seldom have a kernel of their own: `quick`'s forms, at more lengths.
BRIEF = Depth((1, 3, 8, 16, 33, 64, 100, 257, 1024, 4097, 65537), (1, 33, 130), (19, 400), 1 << 18, 1)
