"""`opgold sdk`."""

from pathlib import Path
from typing import Annotated

import typer

from opgold import oracle
from opgold._commands import app
from opgold.oracle.atomic import write_whole
from opgold.oracle.reports.text import printable
from opgold.spec.errors import UsageError, unknown

FILES = {"c": ["*.h"], "rust": ["Cargo.toml", "src/*.rs"]}


@app.command()
def sdk(
    language: Annotated[str, typer.Argument(metavar="c|rust")],
    out: Annotated[Path, typer.Option("--out", metavar="DIR", help="The folder to copy it into.")],
    force: Annotated[bool, typer.Option("--force", help="Replace files that differ.")] = False,
) -> None:
    """Copy out the C headers or the Rust crate, which read goldens and serve exec:."""
    if (name := language.lower()) not in FILES:
        raise UsageError(unknown("language", language, FILES))
    source = Path(oracle.__file__).with_name("sdk") / name
    paths = sorted(path for pattern in FILES[name] for path in source.glob(pattern))
    contents = {out / path.relative_to(source): path.read_bytes() for path in paths}
    try:
        for target, content in contents.items():
            if not force and target.exists() and target.read_bytes() != content:
                raise UsageError(f"{target} exists and differs, so nothing was copied; --force replaces it")
        for target, content in contents.items():
            target.parent.mkdir(parents=True, exist_ok=True)
            write_whole(target, content)
            print(printable(str(target)))
    except OSError as error:
        raise UsageError(f"cannot write {error.filename}: {error.strerror}") from None
