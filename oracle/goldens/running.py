"""Put a golden set's cases to a backend, and keep its answers."""

import os
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import Any

from opgold.oracle.backends.loading import BackendLike, backend_name
from opgold.oracle.cases.case import Case
from opgold.oracle.goldens.manifest import FORMAT, Entry
from opgold.oracle.goldens.outputs import OUTPUT_NAME, Outputs, Saved
from opgold.oracle.goldens.reading import GoldenSet, unknown_call
from opgold.oracle.hosts import Host
from opgold.oracle.runner import Settings, open_host, similar_function
from opgold.oracle.trial import Trial
from opgold.oracle.verdict import Verdict
from opgold.oracle.wire import output_of
from opgold.spec.dtypes import Array
from opgold.spec.errors import UsageError

NOT_VALIDATING = "invalid calls go only to a backend that sets VALIDATES"


def _prepare(outputs: Outputs, numbers: range, resume: bool) -> None:
    """Remove old answers first, so that an interrupted run cannot leave them to be judged as its own."""
    folder = outputs.folder
    try:
        folder.mkdir(parents=True, exist_ok=True)
        names = sorted(name for name in os.listdir(folder) if not name.startswith("."))
        for name in names:
            if not OUTPUT_NAME.fullmatch(name):
                raise UsageError(f"{folder} is not a folder of outputs, so it is left alone: it holds {name}")
        for name in [] if resume else names:
            if int(name.removesuffix(".out")) in numbers or not _is_ours(outputs, folder / name):
                (folder / name).unlink(missing_ok=True)
    except OSError as error:
        raise UsageError(f"cannot write {folder}: {error.strerror}") from None


def _is_ours(outputs: Outputs, path: Path) -> bool:
    """Whether it is another shard's answer to this set."""
    try:
        return outputs.heading(path) is not None
    except UsageError:
        return False


def _definition(op: str, functions: frozenset[str]) -> dict[str, Any]:
    return {"defined": op in functions, "similar": similar_function(op, functions)}


def _asked(host: Host, entry: Entry, case: Case | None, settings: Settings) -> tuple[dict[str, Any], list[Array]]:
    """The fields of the answer's line, and its outputs."""
    traits, must_refuse = host.traits(), entry.judge == "refusal"
    if must_refuse and not traits.validates:
        return {"unsupported": NOT_VALIDATING}, []
    if case is None or ((trial := Trial(case, settings.profiles)).call is None) != must_refuse:
        return {"unsupported": unknown_call(entry)}, []
    if traits.most_work is not None and trial.work > traits.most_work:
        return {"unsupported": "too large for a slow backend", "withheld": True}, []
    (answer,) = host.ask([case])  # One at a time, so that a run that is stopped loses nothing.
    if not isinstance(answer, Verdict):
        return {"outputs": [output_of(array) for array in answer]}, answer
    if answer.status == "unsupported":
        return {"unsupported": answer.detail}, []
    return {"error": "refused"} if answer.status == "pass" else {"error": answer.detail, "kind": answer.kind}, []


def run_goldens(
    goldens: GoldenSet, backend: BackendLike, folder: Path, settings: Settings, *, resume: bool = False
) -> Counter[str]:
    """How many cases had `outputs`, were `unsupported`, gave an `error`, or were `kept` from an earlier run."""
    outputs, numbers, name = Outputs(folder, goldens), goldens.numbers(settings.shard), backend_name(backend)
    counts: Counter[str] = Counter()
    with closing(open_host(backend, settings)) as host:
        simulated = host.traits().simulated  # A backend that cannot be loaded must not cost the old answers.
        _prepare(outputs, numbers, resume)
        for number in numbers:
            entry = goldens.entry(number)
            old = outputs.load(number, entry) if resume else None
            if isinstance(old, tuple) and old[0].backend == name:
                counts["kept"] += 1
            else:
                fields, arrays = _asked(host, entry, goldens.case(entry), settings)
                fields |= _definition(entry.op, host.traits().functions)
                saved = Saved(
                    format=FORMAT, set=goldens.manifest.id, case=entry.case, backend=name, simulated=simulated, **fields
                )
                outputs.save(number, saved, arrays)
                counts[next(iter(fields))] += 1
            settings.progress(1 / len(numbers))
    return counts
