import numpy as np

from opgold.oracle.cases.data.patterns import Rows, for_floats, offset
from opgold.spec.dtypes import Array


@for_floats
def variances(rows: Rows) -> Array:
    """From well below the usual values of eps to above one."""
    return np.abs(rows.draws.binades(-20, 3, rows.shape))


@for_floats
def large_mean(rows: Rows) -> Array:
    """For one tensor of a case. There, an id would read `offset` as the layout."""
    return offset(rows)
