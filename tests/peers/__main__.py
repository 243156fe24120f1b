"""Check the peers, and write each one's report and baseline. It fails on a failure that is not on record."""

import argparse
import sys
from pathlib import Path

from torch.backends.cpu import get_cpu_capability

from opgold.oracle.reports.baseline import load_baseline
from opgold.oracle.reports.baselinefile import FORMAT
from opgold.spec.yamlfile import yaml_text

from .fault import shows
from .record import LIBRARIES, RECORDS, checked, explained, ops_of
from .report import page

DTYPES = [None, "f16", "bf16", "f64", "i32", "i64", "u8", "bool", "complex64"]
# Each peer gets a seeded share of the cases. JAX compiles every shape, and would take hours over even one dtype.
SCOPES = {"numpy": (DTYPES, "1/4"), "torch": (DTYPES, "1/4"), "onnxruntime": (DTYPES, "1/4"), "jax": ([None], "1/20")}
SCOPES |= dict.fromkeys(LIBRARIES, (["f32"], "1/10"))

parser = argparse.ArgumentParser("peers", description=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("--peer", action="append", choices=SCOPES, help="Only this one. Repeatable.")
parser.add_argument("--depth", default="standard")
parser.add_argument("--seed", type=int, default=23)
parser.add_argument("--shard", help="I/N, in place of each peer's own share of the cases.")
options = parser.parse_args()

problems, peers = [], options.peer or list(RECORDS)
(options.folder / "baselines").mkdir(parents=True, exist_ok=True)
for peer in peers:
    dtypes, shard = SCOPES[peer]
    reports = [checked(peer, ops_of(peer), dtypes, "quick", options.seed)] if peer in LIBRARIES else []
    reports.append(report := checked(peer, ops_of(peer), dtypes, options.depth, options.seed, options.shard or shard))
    entries, unexplained = explained(peer, *reports)
    problems += [f"not on record for {peer}: {each}" for each in unexplained]
    baseline = options.folder / "baselines" / f"{peer}.yaml"
    baseline.write_text(yaml_text({"format": FORMAT, "known": entries}), encoding="utf-8")
    load_baseline(baseline, False).apply(report)
    if share := report.settings.get("shard"):
        report.notes.append(f"This is a seeded sample: shard {share} of the cases at {options.depth} depth")
    report.write(markdown=options.folder / f"conformance-{peer}.md")
    print(peer, *(each.summary for each in reports), flush=True)
    record = (RECORDS | LIBRARIES)[peer]
    due = (each for each in record.FAULTS if not each.only_with or each.only_with[0] == get_cpu_capability())
    problems += [f"no longer shows: {each.code}" for each in due if not shows(record.PRELUDE, each)]
path = options.folder / "peer-faults.md"
path.write_text(page(peers, path.read_text(encoding="utf-8") if path.exists() else ""), encoding="utf-8")
sys.exit("\n".join(problems) or None)
