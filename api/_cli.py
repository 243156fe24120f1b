"""The command line."""

import ctypes
import gc
import json
import os
import platform
import sys
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

import typer

from opgold._checks import DEFAULT_TIMEOUT, selection_of, settings_of
from opgold._progress import ProgressBar
from opgold._show import entry_text
from opgold.oracle.backends.loading import default_backends, implementers
from opgold.oracle.cases.case import case_from_id
from opgold.oracle.runner import open_host, run_checks
from opgold.oracle.text import labelled, printable, verdict_rows
from opgold.oracle.trial import Trial
from opgold.spec.errors import OpError, UsageError, unknown
from opgold.spec.registry import all_names, families

PASSED, FAILED, BAD_USAGE, NOTHING_JUDGED = range(4)

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)

Backends = Annotated[
    list[str] | None,
    typer.Option(
        "--backend",
        help="reference, exact, cpu, cuda, numpy, torch, torch:cuda, FILE.py or a module. Repeatable.",
        show_default="exact, cpu, and cuda where there is a GPU",
    ),
]
Profile = Annotated[str, typer.Option(help="strict, standard, relaxed or a YAML file.")]
Timeout = Annotated[float, typer.Option(help="Seconds that a backend gets for one case.")]


def _say(message: str) -> None:
    print(f"opgold: {printable(message)}", file=sys.stderr, flush=True)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"opgold {version('opgold')}")
        raise typer.Exit


@app.callback()
def _opgold(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """Check tensor kernels against true values, within intervals that rounding explains."""


def _chosen_names(words: list[str]) -> list[str]:
    scope, *names = words
    if scope not in ("op", "family", "all"):
        hint = (
            f"say `opgold check op {scope}`" if scope in all_names() else "say `op NAME...`, `family NAME...` or `all`"
        )
        raise UsageError(f"{unknown('selection', scope, ['op', 'family', 'all'])}; {hint}")
    if (scope == "all") == bool(names):
        raise UsageError("`check all` takes no names" if names else f"`check {scope}` needs at least one name")
    if scope == "op":
        return names
    for name in names:
        if name not in families():
            raise UsageError(unknown("family", name, families()))
    return [name for name, op in all_names().items() if scope == "all" or op.family in names]


def _write_whole(path: Path, text: str) -> None:
    """A failed write leaves the old file as it was."""
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{os.getpid()}") if target.is_file() else path
    try:
        draft.write_text(text, encoding="utf-8")
        if draft != path:
            draft.replace(target)
    except OSError as error:
        if draft != path:
            draft.unlink(missing_ok=True)
        raise UsageError(f"cannot write {path}: {error.strerror}") from None


def _exit_code(counts: dict[str, int], require_all: bool = False) -> int:
    if counts.get("fail") or (require_all and counts.get("unsupported")):
        return FAILED
    return PASSED if counts.get("pass") else NOTHING_JUDGED


@app.command()
def check(
    words: Annotated[list[str], typer.Argument(metavar="op NAME... | family NAME... | all")],
    backends: Backends = None,
    dtypes: Annotated[list[str] | None, typer.Option("--dtype", help="Only this dtype. Repeatable.")] = None,
    profile: Profile = "standard",
    depth: Annotated[str, typer.Option(help="quick, standard or deep.")] = "standard",
    seed: Annotated[str, typer.Option(help="A whole number, or 'random'.")] = "0",
    require_all: Annotated[bool, typer.Option("--require-all", help="Fail if any case is unsupported.")] = False,
    jobs: Annotated[int | None, typer.Option(help="Worker processes for each backend.")] = None,
    timeout: Timeout = DEFAULT_TIMEOUT,
    json_path: Annotated[
        Path | None, typer.Option("--json", dir_okay=False, help="Write the results here too.")
    ] = None,
) -> None:
    """Run ops on backends, and judge every result."""
    selection = selection_of(_chosen_names(words), dtypes)
    settings = settings_of(profile, depth, seed, jobs, timeout)
    if json_path and not json_path.parent.is_dir():
        raise UsageError(f"cannot write {json_path}: there is no folder {json_path.parent}")
    with closing(ProgressBar()) as bar:
        settings.notify, settings.progress = _say, bar.advance
        report = run_checks(list(dict.fromkeys(backends or default_backends())), selection, settings)
    print(report)
    if json_path:
        _write_whole(json_path, json.dumps(report.as_json(), indent=1) + "\n")
    raise typer.Exit(_exit_code(report.summary, require_all))


@app.command()
def replay(
    case_id: str, backends: Backends = None, profile: Profile = "standard", timeout: Timeout = DEFAULT_TIMEOUT
) -> None:
    """Run one case again, from its id."""
    settings = settings_of(profile, "standard", 0, None, timeout)
    settings.notify = _say
    trial = Trial(case_from_id(case_id), settings.profiles)
    counts: dict[str, int] = {}
    for backend in backends or default_backends():
        with closing(open_host(backend, settings)) as host:
            shown = trial.explained(*host.ask([trial.case]))
            simulated = " (simulated)" * host.traits().simulated
        counts[shown.verdict.status] = 1
        print(printable(f"{shown.verdict.status.upper()} {shown.case} on {backend}{simulated}"))
        values = [
            (slot.param, " ".join(str(view.over(view.buffer).tolist()).split()))
            for slot, view in zip(trial.case.recipe.slots, trial.case.views, strict=True)
            if trial.case.recipe.elements <= 64
        ]
        print(*labelled([("inputs", shown.inputs), *values, *verdict_rows(shown.verdict, shown.accepted_by)]), sep="\n")
    raise typer.Exit(_exit_code(counts))


@app.command()
def ops(as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False) -> None:
    """List every op, with the backends that implement it."""
    names = all_names()
    if as_json:
        rows = [{"name": name, "family": op.family, "backends": implementers(name)} for name, op in names.items()]
        print(json.dumps(rows, indent=1))
        return
    width = max(map(len, names))
    for name, op in names.items():
        print(f"{name:<{width}}  {op.family:<12} {' '.join(implementers(name))}")


@app.command()
def show(name: str) -> None:
    """Show an op's signature, meaning, assumptions and examples."""
    print(entry_text(name))


def _tune_memory() -> None:
    """A run makes and drops a great many small objects and mid-sized arrays."""
    gc.freeze()
    gc.set_threshold(50_000)
    if platform.libc_ver()[0] == "glibc":  # It would hand each array's pages back, and fault them in again.
        trim_threshold, mmap_threshold = -1, -3
        ctypes.CDLL(None).mallopt(trim_threshold, 1 << 28)
        ctypes.CDLL(None).mallopt(mmap_threshold, 1 << 25)


def main() -> None:
    _tune_memory()
    try:
        app(prog_name="opgold")
    except (UsageError, OpError) as error:
        _say(str(error))
        sys.exit(BAD_USAGE)
