import numpy as np

from opgold.oracle.cases.data.makers import repair
from opgold.spec.dtypes import Array


@repair
def fits_the_integers(values: Array) -> Array:
    return np.where(np.abs(values.real) < 2.0**31, values, -7.75)
