"""Put a golden set's cases to a backend, and keep its answers."""

from collections import Counter, defaultdict
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec.json import encode

from opgold.oracle.backends.environment import Secrets
from opgold.oracle.backends.functions import similar_function
from opgold.oracle.backends.interface import Functions
from opgold.oracle.backends.loading import BackendLike, backend_name
from opgold.oracle.backends.sources import Disk, Sources
from opgold.oracle.backends.wire import MOST_LINE_BYTES, Reply, output_of
from opgold.oracle.cases.case import Case
from opgold.oracle.goldens.manifest import Entry
from opgold.oracle.goldens.outputs import FORMAT, OUTPUT_NAME, Outputs, Saved, is_answer
from opgold.oracle.goldens.reading import GoldenSet, unknown_call
from opgold.oracle.judging.verdict import Verdict
from opgold.oracle.running.hosts import Host, InProcess, Worker
from opgold.oracle.running.settings import Settings, once_each
from opgold.oracle.running.trial import Trial
from opgold.spec.dtypes import Array
from opgold.spec.errors import UsageError

NOT_VALIDATING = "invalid calls go only to a backend that sets VALIDATES"


def _answers_in(folder: Path) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    paths = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    for path in paths:
        if not (OUTPUT_NAME.fullmatch(path.name) and is_answer(path)):
            raise UsageError(f"{folder} is not a folder of outputs, so it is left alone: it holds {path.name}")
    return paths


def _still_stands(outputs: Outputs, path: Path, disk: Disk) -> bool:
    """Whether it is another shard's answer to this set, from code that is not known to have changed."""
    try:
        found = outputs.heading(path)
    except UsageError:
        return False
    return found is not None and not disk.contradicts(found[0].sources or {})


def _definition(op: str, functions: Functions) -> dict[str, Any]:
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
    if answer.status == "pass":
        return {"error": "refused", "overlap": not must_refuse}, []
    return {"error": answer.detail, "kind": answer.kind}, []


@dataclass
class _Run:
    goldens: GoldenSet
    outputs: Outputs
    host: Host
    settings: Settings
    name: str
    seal: str
    disk: Disk

    def answer(self, entry: Entry) -> tuple[Saved, list[Array]]:
        fields, arrays = _asked(self.host, entry, self.goldens.case(entry), self.settings)
        fields |= _definition(entry.op, self.host.traits().functions)
        sources = self.host.sources()
        fields |= {"sources": sources if len(encode(sources)) < MOST_LINE_BYTES // 2 else None, "seal": self.seal}
        fields |= {"backend": self.name, "simulated": self.host.traits().simulated}
        return Saved(format=FORMAT, set=self.goldens.manifest.id, case=entry.case, **fields), arrays

    def _repeats(self, number: int) -> bool:
        entry = self.goldens.entry(number)
        old, (_, arrays) = self.outputs.load(number, entry), self.answer(entry)
        return isinstance(old, tuple) and [y.tobytes() for y in old[1]] == [y.tobytes() for y in arrays]

    def finished(self, numbers: range, loaded: Sources) -> set[int] | None:
        """The cases whose answers can be kept, or None if the backend has changed since one of them was given."""
        kept, samples = set(), defaultdict(list)
        for number in numbers:
            entry = self.goldens.entry(number)
            old = self.outputs.load(number, entry)
            if isinstance(old, Verdict) or (sources := old[0].sources) is None:
                continue
            if (old[0].backend, old[0].seal) != (self.name, self.seal) or not self.disk.holds(sources, loaded):
                return None
            kept.add(number)
            if old[1] and entry.judge == "intervals":
                samples[entry.op, entry.dtype].append((old[0].size, number))
        # A backend may depend on what we cannot see, such as a container, a driver or an inherited variable.
        return kept if all(self._repeats(max(each)[1]) for each in samples.values()) else None

    def prepare(self, numbers: range, resume: bool) -> set[int]:
        """Remove old answers first, so that an interrupted run cannot leave them to be judged as its own."""
        loaded, folder = self.host.sources() or {}, self.outputs.folder  # A backend that cannot load costs no answers.
        try:
            paths = _answers_in(folder)
            if (kept := self.finished(numbers, loaded) if resume else set()) is None:
                self.settings.notify(f"the backend has changed since {folder} was written, so the run starts again")
                kept = set()
            for path in paths:
                number = int(path.stem)
                if not (number in kept if number in numbers else _still_stands(self.outputs, path, self.disk)):
                    path.unlink(missing_ok=True)
        except OSError as error:
            raise UsageError(f"cannot write {folder}: {error.strerror}") from None
        return kept


def run_goldens(
    goldens: GoldenSet, backend: BackendLike, folder: Path, settings: Settings, *, resume: bool = False
) -> Counter[str]:
    """How many cases had `outputs`, were `unsupported`, gave an `error`, or were `kept` from an earlier run."""
    outputs, numbers = Outputs(folder, goldens), goldens.numbers(settings.shard)
    given = str(backend) if isinstance(backend, str | Path) else ""
    notify = once_each(settings.notify)
    host: Host = Worker(given, settings.timeout, notify, watched=True) if given else InProcess(backend)
    counts: Counter[str] = Counter()
    with closing(host):
        seal = Secrets(given).seal(goldens.manifest.id)
        run = _Run(goldens, outputs, host, settings, backend_name(backend), seal, Disk(given))
        kept = run.prepare(numbers, resume)
        for number in numbers:
            if number in kept:
                counts["kept"] += 1
            else:
                saved, arrays = run.answer(goldens.entry(number))
                outputs.save(number, saved, arrays)
                counts[next(field for field in Reply.__struct_fields__ if getattr(saved, field) is not None)] += 1
            settings.progress(1 / len(numbers))
    return counts
