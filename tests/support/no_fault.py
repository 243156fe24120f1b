from contextlib import suppress

import opgold


def assert_no_fault(*args, **kwargs):
    """For data that leaves some elements unjudged on purpose. All the others must be right."""
    with suppress(opgold.UnjudgedError):
        opgold.assert_conforms(*args, **kwargs)
