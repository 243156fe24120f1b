import numpy as np
import pytest

import opgold


@pytest.fixture(scope="session")
def check():
    def run(backend, dtypes="f32", depth="quick", **options):
        with np.errstate(all="ignore"):
            return opgold.check(backend, dtypes=dtypes, depth=depth, **options)

    return run
