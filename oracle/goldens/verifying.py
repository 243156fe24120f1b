"""Judge an OUTPUTS folder by what a golden set stores."""

from collections.abc import Callable
from importlib.metadata import version
from itertools import groupby
from pathlib import Path
from time import perf_counter

import numpy as np

from opgold.oracle.cases.shards import Shard
from opgold.oracle.goldens.criteria import stored_criteria
from opgold.oracle.goldens.explaining import stored_causes
from opgold.oracle.goldens.manifest import Entry
from opgold.oracle.goldens.outputs import Outputs, Saved
from opgold.oracle.goldens.reading import GoldenSet, unknown_call
from opgold.oracle.goldens.recomputing import StoredCase
from opgold.oracle.judging.judge import judge
from opgold.oracle.judging.verdict import PASS, Verdict, failure
from opgold.oracle.reports.model import GOLDEN_PLAN, Result, digest, fingerprint
from opgold.oracle.reports.report import Report
from opgold.spec.dtypes import Array

REFUSES_ALL = Verdict("unsupported", detail="it refused an invalid call, but answered no valid one")


@np.errstate(all="ignore")
def _verdict(goldens: GoldenSet, entry: Entry, saved: Saved, arrays: list[Array]) -> Verdict:
    if saved.unsupported is not None:
        return Verdict("unsupported", detail=saved.unsupported[:300])
    if saved.error is not None:
        is_refusal = (entry.judge == "refusal" or saved.overlap) and saved.kind == "error"
        return PASS if is_refusal else failure(saved.kind, saved.error[:2000])
    if entry.judge == "refusal":
        return failure("no-error", "accepted an invalid call")
    criteria = stored_criteria(StoredCase(goldens, entry))
    return judge(criteria, arrays).verdict if criteria else Verdict("unsupported", detail=unknown_call(entry))


def _fill(result: Result, goldens: GoldenSet, outputs: Outputs, numbers: list[int]) -> None:
    passing: list[int] = []
    failing: list[int] = []
    has_valid = False
    for number in numbers:
        entry = goldens.entry(number)
        has_valid |= entry.judge != "refusal"
        if not isinstance(verdict := outputs.load(number, entry), Verdict):
            saved, arrays = verdict
            result.simulated |= saved.simulated
            result.required |= saved.defined
            result.similar = result.similar or saved.similar
            if saved.withheld and saved.unsupported is not None:
                result.withheld += 1
                continue
            verdict = _verdict(goldens, entry, saved, arrays)
        if entry.judge == "refusal" and verdict is PASS and has_valid and not (passing or failing):
            verdict = REFUSES_ALL  # Invalid calls come last, and as in `check`, refusing everything is no pass.
        result.count(entry.case, verdict, entry.outputs, has_several_answers=entry.judge == "verify")
        if verdict is PASS and arrays:  # An older set does not say which of its elements are judged.
            result.accuracy = None
        if verdict.status == "pass":
            passing.append(number)
            result.passed.append(fingerprint(entry.case.rpartition("/")[0]))
        elif verdict.status == "unsupported":
            result.unsupported[verdict.detail] += 1
        elif verdict.status == "fail":
            result.failures[entry.case] = verdict
            failing.append(number)
    if failing:
        result.passing = [goldens.entry(number).case.rpartition("/")[0] for number in passing]
        result.set_causes(stored_causes(goldens, outputs, result, failing, passing))


def verify_goldens(goldens: GoldenSet, folder: Path, shard: Shard, progress: Callable[[float], None]) -> Report:
    outputs, stored = Outputs(folder, goldens), goldens.manifest.settings
    own = goldens.numbers(shard)
    backend, results = outputs.backend(own), []
    plan = GOLDEN_PLAN + digest([goldens.manifest.id]) if stored.shard == str(Shard()) else ""

    def pair_of(number: int) -> tuple[str, str]:
        entry = goldens.entry(number)
        return entry.op, entry.dtype

    for pair, group in groupby(own, pair_of):
        numbers = list(group)
        results.append(result := Result(backend or str(folder), *pair, required=pair[0] in stored.named, plan=plan))
        start = perf_counter()
        _fill(result, goldens, outputs, numbers)
        result.seconds = perf_counter() - start
        shown = [result.smallest, *(each for cause in result.causes for each in (cause.smallest, cause.worst))]
        for example in filter(None, shown) if not backend else ():
            example.replay = ["opgold", "golden", "verify", str(goldens.folder), str(folder)]
        progress(len(numbers) / len(own))
    settings = {"opgold": version("opgold"), "profile": stored.profile, "depth": stored.depth, "seed": int(stored.seed)}
    if (part := str(shard) if shard.count > 1 else stored.shard) != str(Shard()):
        settings["shard"] = part
    settings |= {f"program {name}": str(goldens.folder) for name in stored.programs}
    report = Report(settings, results, digests=stored.digests or ({"selection": plan} if plan else {}))
    if left_out := goldens.manifest.left_out:
        report.notes.append(f"The golden set was cut to a size, and lacks {left_out} cases of its selection.")
    return report
