"""`opgold replay`."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from opgold._checks import DEFAULT_TIMEOUT, files_among, settings_of
from opgold._commands import _options as options
from opgold._commands import app
from opgold._commands._ending import exit_code, interruptible, say
from opgold.oracle.backends.loading import backend_name, default_backends
from opgold.oracle.cases.case import case_from_id
from opgold.oracle.reports.model import NOT_JUDGED, PASSED
from opgold.oracle.reports.text import labelled, printable, verdict_rows
from opgold.oracle.reproducers.saving import require_room, save_case
from opgold.oracle.running.hosts import open_host
from opgold.oracle.running.huge import replay_huge
from opgold.oracle.running.settings import once_each
from opgold.oracle.running.trial import Trial, ask
from opgold.spec.errors import UsageError


def _from_anywhere(name: str) -> str:
    return str(next((path for path in files_among(name) if path == Path(name).absolute() and path.is_file()), name))


@app.command()
def replay(
    case_id: str,
    backends: options.Backends = None,
    profile: options.Profile = "standard",
    timeout: options.Timeout = DEFAULT_TIMEOUT,
    repeat: options.Repeat = 1,
    save: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the inputs, and a script that needs no opgold.")
    ] = None,
    program: Annotated[
        Path | None, typer.Option(metavar="PATH", help="For a case of a program: its file, or a golden set of it.")
    ] = None,
) -> None:
    """Run one case again, from its id."""
    if program and program.is_dir():
        options.opened_goldens(program)
    elif program:
        options.programs(["program", str(program)])
    settings = settings_of(profile, "standard", 0, None, timeout, repeat=repeat)
    settings.notify = once_each(say)
    trial = Trial(case_from_id(case_id), settings.profiles)
    if save:
        if len(backends or ()) != 1:
            raise UsageError("--save needs exactly one --backend")
        require_room(save)
    counts: dict[str, int] = {}
    for backend in backends or default_backends():
        with interruptible(), closing(open_host(backend, settings)) as host:
            if trial.case.recipe.is_huge:
                answer, shown = None, replay_huge(host, backend, trial, timeout)
            else:
                shown = trial.explained(answer := ask(host, [trial], repeat)[0][1])
            simulated = " (simulated)" * host.traits().simulated
        counts[shown.verdict.status] = 1
        print(printable(f"{shown.verdict.status.upper()} {shown.case} on {backend_name(backend)}{simulated}"))
        values = [
            (slot.param, " ".join(str(view.over(view.buffer).tolist()).split()))
            for slot, view in zip(trial.case.recipe.slots, trial.case.views, strict=True)
            if trial.case.recipe.elements <= 64
        ]
        rows = [*verdict_rows(shown.verdict, shown.accepted_by, shown.values), ("cause", shown.shape)]
        print(*labelled([("inputs", shown.inputs), *values, *rows]), sep="\n")
        if save:
            words = ["replay", case_id, "--timeout", f"{timeout:g}", *["--repeat", str(repeat)] * (repeat > 1)]
            words += ["--program", str(program.absolute())] if program else []
            words += ["--profile", _from_anywhere(profile), "--backend", _from_anywhere(backend_name(backend))]
            script = save_case(save, trial, backend, answer if repeat == 1 else None, shown.verdict, words, timeout)
            print(*labelled([("saved", str(script))]))
    code, is_untested = exit_code(counts), backends and counts.keys() != {"pass"}
    raise typer.Exit(NOT_JUDGED if code == PASSED and is_untested else code)
