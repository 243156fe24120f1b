import numpy as np

from opgold.oracle.cases.patterns import Rows, for_floats
from opgold.spec.dtypes import Array


@for_floats
def variances(rows: Rows) -> Array:
    """From well below the usual values of eps to above one."""
    return np.abs(rows.draws.binades(-20, 3, rows.shape))
