"""Where a maximum is, in a window with several NaNs."""

import numpy as np

from opgold.oracle.judging.several_answers import Judging, equivalence
from opgold.spec.dtypes import Array
from opgold.spec.windows import kernel_slides


@equivalence
def any_nan_of_the_window(answer: Judging, x: str) -> list[Array]:
    (values, indices), (maxima, places) = answer.got, answer.reference
    if not (nan := maxima != maxima).any():
        return answer.got
    slides = kernel_slides(answer.call)
    data, rank = answer.call[x], len(slides)
    lengths, cells = data.shape[-rank:], np.nonzero(nan)
    pointed = np.unravel_index(indices[nan].clip(0, np.prod(lengths) - 1), lengths)
    there = data[(*cells[:-rank], *pointed)]
    right = (there != there) & (np.ravel_multi_index(pointed, lengths) == indices[nan])
    for slide, window, position in zip(slides, cells[-rank:], pointed, strict=True):
        offset = position + slide.padding - window * slide.stride
        right &= (offset >= 0) & (offset < slide.span) & (offset % slide.dilation == 0)
    indices = indices.copy()
    indices[nan] = np.where(right, places[nan], indices[nan])
    return [values, indices]
