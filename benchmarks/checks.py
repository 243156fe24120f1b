"""Time warm runs of `opgold check`, beside those of an earlier commit."""

import argparse
import os
import random
import re
import resource
import secrets
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from cpu_report import origin

ROOT = Path(__file__).resolve().parents[1]
LIST_NAMES = "from opgold.spec.registry import all_names; print(*sorted(all_names()))"


class Timing(NamedTuple):
    seconds: float
    cpu_seconds: float
    verdicts: int

    def __str__(self):
        each = 1000 * self.cpu_seconds / self.verdicts
        return f"{self.verdicts:,} | {self.seconds:.0f} | {self.cpu_seconds:.0f} | {each:.2f}"


def linked(folder):
    subprocess.run(["make", "-s", "-C", folder, "tree"], check=True)
    return folder / ".tree"


def unpacked(commit):
    """It is kept, with its compiled kernels."""
    folder = ROOT / "build" / commit
    folder.mkdir(parents=True, exist_ok=True)
    if not any(folder.iterdir()):
        archive = subprocess.run(["git", "-C", ROOT, "archive", commit], check=True, stdout=subprocess.PIPE)
        subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return linked(folder)


def python(tree, *words):
    settings = {**os.environ, "PYTHONPATH": str(tree), "PYTHONDONTWRITEBYTECODE": ""}
    done = subprocess.run([sys.executable, *words], env=settings, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return done


def cpu_seconds():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def warm(tree, *words):
    """A run that had to compile is made again."""
    for _ in range(2):
        start, spent = time.perf_counter(), cpu_seconds()
        done = python(tree, "-m", "opgold", "check", *words)
        if "compiling" not in done.stderr:
            counts = re.findall(r"(\d+) (?:pass|fail|unsupported|unjudged)", done.stdout.splitlines()[-1])
            return Timing(time.perf_counter() - start, cpu_seconds() - spent, sum(map(int, counts)))
    sys.exit("the compiled kernels are not kept")


def report(commit, seed):
    old, new = unpacked(commit), linked(ROOT)
    names = python(old, "-c", LIST_NAMES).stdout.split()
    tenth = ["op", *random.Random(seed).sample(names, len(names) // 10), "--backend", "cpu", "--seed", str(seed)]
    before, now, quick = warm(old, *tenth), warm(new, *tenth), warm(new, "all", "--depth", "quick")
    yield "# The time of a check\n"
    yield origin()
    yield "Each run has its kernels compiled already, and the default number of jobs. The standard runs take a"
    yield f"tenth of the {len(names)} op names that {commit} has. Seed {seed} draws those, and their cases.\n"
    yield "| Run | Verdicts | Seconds | CPU seconds | CPU ms for each verdict |\n|---|--:|--:|--:|--:|"
    yield f"| Standard depth on `cpu`, at {commit} | {before} |"
    yield f"| The same now | {now} |"
    yield f"| `check all --depth quick`, on `exact` and `cpu` | {quick} |"
    yield f"\nThe standard run takes **{now.seconds / before.seconds:.2f}** times as long as at {commit}."


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("report", type=Path, help="a Markdown file")
    parser.add_argument("--against", required=True, metavar="COMMIT")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10_000))
    options = parser.parse_args()
    options.report.write_text(text := "\n".join(report(options.against, options.seed)) + "\n", encoding="utf-8")
    print(text)
