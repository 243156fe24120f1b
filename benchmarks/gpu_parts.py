"""Run the checks and benchmarks that need a GPU, in parts, until the time is up.

A part is a list of short steps, each of which writes one file. A later run skips the steps whose files exist. Files are
kept under a digest of the source, so results of other code are never reused. The exit code is 1 if a step has failed,
or else 3 while steps are left.
"""

import argparse
import os
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from opgold.oracle.backends.loading import implementers
from opgold.oracle.cases.plan.planner import checked_dtypes
from opgold.spec.registry import all_names, names_in

ROOT = Path(__file__).resolve().parents[1]
SOURCES = "api", "spec", "reference", "fast", "oracle", "benchmarks", "examples", "tests"
OPGOLD, PYTEST = (sys.executable, "-m", "opgold"), (sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider")
PEER_DTYPES = "f32", "f16", "bf16", "f64", "i32", "i64", "u8", "bool", "complex64"
ON_TENSOR_CORES = "env", "OPGOLD_TENSOR_CORES=1"
NAMES_IN_STEP = 6
NOTHING_JUDGED = 3  # As for a step whose ops have no kernel on `cuda`.


class Step(NamedTuple):
    file: str
    command: tuple[str, ...]  # The file's path is added to it.


class Part(NamedTuple):
    steps: list[Step]
    # It makes the part's report, given that report's path and the steps' files. Its exit code is then the part's.
    merge: tuple[str, ...] = ()
    alone: bool = False  # Whether nothing else may use the GPU meanwhile.


def checks(
    backend: str, names: list[str], depth: str, dtypes: Iterable[str] = (), size: int = NAMES_IN_STEP
) -> Iterator[Step]:
    options = "--backend", backend, "--jobs", "1", "--depth", depth, *(f"--dtype={dtype}" for dtype in dtypes)
    names = [name for name in names if not dtypes or set(dtypes) & set(checked_dtypes(name))]
    for first in range(0, len(names), size):
        own = names[first : first + size]
        yield Step(f"{own[0]}.json", (*OPGOLD, "check", "op", *own, *options, "--json"))


def tests(*paths: str) -> Iterator[Step]:
    return (Step(f"{Path(path).stem}.xml", (*PYTEST, path, "-k", "not simulat", "--junitxml")) for path in paths)


def script(name: str, report: str) -> list[Step]:
    return [Step(report, (sys.executable, f"benchmarks/{name}.py"))]


def on_tensor_cores(steps: Iterable[Step]) -> list[Step]:
    return [Step(file, (*ON_TENSOR_CORES, *command)) for file, command in steps]


def parts() -> dict[str, Part]:
    """The most valuable come first."""
    merge = *OPGOLD, "report", "--markdown"
    products = [name for family in ("attention", "conv", "product") for name in names_in(family)]
    in_cuda = [name for name in all_names() if "cuda" in implementers(name)]
    in_torch = [name for name, op in all_names().items() if name == op.name and "torch" in implementers(name)]
    own_tests = (f"tests/fast/cuda/test_{name}.py" for name in ("device", "rows", "tensor_cores"))
    return {
        "conformance-cuda": Part(list(checks("cuda", in_cuda, "quick")), merge),
        "tests": Part(list(tests(*own_tests, "tests/api/tensor/test_on_cuda.py", "examples/triton"))),
        "conformance-tensor-cores": Part(
            on_tensor_cores(checks("cuda", products, "standard", ("f16", "bf16"), 1)), merge
        ),
        "vendor-kernels": Part(script("vendor_kernels", "vendor-kernels.md")),
        "conformance-torch-cuda": Part(list(checks("torch:cuda", in_torch, "quick", PEER_DTYPES)), merge),
        "benchmark-cuda": Part(on_tensor_cores(script("on_gpu", "benchmark-cuda.md")), alone=True),
    }


def source_digest() -> str:
    paths = sorted(path for name in SOURCES for path in (ROOT / name).rglob("*") if path.suffix in (".py", ".yaml"))
    return sha256(b"".join(sha256(path.read_bytes()).digest() for path in paths)).hexdigest()[:12]


def run_step(step: Step, folder: Path, deadline: float) -> str:
    """It is `done`, has `failed`, or is `left`. One that wrote no file is tried again by the next run."""
    path, start = folder / step.file, time.monotonic()
    status = path.with_suffix(".status")
    if not (path.exists() and status.exists()):
        if start >= deadline:
            return "left"
        path.unlink(missing_ok=True)
        with path.with_suffix(".log").open("w") as log:
            try:
                done = subprocess.run((*step.command, path), stdout=log, stderr=log, cwd=ROOT, timeout=deadline - start)
            except subprocess.TimeoutExpired:
                return "left"
            print(f"The step took {time.monotonic() - start:.0f} s.", file=log)
        status.write_text(str(done.returncode))
    return "done" if path.exists() and int(status.read_text()) in (0, NOTHING_JUDGED) else "failed"


def concluded(part: Part, folder: Path, outcomes: Counter[str]) -> str:
    files = [folder / step.file for step in part.steps]
    if part.merge and not outcomes["left"] and all(map(Path.exists, files)):
        with folder.with_suffix(".log").open("w") as log:
            merged = subprocess.run((*part.merge, folder.with_suffix(".md"), *files), stdout=log, stderr=log, cwd=ROOT)
        return "done" if merged.returncode in (0, NOTHING_JUDGED) else "failed"
    return "failed" if outcomes["failed"] else "left" if outcomes["left"] else "done"


def run_parts(chosen: dict[str, Part], root: Path, deadline: float) -> Iterator[str]:
    for alone in (False, True):
        with ThreadPoolExecutor(1 if alone else os.cpu_count()) as pool:
            own = {root / name: part for name, part in chosen.items() if part.alone == alone}
            for folder in own:
                folder.mkdir(parents=True, exist_ok=True)
            runs = [[pool.submit(run_step, step, folder, deadline) for step in own[folder].steps] for folder in own]
            for (folder, part), steps in zip(own.items(), runs, strict=True):
                outcomes = Counter(step.result() for step in steps)
                outcome = concluded(part, folder, outcomes)
                print(f"{outcome:7}{folder}: {', '.join(f'{n} {word}' for word, n in outcomes.items())}", flush=True)
                yield outcome


def main() -> int:
    known = parts()
    parser = argparse.ArgumentParser("gpu-host.sh", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--part", action="append", choices=known, help="Only this one. Repeatable.")
    parser.add_argument("--seconds", type=float, default=420, help="When to stop, if steps are left.")
    options = parser.parse_args()
    chosen, root = {name: known[name] for name in options.part or known}, options.folder.resolve() / source_digest()
    outcomes = set(run_parts(chosen, root, time.monotonic() + options.seconds))
    return 1 if "failed" in outcomes else 3 if "left" in outcomes else 0


if __name__ == "__main__":
    sys.exit(main())
