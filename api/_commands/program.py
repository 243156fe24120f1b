"""`opgold run` and `opgold diverge`."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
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

File = Annotated[Path, typer.Argument(metavar="PROGRAM", help="A YAML, JSON or ONNX file.")]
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
Axes = Annotated[
    list[str] | None,
    typer.Option("--axis", metavar="NAME=N", help="The length of an ONNX model's dynamic axis, in drawn inputs."),
]
_BACKEND = "Any backend that `check` takes. onnxruntime runs an ONNX model as a whole."


def _loaded(path: Path, axes: list[str] | None, are_given: object) -> "Program":
    from opgold._program import Program

    if axes and are_given:
        raise UsageError("--axis is for inputs that are drawn; given ones have their own lengths")
    pairs = [word.rpartition("=") for word in axes or ()]
    for name, _, length in pairs:
        if not (name and length.isdecimal()):
            raise UsageError(f"--axis takes a name and a whole number, as batch=2, but is given {name}={length}")
    return Program.load(path, {name: int(length) for name, _, length in pairs})


@contextmanager
def _ending_on_backend_errors() -> Iterator[None]:
    from opgold.oracle.programs.machines import BackendError

    try:
        yield
    except (BackendError, NotImplementedError) as error:
        say(str(error))
        raise typer.Exit(FAILED if isinstance(error, BackendError) else NOT_JUDGED) from None


def _inputs(program: "Program", words: list[str] | None, seed: int) -> dict[str, Any]:
    from opgold.oracle.programs.inputs import read_inputs

    if not words and program.inputs:
        shapes = ", ".join(f"{slot} {describe(meta)}" for slot, meta in program.inputs.items())
        say(f"no --inputs are given, so they are drawn from seed {seed}" + f": {shapes}" * program._source.is_dynamic)
    return read_inputs(program._source.inputs, words) if words else program.draw_inputs(seed)


def _input_files(program: "Program", words: list[str] | None) -> list[Path]:
    from opgold.oracle.programs.tensorfiles import files_read

    parts = ((word, *word.partition("=")) for word in words or ())
    paths = (Path(rest if rest and slot in program._source.inputs else word) for word, slot, _, rest in parts)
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
    axes: Axes = None,
) -> None:
    """Run a program."""
    from opgold.oracle.programs import tensorfiles
    from opgold.oracle.programs.diverging import Dump
    from opgold.oracle.programs.machines import machine_for, run_code

    program = _loaded(path, axes, inputs)
    given, graph = _inputs(program, inputs, seed), program._graph_on(backend)
    code = program._source.code_for(given)
    if out:
        tensorfiles.check_destination(out, code.outputs)
        sources = [*program._source.files, *files_among(backend), *_input_files(program, inputs)]
        dumped = tensorfiles.files_written(dump, given) if dump else []
        require_apart([*tensorfiles.files_written(out, code.outputs), *dumped], sources)
    code.start(given)
    machine = machine_for(backend)
    if dump:
        if dump.is_dir() and any(dump.iterdir()):
            raise UsageError(f"{dump} is not empty, and two dumps in one folder could not be told apart")
        tensorfiles.dump_tensors(dump, given)
    with _ending_on_backend_errors():
        if graph:
            tensors, unrounded = graph.on_runtime(given, None if dump else code.output_slots)
            outputs = {slot: tensors[slot] for slot in code.output_slots}
            if dump:
                # What the runtime did not go on with would make the next instruction seem wrong.
                left_out = given.keys() | (unrounded.keys() - outputs.keys())
                tensorfiles.dump_tensors(dump, {slot: y for slot, y in tensors.items() if slot not in left_out})
        else:
            outputs = run_code(code, given, machine, partial(Dump(code, {}).save, dump) if dump else None)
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
    axes: Axes = None,
    optimize: Annotated[bool, typer.Option(help="Let onnxruntime fuse an ONNX model, as it does by default.")] = True,
) -> None:
    """Name the first instruction whose result its own inputs cannot explain, and save it as a case."""
    from opgold.oracle.programs.divergence import CASE_PROGRAM, CASE_TENSORS
    from opgold.oracle.programs.tensorfiles import files_read

    if (backend is None) == (dump is None):
        raise UsageError("give either --backend or --dump")
    program = _loaded(path, axes, inputs or dump)
    sources = [
        *program._source.files,
        *files_among(backend, profile),
        *_input_files(program, inputs),
        *(files_read(dump) if dump else ()),
    ]
    if out:
        require_apart([out / CASE_PROGRAM, out / CASE_TENSORS], sources)
    given = None if dump and not inputs else _inputs(program, inputs, seed)
    with interruptible(), _ending_on_backend_errors():
        found = program.diverge(given, backend, dump=dump, profile=profile, timeout=timeout, optimize=optimize)
    print(found, flush=True)
    if found.culprit:
        folder = out or Path(f"{path.stem}-instruction-{found.instruction}")
        # A case that is being replayed is saved already.
        if len(found.ops) > len(found.span) or out or path.name != CASE_PROGRAM:
            require_apart([folder / CASE_PROGRAM, folder / CASE_TENSORS], sources)
            found.culprit.save(folder)
            source = (
                ["--dump", folder]
                if dump or program._graph_on(backend)
                else ["--inputs", folder / CASE_TENSORS, "--backend", backend_name(backend or "")]
            )
            chosen = ["--profile", profile] * (profile != "standard")
            chosen += ["--timeout", f"{timeout:g}"] * (timeout != DEFAULT_TIMEOUT)
            command = shlex.join(map(str, ["opgold", "diverge", folder / CASE_PROGRAM, *source, *chosen]))
            print(*labelled([("replay", printable(command))]), sep="\n")
    summary = found.summary
    code = FAILED if require_all and summary["pass"] < len(found.ops) else exit_code(summary)
    raise typer.Exit(NOT_JUDGED if code == PASSED and found.unjudged else code)
