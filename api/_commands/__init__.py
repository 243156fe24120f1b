"""The commands. Each module adds its own to `app`. `--help` imports them all, so their imports stay light."""

from importlib.metadata import version
from typing import Annotated

import typer

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"opgold {version('opgold')}")
        raise typer.Exit


@app.callback()
def _opgold(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """Check tensor kernels against true values, within intervals that rounding explains."""
