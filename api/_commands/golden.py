"""`opgold golden write`, `run` and `verify`."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from opgold._checks import DEFAULT_TIMEOUT, settings_of
from opgold._commands import _options as options
from opgold._commands import app
from opgold._commands._ending import Ending, say
from opgold._progress import ProgressBar
from opgold.oracle.atomic import require_apart
from opgold.oracle.cases.shards import shard_of
from opgold.oracle.reports.report import Report
from opgold.oracle.reports.text import printable

if TYPE_CHECKING:
    from opgold.oracle.goldens.budget import Omissions

MOST_NAMED = 12

golden = typer.Typer(no_args_is_help=True, help="Store cases with their intervals, to judge a backend anywhere.")
app.add_typer(golden, name="golden")

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A golden folder.")]


def _some(names: list[str]) -> str:
    rest = len(names) - MOST_NAMED
    return "; ".join(names[:MOST_NAMED]) + (f"; and {rest} more" if rest > 0 else "")


def _tell_omissions(omissions: "Omissions") -> None:
    print(f"left out {omissions.cases} cases to fit --max-bytes")
    if omissions.pairs:
        print(f"  no case of: {_some([' '.join(pair) for pair in omissions.pairs])}")
    if omissions.kinds:
        print(f"  kinds that some op and dtype now lacks: {_some([kind for kind, _ in omissions.kinds.most_common()])}")
    if not (omissions.pairs or omissions.kinds):
        print("  every kind of case is still there")


@golden.command()
def write(
    words: options.Words,
    out: Annotated[Path, typer.Option("--out", metavar="DIR", help="A new or empty folder, or a set to replace.")],
    dtypes: options.DTypes = None,
    grad: options.Grad = False,
    profile: options.Profile = "standard",
    depth: options.Depth = "standard",
    seed: options.Seed = "0",
    shard: options.Shard = None,
    supports: options.Supports = None,
    cases: options.Cases = None,
    max_bytes: Annotated[
        int | None, typer.Option("--max-bytes", min=1, metavar="N", help="Keep the folder to this many bytes.")
    ] = None,
    invalid: Annotated[bool, typer.Option("--invalid", help="Add invalid calls, which must be refused.")] = False,
    c_arrays: Annotated[
        Path | None, typer.Option("--c-arrays", metavar="FILE", help="Also write the set as C, for opgold_core.h.")
    ] = None,
) -> None:
    """Write the chosen cases, with their true values and intervals."""
    from opgold.oracle.goldens.c_arrays import require_replaceable, write_c_arrays
    from opgold.oracle.goldens.manifest import MANIFEST
    from opgold.oracle.goldens.reading import GoldenSet
    from opgold.oracle.goldens.writing import write_goldens

    programs = options.programs(words)
    selection = options.selected(words, dtypes, grad)
    settings = settings_of(profile, depth, seed, None, DEFAULT_TIMEOUT, shard, supports, cases)
    settings.named, settings.programs = options.named(words, grad), programs
    if c_arrays:
        require_apart([c_arrays, out, out / MANIFEST], [])
        require_replaceable(c_arrays)
    with closing(ProgressBar()) as bar:
        settings.progress = bar.advance
        written = write_goldens(out, selection, settings, max_bytes=max_bytes, invalid=invalid)
    print(printable(f"wrote {written.cases} cases to {out}, in {written.bytes:,} bytes (seed {settings.seed})"))
    for note in options.left_out(words, grad):
        print(printable(note))
    if written.omissions.cases:
        _tell_omissions(written.omissions)
    if c_arrays:
        array = write_c_arrays(GoldenSet(out), c_arrays)
        print(printable(f"wrote them to {c_arrays} too, as the array {array}"))


@golden.command()
def run(
    folder: Folder,
    backend: Annotated[str, typer.Option("--backend", help="As for `check`.")],
    out: Annotated[Path, typer.Option("--out", metavar="OUTPUTS", help="The folder for the answers.")],
    shard: options.Shard = None,
    timeout: options.Timeout = DEFAULT_TIMEOUT,
    resume: Annotated[bool, typer.Option("--resume", help="Keep this backend's finished answers.")] = False,
) -> None:
    """Run a golden set on a backend, and save its answers without judging them."""
    from opgold.oracle.goldens.running import run_goldens

    settings = settings_of("standard", "standard", 0, None, timeout, shard)
    goldens = options.opened_goldens(folder)
    with closing(ProgressBar()) as bar:
        settings.notify, settings.progress = say, bar.advance
        counts = run_goldens(goldens, backend, out, settings, resume=resume)
    parts = ", ".join(f"{count} {'with outputs' if what == 'outputs' else what}" for what, count in counts.items())
    print(printable(f"{counts.total()} answers are in {out}" + f": {parts}" * bool(parts)))


@golden.command()
def verify(
    folder: Folder,
    outputs: Annotated[Path, typer.Argument(metavar="OUTPUTS", help="The answers to it.")],
    shard: options.Shard = None,
    require_all: options.RequireAll = False,
    json: options.Json = None,
    junit: options.Junit = None,
    html: options.Html = None,
    markdown: options.Markdown = None,
    baseline: options.Baseline = None,
    update_baseline: options.UpdateBaseline = False,
) -> None:
    """Judge saved answers against a golden set."""
    from opgold.oracle.goldens.manifest import MANIFEST
    from opgold.oracle.goldens.verifying import verify_goldens

    inputs = [folder / MANIFEST, *folder.glob("*.safetensors"), *outputs.glob("*.out")]
    try:
        goldens = options.opened_goldens(folder)
    finally:  # A baseline may name the set's programs. If it does not open, no older report may still claim success.
        ending = Ending(json, junit, html, markdown, baseline, update_baseline, require_all, inputs)

    def judged() -> Report:
        part = shard_of(shard)
        with closing(ProgressBar()) as bar:
            return verify_goldens(goldens, outputs, part, bar.advance)

    ending.finish(judged)
