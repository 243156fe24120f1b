"""`opgold run` and `opgold diverge`."""

import shlex
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from opgold._checks import DEFAULT_TIMEOUT, files_among
from opgold._commands import _options as options
from opgold._commands import app
from opgold._commands._ending import exit_code, interruptible, say
from opgold.oracle.atomic import require_apart
from opgold.oracle.backends.loading import backend_name
from opgold.oracle.reports.model import FAILED, NOT_JUDGED, PASSED
from opgold.oracle.reports.text import labelled, printable
from opgold.spec.call import describe
from opgold.spec.errors import UsageError

if TYPE_CHECKING:
    from opgold._program import Program

MOST_SHOWN = 8
DUMPED_INPUTS = "inputs.safetensors"

File = Annotated[Path, typer.Argument(metavar="PROGRAM", help="A YAML or JSON file.")]
Inputs = Annotated[
    list[str] | None,
    typer.Option(
        "--inputs",
        "--input",
        metavar="[SLOT=]PATH",
        help="A .safetensors or .npy file, or a folder of them. Repeatable.",
        show_default="drawn from the seed",
    ),
]
Seed = Annotated[int, typer.Option("--seed", min=0, help="For inputs that are drawn.")]
_BACKEND = "Any backend that `check` takes."


def _inputs(program: "Program", words: list[str] | None, seed: int) -> dict[str, Any]:
    from opgold.oracle.programs.inputs import read_inputs

    if not words and program.inputs:
        say(f"no --inputs are given, so they are drawn from seed {seed}")
    return read_inputs(program._code, words) if words else program.draw_inputs(seed)


def _input_files(program: "Program", words: list[str] | None) -> list[Path]:
    from opgold.oracle.programs.tensorfiles import files_read

    parts = ((word, *word.partition("=")) for word in words or ())
    paths = (Path(rest if rest and slot in program.inputs else word) for word, slot, _, rest in parts)
    return [file for path in paths for file in files_read(path)]


@app.command()
def run(
    path: File,
    inputs: Inputs = None,
    backend: Annotated[str, typer.Option("--backend", help=_BACKEND)] = "reference",
    out: Annotated[
        Path | None,
        typer.Option("--out", metavar="PATH", help="A .safetensors or .npy file, or a folder for .npy files."),
    ] = None,
    dump: Annotated[Path | None, typer.Option("--dump", metavar="DIR", help="Save every intermediate.")] = None,
    seed: Seed = 0,
) -> None:
    """Run a program."""
    from opgold._program import Program
    from opgold.oracle.programs import tensorfiles
    from opgold.oracle.programs.diverging import save_intermediates
    from opgold.oracle.programs.machines import BackendError, machine_for, run_code

    program = Program.load(path)
    if out:
        tensorfiles.check_destination(out, program.outputs)
        sources = [path, *files_among(backend), *_input_files(program, inputs)]
        require_apart([*tensorfiles.files_written(out, program.outputs), dump and dump / DUMPED_INPUTS], sources)
    given = _inputs(program, inputs, seed)
    program._code.start(given)
    machine = machine_for(backend)
    if dump:
        if dump.is_dir() and any(dump.iterdir()):
            raise UsageError(f"{dump} is not empty, and two dumps in one folder could not be told apart")
        tensorfiles.make_folder(dump)
        tensorfiles.write_safetensors(dump / DUMPED_INPUTS, given)
    try:
        outputs = run_code(program._code, given, machine, partial(save_intermediates, dump) if dump else None)
    except (BackendError, NotImplementedError) as error:
        say(str(error))
        raise typer.Exit(FAILED if isinstance(error, BackendError) else NOT_JUDGED) from None
    if out:
        tensorfiles.write_tensors(out, outputs)
    for slot, array in outputs.items():
        first = [*map(str, array.flat[:MOST_SHOWN]), *["..."] * (array.size > MOST_SHOWN)]
        print(f"{slot}: {describe(array)} = [{', '.join(first)}]")


@app.command()
def diverge(
    path: File,
    backend: Annotated[str | None, typer.Option("--backend", help=_BACKEND)] = None,
    dump: Annotated[
        Path | None, typer.Option("--dump", metavar="DIR", help="Judge an outside runtime's intermediates.")
    ] = None,
    inputs: Inputs = None,
    out: Annotated[
        Path | None,
        typer.Option("--out", metavar="DIR", help="Where the case is saved.", show_default="PROGRAM-instruction-N"),
    ] = None,
    profile: options.Profile = "standard",
    timeout: options.Timeout = DEFAULT_TIMEOUT,
    require_all: Annotated[bool, typer.Option("--require-all", help="Fail unless every instruction passes.")] = False,
    seed: Seed = 0,
) -> None:
    """Name the first instruction whose result its own inputs cannot explain, and save it as a case."""
    from opgold._program import Program
    from opgold.oracle.programs.diverging import CASE_PROGRAM, CASE_TENSORS
    from opgold.oracle.programs.tensorfiles import files_read

    if (backend is None) == (dump is None):
        raise UsageError("give either --backend or --dump")
    program = Program.load(path)
    sources = [
        path,
        *files_among(backend, profile),
        *_input_files(program, inputs),
        *(files_read(dump) if dump else ()),
    ]
    if out:
        require_apart([out / CASE_PROGRAM, out / CASE_TENSORS], sources)
    given = None if dump and not inputs else _inputs(program, inputs, seed)
    with interruptible():
        found = program.diverge(given, backend, dump=dump, profile=profile, timeout=timeout)
    print(found, flush=True)
    if found.culprit:
        folder = out or Path(f"{path.stem}-instruction-{found.instruction}")
        if len(program) > 1 or out or path.name != CASE_PROGRAM:  # A case that is being replayed is saved already.
            require_apart([folder / CASE_PROGRAM, folder / CASE_TENSORS], sources)
            found.culprit.save(folder)
            source = (
                ["--dump", folder]
                if dump
                else ["--inputs", folder / CASE_TENSORS, "--backend", backend_name(backend or "")]
            )
            chosen = ["--profile", profile] * (profile != "standard")
            chosen += ["--timeout", f"{timeout:g}"] * (timeout != DEFAULT_TIMEOUT)
            command = shlex.join(map(str, ["opgold", "diverge", folder / CASE_PROGRAM, *source, *chosen]))
            print(*labelled([("replay", printable(command))]), sep="\n")
    summary = found.summary
    code = FAILED if require_all and summary["pass"] < len(program) else exit_code(summary)
    raise typer.Exit(NOT_JUDGED if code == PASSED and found.unjudged else code)
