"""`opgold.watch`."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from opgold._calls import ProfileLike
from opgold.oracle.judging.profiles import load_profile
from opgold.oracle.reports.report import Report
from opgold.spec.errors import UsageError

if TYPE_CHECKING:
    from opgold.oracle.programs.importers.aten.watching import Watcher


class Watched:
    """The calls that `watch` has seen so far."""

    def __init__(self, watcher: "Watcher") -> None:
        self._watcher = watcher

    @property
    def report(self) -> Report:
        """Each ATen call is one case."""
        return self._watcher.report()

    def save_cases(self, path: str | PathLike[str]) -> None:
        """Write the distinct calls that were judged, without their data, as a file for `--cases`."""
        self._watcher.listed.save(Path(path))


@contextmanager
def watch(
    *, profile: ProfileLike = "standard", sample: float = 1.0, seed: int = 0, distinct: bool = False
) -> Iterator[Watched]:
    """Within this block, judge each ATen call that PyTorch makes, on the tensors that it was given.

    `sample` is the share of the calls to judge, which `seed` picks. With `distinct`, a call is skipped if one has
    passed that had the same op, shapes, strides, dtypes and settings.
    """
    if not 0 < sample <= 1:
        raise UsageError(f"sample is a share of the calls, above 0 and at most 1, but is {sample}")
    from opgold.oracle.programs.importers.aten.watching import Watcher

    with Watcher(load_profile(profile), sample, seed, distinct) as watcher:
        yield Watched(watcher)
