"""Check backends on the cases that the spec gives."""

import secrets
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

from opgold._calls import OpLike, ProfileLike
from opgold.oracle.atomic import require_apart
from opgold.oracle.backends.command import PREFIX
from opgold.oracle.backends.loading import BUILT_IN, BackendLike
from opgold.oracle.cases.claims.reading import Supports, load_claims
from opgold.oracle.cases.listed import Listing, load_listed
from opgold.oracle.cases.plan.planner import checked_dtypes, outlines, typical_call
from opgold.oracle.cases.plan.space import Space
from opgold.oracle.cases.plan.stage import DEPTHS
from opgold.oracle.cases.scope import Scope
from opgold.oracle.cases.shards import shard_of
from opgold.oracle.judging.profiles import BUILT_IN as PROFILES
from opgold.oracle.judging.profiles import load_profile
from opgold.oracle.reports.baseline import load_baseline
from opgold.oracle.reports.model import PathName
from opgold.oracle.reports.outline import some_of
from opgold.oracle.reports.report import Report
from opgold.oracle.running.runner import run_checks
from opgold.oracle.running.settings import Settings
from opgold.spec.dtypes import dtype_of
from opgold.spec.errors import UsageError, unknown
from opgold.spec.gradients.signature import SUFFIX
from opgold.spec.gradients.table import GIVES_NO_FLOAT, TAKES_NO_FLOAT
from opgold.spec.interpreter import ops_called
from opgold.spec.registry import all_names, find_op, why_no_backward

DEFAULT_TIMEOUT = 60.0
MOST_TIMEOUT = 86_400
MOST_REPEATS = 1000


def why_unchecked_backward(name: str) -> str | None:
    """As `why_no_backward`. For a dialect's op that also depends on the core ops that it maps onto."""
    if reason := why_no_backward(name):
        return reason
    if not find_op(name).dialect:
        is_plannable = any(any(outlines(Space(name + SUFFIX, each))) for each in find_op(name + SUFFIX).cases.dtypes)
        return None if is_plannable else "its result's shape depends on the data, so its gradient has no cases"
    try:
        return None if ops_called(typical_call(name + SUFFIX)) else GIVES_NO_FLOAT
    except StopIteration:
        return GIVES_NO_FLOAT
    except UsageError as error:
        return str(error)


def with_backward(names: Iterable[str]) -> list[str]:
    """Each name, followed by its backward op's if it has one."""
    return [each for name in names for each in ([name] if why_unchecked_backward(name) else [name, name + SUFFIX])]


def unchecked_gradients(names: Iterable[str]) -> list[str]:
    """A note on the ops from floats to floats that `with_backward` adds nothing for, if there are any."""
    own = (name for name in names if not (op := find_op(name)).forward and not name == op.in_place != op.name)
    reasons = {name: why_unchecked_backward(name) for name in own}
    left = {name: why for name, why in reasons.items() if why not in (None, TAKES_NO_FLOAT, GIVES_NO_FLOAT)}
    causes = set(left.values())
    ending = f": {causes.pop()}." if len(causes) == 1 else ". `opgold show NAME` says why."
    return [f"No gradient is checked for {some_of(left)}{ending}"] if left else []


def selection_of(names: Iterable[str], dtypes: Sequence[Any] | None) -> list[tuple[str, str]]:
    wanted = {dtype_of(dtype).name for dtype in dtypes or ()}
    ops = dict.fromkeys(names)
    pairs = [(name, dtype) for name in ops for dtype in checked_dtypes(name) if not wanted or dtype in wanted]
    if not pairs:
        raise UsageError(f"no op chosen is checked in {' or '.join(sorted(wanted))}" if ops else "no op is chosen")
    return pairs


def scope_of(
    supports: Supports | None, cases: Listing | None, ops: Sequence[Any] = (), names: Sequence[str] = ()
) -> Scope:
    return Scope(load_claims(supports, ops, names), None if cases is None else load_listed(cases))


def settings_of(
    profile: ProfileLike, depth: str, seed: int | str, jobs: int | None, timeout: float, shard: str | None = None,
    supports: Supports | None = None, cases: Listing | None = None, repeat: int = 1,
) -> Settings:  # fmt: skip
    if not 1 <= repeat <= MOST_REPEATS:
        raise UsageError(f"repeat must be from 1 to {MOST_REPEATS}, but is {repeat}")
    if depth not in DEPTHS:
        raise UsageError(unknown("depth", depth, DEPTHS))
    if seed != "random" and not str(seed).isdecimal():
        raise UsageError(f"the seed must be a whole number from 0, or 'random', but is {seed!r}")
    if jobs is not None and jobs < 1:
        raise UsageError(f"jobs must be at least 1, but is {jobs}")
    if not 0 < timeout <= MOST_TIMEOUT:
        raise UsageError(f"the timeout must be above 0 and at most {MOST_TIMEOUT} seconds, but is {timeout}")
    return Settings(
        load_profile(profile),
        depth,
        secrets.randbits(31) if seed == "random" else int(seed),
        timeout,
        jobs,
        shard_of(shard),
        scope_of(supports, cases),
        repeat,
    )


def files_among(*arguments: object) -> list[Path]:
    """The files that these arguments may stand for: a path, a module's source, or the words of an `exec:` command."""
    paths: list[Any] = []
    for argument in arguments:
        if isinstance(argument, str) and argument.startswith(PREFIX):
            with suppress(ValueError):  # Loading the backend says what is wrong with its quotes.
                paths += shlex.split(argument.removeprefix(PREFIX))
        elif isinstance(argument, str | PathLike):
            paths += [argument] * (argument not in (*BUILT_IN, *PROFILES))
        else:
            paths.append(getattr(argument, "__file__", None))
    return [Path(path).absolute() for path in paths if path]


def listed(value: Any) -> Any:
    return value if value is None or isinstance(value, list | tuple | set) else [value]


def _ops_of(backend: BackendLike) -> list[str]:
    if not isinstance(backend, Mapping):
        return list(all_names())
    prefix = f"{backend['DIALECT']}." if backend.get("DIALECT") else ""
    names = (name for name, value in backend.items() if callable(value) or not name.isupper())
    return [name if callable(name) else prefix + name.removeprefix(prefix) for name in names]


def check(
    backend: BackendLike | Callable[..., Any],
    ops: Sequence[OpLike] | None = None,
    dtypes: Sequence[Any] | None = None,
    *,
    shapes: Sequence[Any] | Mapping[str, Any] | None = None,
    grad: bool = False,
    profile: ProfileLike = "standard",
    depth: str = "standard",
    seed: int | str = 0,
    jobs: int | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    shard: str | None = None,
    supports: Supports | None = None,
    cases: Listing | None = None,
    repeat: int = 1,
    huge: bool = False,
    require_all: bool = False,
    baseline: PathName | None = None,
    update_baseline: bool = False,
) -> Report:
    """Check a backend on some ops, or on all of them.

    A name or path runs in worker processes. A module or a dict of functions runs in this process, where `jobs` and
    `timeout` cannot apply; a dict is checked on the ops that it names. An op may be a function over opgold.Tensor,
    whose tensors have `shapes`; the backend may then be the kernel itself. `grad` adds each op's backward op.
    """
    settings = settings_of(profile, depth, seed, jobs, timeout, shard, repeat=repeat)
    settings.huge = huge
    inputs = files_among(backend, profile, supports, cases)
    require_apart(files_among(baseline) * update_baseline, inputs)
    known = load_baseline(None if baseline is None else Path(baseline), update_baseline)
    tested: Any = backend
    chosen = names = list(listed(ops)) if ops is not None else _ops_of(tested)
    if shapes is not None or any(map(callable, names)):
        from opgold._fused import with_functions

        tested, names = with_functions(backend, names, shapes)
    settings.scope = scope_of(supports, cases, chosen, names)
    notes, names = (unchecked_gradients(names), with_backward(names)) if grad else ([], names)
    settings.named = frozenset(names if ops is not None or isinstance(backend, Mapping) else ())
    report = run_checks([tested], selection_of(names, listed(dtypes)), settings)
    report.notes += notes
    report.require_all, report.inputs = require_all, inputs + files_among(baseline)
    if known:
        known.apply(report)
    return report
