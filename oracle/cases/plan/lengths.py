"""Classes of lengths, which follow how kernels tile, and the lengths that are drawn from them."""

from typing import NamedTuple

from opgold.oracle.cases.data.draws import Draws

TILES = (16, 64, 256, 1024, 4096, 32768)
VOCABULARY = 50257
VERY_LONG = 65543  # Past a 16-bit index and f16's range, with a tail.
WHOLE, RAGGED, MIXED, EQUAL = ALIGNMENTS = "whole", "ragged", "mixed", "equal"


class Length(NamedTuple):
    """From this length up to the next class, or else exactly this."""

    least: int
    is_exact: bool = False

    def __str__(self) -> str:
        return f"{self.least}{'+' * (not self.is_exact)}"


def exactly(*lengths: int) -> list[Length]:
    return [Length(length, is_exact=True) for length in lengths]


ONE, FEW = Length(1, is_exact=True), Length(2)
CLASSES = (ONE, FEW, *map(Length, TILES))
OUTER_CLASSES = (ONE, FEW, Length(16), Length(256), Length(32768))  # For axes that are seldom tiled, as a batch is.
# For lower-case letters, which stand for strides, kernel sizes and the like.
MINOR = exactly(1, 2, 3, 4)


def class_of(length: int) -> Length:
    return next((each for each in reversed(CLASSES) if each.least <= length), ONE)


def around(*powers: int) -> list[int]:
    return [(1 << power) + step for power in powers for step in (-1, 0, 1)]


def drawn(length: Length, is_whole: bool, draws: Draws) -> list[int]:
    """Lengths of the class, each cheaper than the one before. The last has the right alignment and little more."""
    tile = length.least
    if length.is_exact:
        return [tile]
    if length == FEW:
        return [draws.pick((4, 8)), 4, 2] if is_whole else [draws.pick((3, 5, 5, 6, 7, 7, 9, 13)), 3]
    multiple = draws.pick((2, 2, 3, 4, 4, 6)) * tile // 2 if tile > TILES[0] else draws.pick((16, 32, 48))
    if is_whole:
        return [draws.pick((multiple, 2 * tile)), max(tile * 3 // 2, 32), tile]
    return [multiple + draws.pick((1, 1, 2, 3, 5, 7, 8, 10, 12, 15)), tile + draws.pick((1, 3, 5))]
