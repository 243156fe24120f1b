"""`opgold sweep`."""

import json
from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from opgold._checks import DEFAULT_TIMEOUT, files_among, settings_of
from opgold._commands import _options as options
from opgold._commands import app
from opgold._commands._ending import exit_code, interruptible, say
from opgold._progress import ProgressBar
from opgold.oracle.atomic import remove, require_apart, write_whole
from opgold.oracle.reports.files import holds_report
from opgold.spec.dtypes import dtype_of
from opgold.spec.errors import UsageError

DType = Annotated[str, typer.Option("--dtype", help="f16, bf16 or f32.")]
Backend = Annotated[str, typer.Option("--backend", help="One backend, named as for `check`.")]
Attrs = Annotated[list[str] | None, typer.Option("--attr", metavar="NAME=VALUE", help="Set a parameter. Repeatable.")]
Shard = Annotated[str | None, typer.Option("--shard", metavar="I/N", help="Only the I-th of every N blocks of inputs.")]
Timeout = Annotated[float, typer.Option("--timeout", help="Seconds that the backend gets for one block.")]
State = Annotated[
    Path | None,
    typer.Option(
        "--state", dir_okay=False, metavar="FILE", help="Keep the progress here.", show_default="in the current folder"
    ),
]


def _attribute(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise UsageError(f"--attr takes NAME=VALUE, but is {text!r}")
    with suppress(ValueError):  # Whatever is not JSON is a word.
        return name, json.loads(value)
    return name, value


@app.command()
def sweep(
    op: str,
    dtype: DType,
    backend: Backend = "cpu",
    attrs: Attrs = None,
    profile: options.Profile = "standard",
    shard: Shard = None,
    require_all: options.RequireAll = False,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    timeout: Timeout = DEFAULT_TIMEOUT,
    state: State = None,
    json_file: options.Json = None,
) -> None:
    """Try every input of a unary op, and find the worst error."""
    from opgold.oracle.sweeps import blocks, findings, running, showing  # mpmath is slow to import.

    inputs = files_among(backend, profile)
    require_apart([state, json_file], inputs)
    if json_file and holds_report(json_file, "sweep"):
        remove(json_file)  # If this run ends early, an older success must not stand in for it.
    settings = settings_of(profile, "standard", 0, jobs, timeout, shard)
    settings.scheduler = options.scheduler_of(scheduler, jobs)
    chosen = blocks.Sweep(op, dtype_of(dtype), dict(map(_attribute, attrs or ())), backend, settings.profiles, timeout)
    if settings.shard.count > chosen.blocks:
        raise UsageError(f"the count of shards must be at most {chosen.blocks} for {chosen.dtype}")
    if state and not state.parent.is_dir():
        raise UsageError(f"cannot write {state}: there is no folder {state.parent}")

    def finish(found: findings.Findings) -> None:
        bar.close()
        if json_file:
            write_whole(json_file, showing.as_json(chosen, settings.shard, found))
        print(showing.as_text(chosen, found), flush=True)

    with interruptible(), closing(ProgressBar()) as bar:
        settings.notify, settings.progress = say, bar.advance
        found = running.run_sweep(chosen, settings, state, finish)
    raise typer.Exit(exit_code(found.verdicts, require_all))
