"""Arguments and flags that several commands take."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from opgold._checks import selection_of, unchecked_gradients, with_backward
from opgold.oracle.running.settings import Packed
from opgold.spec import registry
from opgold.spec.errors import UsageError, unknown
from opgold.spec.made import MAKERS

if TYPE_CHECKING:
    from opgold.oracle.goldens.reading import GoldenSet


def _file(flag: str, text: str, panel: str) -> Any:
    return typer.Option(flag, dir_okay=False, metavar="FILE", help=text, rich_help_panel=panel)


Words = Annotated[
    list[str], typer.Argument(metavar="op NAME... | family NAME... | dialect NAME | program FILE... | all")
]
DTypes = Annotated[list[str] | None, typer.Option("--dtype", help="Only this dtype. Repeatable.")]
Profile = Annotated[str, typer.Option("--profile", help="strict, standard, relaxed, nvidia, webgpu or a YAML file.")]
Depth = Annotated[str, typer.Option("--depth", help="quick, standard or deep.")]
Seed = Annotated[str, typer.Option("--seed", help="A whole number, or 'random'.")]
Shard = Annotated[str | None, typer.Option("--shard", metavar="I/N", help="Only the I-th of N parts of the cases.")]

Backends = Annotated[
    list[str] | None,
    typer.Option(
        "--backend",
        help="reference, exact, cpu, cuda, numpy, torch, torch:cuda, jax, onnxruntime, FILE.py, a module, "
        "array-api:MODULE, exec:COMMAND or a registered name. Repeatable.",
        show_default="exact, cpu, and cuda where there is a GPU",
    ),
]
Jobs = Annotated[int | None, typer.Option("--jobs", help="Worker processes for each backend.")]
Scheduler = Annotated[
    str | None, typer.Option("--scheduler", metavar="ADDRESS", help="Do the work on the Dask cluster at this address.")
]
Timeout = Annotated[float, typer.Option("--timeout", help="Seconds that a backend gets for one case.")]
Supports = Annotated[Path | None, _file("--supports", "Draw cases inside these claims.", "Cases")]
Cases = Annotated[Path | None, _file("--cases", "Use these shapes in place of the built-in ones.", "Cases")]
Repeat = Annotated[int, typer.Option("--repeat", metavar="N", help="Run each case N times, refilling its buffers.")]
Huge = Annotated[bool, typer.Option("--huge", help="Also run cases past 2^31 elements and 65,535 blocks.")]
Grad = Annotated[bool, typer.Option("--grad", help="Add the backward op of each chosen op.")]
RequireAll = Annotated[bool, typer.Option("--require-all", help="Fail if any case is unsupported.")]

Json = Annotated[Path | None, _file("--json", "Write the results as JSON.", "Reports")]
Junit = Annotated[Path | None, _file("--junit", "Write JUnit XML, for a CI's list of tests.", "Reports")]
Html = Annotated[Path | None, _file("--html", "Write one self-contained page.", "Reports")]
Markdown = Annotated[Path | None, _file("--markdown", "Write a summary in Markdown.", "Reports")]
Baseline = Annotated[Path | None, _file("--baseline", "Known failures, which do not fail the run.", "Baseline")]
UpdateBaseline = Annotated[
    bool,
    typer.Option("--update-baseline", help="Record this run's failures in the baseline.", rich_help_panel="Baseline"),
]

_SCOPES = ("op", "family", "dialect", "program", "all")
_ONE_BY_ONE = ("op", "program")


def programs(words: list[str]) -> dict[str, Packed]:
    """Make ops of the programs that `Words` choose. It comes before all else that looks up an op."""
    if words[0] != "program":
        return {}
    from opgold.oracle.programs.as_op import register_files

    return register_files(map(Path, words[1:]))


def opened_goldens(folder: Path) -> "GoldenSet":
    """With the programs that it holds as ops."""
    from opgold.oracle.goldens.reading import GoldenSet

    goldens = GoldenSet(folder)
    for name, program in goldens.programs().items():
        from opgold.oracle.programs.as_op import register

        register(name, program)
    return goldens


def _chosen_names(words: list[str]) -> list[str]:
    scope, *names = words
    if scope not in _SCOPES:
        is_op = scope in registry.all_names()
        hint = (
            f"`opgold check op {scope}`"
            if is_op
            else "`op NAME...`, `family NAME...`, `dialect NAME`, `program FILE...` or `all`"
        )
        raise UsageError(f"{unknown('selection', scope, _SCOPES)}; say {hint}")
    if (scope == "all") == bool(names):
        raise UsageError("`all` takes no names" if names else f"`{scope}` needs at least one name")
    if scope == "op":
        return names
    if scope == "program":
        return list(MAKERS)
    known = registry.dialects() if scope == "dialect" else registry.families()
    for name in names:
        if name not in known:
            raise UsageError(unknown(scope, name, known))
    return [name for name, op in registry.all_names().items() if scope == "all" or op.family in names]


def selected(words: list[str], dtypes: list[str] | None, grad: bool) -> list[tuple[str, str]]:
    """The (op, dtype) pairs that `Words`, `DTypes` and `Grad` choose."""
    names = _chosen_names(words)
    return selection_of(with_backward(names) if grad else names, dtypes)


def named(words: list[str], grad: bool) -> frozenset[str]:
    """The ops that `Words` name one by one."""
    names = _chosen_names(words) if words[0] in _ONE_BY_ONE else []
    return frozenset(with_backward(names) if grad else names)


def left_out(words: list[str], grad: bool) -> list[str]:
    """The note on the gradients that `Grad` asks for in vain."""
    return unchecked_gradients(_chosen_names(words)) if grad else []


def scheduler_of(address: str | None, jobs: int | None) -> str | None:
    if address is not None and not address.strip():
        raise UsageError("--scheduler needs an address, such as tcp://HOST:8786")
    if address and jobs:
        raise UsageError("--jobs cannot be given with --scheduler: the cluster's workers decide how many run at once")
    return address
